//! Joins the user's own streams, or terminal, to a command that the user chose.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};

use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};

use crate::error::{Context, Result};
use crate::host::Host;
use crate::sandbox::{Command, Exit, Output, Session, Signal, Size, Streams};

/// Runs `argv` in the sandbox with the user's streams joined to it, and returns how it exited. It gets a terminal if
/// standard input and output are both one. The inner error is the command's own: it is missing, or cannot be run.
pub async fn attach(session: &Session, argv: &[OsString], host: &Host) -> Result<io::Result<Exit>> {
    let size = if io::stdin().is_terminal() && io::stdout().is_terminal() { terminal_size() } else { None };
    let mut command = Command { streams: size.map_or(Streams::Separate, Streams::Terminal), ..Command::new(argv) };
    if size.is_some()
        && let Some(term) = host.var("TERM")
    {
        command.env.insert("TERM".into(), term.into());
    }
    let mut process = match session.spawn(command).await? {
        Ok(process) => process,
        Err(error) => return Ok(Err(error)),
    };
    let _raw = if size.is_some() { Some(RawMode::enter().context(|| "cannot set up the terminal")?) } else { None };
    if let Some(mut stdin) = process.stdin.take() {
        tokio::spawn(async move {
            // The command's input is closed even if the copy fails.
            let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut stdin).await;
            let _ = stdin.shutdown().await;
        });
    }
    let mut resizes = signal(SignalKind::window_change()).context(|| "cannot watch the terminal")?;
    let control = process.control.clone();
    loop {
        tokio::select! {
            output = process.next() => match output? {
                Output::Stdout(bytes) => if io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()).is_err() {
                    control.signal(Signal::Pipe);
                },
                Output::Stderr(bytes) => {
                    let _ = io::stderr().write_all(bytes);
                }
                Output::Exited(exit) => return Ok(Ok(exit)),
            },
            _ = resizes.recv() => if let Some(size) = terminal_size() {
                control.resize(size);
            },
        }
    }
}

fn terminal_size() -> Option<Size> {
    termios::tcgetwinsize(io::stdout()).ok().map(|size| Size { rows: size.ws_row, columns: size.ws_col })
}

/// Keeps the user's terminal in raw mode until it is dropped, so that keys, Ctrl+C among them, go to the command's
/// terminal unread. It holds the settings to restore.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let cooked = termios::tcgetattr(io::stdin())?;
        let mut raw = cooked.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(cooked))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
