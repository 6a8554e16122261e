//! `postgres:17`, for engines that may reach no registry.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Engine, Machine};

const TAG: &str = "docker.io/library/postgres:17";

impl Engine {
    /// Builds an image from a folder with a Dockerfile, unless the engine has one of that name.
    pub fn provide(&self, tag: &str, folder: &Path) {
        // Tests run in several threads, and perhaps in several processes.
        let lock = File::open(folder).unwrap();
        lock.lock().unwrap();
        if self.has_image(tag) {
            return;
        }
        let mut tar = Command::new("tar").arg("-cC").arg(folder).arg(".").stdout(Stdio::piped()).spawn().unwrap();
        let built = Command::new("curl")
            .args(["-sS", "--unix-socket", self.socket(), "--data-binary", "@-", "-HContent-Type: application/x-tar"])
            .arg(format!("http://engine/build?t={tag}&networkmode=host&forcerm=1"))
            .stdin(tar.stdout.take().unwrap())
            .output()
            .unwrap();
        assert!(tar.wait().unwrap().success() && self.has_image(tag), "{}", String::from_utf8_lossy(&built.stdout));
    }

    pub fn remove_image(&self, tag: &str) {
        let address = format!("http://engine/images/{tag}");
        Command::new("curl").args(["-sSX", "DELETE", "--unix-socket", self.socket(), &address]).output().unwrap();
    }

    pub fn has_image(&self, tag: &str) -> bool {
        self.get(&format!("images/{tag}/json"))["Id"].is_string()
    }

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
