//! Links the guest statically for Linux, so that the binary can embed it.

use std::env;
use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/guest");
    let program = PathBuf::from(env::var("OUT_DIR")?).join("guest");
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["src/guest/main.rs", "--edition=2024", "--crate-name=guest", "-o"]).arg(&program);
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "-Ctarget-feature=+crt-static"]);

    let target = if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        env::var("TARGET")?
    } else {
        // rust-lld and the musl target's own start files need no C cross-compiler.
        rustc.arg("-Clinker=rust-lld");
        format!("{}-unknown-linux-musl", env::var("CARGO_CFG_TARGET_ARCH")?)
    };
    if !rustc.args(["--target", &target]).status()?.success() {
        return Err(format!(
            "cannot link wgm's guest program for {target}. Run `rustup target add {target}`; \
             on Linux the static C library is needed too (glibc-static on Fedora)"
        )
        .into());
    }

    let mut hasher = DefaultHasher::new();
    hasher.write(&std::fs::read(&program)?);
    println!("cargo::rustc-env=WGM_GUEST_ID={:016x}", hasher.finish());
    Ok(())
}
