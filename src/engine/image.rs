//! Looks images up, pulls them and builds them.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use bollard::query_parameters::{BuildImageOptions, CreateImageOptions};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::build_network::PodmanNetwork;
use super::{Engine, Kind, labels_with, status_of};
use crate::error::{Error, Result};
use crate::host::Host;

/// The label that holds [`Image::recipe`].
pub(super) const RECIPE_LABEL: &str = "wgm.recipe";

/// An image that the engine has, with the parts of its configuration that wgm uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub id: String,
    /// The image's own variables.
    pub env: Vec<(String, String)>,
    /// The digest of the recipe from which wgm built it.
    pub recipe: Option<String>,
    /// Its entrypoint, followed by its command.
    pub command: Vec<String>,
    pub workdir: PathBuf,
    /// The TCP ports that it exposes, in order.
    pub ports: Vec<u16>,
}

/// A request to build an image.
pub struct Build<'a> {
    pub tag: &'a str,
    /// The digest to label the image with, by which a later run knows that it is current.
    pub recipe: &'a str,
    /// The build context, as a tar archive.
    pub context: BoxStream<'static, io::Result<Bytes>>,
    /// The Containerfile's name in the context.
    pub file: &'a str,
    pub args: BTreeMap<String, String>,
    /// The stage to stop at.
    pub target: Option<String>,
    /// The network for `RUN` lines. `None` is the engine's default.
    pub network: Option<&'a str>,
    pub use_cache: bool,
}

/// Lists the names of the proxy variables, in both cases. Both engines pass these to a build and leave them out of the
/// image and its history.
pub(super) fn proxy_variables() -> impl Iterator<Item = String> {
    let names = ["HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "NO_PROXY"];
    names.into_iter().flat_map(|name| [name.to_owned(), name.to_lowercase()])
}

impl Engine {
    /// Looks an image up by name or id. Returns `None` if the engine does not have it.
    pub async fn image(&self, reference: &str) -> Result<Option<Image>> {
        let details = self.api.inspect_image(reference, None::<bollard::query_parameters::InspectImageOptions>).await;
        if status_of(&details) == Some(404) {
            return Ok(None);
        }
        let details = details.map_err(|cause| self.error(format!("cannot look up image {reference}"), cause))?;
        let config = details.config.unwrap_or_default();
        let pairs = config.env.iter().flatten().filter_map(|pair| pair.split_once('='));
        let exposed = config.exposed_ports.iter().flatten();
        let mut ports: Vec<_> = exposed.filter_map(|port| port.trim_end_matches("/tcp").parse().ok()).collect();
        ports.sort_unstable();
        Ok(Some(Image {
            command: config.entrypoint.into_iter().chain(config.cmd).flatten().collect(),
            workdir: Path::new("/").join(config.working_dir.unwrap_or_default()),
            ports,
            id: details.id.unwrap_or_else(|| reference.to_owned()),
            env: pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            recipe: config.labels.and_then(|mut labels| labels.remove(RECIPE_LABEL)),
        }))
    }

    /// Removes an image, unless it has a name or a container or another image needs it.
    pub async fn remove_unnamed_image(&self, id: &str) -> Result<()> {
        let details = self.api.inspect_image(id, None::<bollard::query_parameters::InspectImageOptions>).await;
        if details.is_ok_and(|details| details.repo_tags.iter().flatten().all(|tag| tag.starts_with("<none>"))) {
            self.remove_image(id).await?;
        }
        Ok(())
    }

    /// Pulls an image without any login, and passes each status line to `progress`.
    pub async fn pull(&self, reference: &str, progress: &(dyn Fn(&str) + Sync)) -> Result<()> {
        // With no tag the API pulls every tag.
        let tagged = reference.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
        let reference = if tagged { reference.to_owned() } else { format!("{reference}:latest") };
        let options = CreateImageOptions { from_image: Some(reference.clone()), ..Default::default() };
        let mut steps = self.api.create_image(Some(options), None, None);
        while let Some(step) = steps.next().await {
            let step = step.map_err(|cause| self.error(format!("cannot pull {reference}"), cause))?;
            if let Some(status) = &step.status {
                progress(status);
            }
        }
        Ok(())
    }

    /// Builds an image with the host's proxy settings, and passes each line of output to `progress`.
    pub async fn build(&self, build: Build<'_>, host: &Host, progress: &(dyn Fn(&str) + Sync)) -> Result<()> {
        // apt reads only the lower-case names, so each name stands in for its twin.
        let proxies: HashMap<_, _> = proxy_variables()
            .filter_map(|name| {
                let value =
                    [name.clone(), name.to_uppercase(), name.to_lowercase()].iter().find_map(|name| host.var(name))?;
                Some((name, value.to_owned()))
            })
            .collect();
        let (api, network_mode) = match self.facts.kind {
            Kind::Podman => {
                let network = PodmanNetwork::new(build.network);
                (network.client(&self.api), Some(network.mode()))
            }
            // Docker refuses the host's network to a container whose users it remaps.
            Kind::Docker => {
                (self.api.clone(), build.network.filter(|name| *name != "host" || !self.facts.remaps_users))
            }
        };
        let options = BuildImageOptions {
            dockerfile: build.file.to_owned(),
            t: Some(build.tag.to_owned()),
            labels: Some(labels_with(RECIPE_LABEL, build.recipe)),
            buildargs: Some(proxies.into_iter().chain(build.args).collect()),
            target: build.target.unwrap_or_default(),
            networkmode: network_mode.map(str::to_owned),
            nocache: !build.use_cache,
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let mut steps = api.build_image(options, None, Some(bollard::body_try_stream(build.context)));
        while let Some(step) = steps.next().await {
            let step =
                step.map_err(|cause| with_build_hint(self.error(format!("cannot build {}", build.tag), cause)))?;
            for line in step.stream.as_deref().unwrap_or_default().lines() {
                if !line.trim().is_empty() {
                    progress(line);
                }
            }
        }
        Ok(())
    }
}

/// Adds a hint if a build failed for lack of something that `docker build` has and the API lacks: BuildKit, or the
/// logins that Docker's program keeps.
fn with_build_hint(error: Error) -> Error {
    let text = error.to_string();
    let says = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
    if says(&["requires BuildKit", "Unknown flag: ", "unknown flag: "]) {
        error.hint("wgm builds without BuildKit. Leave that option out of the file, or use Podman.")
    } else if says(&["pull access denied", "unauthorized", "no basic auth credentials", "toomanyrequests"]) {
        error.hint("wgm does not use your registry logins. Pull the image that FROM names yourself first.")
    } else {
        error
    }
}
