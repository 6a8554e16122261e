//! `wgm watch`: a dashboard over the journals of all runs and lanes.

mod board;
mod draw;
mod output;

use std::io::{self, IsTerminal};
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use self::board::Board;
use crate::error::{Context, Error, Result};
use crate::host::Host;

/// The time between looks at the disk while something runs.
const BUSY_POLL: Duration = Duration::from_millis(250);
/// The time between looks at the disk while nothing runs.
const IDLE_POLL: Duration = Duration::from_secs(1);

/// Gives the terminal back when dropped. ratatui's hook does so before a panic's message.
struct Screen(Option<DefaultTerminal>);

/// Shows the dashboard until the user quits, the terminal closes or a signal comes, and returns the exit code.
pub async fn run(host: &Host) -> Result<u8> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() || host.var("TERM") == Some("dumb") {
        return Err(Error::config("the dashboard needs a terminal").hint("Use `wgm status` or `wgm logs -f` here."));
    }
    let mut board = Board::open(host)?;
    let mut ended = Box::pin(signalled()?);
    let mut screen = Screen(None);
    let terminal = screen.0.insert(ratatui::try_init().context(|| "cannot take over the terminal")?);
    let mut events = events();
    let mut has_changed = true;
    // A terminal that has been closed is none any more, and may have sent no signal.
    while io::stdin().is_terminal() {
        if has_changed {
            terminal.draw(|frame| draw::board(frame, &mut board)).context(|| "cannot draw on the terminal")?;
        }
        has_changed = tokio::select! {
            exit_code = &mut ended => return Ok(exit_code),
            event = events.recv() => match event {
                Some(Event::Key(key)) if board.press(key).is_break() => break,
                Some(_) => true,
                None => break,
            },
            () = tokio::time::sleep(if board.is_busy() { BUSY_POLL } else { IDLE_POLL }) => board.refresh()?,
        };
    }
    Ok(0)
}

/// Takes over the signals that end a process, at once. The future resolves to the exit code for the first that comes.
fn signalled() -> Result<impl Future<Output = u8>> {
    let kinds = [SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit(), SignalKind::terminate()];
    let wait = |kind: SignalKind| {
        let mut signals = signal(kind)?;
        io::Result::Ok(Box::pin(async move {
            signals.recv().await;
            128 + kind.as_raw_value() as u8
        }))
    };
    let waits: io::Result<Vec<_>> = kinds.into_iter().map(wait).collect();
    let waits = waits.context(|| "cannot listen for signals")?;
    Ok(async { futures_util::future::select_all(waits).await.0 })
}

/// Reads the terminal's events on a thread, which sleeps in the kernel until one comes, and ends with the process.
fn events() -> mpsc::Receiver<Event> {
    let (sender, receiver) = mpsc::channel(16);
    std::thread::spawn(move || {
        while let Ok(event) = event::read() {
            if sender.blocking_send(event).is_err() {
                break;
            }
        }
    });
    receiver
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = ratatui::try_restore();
        // Its own drop would report a failure to show the cursor on a terminal that is gone, and panic at that.
        if let Some(mut terminal) = self.0.take()
            && terminal.show_cursor().is_err()
        {
            std::mem::forget(terminal);
        }
    }
}
