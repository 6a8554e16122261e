//! Lists what carries wgm's label.

use std::collections::HashMap;
use std::path::PathBuf;

use bollard::query_parameters::{ListContainersOptions, ListImagesOptions, RemoveImageOptions};

use super::container::OWNER_LABEL;
use super::{ContainerId, Engine, Kind, LABEL, status_of};
use crate::error::Result;

/// One container in the list that [`Engine::containers`] returns.
pub struct ContainerEntry {
    pub id: ContainerId,
    pub image_id: String,
    /// The folder whose lock shows that the container's run is alive. `None` for a container that someone else started
    /// from one of wgm's images.
    pub owner: Option<PathBuf>,
    pub state: ContainerState,
    pub created: jiff::Timestamp,
}

/// Where a container is in its life. A paused one counts as running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContainerState {
    NotStarted,
    Running,
    Stopped,
}

/// One image in the list that [`Engine::images`] returns.
#[derive(serde::Serialize)]
pub struct ImageEntry {
    pub id: String,
    pub tags: Vec<String>,
    /// Its size, counting the layers that it shares with other images.
    pub bytes: u64,
}

fn labelled() -> Option<HashMap<String, Vec<String>>> {
    Some(HashMap::from([("label".to_owned(), vec![format!("{LABEL}=1")])]))
}

impl Engine {
    /// Lists the containers that carry wgm's label, whichever run made them.
    pub async fn containers(&self) -> Result<Vec<ContainerEntry>> {
        // Podman has states that bollard's type lacks, and one of those would spoil the whole list.
        let list = |state, names: &[&str]| {
            let mut filters = labelled();
            filters
                .get_or_insert_default()
                .insert("status".to_owned(), names.iter().map(|&name| name.into()).collect());
            async move {
                let options = ListContainersOptions { all: true, filters, ..Default::default() };
                let found = self.api.list_containers(Some(options)).await;
                found.map(|found| found.into_iter().map(move |summary| (state, summary)))
            }
        };
        // Podman has two more, which Docker refuses as filters: attached to and not started, and ended and not cleaned up.
        let known = if self.facts.kind == Kind::Podman { 2 } else { 1 };
        let (waiting, running, stopped) = tokio::try_join!(
            list(ContainerState::NotStarted, &["created", "initialized"][..known]),
            list(ContainerState::Running, &["running", "paused"]),
            list(ContainerState::Stopped, &["exited", "stopped"][..known]),
        )
        .map_err(|cause| self.error("cannot list containers", cause))?;
        let entries = waiting.chain(running).chain(stopped).map(|(state, summary)| ContainerEntry {
            id: ContainerId(summary.id.unwrap_or_default()),
            image_id: summary.image_id.unwrap_or_default(),
            owner: summary.labels.and_then(|mut labels| labels.remove(OWNER_LABEL)).map(PathBuf::from),
            state,
            created: jiff::Timestamp::from_second(summary.created.unwrap_or(0)).unwrap_or_default(),
        });
        Ok(entries.collect())
    }

    /// Lists the images that carry wgm's label, newest first, so that an image comes before the one that it was built
    /// on.
    pub async fn images(&self) -> Result<Vec<ImageEntry>> {
        let options = ListImagesOptions { filters: labelled(), ..Default::default() };
        let mut found =
            self.api.list_images(Some(options)).await.map_err(|cause| self.error("cannot list images", cause))?;
        found.sort_by(|a, b| (b.created, &b.id).cmp(&(a.created, &a.id)));
        found.dedup_by(|a, b| a.id == b.id);
        let entries = found.into_iter().map(|summary| ImageEntry {
            id: summary.id,
            tags: summary.repo_tags.into_iter().filter(|tag| !tag.starts_with("<none>")).collect(),
            bytes: summary.size.unsigned_abs(),
        });
        Ok(entries.collect())
    }

    /// Removes an image or one of its tags. Returns false if it is gone already, or a container or another image still
    /// needs it.
    pub async fn remove_image(&self, reference: &str) -> Result<bool> {
        let removed = self.api.remove_image(reference, None::<RemoveImageOptions>, None).await;
        if matches!(status_of(&removed), Some(404 | 409)) {
            return Ok(false);
        }
        removed.map_err(|cause| self.error(format!("cannot remove image {reference}"), cause))?;
        Ok(true)
    }
}
