//! What differs between engines, probed once.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bollard::models::SystemVersion;
use bollard::{ClientVersion, Docker};
use serde::{Deserialize, Serialize};

use super::Kind;
use crate::digest;
use crate::error::{Context, Result};
use crate::host::Host;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    pub kind: Kind,
    pub version: String,
    pub rootless: bool,
    /// As Rust names it, such as `x86_64`.
    pub architecture: String,
    pub memory_bytes: u64,
    /// Rootless engines ignore limits on memory, processes and CPU under cgroups v1.
    pub enforces_limits: bool,
    /// Docker's `userns-remap`, under which no uid in a container is the calling user.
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

impl Facts {
    /// Podman takes a quarter of a second to describe itself, so its answer is kept for as long as
    /// `identity`, its socket or its program, is the same file.
    pub(super) async fn cached(
        api: &Docker,
        host: &Host,
        identity: Option<&Path>,
        served: &ClientVersion,
    ) -> Result<Self> {
        let Some((path, file)) = identity.and_then(|path| Some((path, path.metadata().ok()?))) else {
            return Self::probe(api).await;
        };
        let stamp = format!("{} {}.{} {served}", file.ino(), file.ctime(), file.ctime_nsec());
        let cache = host.state_dir.join("engines").join(digest::short(path.as_os_str().as_encoded_bytes()));
        let known = std::fs::read(&cache).ok().and_then(|text| serde_json::from_slice::<(String, Self)>(&text).ok());
        if let Some((_, facts)) = known.filter(|(known, _)| *known == stamp) {
            return Ok(facts);
        }
        let facts = Self::probe(api).await?;
        // A torn or missing cache only costs the next run a probe.
        let _ = std::fs::create_dir_all(host.state_dir.join("engines"))
            .and_then(|()| std::fs::write(cache, serde_json::to_vec(&(stamp, &facts))?));
        Ok(facts)
    }

    async fn probe(api: &Docker) -> Result<Self> {
        // bollard's own type drops `Rootless`, which is all that Podman 4.3 says of it. `ping` returns any body as text.
        let raw = api.clone().with_request_modifier(|mut request| {
            *request.uri_mut() = request.uri().to_string().replace("/_ping", "/info").parse().unwrap_or_default();
            request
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

    /// The uid and gid inside a container whose files belong to the calling user outside it.
    /// A rootless engine already maps 0 to that user, and `keep-id` would copy the whole image.
    pub fn user_for(&self, host: &Host) -> (u32, u32) {
        if self.rootless { (0, 0) } else { (host.uid, host.gid) }
    }
}

impl std::fmt::Display for Facts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{} {}", if self.rootless { "rootless " } else { "" }, self.kind, self.version)
    }
}

pub(super) fn kind_of(version: &SystemVersion) -> Kind {
    let podman = version.components.iter().flatten().any(|component| component.name.starts_with("Podman"));
    if podman { Kind::Podman } else { Kind::Docker }
}
