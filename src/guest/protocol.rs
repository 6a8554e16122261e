//! The frames that wgm and the guest exchange. Both sides come from one build, so there is no version.
//!
//! A frame is a kind (1 byte), an id (4), a length (4) and that many bytes of fields. The id names
//! a request or a channel. wgm picks ids below [`FIRST_GUEST_ID`], and the guest the rest.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;

pub const FIRST_GUEST_ID: u32 = 1 << 31;
/// The bytes that may be sent on a channel ahead of its reader. With this, one stalled reader
/// never blocks the shared stream.
pub const WINDOW: usize = 512 << 10;
/// The most data that one frame carries on a channel.
pub const CHUNK: usize = 64 << 10;
pub const MAX_FILE: usize = 8 << 20;
pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// An engine that dies may leave the stream open, so the guest also ends after this much silence.
pub const MAX_SILENCE: Duration = Duration::from_secs(60);

/// The guest's variable that asks it to bound processes by itself, where the engine cannot.
pub const PROCESS_LIMIT_VAR: &str = "WGM_GUEST_PROCESSES";

const MAX_FRAME: usize = 2 * MAX_FILE;
const HEADER: usize = 9;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// From wgm. Standard input and output become channel `id`, and standard error `id + 1`.
    Spawn(Spawn),
    /// From wgm, for the process group of a command.
    Signal(u8),
    Resize(Size),
    Listen(u16),
    Connect(u16),
    /// The file is private to the sandbox's user, and its folders are created.
    WriteFile(PathBuf, &'a [u8]),
    ReadFile(PathBuf),
    /// From wgm at intervals, and from the guest once, when it has started.
    Alive,
    /// The guest's answer to a request.
    Done(&'a [u8]),
    /// The guest's answer to a request that failed: an `errno` and its text.
    Failed(u32, &'a [u8]),
    Exited(Exit),
    /// From the guest: a connection to this port is now channel `id`.
    Accepted(u16),
    Data(&'a [u8]),
    /// The sender has consumed this much of the channel, so as much more may be sent.
    Credit(u32),
    /// The sender will write no more to the channel.
    Eof,
    /// The sender will neither write nor read.
    Close,
    /// From wgm: end every process. The guest answers once none is left.
    Clear,
    /// From wgm: suspend every process. The answer has a line for each.
    Hold,
    /// From wgm: let them go on.
    Release,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spawn {
    pub argv: Vec<OsString>,
    /// The whole environment. A later value wins.
    pub env: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    pub streams: Streams,
    /// Whether other processes live on when this one ends.
    pub spare_others: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Streams {
    #[default]
    Separate,
    /// Standard error joins standard output, in the order written.
    Merged,
    Terminal(Size),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub rows: u16,
    pub columns: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub status: Status,
    /// A limit of the container that was reached while the command ran.
    pub limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Code(u8),
    Signal(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Memory = 1,
    Processes,
    Disk,
}

impl<'a> Frame<'a> {
    pub fn encode(&self, id: u32) -> Vec<u8> {
        let mut out = Writer(vec![0; HEADER]);
        let (kind, _) = match self {
            Self::Spawn(spawn) => (0, out.spawn(spawn)),
            Self::Signal(signal) => (1, out.number(*signal)),
            Self::Resize(size) => (2, out.size(*size)),
            Self::Listen(port) => (3, out.number(*port)),
            Self::Connect(port) => (4, out.number(*port)),
            Self::WriteFile(path, bytes) => (5, out.bytes(path.as_os_str().as_bytes()).bytes(bytes)),
            Self::ReadFile(path) => (6, out.bytes(path.as_os_str().as_bytes())),
            Self::Alive => (7, &mut out),
            Self::Done(bytes) => (8, out.bytes(bytes)),
            Self::Failed(errno, text) => (9, out.number(*errno).bytes(text)),
            Self::Exited(exit) => (10, out.exit(*exit)),
            Self::Accepted(port) => (11, out.number(*port)),
            Self::Data(bytes) => (12, out.bytes(bytes)),
            Self::Credit(amount) => (13, out.number(*amount)),
            Self::Eof => (14, &mut out),
            Self::Close => (15, &mut out),
            Self::Clear => (16, &mut out),
            Self::Hold => (17, &mut out),
            Self::Release => (18, &mut out),
        };
        let mut frame = out.0;
        let length = (frame.len() - HEADER) as u32;
        frame[0] = kind;
        frame[1..5].copy_from_slice(&id.to_le_bytes());
        frame[5..HEADER].copy_from_slice(&length.to_le_bytes());
        frame
    }

    /// Takes one frame and its id off the front of `input`, unless it has not all arrived yet.
    pub fn decode(input: &mut &'a [u8]) -> io::Result<Option<(u32, Self)>> {
        let Some((header, rest)) = input.split_at_checked(HEADER) else { return Ok(None) };
        let mut fields = Reader(&header[1..]);
        let (id, length) = (fields.number()?, fields.number::<usize>()?);
        if length > MAX_FRAME {
            return Err(malformed());
        }
        let Some((body, rest)) = rest.split_at_checked(length) else { return Ok(None) };
        let mut body = Reader(body);
        let frame = match header[0] {
            0 => Self::Spawn(body.spawn()?),
            1 => Self::Signal(body.number()?),
            2 => Self::Resize(body.size()?),
            3 => Self::Listen(body.number()?),
            4 => Self::Connect(body.number()?),
            5 => Self::WriteFile(body.text()?.into(), body.bytes()?),
            6 => Self::ReadFile(body.text()?.into()),
            7 => Self::Alive,
            8 => Self::Done(body.bytes()?),
            9 => Self::Failed(body.number()?, body.bytes()?),
            10 => Self::Exited(body.exit()?),
            11 => Self::Accepted(body.number()?),
            12 => Self::Data(body.bytes()?),
            13 => Self::Credit(body.number()?),
            14 => Self::Eof,
            15 => Self::Close,
            16 => Self::Clear,
            17 => Self::Hold,
            18 => Self::Release,
            _ => return Err(malformed()),
        };
        *input = rest;
        Ok(Some((id, frame)))
    }
}

pub fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "malformed frame")
}

struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, number: impl Into<u32>) -> &mut Self {
        self.0.extend(number.into().to_le_bytes());
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len() as u32).0.extend_from_slice(bytes);
        self
    }

    fn size(&mut self, size: Size) -> &mut Self {
        self.number(size.rows).number(size.columns)
    }

    fn exit(&mut self, exit: Exit) -> &mut Self {
        match exit.status {
            Status::Code(code) => self.number(0u8).number(code),
            Status::Signal(signal) => self.number(1u8).number(signal),
        }
        .number(exit.limit.map_or(0, |limit| limit as u8))
    }

    fn spawn(&mut self, spawn: &Spawn) -> &mut Self {
        self.number(spawn.argv.len() as u32);
        for word in &spawn.argv {
            self.bytes(word.as_bytes());
        }
        self.number(spawn.env.len() as u32);
        for (name, value) in &spawn.env {
            self.bytes(name.as_bytes()).bytes(value.as_bytes());
        }
        self.bytes(spawn.cwd.as_os_str().as_bytes());
        match spawn.streams {
            Streams::Separate => self.number(0u8),
            Streams::Merged => self.number(1u8),
            Streams::Terminal(size) => self.number(2u8).size(size),
        }
        .number(spawn.spare_others)
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number<N: TryFrom<u32>>(&mut self) -> io::Result<N> {
        let (number, rest) = self.0.split_first_chunk().ok_or_else(malformed)?;
        self.0 = rest;
        u32::from_le_bytes(*number).try_into().map_err(|_| malformed())
    }

    fn bytes(&mut self) -> io::Result<&'a [u8]> {
        let length = self.number()?;
        self.0.split_off(..length).ok_or_else(malformed)
    }

    fn text(&mut self) -> io::Result<OsString> {
        Ok(OsString::from_vec(self.bytes()?.to_vec()))
    }

    fn size(&mut self) -> io::Result<Size> {
        Ok(Size { rows: self.number()?, columns: self.number()? })
    }

    fn exit(&mut self) -> io::Result<Exit> {
        let status = match self.number::<u8>()? {
            0 => Status::Code(self.number()?),
            _ => Status::Signal(self.number()?),
        };
        let number = self.number::<u8>()?;
        let limit = [Limit::Memory, Limit::Processes, Limit::Disk].into_iter().find(|limit| *limit as u8 == number);
        Ok(Exit { status, limit })
    }

    fn spawn(&mut self) -> io::Result<Spawn> {
        Ok(Spawn {
            argv: (0..self.number::<u32>()?).map(|_| self.text()).collect::<io::Result<_>>()?,
            env: (0..self.number::<u32>()?).map(|_| Ok((self.text()?, self.text()?))).collect::<io::Result<_>>()?,
            cwd: self.text()?.into(),
            streams: match self.number::<u8>()? {
                0 => Streams::Separate,
                1 => Streams::Merged,
                _ => Streams::Terminal(self.size()?),
            },
            spare_others: self.number::<u8>()? == 1,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn every_kind() -> Vec<Frame<'static>> {
        let size = Size { rows: 24, columns: 80 };
        vec![
            Frame::Spawn(Spawn {
                argv: vec!["sh".into(), OsString::from_vec(vec![0xff, b'\n'])],
                env: vec![("A".into(), "".into())],
                cwd: "/é".into(),
                streams: Streams::Terminal(size),
                spare_others: true,
            }),
            Frame::Signal(2),
            Frame::Resize(size),
            Frame::Listen(80),
            Frame::Connect(u16::MAX),
            Frame::WriteFile("/a".into(), b"text"),
            Frame::ReadFile("/a".into()),
            Frame::Alive,
            Frame::Done(b""),
            Frame::Failed(2, b"missing"),
            Frame::Exited(Exit { status: Status::Signal(9), limit: Some(Limit::Memory) }),
            Frame::Exited(Exit { status: Status::Code(9), limit: None }),
            Frame::Accepted(1),
            Frame::Data(&[0, 1, 2]),
            Frame::Credit(u32::MAX),
            Frame::Eof,
            Frame::Close,
            Frame::Clear,
        ]
    }

    #[test]
    fn a_frame_is_read_back_whole_and_never_in_part() {
        for frame in every_kind() {
            let bytes = frame.encode(7);
            for cut in 0..bytes.len() {
                assert_eq!(Frame::decode(&mut &bytes[..cut]).unwrap(), None);
            }
            let mut input = &bytes[..];
            assert_eq!(Frame::decode(&mut input).unwrap(), Some((7, frame)));
            assert!(input.is_empty());
        }
    }

    #[test]
    fn a_damaged_frame_is_refused_or_consumed() {
        let mut random = fastrand::Rng::with_seed(1);
        for frame in every_kind().iter().cycle().take(20_000) {
            let mut bytes = frame.encode(7);
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            let mut input = &bytes[..];
            let decoded = Frame::decode(&mut input);
            assert_eq!(input.len() < bytes.len(), matches!(decoded, Ok(Some(_))));
        }
    }

    #[test]
    fn a_huge_length_is_refused_before_it_arrives() {
        assert!(Frame::decode(&mut &[12, 0, 0, 0, 0, 255, 255, 255, 255][..]).is_err());
    }
}
