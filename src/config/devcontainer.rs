//! A project's own devcontainer.json. Only `image` and `build` are read, and they take effect once approved.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::permission::PermissionRequest;
use super::scalar::Image;
use super::{Document, SandboxSettings};
use crate::digest::Encode;
use crate::error::{Error, Result};
use crate::sandbox::container::image::BASE;
use crate::sandbox::container::project::Recipe;
use crate::workspace::{Project, ProjectPath};

const FILES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];
/// The parser calls itself for each level and has no limit. No text has more levels than opening brackets.
const MAX_BRACKETS: usize = 500;

/// Describes how to build the sandbox's image from the project's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageBuild {
    pub recipe: Recipe,
    /// Names the build's context folder. `None` is the project's root.
    pub context: Option<ProjectPath>,
    pub args: BTreeMap<String, String>,
    /// Names the stage at which the build stops.
    pub target: Option<String>,
}

/// Holds the image or the build that a project's devcontainer.json names.
pub(super) struct Devcontainer {
    pub file: ProjectPath,
    source: Source,
    has_features: bool,
}

enum Source {
    Image(String),
    Build(ImageBuild),
}

#[derive(Deserialize)]
struct Keys {
    image: Option<String>,
    build: Option<BuildKeys>,
    #[serde(default)]
    features: BTreeMap<String, serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct BuildKeys {
    #[serde(alias = "dockerFile")]
    dockerfile: String,
    context: Option<String>,
    #[serde(default)]
    args: BTreeMap<String, String>,
    target: Option<String>,
}

impl Devcontainer {
    /// Reads the project's devcontainer.json. It returns `None` if there is none, or if it names wgm's own base, as the
    /// file that `wgm devcontainer init` writes does.
    pub fn read(project: &Project) -> Result<Option<Self>> {
        let Some(file) = FILES.map(ProjectPath::fixed).into_iter().find(|file| project.exists(file)) else {
            return Ok(None);
        };
        let bad = |why: &str| Error::config(format!("{file} {why}"));
        let text = project.read_text(&file, Document::MAX_BYTES)?.unwrap_or_default();
        if text.matches(['[', '{']).count() > MAX_BRACKETS {
            return Err(bad(&format!("has more than {MAX_BRACKETS} opening brackets")));
        }
        let keys: Keys = json5::from_str(&text).map_err(|cause| bad("cannot be read").caused_by(cause))?;
        // Paths start at the file's own folder.
        let folder = project.root().join(file.as_path().parent().unwrap_or(Path::new("")));
        let inside = |path: &str| {
            let real =
                folder.join(path).canonicalize().map_err(|_| bad(&format!("names {path:?}, which does not exist")))?;
            let inside = real.strip_prefix(project.root()).map(ProjectPath::new);
            inside.map_err(|_| bad(&format!("names {path:?}, which is outside the project")))
        };
        let source = match (keys.build, keys.image) {
            (Some(BuildKeys { dockerfile, context, args, target }), _) => {
                let recipe = match inside(&dockerfile)? {
                    Some(path) => Recipe::read(project, path)?,
                    None => None,
                };
                let recipe = recipe.ok_or_else(|| bad("names no file as its `dockerfile`"))?;
                Source::Build(ImageBuild { recipe, context: inside(context.as_deref().unwrap_or("."))?, args, target })
            }
            (None, Some(image)) if image == BASE => return Ok(None),
            (None, Some(image)) => {
                Source::Image(image.parse::<Image>().map_err(|why| bad(&format!("has a bad image: {why}")))?.0)
            }
            (None, None) => return Err(bad("has neither `image` nor `build`")),
        };
        Ok(Some(Self { file, source, has_features: !keys.features.is_empty() }))
    }

    /// Returns what the user must approve before the image is used.
    pub fn permission(&self) -> PermissionRequest {
        let what = match &self.source {
            Source::Image(image) => format!("pull and run the image {image} as the sandbox"),
            Source::Build(ImageBuild { recipe, context, args, target }) => {
                let context = context.as_ref().map_or(Path::new("."), ProjectPath::as_path).encode();
                let path = recipe.path.as_path().encode();
                let build = super::recipe::permission(recipe).what;
                let args = args.encode();
                let stage = target.as_ref().map(|target| format!(", up to {}", target.encode())).unwrap_or_default();
                format!("use {path} for the sandbox, in {context}, with the arguments {args}{stage}: {build}")
            }
        };
        PermissionRequest { file: self.file.to_string(), what }
    }

    /// Makes it the sandbox's image, and warns if the file has `features`, which wgm does not install.
    pub fn apply(self, sandbox: &mut SandboxSettings, warnings: &mut Vec<String>) {
        if self.has_features {
            warnings.push(format!("wgm does not install the `features` of {}", self.file));
        }
        match self.source {
            Source::Image(image) => sandbox.image = Some(image),
            Source::Build(build) => sandbox.build = Some(build),
        }
    }
}
