//! Tells the user which hosts were refused.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use super::HostRule;

/// At most this many refusals are reported, since an agent can invent names without end.
pub(super) const MAX_REPORTED: usize = 50;

/// Describes a connection that the policy did not allow. Its text is safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refusal {
    /// This is what the container asked for.
    pub host: HostRule,
    /// This rule would allow the connection. It differs from `host` when an allowed name resolved to a guarded address.
    pub needs: HostRule,
}

impl Refusal {
    /// Returns the `--allow-host` flag that would allow the connection, quoted for a shell.
    pub fn flag(&self) -> String {
        let rule = self.needs.to_string();
        if rule.starts_with('[') { format!("--allow-host '{rule}'") } else { format!("--allow-host {rule}") }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = if self.host == self.needs { "" } else { ", which resolves to a local or metadata address" };
        write!(f, "the sandbox may not reach {}{why}; to allow it, pass {}", self.host, self.flag())
    }
}

impl std::error::Error for Refusal {}

/// Remembers which refusals the user has been told of.
pub(super) struct Refusals {
    seen: Mutex<HashSet<Refusal>>,
    notify: Box<dyn Fn(Refusal) + Send + Sync>,
}

impl Refusals {
    /// Starts an empty record, which passes each new refusal to `notify`.
    pub fn new(notify: impl Fn(Refusal) + Send + Sync + 'static) -> Self {
        Self { seen: Mutex::default(), notify: Box::new(notify) }
    }

    /// Tells the user of a refusal, unless it is a repeat or [`MAX_REPORTED`] have been reported.
    pub fn report(&self, refusal: &Refusal) {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if seen.len() < MAX_REPORTED && seen.insert(refusal.clone()) {
            drop(seen);
            (self.notify)(refusal.clone());
        }
    }
}
