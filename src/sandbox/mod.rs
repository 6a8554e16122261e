//! The one seam between the loop and the place where commands run.

pub mod container;
pub mod egress;
pub(crate) mod fencing;
mod forbidden;
mod host;
mod mount;
mod replica;
mod scratch;
mod secret;
mod session;
mod view;
mod withheld;

pub use forbidden::{Exposure, refuse_forbidden};
pub use host::HostSandbox;
pub use mount::Mount;
pub use replica::{Bulk, Original, Replica};
pub use scratch::Scratch;
pub use secret::{RedactStream, Redactor, Secret};
pub use session::{Channel, Command, Control, Daemon, Env, Output, Process, Session, Signal, Unready, describe};
pub use view::{Apart, View};
pub use withheld::Withheld;

use crate::error::Result;
pub use crate::guest::protocol::{Exit, Limit, Size, Status, Streams};

/// A source of fresh sessions.
#[async_trait::async_trait]
pub trait Sandbox: Send + Sync {
    /// Gets `count` sessions ready, in the background.
    fn prepare(&self, view: &View, count: usize);

    /// Opens a fresh session in the project. `ahead` more with the same view are expected to follow.
    async fn open(&self, view: &View, ahead: usize) -> Result<Session>;

    /// Opens a fresh session that has no way to the project itself.
    async fn open_apart(&self, apart: Apart, with_services: bool) -> Result<Session>;

    /// Returns how many sessions from [`Self::open_apart`] can work at once, without sharing a port or a core.
    fn width(&self) -> usize {
        1
    }

    /// Returns whether it has lost a session, or could make no more, through no fault of the run.
    fn has_failed(&self) -> bool {
        false
    }

    /// Returns when every session has been dropped and nothing of them is left.
    async fn close(&self) -> Result<()>;
}
