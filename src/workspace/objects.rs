//! The store's objects, in git's format. They are written in process, and each appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha1::{Digest, Sha1};

use super::bounded::{MAX_BYTES, read_all};
use super::git::{Call, Git};
use super::oid::Oid;
use super::pack::Pack;
use super::project::if_present;

/// Larger files are streamed.
const IN_MEMORY: u64 = 256 << 10;
/// Larger files are mostly compressed already, and trying again would hold up the loop.
const COMPRESSED: u64 = 8 << 20;
/// What even the smallest file takes on disk.
pub(super) const BLOCK: u64 = 4096;

/// The object database of the snapshot store, which is a bare git repository.
pub(super) struct Objects {
    git: Git,
    git_dir: PathBuf,
    /// The repository's `objects` folder.
    pub dir: PathBuf,
    /// The user's object folders. What is found there is hard-linked, so it costs no space and outlives `git gc`.
    donors: Vec<PathBuf>,
    donated: Vec<(Pack, OnceLock<bool>)>,
    /// Bytes added since this was last set to zero.
    pub added: AtomicU64,
}

/// Lays out the least that git accepts as a repository.
pub(super) fn init_bare(git_dir: &Path) -> io::Result<()> {
    for folder in ["objects/pack", "objects/info", "objects/tmp", "refs"] {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(git_dir.join(folder))?;
    }
    let head = git_dir.join("HEAD");
    if fs::metadata(&head).is_ok_and(|found| found.len() > 0) {
        Ok(())
    } else {
        fs::write(head, "ref: refs/heads/main\n")
    }
}

impl Objects {
    /// Opens the repository at `git_dir`, and creates it if it is missing.
    pub fn open(git: Git, git_dir: PathBuf) -> io::Result<Self> {
        init_bare(&git_dir)?;
        let dir = git_dir.join("objects");
        Ok(Self { git, git_dir, dir, donors: Vec::new(), donated: Vec::new(), added: AtomicU64::new(0) })
    }

    /// Begins a git command in the store's repository.
    pub fn git(&self) -> Call {
        self.git.own(&self.git_dir)
    }

    /// Replaces the list of donors. The store's own packs always count.
    pub fn borrow_from(&mut self, donors: &[PathBuf]) {
        let theirs = donors.iter().flat_map(|donor| Pack::all(donor)).map(|pack| (pack, OnceLock::new()));
        self.donated = theirs.chain(Pack::all(&self.dir).into_iter().map(|pack| (pack, true.into()))).collect();
        self.donors = donors.to_vec();
    }

    /// Stores an object loose, and returns its id. Trees are never taken from a pack, so that they can be read without
    /// git.
    pub fn put(&self, kind: &str, content: &[u8]) -> io::Result<Oid> {
        let size = content.len() as u64;
        let oid = encode(kind, size, content, io::sink())?;
        if self.is_loose(oid) { Ok(oid) } else { self.write(kind, size, content) }
    }

    /// Stores a file's content as a blob. Fails with `UnexpectedEof` when the file shrinks while it is being read.
    pub fn put_file(&self, mut file: &File, size: u64) -> io::Result<Oid> {
        if size <= IN_MEMORY {
            let mut content = vec![0; size as usize];
            file.read_exact(&mut content)?;
            let oid = encode("blob", size, content.as_slice(), io::sink())?;
            return if self.obtain(oid) { Ok(oid) } else { self.write("blob", size, content.as_slice()) };
        }
        let oid = encode("blob", size, BufReader::with_capacity(1 << 16, file), io::sink())?;
        file.rewind()?;
        if self.obtain(oid) { Ok(oid) } else { self.write("blob", size, BufReader::with_capacity(1 << 16, file)) }
    }

    /// Stores a value as a blob of JSON.
    pub fn put_json(&self, value: &impl Serialize) -> io::Result<Oid> {
        self.put("blob", &serde_json::to_vec(value)?)
    }

    /// Reads what [`Self::put`] wrote.
    pub fn get(&self, oid: Oid) -> io::Result<Vec<u8>> {
        read_all(self.open_loose(oid)?, MAX_BYTES)
    }

    /// Reads what [`Self::put_json`] wrote.
    pub fn get_json<T: DeserializeOwned>(&self, oid: Oid) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.get(oid)?)?)
    }

    /// Returns a reader for blobs, be they loose or packed.
    pub fn reader(&self) -> Reader<'_> {
        Reader { objects: self, batch: None }
    }

    fn open_loose(&self, oid: Oid) -> io::Result<impl Read + use<>> {
        let mut content = BufReader::new(ZlibDecoder::new(File::open(self.dir.join(oid.loose_path()))?));
        content.skip_until(0)?;
        Ok(content)
    }

    fn is_loose(&self, oid: Oid) -> bool {
        loose_size(&self.dir.join(oid.loose_path())).is_some()
    }

    /// Returns whether the store has this blob, after linking it from a donor where it can.
    pub fn obtain(&self, oid: Oid) -> bool {
        let link_pack = |pack: &Pack| {
            let is_new = !self.dir.join("pack").join(pack.index_path.file_name().unwrap_or_default()).exists();
            if is_new {
                self.added.fetch_add(pack.size(), Ordering::Relaxed);
            }
            pack.link_into(&self.dir).is_ok()
        };
        let link_loose = |donor: &PathBuf| {
            let theirs = donor.join(oid.loose_path());
            loose_size(&theirs).is_some_and(|size| self.place(oid, size, |ours| fs::hard_link(&theirs, ours)).is_ok())
        };
        self.donated.iter().any(|(pack, linked)| pack.holds(oid) && *linked.get_or_init(|| link_pack(pack)))
            || self.is_loose(oid)
            || self.donors.iter().any(link_loose)
    }

    fn write(&self, kind: &str, size: u64, content: impl BufRead) -> io::Result<Oid> {
        let temp = tempfile::NamedTempFile::new_in(self.dir.join("tmp"))?;
        let level = if size > COMPRESSED { Compression::none() } else { Compression::fast() };
        let mut packed = ZlibEncoder::new(temp.as_file(), level);
        let oid = encode(kind, size, content, &mut packed)?;
        let stored = packed.finish()?.stream_position()?;
        self.place(oid, stored, |path| fs::rename(temp.path(), path))?;
        temp.keep()?;
        Ok(oid)
    }

    fn place(&self, oid: Oid, size: u64, create: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
        let path = self.dir.join(oid.loose_path());
        if if_present(create(&path))?.is_none() {
            fs::create_dir_all(path.parent().unwrap_or(&self.dir))?;
            create(&path)?;
        }
        self.added.fetch_add(size.next_multiple_of(BLOCK), Ordering::Relaxed);
        Ok(())
    }
}

/// Returns the size of a loose object's file. A power cut can leave an empty file, which does not count.
fn loose_size(object: &Path) -> Option<u64> {
    fs::metadata(object).ok().map(|found| found.len()).filter(|size| *size > 0)
}

/// Copies an object of exactly `size` bytes, with its header, and names it.
fn encode(kind: &str, size: u64, content: impl BufRead, mut out: impl Write) -> io::Result<Oid> {
    let header = format!("{kind} {size}\0");
    let mut object = header.as_bytes().chain(content.take(size));
    let mut hasher = Sha1::new();
    while let chunk @ [_, ..] = object.fill_buf()? {
        hasher.update(chunk);
        out.write_all(chunk)?;
        let read = chunk.len();
        object.consume(read);
    }
    match object.get_ref().1.limit() {
        0 => Ok(Oid(hasher.finalize().into())),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// Streams blobs. One git process, started on first need, serves those that are in packs.
pub(super) struct Reader<'a> {
    objects: &'a Objects,
    batch: Option<(Child, BufReader<ChildStdout>)>,
}

impl Reader<'_> {
    /// Copies at most `limit` bytes of a blob to `out`.
    pub fn copy(&mut self, oid: Oid, limit: u64, out: &mut impl Write) -> io::Result<()> {
        if let Some(content) = if_present(self.objects.open_loose(oid))? {
            io::copy(&mut content.take(limit), out)?;
            return Ok(());
        }
        let (child, replies) = match &mut self.batch {
            Some(batch) => batch,
            none => {
                let call = self.objects.git().args(["cat-file", "--batch"]).stdin(Stdio::piped());
                let mut child = call.spawn().map_err(io::Error::other)?;
                let replies = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
                none.insert((child, replies))
            }
        };
        child.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.write_all(format!("{oid}\n").as_bytes())?;
        let mut header = String::new();
        replies.read_line(&mut header)?;
        let size = header.trim_end().rsplit_once(" blob ").and_then(|(_, size)| size.parse::<u64>().ok());
        let size = size.ok_or_else(|| io::Error::other(format!("object {oid} is missing from the snapshot store")))?;
        let mut reply = replies.take(size + 1);
        io::copy(&mut (&mut reply).take(size.min(limit)), out)?;
        io::copy(&mut reply, &mut io::sink())?;
        if reply.limit() == 0 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    /// Returns at most `limit` bytes of a blob.
    pub fn read(&mut self, oid: Oid, limit: u64) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.copy(oid, limit, &mut content)?;
        Ok(content)
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        if let Some((mut child, replies)) = self.batch.take() {
            // With both of its pipes closed, git ends.
            drop(replies);
            let _ = child.wait();
        }
    }
}
