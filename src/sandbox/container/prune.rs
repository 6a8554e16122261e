//! Removes what runs have left behind.

use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::image::{BASE, TAG_PREFIX};
use super::owner::{self, Liveness};
use crate::engine::{ContainerEntry, ContainerState, Engine, ImageEntry};
use crate::error::Result;
use crate::host::Host;
use crate::workspace::remove_folder;

/// Another user's container may sit this long between its creation and its start.
const START_GRACE: SignedDuration = SignedDuration::from_mins(10);

/// The containers and images that wgm has in one engine.
pub struct Holdings {
    /// The containers of runs that are not known to be over.
    pub live: Vec<ContainerEntry>,
    /// The containers that their runs have left behind.
    pub orphans: Vec<ContainerEntry>,
    pub images: Vec<HeldImage>,
}

/// One of wgm's images, with whether a prune would remove it.
#[derive(Serialize)]
pub struct HeldImage {
    #[serde(flatten)]
    pub image: ImageEntry,
    /// It is neither the current base nor in use.
    pub prunable: bool,
}

impl Holdings {
    /// Asks the engine what it has. `base` is the tag of a base image to spare, besides the default one.
    pub async fn list(engine: &Engine, base: &str) -> Result<Self> {
        let (containers, images) = tokio::try_join!(engine.containers(), engine.images())?;
        let (orphans, others): (Vec<_>, Vec<_>) = containers.into_iter().partition(is_orphan);
        // An image that a user built on wgm's base inherits the label, but has a name of its own.
        let ours = images.into_iter().filter(|image| image.tags.iter().all(|tag| tag.starts_with(TAG_PREFIX)));
        let images = ours
            .map(|image| {
                let used = others.iter().any(|container| same_image(&container.image_id, &image.id));
                HeldImage { prunable: !used && !image.tags.iter().any(|tag| tag == BASE || tag == base), image }
            })
            .collect();
        Ok(Self { live: others.into_iter().filter(|container| container.owner.is_some()).collect(), orphans, images })
    }

    /// Removes what dead runs have left and the prunable images, and returns the images that went.
    pub async fn prune(&self, engine: &Engine, host: &Host) -> Result<Vec<&ImageEntry>> {
        sweep(engine, host).await?;
        let mut removed = Vec::new();
        for HeldImage { image, .. } in self.images.iter().filter(|held| held.prunable) {
            let mut gone = true;
            let names = if image.tags.is_empty() { std::slice::from_ref(&image.id) } else { &image.tags };
            for name in names {
                gone &= engine.remove_image(name).await?;
            }
            if gone {
                removed.push(image);
            }
        }
        Ok(removed)
    }
}

/// Removes the containers and the folders of dead runs.
pub async fn sweep(engine: &Engine, host: &Host) -> Result<()> {
    // Listed first: a run that dies after this keeps the folder that proves it dead.
    let folders = owner::dead(host);
    let orphans: Vec<_> = engine.containers().await?.into_iter().filter(is_orphan).collect();
    try_join_all(orphans.iter().map(|container| engine.remove(&container.id))).await?;
    for folder in folders {
        // Another run may be sweeping the same folder.
        let _ = remove_folder(&folder);
    }
    Ok(())
}

fn is_orphan(container: &ContainerEntry) -> bool {
    match (container.owner.as_deref().map(owner::liveness), container.state) {
        (Some(Liveness::Dead), _) | (Some(Liveness::Unknown), ContainerState::Stopped) => true,
        (Some(Liveness::Unknown), ContainerState::NotStarted) => {
            Timestamp::now().duration_since(container.created) > START_GRACE
        }
        _ => false,
    }
}

fn same_image(a: &str, b: &str) -> bool {
    a.trim_start_matches("sha256:") == b.trim_start_matches("sha256:")
}
