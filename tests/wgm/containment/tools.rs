//! Ordinary clients work through the proxy, over TLS, from inside a container.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::ONCE;
use super::world::World;
use crate::harness::{Machine, each_engine, engines};

const FLAGS: &str = "--allow-host *.site.test";
/// The scripts fetch from the test's own registries, so wgm must not try the real ones first.
const NO_TOOLCHAINS: &str = "sandbox: {toolchains: []}";

#[test]
fn npm_git_and_streamed_replies_work_through_the_proxy() {
    let script = r#"set -e
        npm install --registry https://npm.site.test --no-audit --no-update-notifier pad; node -p 'require("pad")'
        git clone -q https://git.site.test/repo.git /tmp/repo; cat /tmp/repo/file
        follow() { curl -sSfN $1/stream | { read first; touch received; read second; echo $2: $first $second; }; }
        follow https://api.site.test tunnel; follow http://api.site.test plain; follow $ANTHROPIC_BASE_URL gateway"#;
    let listing = r#"{"name": "pad", "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {"name": "pad", "version": "1.0.0", "dist": {"tarball": "https://npm.site.test/pad.tgz"}}}}"#;
    each_engine(|machine| {
        let machine = (World::around(machine).0.with("../www/pad", listing).with("package.json", "{}"))
            .with("wgm.yml", NO_TOOLCHAINS)
            .with("../package/package.json", r#"{"name": "pad", "version": "1.0.0"}"#)
            .with("../package/index.js", "module.exports = 'from npm'")
            .with("../source/file", "from git\n")
            .with_var("ANTHROPIC_API_KEY", "sk-ant-invented-0123456789")
            .with_var("ANTHROPIC_BASE_URL", "https://model.site.test")
            .after(
                "cd ..; tar -cf www/pad.tgz package; cd source; git init -q; git add -A; git commit -qm one
                 git clone -q --bare . ../www/repo.git; git -C ../www/repo.git update-server-info",
            );
        let ran = machine.run(&format!("{ONCE} {FLAGS}"), script);
        ran.says("from npm").says("from git").never_says("Refused");
        ran.says("tunnel: first second").says("plain: first second").says("gateway: first second");
    });
}

/// The base image has neither, so these are the host's own. Another user may have no way into the toolchain's folder.
#[test]
fn pip_and_cargo_work_through_the_proxy() {
    let engine = engines().iter().min_by_key(|engine| engine.user.is_some());
    let machine = World::around(Machine::new(engine)).0;
    let manifest = |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    let machine = machine
        .with("../wheel/pad.py", "print('from pip')")
        .with("../wheel/pad-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n")
        .with("../wheel/pad-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        .with("../wheel/pad-1.0.dist-info/RECORD", "")
        .with("../www/simple/pad/index.html", "<!DOCTYPE html><a href='/pad-1.0-py3-none-any.whl'>pad</a>")
        .with("../pad-1.0.0/Cargo.toml", manifest("pad"))
        .with("../pad-1.0.0/src/lib.rs", "// from cargo")
        .with("../www/config.json", r#"{"dl": "https://crates.site.test/{crate}.crate"}"#)
        .with("Cargo.toml", manifest("app") + "[dependencies]\npad = {version = '1', registry = 'site'}")
        .with("src/lib.rs", "")
        .with("wgm.yml", NO_TOOLCHAINS)
        .after("cd ../wheel; /usr/bin/python3 -m zipfile -c ../www/pad-1.0-py3-none-any.whl *; cd ..; PATH=/usr/bin tar -czf www/pad.crate pad-1.0.0");
    let digest = Sha256::digest(std::fs::read(machine.root.join("www/pad.crate")).unwrap());
    let sum: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    machine.write(
        "../www/3/p/pad",
        format!(r#"{{"name":"pad","vers":"1.0.0","deps":[],"features":{{}},"cksum":"{sum}"}}"#),
    );

    let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap().display();
    let script = "set -e
        /usr/bin/python3 -m pip install --disable-pip-version-check -i https://pypi.site.test/simple -t /tmp/site pad
        /usr/bin/python3 /tmp/site/pad.py
        PATH=/rust/bin CARGO_REGISTRIES_SITE_INDEX=sparse+https://crates.site.test/ cargo fetch
        cat ~/.cargo/registry/src/*/pad-1.0.0/src/lib.rs";
    let flags = format!("{ONCE} {FLAGS} --devcontainer-image host --devcontainer-mount '{toolchain}:/rust:ro'");
    machine.run(&flags, script).says("from pip").says("from cargo").never_says("Refused");
}
