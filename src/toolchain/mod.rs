//! What a project needs in its sandbox: toolchains, dependencies and caches.
//!
//! A [`Stack`] is what the project's files call for, and [`Caches`] is where its dependencies are kept on the host.

mod caches;
mod folder;
mod languages;
mod layers;
mod part;
mod stack;
pub mod starter;
#[cfg(test)]
mod tests;
mod version;

pub use caches::{CacheSet, Caches, Stored};
pub use part::Part;
pub use stack::Stack;
