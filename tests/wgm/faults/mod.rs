//! What goes wrong around a run. Each fault gives a clear message or a recovery, and loses nothing.

mod engine;
#[cfg(target_os = "linux")]
mod machine;
mod relay;
