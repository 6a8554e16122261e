//! What differs between engines, probed once.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bollard::models::SystemVersion;
use bollard::{ClientVersion, Docker};
use serde::{Deserialize, Serialize};

use super::{Kind, client};
use crate::digest;
use crate::error::{Context, Result};
use crate::host::Host;

/// What wgm has found out about an engine: its kind, its version and what it can enforce.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    pub kind: Kind,
    pub version: String,
    pub rootless: bool,
    /// The engine's CPU architecture as Rust names it, such as `x86_64`.
    pub architecture: String,
    /// The total memory of the machine that the engine runs on.
    pub memory_bytes: u64,
    /// Whether limits on memory, processes and CPU take effect. Rootless engines ignore them under cgroups v1.
    pub enforces_limits: bool,
    /// Whether it uses Docker's `userns-remap`, under which no uid in a container is the calling user.
    pub remaps_users: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Info {
    rootless: bool,
    security_options: Option<Vec<String>>,
    cgroup_version: String,
    mem_total: u64,
    memory_limit: Option<bool>,
    pids_limit: Option<bool>,
}

/// A file that keeps one engine's [`Facts`] between runs. Podman takes a quarter of a second to describe itself, so its
/// answer is kept for as long as its socket, or its program, is the same file.
pub(super) struct Cache {
    path: PathBuf,
    stamp: String,
}

impl Cache {
    /// Finds the cache of the engine whose socket or program is `identity`. Returns `None` if there is no such file.
    pub fn of(host: &Host, identity: Option<&Path>, served: &ClientVersion) -> Option<Self> {
        let identity = identity?;
        let file = identity.metadata().ok()?;
        // The program outlives a restart, after which the machine may have other memory or cgroups.
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        Some(Self {
            path: host.state_dir.join("engines").join(digest::short(identity.as_os_str().as_encoded_bytes())),
            stamp: format!("{} {}.{} {served} {boot}", file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }

    /// Returns the stored facts, unless the engine's file, its API version or the machine's boot has changed since.
    pub fn read(&self) -> Option<Facts> {
        let (stamp, facts): (String, _) = serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok()?;
        (stamp == self.stamp).then_some(facts)
    }

    fn write(&self, facts: &Facts) -> std::io::Result<()> {
        if let Some(folder) = self.path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        std::fs::write(&self.path, serde_json::to_vec(&(&self.stamp, facts))?)
    }
}

impl Facts {
    /// Reads the facts from `cache`, or else asks the engine and stores its answer.
    pub(super) async fn cached(api: &Docker, cache: Option<Cache>) -> Result<Self> {
        if let Some(facts) = cache.as_ref().and_then(Cache::read) {
            return Ok(facts);
        }
        let facts = Self::probe(api).await?;
        if let Some(cache) = cache {
            // A torn or missing cache only costs the next run a probe.
            let _ = cache.write(&facts);
        }
        Ok(facts)
    }

    async fn probe(api: &Docker) -> Result<Self> {
        // bollard's own type drops `Rootless`, which is all that Podman 4.3 says of it. `ping` returns any body as text.
        let raw = client::rewriting(api.clone(), |request| {
            *request.uri_mut() = request.uri().to_string().replace("/_ping", "/info").parse().unwrap_or_default();
        });
        let (info, version) = tokio::try_join!(raw.ping(), api.version()).context(|| "cannot describe the engine")?;
        let info: Info = serde_json::from_str(&info).context(|| "cannot describe the engine")?;
        let has = |name: &str| info.security_options.iter().flatten().any(|option| option.contains(name));
        let rootless = info.rootless || has("name=rootless");
        let v2 = info.cgroup_version == "2";
        Ok(Self {
            kind: kind_of(&version),
            rootless,
            architecture: match version.arch.as_deref() {
                Some("amd64") => "x86_64",
                Some("arm64") => "aarch64",
                other => other.unwrap_or_default(),
            }
            .to_owned(),
            version: version.version.unwrap_or_default(),
            memory_bytes: info.mem_total,
            enforces_limits: (v2 || !rootless) && info.memory_limit != Some(false) && info.pids_limit != Some(false),
            remaps_users: has("name=userns"),
        })
    }

    /// Returns the uid and gid inside a container whose files belong to the calling user outside it. A rootless engine
    /// already maps 0 to that user, and `keep-id` would copy the whole image.
    pub fn user_for(&self, host: &Host) -> (u32, u32) {
        if self.rootless { (0, 0) } else { (host.uid, host.gid) }
    }
}

impl std::fmt::Display for Facts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{} {}", if self.rootless { "rootless " } else { "" }, self.kind, self.version)
    }
}

/// Tells Podman from Docker by the components that the engine lists.
pub(super) fn kind_of(version: &SystemVersion) -> Kind {
    let podman = version.components.iter().flatten().any(|component| component.name.starts_with("Podman"));
    if podman { Kind::Podman } else { Kind::Docker }
}
