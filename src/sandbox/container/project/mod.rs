//! Builds a project's own Containerfile.

mod context;
mod ignore;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use self::context::Context;
use super::image::{Images, Progress, ReadyImage, TAG_PREFIX, vanished};
use crate::digest::{self, Encode};
use crate::engine::Build;
use crate::error::Result;
use crate::sandbox::Withheld;
use crate::workspace::{Project, ProjectPath, write_atomic};

const MAX_RECIPE_BYTES: u64 = 1 << 20;

/// A Containerfile as it was read. This text is what is approved and built, whatever the file says later.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub path: ProjectPath,
    pub text: String,
}

impl Recipe {
    /// Reads the Containerfile at `path`. Returns `None` if it is missing.
    pub fn read(project: &Project, path: ProjectPath) -> Result<Option<Self>> {
        Ok(project.read_text(&path, MAX_RECIPE_BYTES)?.map(|text| Self { path, text }))
    }

    /// Reads the `Containerfile`, or else the `Dockerfile`, at the project's root. Scenarios run in its image.
    pub fn of_project(project: &Project) -> Result<Option<Self>> {
        let mut paths = ["Containerfile", "Dockerfile"].map(ProjectPath::fixed).into_iter();
        let found = paths.find(|path| project.exists(path) && !project.is_dir(path));
        let Some(path) = found else { return Ok(None) };
        Self::read(project, path)
    }

    /// Returns whether it takes anything from its context. One that does not is only an environment to run the project
    /// in.
    pub fn uses_context(&self) -> bool {
        self.text.lines().map(|line| line.trim_start().to_lowercase()).any(|line| {
            let copies = matches!(line.split_whitespace().next(), Some("copy" | "add"));
            (copies || line.contains("type=bind")) && !line.contains("from=")
        })
    }
}

/// A request to build one of the project's own Containerfiles.
pub struct ProjectBuild<'a> {
    pub project: &'a Project,
    /// The Containerfile to build. The caller has checked that it is approved.
    pub recipe: &'a Recipe,
    /// The folder whose files the build may see. `None` is the project's root.
    pub context: Option<ProjectPath>,
    pub withheld: &'a Withheld,
    pub args: BTreeMap<String, String>,
    /// The stage to stop at.
    pub target: Option<String>,
}

impl Images<'_> {
    /// Builds the image unless it is current, and removes the one that it supersedes. A recipe that does not build is
    /// an error of the kind `Failed`; an engine that does not answer is one of the kind `Config`.
    pub async fn project(&self, build: ProjectBuild<'_>) -> Result<ReadyImage> {
        let name = digest::short(build.project.absolute(&build.recipe.path).as_os_str().as_encoded_bytes());
        let tag = format!("{TAG_PREFIX}project-{name}:latest");
        let ready = |image| ReadyImage { name: tag.clone(), image, mounts: Vec::new() };
        let _lock = self.lock(&tag).await?;
        let context = Arc::new(Context::list(&build)?);
        let key = digest::short(format!("{} {} {}", context.digest()?, build.args.encode(), build.target.encode()));
        let previous = match self.engine.image(&tag).await? {
            Some(image) if image.recipe.as_ref() == Some(&key) => return Ok(ready(image)),
            previous => previous,
        };

        let steps = Mutex::new(Vec::new());
        let progress = |line: &str| {
            if let Some(id) = image_made(line) {
                steps.lock().unwrap_or_else(PoisonError::into_inner).push(id);
            }
            (self.progress)(Progress::Line(line));
        };
        let order = Build {
            tag: &tag,
            recipe: &key,
            file: &context.recipe_name,
            context: context.clone().stream(),
            args: build.args,
            target: build.target,
            // The host's network would let the code that `RUN` lines start reach whatever listens on its loopback.
            network: self.network,
            use_cache: true,
        };
        (self.progress)(Progress::Began(&format!("Building {}", build.recipe.path)));
        let built = self.engine.build(order, self.host, &progress).await;
        (self.progress)(Progress::Ended);

        // The images of earlier stages are no parents of the last, so only this list can tell whose they are.
        let list = self.host.state_dir.join("builds").join(format!("{}-{name}", self.engine.facts().kind));
        let earlier = std::fs::read_to_string(&list).unwrap_or_default();
        let earlier: Vec<_> = earlier.lines().map(str::to_owned).chain(previous.map(|image| image.id)).collect();
        let steps = steps.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (kept, spent) = if built.is_ok() { (steps, earlier) } else { (earlier, steps) };
        for id in spent.iter().rev().filter(|id| !kept.contains(id)) {
            if let Err(error) = self.engine.remove_unnamed_image(id).await {
                tracing::debug!("a superseded image stays: {error}");
            }
        }
        built?;
        write_atomic(&list, kept.join("\n"))?;
        self.engine.image(&tag).await?.map(ready).ok_or_else(|| vanished(&tag))
    }
}

/// Finds the id of a step's image in a line of output. Docker prints ` ---> ID` after each step, and Podman `--> ID`.
fn image_made(line: &str) -> Option<String> {
    let id = line.trim().trim_start_matches('-').strip_prefix("> ")?;
    (id.len() >= 11 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| id.to_owned())
}
