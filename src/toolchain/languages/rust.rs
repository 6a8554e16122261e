//! Rust, with cargo.

use serde_json::Value;

use super::{Language, unsupported_note};
use crate::config::Toolchain;
use crate::toolchain::folder::{Folder, strings};
use crate::toolchain::layers::Runtime;
use crate::toolchain::part::{Part, words};
use crate::toolchain::version::Version;

/// Rust is detected by Cargo.toml. A `rust-toolchain` file pins its release, and `rust-version` sets a minimum.
pub const RUST: Language = Language { name: "Rust", markers: &["Cargo.toml"], part, gates, uses_postgres };

const CURRENT: &[u16] = &[1, 96];

fn part(folder: &Folder) -> Part {
    let manifest = folder.toml("Cargo.toml");
    let needed = [&manifest["package"], &manifest["workspace"]["package"]]
        .map(|package| package["rust-version"].as_str().and_then(Version::parse));
    let newest = needed.into_iter().flatten().fold(Version::new(CURRENT), Ord::max);
    let mut part = Part::new(Toolchain::Rust, folder, Runtime::AtLeast(newest));

    // The file with no extension holds either TOML or one line.
    let files = ["rust-toolchain", "rust-toolchain.toml"].map(|name| folder.toml(name)["toolchain"].clone());
    let file = files.into_iter().find(Value::is_object);
    let channel = match &file {
        Some(file) => file["channel"].as_str().map(Into::into),
        None => folder.pin(&["rust-toolchain"]),
    };
    match channel.as_deref() {
        None | Some("stable") => {}
        Some(channel) if channel.starts_with("nightly") => {
            part.env.push(("RUSTC_BOOTSTRAP", "1".into()));
            part.notes.push("wgm has no nightly Rust, so the sandbox has stable Rust with unstable features on".into());
        }
        Some(channel) => match Version::parse(channel) {
            Some(version) => part.runtime = Runtime::Pinned(version),
            None => part.notes.push(unsupported_note("Rust toolchain", channel)),
        },
    }
    if file.is_some_and(|file| strings(&file["targets"]).any(|target| !target.ends_with("-linux-gnu"))) {
        part.notes.push("The sandbox's Rust builds for its own platform only, whatever `targets` lists".into());
    }

    part.kept = folder.paths(&["target"]);
    part.manifests = folder.paths(&["Cargo.toml", "Cargo.lock"]);
    part.install = vec![words("cargo fetch")];
    part
}

fn gates(folder: &Folder) -> Vec<String> {
    let manifest = folder.toml("Cargo.toml");
    let all = if manifest["workspace"].is_object() { " --workspace" } else { "" };
    let lints = [&manifest, &manifest["workspace"]].iter().any(|table| table["lints"]["clippy"].is_object());
    let mut gates = Vec::new();
    if folder.has_any(&["rustfmt.toml", ".rustfmt.toml"]) {
        gates.push("cargo fmt --all --check".to_owned());
    }
    if lints || folder.has_any(&["clippy.toml", ".clippy.toml"]) {
        gates.push(format!("cargo clippy{all} --all-targets -- -D warnings"));
    }
    gates.push(format!("cargo test{all}"));
    gates
}

fn uses_postgres(folder: &Folder) -> bool {
    let manifest = folder.toml("Cargo.toml");
    let tables = [&manifest["dependencies"], &manifest["dev-dependencies"], &manifest["workspace"]["dependencies"]];
    tables.into_iter().filter_map(Value::as_object).flatten().any(|(name, entry)| {
        name.ends_with("postgres") || strings(&entry["features"]).any(|feature| feature.ends_with("postgres"))
    })
}
