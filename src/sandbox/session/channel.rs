//! One byte stream to the guest: a connection, or a command's pipes.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::link::Link;
use crate::guest::protocol::{CHUNK, Frame, WINDOW};

/// A byte stream in both directions, carried over the link to the guest. Dropping it closes it.
pub struct Channel {
    link: Arc<Link>,
    id: u32,
    /// Read, and not yet credited to the guest.
    consumed: usize,
}

impl Channel {
    /// Wraps a channel that the link has already registered under `id`.
    pub(super) fn new(link: Arc<Link>, id: u32) -> Self {
        Self { link, id, consumed: 0 }
    }
}

impl AsyncRead for Channel {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { link, id, consumed } = self.get_mut();
        let mut state = link.state();
        let Some(flow) = state.channels.get_mut(id) else { return Poll::Ready(Ok(())) };
        if flow.received.is_empty() && !flow.input_ended {
            flow.reader = Some(context.waker().clone());
            return Poll::Pending;
        }
        let (front, _) = flow.received.as_slices();
        let count = front.len().min(buffer.remaining());
        buffer.put_slice(&front[..count]);
        flow.received.drain(..count);
        *consumed += count;
        if *consumed >= WINDOW / 4 {
            link.send(*id, &Frame::Credit(std::mem::take(consumed) as u32));
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Channel {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut state = self.link.state();
        let Some(flow) = state.channels.get_mut(&self.id).filter(|flow| !flow.closed) else {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        };
        if flow.in_flight == WINDOW {
            flow.writer = Some(context.waker().clone());
            return Poll::Pending;
        }
        let count = bytes.len().min(CHUNK).min(WINDOW - flow.in_flight);
        flow.in_flight += count;
        drop(state);
        self.link.send(self.id, &Frame::Data(&bytes[..count]));
        Poll::Ready(Ok(count))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.link.send(self.id, &Frame::Eof);
        Poll::Ready(Ok(()))
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        if self.link.state().channels.remove(&self.id).is_some_and(|flow| !flow.closed) {
            self.link.send(self.id, &Frame::Close);
        }
    }
}
