//! Installs a project's dependencies, in a session with no credentials.

use std::time::Duration;

use super::toolchains::Toolchains;
use crate::checks::gate;
use crate::error::Result;
use crate::journal::Feedback;
use crate::sandbox::{Command, Redactor, Session};
use crate::toolchain::{CacheSet, Part};

/// This limit exists only so that an install that hangs cannot hold a run up all night.
const TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// Runs install and set-up commands in one session.
pub struct Installer<'a> {
    pub toolchains: &'a Toolchains,
    pub session: &'a Session,
    pub redactor: &'a Redactor,
    /// This is called with a line for the operator when a command starts, and when one fails.
    pub announce: &'a dyn Fn(&str) -> Result<()>,
    /// This is called with the commands' output as it arrives.
    pub show: &'a mut dyn FnMut(&[u8]),
}

impl Toolchains {
    /// Returns the parts whose last install did not pass or is out of date, each with its fingerprint.
    pub fn outdated(&self) -> Result<Vec<(Part, String)>> {
        let build_env = self.build_env();
        let mut outdated = Vec::new();
        for part in build_env.stack.parts() {
            let caches = self.builder.caches()?;
            let fingerprint = caches.fingerprint(&build_env.stack, part);
            if !caches.is_installed(part, &fingerprint) {
                outdated.push((part.clone(), fingerprint));
            }
        }
        Ok(outdated)
    }
}

impl Installer<'_> {
    /// Installs the dependencies of one part, and returns the failure if there is one. Only an install into the kept
    /// caches is remembered.
    pub async fn install(&mut self, part: &Part, cache_set: CacheSet) -> Result<Option<Feedback>> {
        let caches = self.toolchains.builder.caches()?;
        let stamp =
            |fingerprint| if cache_set == CacheSet::Kept { caches.set_installed(part, fingerprint) } else { Ok(()) };
        stamp(None)?;
        for (text, command) in part.install() {
            if let Some(failure) = self.run("Installing dependencies", &text, command).await? {
                return Ok(Some(failure));
            }
        }
        // Taken now, since an install fills folders and may write a lock file.
        let fingerprint = caches.fingerprint(&self.toolchains.build_env().stack, part);
        stamp(Some(&fingerprint))?;
        Ok(None)
    }

    /// Announces and runs one command, and returns the failure if there is one.
    pub async fn run(&mut self, activity: &str, text: &str, command: Command) -> Result<Option<Feedback>> {
        (self.announce)(&format!("{activity}: {text}"))?;
        let ran = gate::run(self.session, command, Some(TIMEOUT), self.redactor, |bytes, _| (self.show)(bytes)).await?;
        let Some(failure) = ran.failure() else { return Ok(None) };
        let headline = format!("{activity} failed: {text} {failure}");
        (self.announce)(&headline)?;
        Ok(Some(Feedback::new(headline).with_output(ran.output)))
    }
}
