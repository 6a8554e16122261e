//! The files and variables that every container of a run gets, whatever its image.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::certificates;
use crate::error::{Context, Result};
use crate::host::Host;
use crate::sandbox::Mount;
use crate::sandbox::session::Env;

pub const GUEST_PATH: &str = "/opt/wgm/guest";
const CERTIFICATES_PATH: &str = "/opt/wgm/ca.pem";
const GUEST: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guest"));

pub struct Fixtures {
    pub mounts: Vec<Mount>,
    pub env: Env,
}

impl Fixtures {
    /// They go under the user's home, which an engine in a virtual machine can see too.
    pub fn write(folder: &Path, host: &Host, user: (u32, u32)) -> Result<Self> {
        Self::try_write(folder, host, user).context(|| format!("cannot write to {}", folder.display()))
    }

    fn try_write(folder: &Path, host: &Host, (uid, gid): (u32, u32)) -> io::Result<Self> {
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
            ("/etc/hosts", "127.0.0.1 localhost wgm\n::1 localhost\n".to_owned()),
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
        env.extend(crate::workspace::Fences::VARS);
        if let Some(bundle) = certificates::bundle(host) {
            files.push((CERTIFICATES_PATH, bundle));
            env.extend(certificates::VARIABLES.map(|name| (name, CERTIFICATES_PATH)));
        }

        let mut mounts = vec![Mount::read_only(guest(host)?, GUEST_PATH)];
        for (target, content) in files {
            let source = folder.join(Path::new(target).file_name().unwrap_or_default());
            fs::write(&source, content)?;
            mounts.push(Mount::read_only(source, target));
        }
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Self { mounts, env })
    }
}

/// Written once for each build of wgm.
fn guest(host: &Host) -> io::Result<PathBuf> {
    let path = host.state_dir.join(concat!("guest-", env!("WGM_GUEST_ID")));
    if path.metadata().is_ok_and(|file| file.len() == GUEST.len() as u64) {
        return Ok(path);
    }
    let draft = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o755)).tempfile_in(&host.state_dir)?;
    let draft = draft.into_temp_path();
    fs::write(&draft, GUEST)?;
    draft.persist(&path)?;
    Ok(path)
}
