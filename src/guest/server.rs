//! The guest's event loop. It has one thread, so a fork bomb cannot starve it of threads.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::channel::Channel;
use super::jobs;
use super::process::{self, Process};
use super::protocol::{CHUNK, FIRST_GUEST_ID, Frame, HEARTBEAT, MAX_FILE, MAX_SILENCE, malformed};
use super::sys::{self, Reaped, Watch};

/// On the host, a command may leave a process of another user, which cannot be killed.
const SWEEP_TIME: Duration = Duration::from_secs(1);
/// Further connections wait in the listener's queue. Each takes two of the usual 1,024 descriptors.
const MAX_CHANNELS: usize = 480;

/// The stream to wgm.
pub struct Link(File);

impl Link {
    pub fn send(&mut self, id: u32, frame: Frame<'_>) -> io::Result<()> {
        self.0.write_all(&frame.encode(id))
    }
}

pub struct Server {
    link: Link,
    alarm: UnixStream,
    listeners: Vec<(u16, TcpListener)>,
    channels: BTreeMap<u32, Channel>,
    processes: BTreeMap<u32, Process>,
    /// Commands that have been reaped and not yet reported.
    ended: Vec<(u32, Process, ExitStatus)>,
    next_id: u32,
    buffer: Vec<u8>,
}

impl Server {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            link: Link(io::stdout().as_fd().try_clone_to_owned()?.into()),
            alarm: sys::child_alarm()?,
            listeners: Vec::new(),
            channels: BTreeMap::new(),
            processes: BTreeMap::new(),
            ended: Vec::new(),
            next_id: FIRST_GUEST_ID,
            buffer: vec![0; CHUNK],
        })
    }

    /// Serves until wgm has gone.
    pub fn run(&mut self) -> io::Result<()> {
        let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut received = Vec::new();
        let (mut silence, mut looked) = (Duration::ZERO, Instant::now());
        self.link.send(0, Frame::Alive)?;
        loop {
            let mut watches = vec![Watch::readable(&input), Watch::readable(&self.alarm)];
            let listeners = if self.channels.len() < MAX_CHANNELS { self.listeners.len() } else { 0 };
            watches.extend(self.listeners[..listeners].iter().map(|(_, listener)| Watch::readable(listener)));
            let mut owners = Vec::new();
            for (id, channel) in &self.channels {
                watches.extend(channel.watches().inspect(|_| owners.push(*id)));
            }
            sys::wait_for(&mut watches, HEARTBEAT)?;
            // A longer step means that the machine was asleep, and wgm with it.
            silence += std::mem::replace(&mut looked, Instant::now()).elapsed().min(HEARTBEAT);

            let (for_listeners, for_channels) = watches[2..].split_at(listeners);
            for (id, _) in owners.into_iter().zip(for_channels).filter(|(_, watch)| watch.fired()) {
                self.pump(id)?;
            }
            for (index, _) in for_listeners.iter().enumerate().filter(|(_, watch)| watch.fired()) {
                self.accept(index)?;
            }
            if watches[1].fired() {
                let _ = self.alarm.read(&mut self.buffer);
                self.report_exits()?;
            }
            if watches[0].fired() {
                silence = Duration::ZERO;
                match input.read(&mut self.buffer)? {
                    0 => return Ok(()),
                    count => received.extend_from_slice(&self.buffer[..count]),
                }
                let mut rest = &received[..];
                while let Some((id, frame)) = Frame::decode(&mut rest)? {
                    self.handle(id, frame)?;
                }
                received.drain(..received.len() - rest.len());
            } else if silence >= MAX_SILENCE {
                return Err(io::Error::other("it heard nothing from wgm for a minute, as when wgm is suspended"));
            }
        }
    }

    fn handle(&mut self, id: u32, frame: Frame<'_>) -> io::Result<()> {
        let answer = match frame {
            Frame::Spawn(spawn) => Process::start(spawn).map(|(process, channels)| {
                self.processes.insert(id, process);
                self.channels.extend((id..).zip(channels));
                Vec::new()
            }),
            Frame::Listen(port) => self.listen(port).map(|()| Vec::new()),
            Frame::Connect(port) => connect(port).map(|channel| {
                self.channels.insert(id, channel);
                Vec::new()
            }),
            Frame::WriteFile(path, bytes) => write_file(&path, bytes).map(|()| Vec::new()),
            Frame::ReadFile(path) => read_file(&path),
            Frame::Clear => {
                self.sweep();
                Ok(Vec::new())
            }
            Frame::Hold => Ok(if self.reap() { jobs::hold() } else { Vec::new() }),
            Frame::Release => {
                jobs::release();
                Ok(Vec::new())
            }
            Frame::Signal(signal) => {
                if let Some(process) = self.processes.get(&id) {
                    sys::signal_group(process.pid, signal);
                }
                return Ok(());
            }
            Frame::Alive => return Ok(()),
            frame => return self.handle_for_channel(id, frame),
        };
        match answer {
            Ok(bytes) => self.link.send(id, Frame::Done(&bytes)),
            Err(error) => {
                let errno = error.raw_os_error().unwrap_or(0) as u32;
                self.link.send(id, Frame::Failed(errno, error.to_string().as_bytes()))
            }
        }
    }

    fn handle_for_channel(&mut self, id: u32, frame: Frame<'_>) -> io::Result<()> {
        let Some(channel) = self.channels.get_mut(&id) else { return Ok(()) };
        match frame {
            Frame::Data(bytes) => channel.queue(bytes),
            Frame::Credit(amount) => channel.credit += amount as usize,
            Frame::Eof => channel.end_input(),
            Frame::Close => {
                channel.source = None;
                channel.end_input();
            }
            Frame::Resize(size) => channel.source.iter().for_each(|terminal| sys::resize(terminal, size)),
            _ => return Err(malformed()),
        }
        self.pump(id)
    }

    fn pump(&mut self, id: u32) -> io::Result<()> {
        let Some(channel) = self.channels.get_mut(&id) else { return Ok(()) };
        channel.pump(id, &mut self.buffer, &mut self.link)?;
        if channel.is_finished() {
            self.channels.remove(&id);
            self.link.send(id, Frame::Close)?;
        }
        Ok(())
    }

    fn listen(&mut self, port: u16) -> io::Result<()> {
        let v4 = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        // Some programs take `localhost` to mean ::1, and some containers have no IPv6.
        for listener in [v4].into_iter().chain(TcpListener::bind((Ipv6Addr::LOCALHOST, port))) {
            listener.set_nonblocking(true)?;
            self.listeners.push((port, listener));
        }
        Ok(())
    }

    fn accept(&mut self, index: usize) -> io::Result<()> {
        let (port, listener) = &self.listeners[index];
        let Ok(channel) = listener.accept().and_then(|(stream, _)| Channel::connection(stream)) else { return Ok(()) };
        let id = self.next_id;
        self.next_id = id.wrapping_add(1).max(FIRST_GUEST_ID);
        self.channels.insert(id, channel);
        self.link.send(id, Frame::Accepted(*port))
    }

    /// Returns whether any child is still running.
    fn reap(&mut self) -> bool {
        loop {
            match sys::reap() {
                Reaped::Child(pid, status) => {
                    let ended = self.processes.extract_if(.., |_, process| process.pid == pid);
                    self.ended.extend(ended.map(|(id, process)| (id, process, status)));
                }
                Reaped::SomeStillRun => return true,
                Reaped::NoneLeft => return false,
            }
        }
    }

    fn report_exits(&mut self) -> io::Result<()> {
        self.reap();
        let swept = self.ended.iter().any(|(_, process, _)| !process.spare_others);
        if swept {
            self.sweep();
        }
        for (id, process, status) in std::mem::take(&mut self.ended) {
            for id in [id, id + 1] {
                if let Some(channel) = self.channels.get_mut(&id) {
                    channel.draining = swept;
                }
                self.pump(id)?;
            }
            self.link.send(id, Frame::Exited(process.exit(status)))?;
        }
        Ok(())
    }

    /// Kills and reaps everything that any command started.
    pub fn sweep(&mut self) {
        for process in self.processes.values().chain(self.ended.iter().map(|(_, process, _)| process)) {
            sys::signal_group(process.pid, sys::SIGKILL);
        }
        let began = Instant::now();
        while self.reap() && (std::process::id() == 1 || began.elapsed() < SWEEP_TIME) {
            process::kill_descendants();
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

fn connect(port: u16) -> io::Result<Channel> {
    let addresses = [(Ipv6Addr::LOCALHOST, port).into(), (Ipv4Addr::LOCALHOST, port).into()];
    Channel::connection(TcpStream::connect::<&[std::net::SocketAddr]>(&addresses)?)
}

fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mode = if bytes.starts_with(b"#!") { 0o700 } else { 0o600 };
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(mode).custom_flags(sys::O_NONBLOCK);
    options.open(path)?.write_all(bytes)
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::options().read(true).custom_flags(sys::O_NONBLOCK).open(path)?;
    let mut bytes = Vec::new();
    if !file.metadata()?.is_file() || file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes)? > MAX_FILE {
        return Err(io::Error::other(format!("not a regular file of at most {MAX_FILE} bytes")));
    }
    Ok(bytes)
}
