//! wgm's end of the stream to one guest. The guest shares a container with untrusted code, so
//! nothing that it sends can make this side hold more than a bounded amount.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use bytes::{Buf, Bytes, BytesMut};
use futures_util::{Stream, StreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use super::Channel;
use crate::guest::protocol::{Exit, FIRST_GUEST_ID, Frame, HEARTBEAT, WINDOW, malformed};

const MAX_CHANNELS: usize = 2048;

type Acceptor = Arc<dyn Fn(Channel) + Send + Sync>;

/// Carries requests and many channels over the one stream to a guest.
pub struct Link {
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    state: Mutex<State>,
}

/// The open channels of a link, and the answers and exits that it waits for.
#[derive(Default)]
pub(super) struct State {
    last_id: u32,
    pub channels: HashMap<u32, Flow>,
    answers: HashMap<u32, oneshot::Sender<io::Result<Vec<u8>>>>,
    exits: HashMap<u32, oneshot::Sender<Exit>>,
    acceptors: HashMap<u16, Acceptor>,
    ended: bool,
}

/// One channel's buffer and credit. Bytes are copied in, so a flood of tiny frames costs no more than large ones.
#[derive(Default)]
pub(super) struct Flow {
    pub received: VecDeque<u8>,
    pub input_ended: bool,
    /// The guest will read no more.
    pub closed: bool,
    /// How many bytes have been sent and not yet credited by the guest.
    pub in_flight: usize,
    pub reader: Option<Waker>,
    pub writer: Option<Waker>,
}

impl Flow {
    fn close(&mut self) {
        self.input_ended = true;
        self.closed = true;
        self.wake();
    }

    fn wake(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
        if let Some(writer) = self.writer.take() {
            writer.wake();
        }
    }
}

impl Link {
    /// Returns a link, and the future that moves its bytes. The link works while the future runs. Dropping the future
    /// closes the stream, which ends the guest.
    pub fn new(
        output: impl Stream<Item = io::Result<Bytes>> + Send + Unpin,
        input: impl AsyncWrite + Send + Unpin,
    ) -> (Arc<Self>, impl Future<Output = io::Error> + Send) {
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let link = Arc::new(Self { outbox, state: Mutex::default() });
        let pumped = link.clone();
        let pump = async move {
            tokio::select! {
                Err(error) = pumped.receive(output) => error,
                Err(error) = transmit(outgoing, input) => error,
            }
        };
        (link, pump)
    }

    /// Locks the link's state.
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues a frame for the guest, without waiting.
    pub(super) fn send(&self, id: u32, frame: &Frame<'_>) {
        // After the end there is nobody to tell; waiters learn of it from `end`.
        let _ = self.outbox.send(frame.encode(id));
    }

    /// Returns a new id. It is even, so that the one after it is free for a command's standard error.
    pub(super) fn next_id(&self) -> u32 {
        let mut state = self.state();
        state.last_id = (state.last_id + 2) % FIRST_GUEST_ID;
        state.last_id
    }

    /// Sends a request at once, and returns a future of its answer. That is `None` when the link ends first.
    pub(super) fn request(
        &self,
        id: u32,
        frame: &Frame<'_>,
    ) -> impl Future<Output = Option<io::Result<Vec<u8>>>> + use<> {
        let (sender, answer) = oneshot::channel();
        let mut state = self.state();
        if !state.ended {
            state.answers.insert(id, sender);
            self.send(id, frame);
        }
        async { answer.await.ok() }
    }

    /// Returns a receiver for the exit of the command with this id.
    pub(super) fn expect_exit(&self, id: u32) -> oneshot::Receiver<Exit> {
        let (sender, exit) = oneshot::channel();
        let mut state = self.state();
        if !state.ended {
            state.exits.insert(id, sender);
        }
        exit
    }

    /// Stops waiting for the exit of a command that did not start.
    pub(super) fn forget_exit(&self, id: u32) {
        self.state().exits.remove(&id);
    }

    /// Passes each connection that the guest accepts on `port` to `acceptor`.
    pub(super) fn accept_on(&self, port: u16, acceptor: Acceptor) {
        self.state().acceptors.insert(port, acceptor);
    }

    /// Registers a channel under `id`. It is closed from the start if the link has ended.
    pub(super) fn channel(self: &Arc<Self>, id: u32) -> Channel {
        let mut state = self.state();
        let flow = Flow { input_ended: state.ended, closed: state.ended, ..Flow::default() };
        state.channels.insert(id, flow);
        Channel::new(self.clone(), id)
    }

    /// Returns whether [`Self::end`] has been called.
    pub fn has_ended(&self) -> bool {
        self.state().ended
    }

    /// Returns whether any command's exit is still awaited.
    pub fn runs_a_command(&self) -> bool {
        !self.state().exits.is_empty()
    }

    /// Marks the link as ended, and wakes everything that waits on the guest.
    pub fn end(&self) {
        let mut state = self.state();
        state.ended = true;
        for flow in state.channels.values_mut() {
            flow.close();
        }
        state.answers.clear();
        state.exits.clear();
        let acceptors = std::mem::take(&mut state.acceptors);
        // An acceptor may own channels, whose `Drop` takes this lock.
        drop(state);
        drop(acceptors);
    }

    async fn receive(self: &Arc<Self>, mut output: impl Stream<Item = io::Result<Bytes>> + Unpin) -> io::Result<()> {
        let mut buffer = BytesMut::new();
        while let Some(chunk) = output.next().await {
            buffer.extend_from_slice(&chunk?);
            let mut rest = &buffer[..];
            while let Some((id, frame)) = Frame::decode(&mut rest)? {
                self.dispatch(id, frame)?;
            }
            buffer.advance(buffer.len() - rest.len());
        }
        Err(io::Error::new(io::ErrorKind::UnexpectedEof, "its stream closed"))
    }

    fn dispatch(self: &Arc<Self>, id: u32, frame: Frame<'_>) -> io::Result<()> {
        let mut state = self.state();
        let answer = match frame {
            Frame::Done(bytes) => Ok(bytes.to_vec()),
            Frame::Failed(errno, text) => {
                let kind = match errno {
                    // This is Linux's `EDQUOT`, for which macOS has another number.
                    122 => io::ErrorKind::QuotaExceeded,
                    _ => io::Error::from_raw_os_error(errno as i32).kind(),
                };
                Err(io::Error::new(kind, String::from_utf8_lossy(text)))
            }
            Frame::Exited(exit) => {
                if let Some(sender) = state.exits.remove(&id) {
                    let _ = sender.send(exit);
                }
                return Ok(());
            }
            Frame::Accepted(port) if id >= FIRST_GUEST_ID && state.channels.len() < MAX_CHANNELS => {
                let acceptor = state.acceptors.get(&port).cloned().ok_or_else(malformed)?;
                drop(state);
                acceptor(self.channel(id));
                return Ok(());
            }
            Frame::Accepted(_) => {
                self.send(id, &Frame::Close);
                return Ok(());
            }
            frame => {
                let Some(flow) = state.channels.get_mut(&id) else { return Ok(()) };
                return apply(flow, frame);
            }
        };
        if let Some(sender) = state.answers.remove(&id) {
            let _ = sender.send(answer);
        }
        Ok(())
    }
}

fn apply(flow: &mut Flow, frame: Frame<'_>) -> io::Result<()> {
    match frame {
        Frame::Data(bytes) if flow.received.len() + bytes.len() <= WINDOW => flow.received.extend(bytes),
        Frame::Credit(amount) => flow.in_flight = flow.in_flight.checked_sub(amount as usize).ok_or_else(malformed)?,
        Frame::Eof => flow.input_ended = true,
        Frame::Close => flow.close(),
        _ => return Err(malformed()),
    }
    flow.wake();
    Ok(())
}

async fn transmit(
    mut outgoing: mpsc::UnboundedReceiver<Vec<u8>>,
    mut input: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    loop {
        let next = tokio::time::timeout(HEARTBEAT, outgoing.recv()).await;
        input.write_all(&next.ok().flatten().unwrap_or_else(|| Frame::Alive.encode(0))).await?;
        input.flush().await?;
    }
}
