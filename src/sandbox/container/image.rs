//! The images that containers start from. wgm's own are built once for each machine.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::certificates;
use crate::digest::{self, Encode, record};
use crate::engine::{Build, Engine, Image};
use crate::error::{Context, DiskFault, Error, ErrorKind, Result};
use crate::host::Host;
use crate::sandbox::Mount;

/// The tag of wgm's base image, which all projects share.
pub const BASE: &str = "localhost/wgm-devcontainer-base:latest";
/// The start of the tag of every image that wgm names itself.
pub(super) const TAG_PREFIX: &str = "localhost/wgm-";
const BASE_RECIPE: &str = include_str!("../../../images/Containerfile");
const HOST_TAG: &str = "localhost/wgm-host:latest";
const HOST_RECIPE: &str = "FROM scratch\nADD root.tar /\n";
const HOST_PATHS: [&str; 3] = ["/usr", "/etc/alternatives", "/etc/ld.so.cache"];
const BUILD_CERTIFICATES: &str = "/usr/local/share/wgm/ca.pem";

/// Which image a run's containers are to start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImageChoice {
    /// The shared base, with these layers on top.
    Base(Vec<Layer>),
    /// An empty image with the host's `/usr`.
    Host,
    /// An image that the user names, which is pulled if the engine lacks it.
    Named(String),
}

impl ImageChoice {
    /// Reads the user's choice of image. An image that the user names is used as it is, without the layers.
    pub fn new(named: Option<&str>, layers: Vec<Layer>) -> Self {
        match named {
            None | Some(BASE) => Self::Base(layers),
            Some("host") => Self::Host,
            Some(name) => Self::Named(name.to_owned()),
        }
    }
}

/// Containerfile lines to add to an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layer {
    /// Part of a tag: lower-case letters, digits and dashes.
    pub name: String,
    pub lines: String,
}

impl Encode for Layer {
    fn encode(&self) -> String {
        record("Layer", &[("name", &self.name), ("lines", &self.lines)])
    }
}

/// An event in a pull or a build, for showing to the user.
pub enum Progress<'a> {
    /// A slow step begins, such as "Building localhost/…".
    Began(&'a str),
    /// The engine printed this line.
    Line(&'a str),
    /// One of the hundreds of lines that a package manager prints in a build of wgm's own. They stay out of logs, and
    /// the error of a build that fails has the last of them.
    Detail(&'a str),
    Ended,
}

/// An image that the engine has, and that containers can start from.
#[derive(Clone, PartialEq, Eq)]
pub struct ReadyImage {
    pub name: String,
    pub image: Image,
    /// The host paths that the image needs, such as `/usr` for the `host` image.
    pub mounts: Vec<Mount>,
}

/// Pulls and builds images on one engine, and reports its progress.
pub struct Images<'a> {
    pub engine: &'a Engine,
    pub host: &'a Host,
    /// The network for `RUN` lines. The default for wgm's own images, the host's network, reaches whatever the user
    /// can: a VPN, a proxy on loopback.
    pub network: Option<&'a str>,
    pub progress: &'a (dyn Fn(Progress<'_>) + Sync),
}

impl Images<'_> {
    /// Returns the chosen image, after building or pulling whatever is missing or out of date.
    pub async fn ensure(&self, choice: &ImageChoice) -> Result<ReadyImage> {
        let ready = |name: &str, image| ReadyImage { name: name.to_owned(), image, mounts: Vec::new() };
        match choice {
            ImageChoice::Base(layers) => {
                let mut top = ready(BASE, self.base(BASE, false).await?);
                for layer in layers {
                    let recipe = format!("FROM {}\n{}", top.name, layer.lines);
                    let key = digest::short(format!("{}\n{}", top.image.id, layer.lines));
                    let tag = format!("{TAG_PREFIX}{}:{key}", layer.name);
                    top = ready(&tag, self.built(&tag, &recipe, false).await?);
                }
                Ok(top)
            }
            ImageChoice::Host if cfg!(target_os = "linux") => {
                let paths = HOST_PATHS.into_iter().filter(|path| Path::new(path).exists());
                let mounts = paths.map(|path| Mount::read_only(path, path)).collect();
                Ok(ReadyImage { mounts, ..ready("host", self.built(HOST_TAG, HOST_RECIPE, false).await?) })
            }
            ImageChoice::Host => Err(Error::config("the `host` image works only on Linux")
                .hint("Leave --devcontainer-image out to use wgm's base image.")),
            ImageChoice::Named(name) => Ok(ready(name, self.pulled(name).await.map_err(offer_host_image)?)),
        }
    }

    /// Builds the base under `tag`, unless it is current.
    pub async fn base(&self, tag: &str, force: bool) -> Result<Image> {
        self.built(tag, BASE_RECIPE, force).await.map_err(offer_host_image)
    }

    /// Returns the base under `tag`, if it was built from today's recipe.
    pub async fn current_base(&self, tag: &str) -> Result<Option<Image>> {
        self.current(tag, BASE_RECIPE).await
    }

    async fn current(&self, tag: &str, recipe: &str) -> Result<Option<Image>> {
        Ok(self.engine.image(tag).await?.filter(|image| image.recipe == Some(digest::short(recipe))))
    }

    /// Returns the named image, after pulling it if the engine lacks it.
    pub async fn pulled(&self, name: &str) -> Result<Image> {
        if let Some(image) = self.engine.image(name).await? {
            return Ok(image);
        }
        (self.progress)(Progress::Began(&format!("Pulling {name}")));
        let pulled = self.engine.pull(name, &|line| (self.progress)(Progress::Line(line))).await;
        (self.progress)(Progress::Ended);
        let check =
            format!("Check the name. For a private registry, run `{} pull` yourself first.", self.engine.facts().kind);
        pulled.map_err(|error| error.hint(&check))?;
        // Some versions of Podman end a failed pull as if it had worked.
        self.engine.image(name).await?.ok_or_else(|| Error::failed(format!("cannot pull {name}")).hint(check))
    }

    async fn built(&self, tag: &str, recipe: &str, force: bool) -> Result<Image> {
        if let Some(image) = self.current(tag, recipe).await?
            && !force
        {
            return Ok(image);
        }
        let _lock = self.lock(tag).await?;
        if let Some(image) = self.current(tag, recipe).await?
            && !force
        {
            return Ok(image);
        }
        let bundle = certificates::bundle(self.host)?;
        let archive = context(recipe, bundle).context(|| format!("cannot pack the recipe of {tag}"))?;
        let build = Build {
            tag,
            recipe: &digest::short(recipe),
            context: Box::pin(futures_util::stream::iter([Ok(archive.into())])),
            file: "Dockerfile",
            args: Default::default(),
            target: None,
            network: self.network.or(Some("host")),
            use_cache: !force,
        };
        (self.progress)(Progress::Began(&format!("Building {tag}, once for this machine")));
        let printed = Mutex::new(Vec::new());
        let progress = |line: &str| {
            printed.lock().unwrap_or_else(PoisonError::into_inner).push(line.to_owned());
            let begins_step = line.starts_with("Step ") || line.starts_with("STEP ");
            (self.progress)(if begins_step { Progress::Line(line) } else { Progress::Detail(line) });
        };
        let built = self.engine.build(build, self.host, &progress).await;
        (self.progress)(Progress::Ended);
        built.map_err(|error| explained(error, tag, printed.into_inner().unwrap_or_else(PoisonError::into_inner)))?;
        self.engine.image(tag).await?.ok_or_else(|| vanished(tag))
    }

    /// Waits until no other run is building `tag`. The lock lasts until the returned file is dropped.
    pub(super) async fn lock(&self, tag: &str) -> Result<File> {
        let folder = self.host.state_dir.join("locks");
        let path = folder.join(digest::short(format!("{} {tag}", self.engine.facts().kind)));
        let failed = || format!("cannot lock {}", path.display());
        fs::create_dir_all(&folder).context(failed)?;
        let lock = File::create(&path).context(failed)?;
        let mut waited = false;
        // Polled, so that Ctrl+C ends the wait.
        let locked = loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {}
                locked => break locked,
            }
            if !waited {
                waited = true;
                (self.progress)(Progress::Began(&format!("Waiting for another run to build {tag}")));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        };
        (self.progress)(Progress::Ended);
        locked.context(failed)?;
        Ok(lock)
    }
}

/// Puts a build's last lines of output in its error. When a `RUN` line fails, an engine only repeats that line. The
/// cause is in what it printed.
fn explained(error: Error, tag: &str, mut printed: Vec<String>) -> Error {
    if !["returned a non-zero code", "while running runtime"].iter().any(|mark| error.to_string().contains(mark)) {
        return error;
    }
    printed.retain(|line| !["Step ", "STEP ", " --->", "-->", "Removing "].iter().any(|mark| line.starts_with(mark)));
    let last = printed[printed.len().saturating_sub(8)..].join("\n  ");
    Error::failed(format!("cannot build {tag}, which last printed:\n  {last}"))
        .with_disk_fault(DiskFault::reported_in(&last))
}

fn offer_host_image(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Failed if cfg!(target_os = "linux") => error
            .into_config()
            .hint("Without a registry, pass --devcontainer-image host: it uses this machine's own /usr, read-only."),
        _ => error.into_config(),
    }
}

/// Returns the error for an image that is missing right after its build.
pub(super) fn vanished(name: &str) -> Error {
    Error::failed(format!("image {name} was removed as soon as it was made")).hint("Run the command again.")
}

fn context(recipe: &str, bundle: Option<String>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut recipe = recipe.to_owned();
    if recipe == HOST_RECIPE {
        add_file(&mut archive, "root.tar", &host_root()?)?;
    } else if let Some((bundle, first_run)) = bundle.zip(recipe.find("\nRUN ")) {
        add_file(&mut archive, "ca.pem", bundle.as_bytes())?;
        let variables = certificates::VARIABLES.map(|name| format!("{name}={BUILD_CERTIFICATES}"));
        let lines: String = variables.iter().map(|variable| format!("\nARG {variable}")).collect();
        recipe.insert_str(first_run, &format!("\nCOPY ca.pem {BUILD_CERTIFICATES}{lines}"));
    }
    add_file(&mut archive, "Dockerfile", recipe.as_bytes())?;
    archive.into_inner()
}

fn host_root() -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for name in ["bin", "sbin", "lib", "lib64"] {
        archive.append_link(&mut header(tar::EntryType::Symlink, 0, 0o644, 0), name, format!("usr/{name}"))?;
    }
    archive.into_inner()
}

/// Adds a regular file to a build's context.
pub(super) fn add_file(archive: &mut tar::Builder<impl io::Write>, name: &str, content: &[u8]) -> io::Result<()> {
    archive.append_data(&mut header(tar::EntryType::Regular, content.len() as u64, 0o644, 0), name, content)
}

/// Makes the header for an entry of a build's context, which belongs to root.
pub(super) fn header(kind: tar::EntryType, size: u64, mode: u32, time: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(mode);
    header.set_mtime(time);
    header.set_uid(0);
    header.set_gid(0);
    header
}
