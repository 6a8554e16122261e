//! The module through its public API, on scratch homes.

mod commands;
mod conversations;
mod cut_turns;
mod install;
mod keys;
mod local;
mod reader;
mod subscriptions;
mod transcripts;
mod tuning;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::*;
use crate::error::Error;
use crate::host::Host;

const SANDBOX: Place = Place::Sandbox { root: false };
const KEY: &str = "invented-key-0123456789";

/// A home and a project, with a `PATH` of its own that holds only bash.
struct Machine {
    root: tempfile::TempDir,
    host: Host,
}

impl Machine {
    fn new(vars: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut host = Host::scratch(&root.path().canonicalize().unwrap(), vars);
        let bin = host.home.join("bin");
        std::fs::create_dir(&bin).unwrap();
        std::os::unix::fs::symlink(host.which("bash").unwrap(), bin.join("bash")).unwrap();
        host.vars.insert("PATH".into(), bin.into());
        Self { root, host }
    }

    /// An executable file under the home.
    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.host.home.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700)).unwrap();
        path
    }

    fn resolve(&self, text: &str, options: Options) -> Result<Agent, Error> {
        Agent::resolve(Some(&AgentSpec::Text(text.into())), options, &self.host)
    }

    fn agent(&self, text: &str) -> Agent {
        self.resolve(text, Options::default()).unwrap()
    }

    async fn launch(&self, text: &str, place: Place) -> Launch {
        self.agent(text).launch(&turn(place)).await.unwrap()
    }
}

fn turn(place: Place) -> Turn<'static> {
    Turn { tier: Tier::Full, place, prompt: "the prompt", budget: None }
}

fn with_model(model: &str) -> Options {
    Options { model: Some(model.into()), ..Options::default() }
}

/// An error's message and hints.
fn told<T>(result: Result<T, Error>) -> String {
    let error = result.err().expect("an error");
    assert_eq!(error.exit_code(), 2, "{error}");
    format!("{error} {}", error.hints().join(" "))
}

fn transcript(name: &str) -> Bytes {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/transcripts").join(name)).unwrap().into()
}

fn read(mut reader: Reader, stdout: impl Into<Bytes>, exit_code: Option<i32>) -> Report {
    reader.stdout(stdout.into());
    reader.finish(exit_code, &BTreeMap::new())
}

/// All that the container can see.
fn visible(launch: &Launch) -> String {
    let files: Vec<_> = launch.files.values().map(|content| String::from_utf8_lossy(content)).collect();
    format!("{:?} {:?} {files:?}", launch.argv, launch.env)
}

fn hosts(launch: &Launch) -> Vec<String> {
    launch.hosts.iter().map(ToString::to_string).collect()
}

fn fix(report: Report) -> String {
    match report.failure.unwrap().kind {
        FailureKind::BadLogin { fix } => fix,
        other => panic!("{other:?} is not a bad login"),
    }
}
