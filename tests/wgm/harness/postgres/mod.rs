//! `postgres:17`, for engines that may reach no registry.

use std::path::Path;

use super::{Engine, Machine};

const TAG: &str = "docker.io/library/postgres:17";

impl Engine {
    /// A developer's engine pulls the real image, so that the stand-in never takes its name there.
    fn provide_postgres(&self) {
        if self.socket().starts_with("/var/tmp/wgm-test-engines/") {
            self.provide(TAG, &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/wgm/harness/postgres"));
        }
    }
}

impl Machine {
    /// Makes sure that `services:` can name `postgres:17`.
    pub fn with_postgres(self) -> Self {
        self.engine.unwrap().provide_postgres();
        self
    }
}
