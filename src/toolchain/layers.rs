//! The recipes of the toolchains. Nothing of a project's gets into one but a [`Version`], or a package's name that
//! the settings have checked.

use std::fmt;

use super::version::Version;
use crate::config::Toolchain;
use crate::sandbox::container::image::Layer;

/// The folder of the image under which the toolchains are installed.
pub const PREFIX: &str = "/opt/toolchains";

/// The release of a language that a project gets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// This release, or the newest of this series.
    Pinned(Version),
    /// The newest there is when the layer is built.
    AtLeast(Version),
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pinned(version) => version.fmt(f),
            Self::AtLeast(version) => write!(f, "{version} or newer"),
        }
    }
}

impl Runtime {
    /// Returns the image layer that installs this release of the toolchain from conda-forge.
    pub fn layer(&self, toolchain: Toolchain) -> Layer {
        // Rust's package would otherwise bring a second C compiler. The last is how many numbers name a series.
        let (package, with, programs, series) = match toolchain {
            Toolchain::Rust => (
                "rust",
                r#"--no-deps "rust-std-$(uname -m)-unknown-linux-gnu""#,
                "cargo cargo-clippy cargo-fmt clippy-driver rustc rustdoc rustfmt",
                2,
            ),
            Toolchain::Python => ("python", "pip uv", "python python3 pip pip3 uv uvx", 2),
            Toolchain::Node => ("nodejs", "", "node npm npx", 1),
            Toolchain::Go => ("go-nocgo", "", "go gofmt", 2),
        };
        let (wanted, nearest) = match self {
            Self::Pinned(version) => (format!("{package}={version}"), format!("{package}={}", version.series(series))),
            Self::AtLeast(version) => (format!("{package}>={version}"), package.to_owned()),
        };
        let name = super::languages::of(toolchain).name.to_lowercase();
        let fields = [("@NAME@", &*name), ("@WITH@", with), ("@PROGRAMS@", programs)];
        let versions = [("@WANTED@", &*wanted), ("@NEAREST@", &*nearest)];
        layer(
            &name,
            include_str!("../../images/layers/toolchain-conda.Containerfile"),
            &[&fields[..], &versions].concat(),
        )
    }
}

/// Returns the layer of native build tools, which goes below every toolchain.
pub fn native() -> Layer {
    layer("native", include_str!("../../images/layers/toolchain-native.Containerfile"), &[])
}

/// Returns a layer called `name` that installs a package manager from this npm package.
pub fn npm_tool(name: &'static str, package: &'static str, version: &Version) -> Layer {
    let recipe = include_str!("../../images/layers/toolchain-npm-tool.Containerfile");
    layer(name, recipe, &[("@PACKAGE@", &format!("{package}@{version}"))])
}

/// Returns the layer that keeps the agents on the base image's Node, if the project pins one older than 20. It goes
/// above the agents' layers.
pub fn agent_node(node: &Runtime) -> Option<Layer> {
    let recipe = include_str!("../../images/layers/toolchain-agent-node.Containerfile");
    match node {
        Runtime::Pinned(version) if version.major() < 20 => Some(layer("agent-node", recipe, &[])),
        _ => None,
    }
}

/// Returns the layer that installs Poetry.
pub fn poetry() -> Layer {
    layer("poetry", include_str!("../../images/layers/toolchain-poetry.Containerfile"), &[])
}

/// Returns the layer that installs these Debian packages, if there are any. They are sorted, so that the order in which
/// a project lists them makes no new layer.
pub fn packages(names: &[String]) -> Option<Layer> {
    if names.is_empty() {
        return None;
    }
    let mut names = names.to_vec();
    names.sort();
    let recipe = include_str!("../../images/layers/toolchain-packages.Containerfile");
    Some(layer("packages", recipe, &[("@PACKAGES@", &names.join(" "))]))
}

fn layer(name: &str, recipe: &str, fields: &[(&str, &str)]) -> Layer {
    let lines = fields.iter().fold(recipe.to_owned(), |lines, (field, value)| lines.replace(field, value));
    Layer { name: name.to_owned(), lines }
}
