//! Properties of wgm's parsers that hold for any input. `scripts/fuzz` runs them.

#![no_main]

mod answers;
mod files;
mod streams;

use std::sync::LazyLock;

use wgm::host::Host;

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("WGM_FUZZ_TARGET").expect("WGM_FUZZ_TARGET"));

/// A machine with no variables, so that no login and no program is found.
static HOST: LazyLock<Host> = LazyLock::new(|| {
    let root = tempfile::tempdir().unwrap().keep().canonicalize().unwrap();
    let [cwd, home, state_dir, config_dir] = ["project", "home", "state", "config"].map(|name| root.join(name));
    std::fs::create_dir(&cwd).unwrap();
    Host { vars: Default::default(), cwd, home, state_dir, config_dir, ..Host::detect().unwrap() }
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match TARGET.as_str() {
        "frames" => streams::frames(bytes),
        "plain" => streams::plain(bytes),
        "redactor" => streams::redactor(bytes),
        "gate" => streams::gate(bytes),
        "junit" => streams::junit(bytes),
        "verdict" => answers::verdict(&text),
        "judge" => answers::judge(&text),
        "manifest" => answers::manifest(bytes),
        "plan" => files::plan(&text),
        "config" => files::config(&text),
        "scenario" => files::scenario(&text),
        "graph" => files::graph(&text),
        "spec" => files::spec(&text),
        "checks" => files::checks(&text),
        "batch" => files::batch(&text),
        adapter => answers::agent(adapter, bytes),
    }
});

/// What `read` makes of the bytes, which must not depend on how they are cut up.
fn in_any_chunks<T: PartialEq + std::fmt::Debug>(bytes: &[u8], read: impl Fn(std::slice::Chunks<u8>) -> T) -> T {
    let whole = read(bytes.chunks(usize::MAX));
    assert_eq!(read(bytes.chunks(bytes.len() % 23 + 1)), whole);
    whole
}

fn is_printable(text: &str) -> bool {
    !text.contains(|letter: char| letter.is_control() && letter != '\n' && letter != '\t')
}
