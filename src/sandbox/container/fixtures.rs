//! The files and variables that every container of a run gets, whatever its image.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Service, certificates};
use crate::error::{Context, Result};
use crate::host::Host;
use crate::sandbox::session::Env;
use crate::sandbox::{Mount, fencing};

/// Where the guest program is mounted in every container.
pub const GUEST_PATH: &str = "/opt/wgm/guest";
const CERTIFICATES_PATH: &str = "/opt/wgm/ca.pem";
const GUEST: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guest"));

const HOSTS_PATH: &str = "/etc/hosts";

/// The mounts and variables that wgm gives a run's containers: the guest, files under `/etc` and the CA bundle.
pub struct Fixtures {
    pub mounts: Vec<Mount>,
    pub env: Env,
}

impl Fixtures {
    /// Returns the mounts that even an image with its own users needs: the guest and `/etc/hosts`.
    pub fn essential(&self) -> impl Iterator<Item = &Mount> {
        self.mounts.iter().filter(|mount| [GUEST_PATH, HOSTS_PATH].map(Path::new).contains(&&*mount.target))
    }

    /// Writes the files to `folder`. They go under the user's home, which an engine in a virtual machine can see too.
    pub fn write(folder: &Path, host: &Host, user: (u32, u32), services: &[Arc<Service>]) -> Result<Self> {
        let written = Self::try_write(folder, host, user, services, certificates::bundle(host)?);
        written.context(|| format!("cannot write to {}", folder.display()))
    }

    fn try_write(
        folder: &Path,
        host: &Host,
        (uid, gid): (u32, u32),
        services: &[Arc<Service>],
        bundle: Option<String>,
    ) -> io::Result<Self> {
        let is_host_name = |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let names = services.iter().map(|service| &service.name).filter(is_host_name);
        let names: String = names.map(|name| format!(" {name}")).collect();
        let home = Mount::HOME;
        let mut files = vec![
            (
                "/etc/passwd",
                format!(
                    "wgm:x:{uid}:{gid}::{home}:/bin/bash\nroot:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
                ),
            ),
            ("/etc/group", format!("wgm:x:{gid}:\nroot:x:0:\nnogroup:x:65534:\n")),
            // The engine's own versions of these two describe the host's network.
            (HOSTS_PATH, format!("127.0.0.1 localhost wgm{names}\n::1 localhost\n")),
            ("/etc/resolv.conf", String::new()),
        ];
        let mut env = vec![
            ("HOME", home),
            ("USER", "wgm"),
            ("LOGNAME", "wgm"),
            ("WGM_IN_DEVCONTAINER", "1"),
            // As uid 0, tar would try to give files to the archive's owners.
            ("TAR_OPTIONS", "--no-same-owner"),
        ];
        env.extend(fencing::VARS);
        if let Some(bundle) = bundle {
            files.push((CERTIFICATES_PATH, bundle));
            env.extend(certificates::VARIABLES.map(|name| (name, CERTIFICATES_PATH)));
        }

        let mut mounts = vec![Mount::read_only(guest(host)?, GUEST_PATH)];
        for (target, content) in files {
            let source = folder.join(Path::new(target).file_name().unwrap_or_default());
            fs::write(&source, content)?;
            // Whatever the umask, since a service reads it as another user.
            fs::set_permissions(&source, PermissionsExt::from_mode(0o644))?;
            mounts.push(Mount::read_only(source, target));
        }
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Self { mounts, env })
    }
}

/// Returns the path of the guest program on the host. It is written once for each build of wgm.
fn guest(host: &Host) -> io::Result<PathBuf> {
    let path = host.state_dir.join(concat!("guest-", env!("WGM_GUEST_ID")));
    if path.metadata().is_ok_and(|file| file.len() == GUEST.len() as u64) {
        return Ok(path);
    }
    let draft = tempfile::NamedTempFile::new_in(&host.state_dir)?.into_temp_path();
    fs::write(&draft, GUEST)?;
    fs::set_permissions(&draft, PermissionsExt::from_mode(0o755))?;
    draft.persist(&path)?;
    Ok(path)
}
