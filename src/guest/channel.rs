//! The guest's end of one byte stream: a connection, or a command's pipes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use super::protocol::{Frame, WINDOW};
use super::server::Link;
use super::sys::Watch;

pub struct Channel {
    /// What is read here goes to wgm.
    pub source: Option<File>,
    sink: Option<File>,
    /// What wgm may still be sent.
    pub credit: usize,
    /// From wgm, for the sink.
    pending: VecDeque<u8>,
    /// Taken from `pending` and not yet credited to wgm.
    consumed: usize,
    /// No more will be added to `pending`.
    input_ended: bool,
    /// The command has ended, so an empty pipe is the end, whoever still holds it open.
    pub draining: bool,
}

impl Channel {
    pub fn new(source: OwnedFd, sink: Option<OwnedFd>) -> io::Result<Self> {
        Ok(Self {
            source: Some(nonblocking(source)?),
            sink: sink.map(nonblocking).transpose()?,
            credit: WINDOW,
            pending: VecDeque::new(),
            consumed: 0,
            input_ended: false,
            draining: false,
        })
    }

    pub fn connection(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Self::new(stream.try_clone()?.into(), Some(stream.into()))
    }

    pub fn watches(&self) -> impl Iterator<Item = Watch> {
        let source = self.source.as_ref().filter(|_| self.credit > 0).map(Watch::readable);
        let sink = self.sink.as_ref().filter(|_| !self.pending.is_empty()).map(Watch::writable);
        source.into_iter().chain(sink)
    }

    pub fn queue(&mut self, bytes: &[u8]) {
        self.pending.extend(bytes);
    }

    pub fn end_input(&mut self) {
        self.input_ended = true;
    }

    pub fn is_finished(&self) -> bool {
        self.source.is_none() && self.sink.is_none()
    }

    /// Moves what can be moved in both directions without waiting.
    pub fn pump(&mut self, id: u32, buffer: &mut [u8], link: &mut Link) -> io::Result<()> {
        self.deliver();
        if self.consumed >= WINDOW / 4 {
            link.send(id, Frame::Credit(std::mem::take(&mut self.consumed) as u32))?;
        }
        while let Some(source) = self.source.as_mut().filter(|_| self.credit > 0) {
            let room = self.credit.min(buffer.len());
            match source.read(&mut buffer[..room]) {
                Ok(count @ 1..) => {
                    self.credit -= count;
                    link.send(id, Frame::Data(&buffer[..count]))?;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && !self.draining => break,
                _ => {
                    self.source = None;
                    link.send(id, Frame::Eof)?;
                }
            }
        }
        Ok(())
    }

    fn deliver(&mut self) {
        while !self.pending.is_empty() {
            let written = match self.sink.as_mut().map(|sink| sink.write(self.pending.as_slices().0)) {
                Some(Ok(written)) => written,
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => return,
                // The reader has gone. Discarding keeps wgm's writer from waiting for ever.
                _ => {
                    self.sink = None;
                    self.pending.len()
                }
            };
            self.pending.drain(..written);
            self.consumed += written;
        }
        if let Some(sink) = self.sink.take_if(|_| self.input_ended) {
            // A socket needs the half-close. For a pipe this fails, and closing it is enough.
            let _ = TcpStream::from(OwnedFd::from(sink)).shutdown(Shutdown::Write);
        }
    }
}

/// `std` offers this only on sockets, by an `ioctl` that works on any descriptor.
fn nonblocking(fd: OwnedFd) -> io::Result<File> {
    let stream = UnixStream::from(fd);
    stream.set_nonblocking(true)?;
    Ok(OwnedFd::from(stream).into())
}
