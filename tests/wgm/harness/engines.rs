//! The real engines that `scripts/engines` names.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Once};

use super::Machine;

pub struct Engine {
    /// `docker`, `podman` or `rootless`.
    pub name: String,
    pub address: String,
    /// The uid and gid to run wgm as, where those are not the test's own.
    pub user: Option<(u32, u32)>,
    base: Once,
}

pub fn engines() -> &'static [Engine] {
    static ENGINES: LazyLock<Vec<Engine>> = LazyLock::new(|| {
        let parse = |entry: &str| {
            let (name, rest) = entry.split_once('=').unwrap();
            let fields: Vec<_> = rest.split(',').collect();
            let user = fields.get(1).zip(fields.get(2)).map(|(uid, gid)| (uid.parse().unwrap(), gid.parse().unwrap()));
            Engine { name: name.to_owned(), address: fields[0].to_owned(), user, base: Once::new() }
        };
        std::env::var("WGM_TEST_ENGINES").unwrap_or_default().split_whitespace().map(parse).collect()
    });
    assert!(
        !ENGINES.is_empty(),
        "This test needs a container engine. Run scripts/test, or first: eval \"$(scripts/engines)\""
    );
    &ENGINES
}

/// For what does not depend on the engine.
pub fn first_engine() -> Option<&'static Engine> {
    engines().first()
}

/// Runs the test on a fresh machine for each engine.
pub fn each_engine(test: impl Fn(Machine)) {
    for engine in engines() {
        println!("--- on {} ---", engine.name);
        test(Machine::new(Some(engine)));
    }
}

/// Runs the test with the sandbox off, and then in it.
pub fn each_place(test: impl Fn(Machine)) {
    for engine in [None, first_engine()] {
        println!("--- on {} ---", engine.map_or("the host", |engine| &engine.name));
        test(Machine::new(engine));
    }
}

impl Engine {
    pub fn variable(&self) -> &'static str {
        if self.name == "docker" { "DOCKER_HOST" } else { "CONTAINER_HOST" }
    }

    pub fn socket(&self) -> &str {
        self.address.strip_prefix("unix://").unwrap()
    }

    /// Asks the engine's API directly.
    pub fn get(&self, path: &str) -> serde_json::Value {
        let output = Command::new("curl")
            .args(["-sS", "--unix-socket", self.socket(), &format!("http://engine/{path}")])
            .output()
            .unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{path}: {output:?}"))
    }

    pub fn delete(&self, path: &str) {
        let address = format!("http://engine/{path}");
        Command::new("curl").args(["-sSX", "DELETE", "--unix-socket", self.socket(), &address]).output().unwrap();
    }

    pub fn is_rootless(&self) -> bool {
        let info = self.get("info");
        info["Rootless"] == true || info["SecurityOptions"].to_string().contains("name=rootless")
    }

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
        self.delete(&format!("images/{tag}"));
    }

    pub fn has_image(&self, tag: &str) -> bool {
        self.get(&format!("images/{tag}/json"))["Id"].is_string()
    }

    pub(super) fn build_base(&'static self) {
        self.base.call_once(|| {
            Machine::bare(Some(self)).with_registries().wgm("devcontainer build-base").exits(0);
        });
    }
}

impl Machine {
    /// Passes on how this machine reaches package registries, for a test that downloads.
    pub fn with_registries(mut self) -> Self {
        let wanted = |name: &str| {
            name == "SSL_CERT_FILE" || ["http_proxy", "https_proxy", "no_proxy"].contains(&&*name.to_lowercase())
        };
        self.vars.extend(std::env::vars().filter(|(name, _)| wanted(name)));
        self
    }
}
