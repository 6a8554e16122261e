//! A terminal program's keyboard and screen.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncWriteExt, WriteHalf};

use crate::sandbox::{Channel, Daemon, Process, Size};

/// The size of the terminal, which is that of a default `vt100::Parser`.
pub const SIZE: Size = Size { rows: 24, columns: 80 };
/// A screen that has not changed for this long is taken to be drawn.
const QUIET: Duration = Duration::from_millis(80);
const MAX_SETTLING: Duration = Duration::from_secs(1);

#[rustfmt::skip]
const NAMED: [(&str, &str); 15] = [
    ("enter", "\r"), ("tab", "\t"), ("esc", "\x1b"), ("space", " "), ("backspace", "\x7f"), ("delete", "\x1b[3~"),
    ("pageup", "\x1b[5~"), ("pagedown", "\x1b[6~"), ("up", "\x1b[A"), ("down", "\x1b[B"), ("right", "\x1b[C"),
    ("left", "\x1b[D"), ("home", "\x1b[H"), ("end", "\x1b[F"), ("lt", "<"),
];

/// An emulated terminal, through which a scenario types keys and reads the screen.
pub struct Terminal {
    screen: Arc<Mutex<vt100::Parser>>,
    keyboard: tokio::sync::Mutex<Option<WriteHalf<Channel>>>,
}

impl Terminal {
    /// Connects a terminal to a process. The daemon that is returned draws the process's output on the screen.
    pub fn attach(mut process: Process) -> (Self, Daemon) {
        let screen = Arc::new(Mutex::new(vt100::Parser::default()));
        let terminal = Self { screen: screen.clone(), keyboard: process.stdin.take().into() };
        let draw = move |bytes: &[u8]| screen.lock().unwrap_or_else(PoisonError::into_inner).process(bytes);
        (terminal, Daemon::watch(process, draw))
    }

    /// Returns the screen's contents as plain text.
    pub fn text(&self) -> String {
        self.screen.lock().unwrap_or_else(PoisonError::into_inner).screen().contents()
    }

    /// Types the keys, and returns once the program has answered them, as far as can be told.
    pub async fn press(&self, keys: &str) {
        let application = self.screen.lock().unwrap_or_else(PoisonError::into_inner).screen().application_cursor();
        if let Some(keyboard) = self.keyboard.lock().await.as_mut() {
            // A program that has ended, or reads no more, shows that on its screen.
            let _ = tokio::time::timeout(MAX_SETTLING, keyboard.write_all(encode(keys, application).as_bytes())).await;
        }
        self.settle().await;
    }

    /// Waits until the screen stops changing, for a second at most.
    pub async fn settle(&self) {
        let settled = async {
            let mut last = None;
            loop {
                let now = Some(self.text());
                if now == last {
                    break;
                }
                last = now;
                tokio::time::sleep(QUIET).await;
            }
        };
        let _ = tokio::time::timeout(MAX_SETTLING, settled).await;
    }
}

/// Turns names such as `<Enter>` and `<C-c>` into what an xterm sends. In `application` mode the cursor keys have other
/// codes.
pub fn encode(keys: &str, application: bool) -> String {
    let code = |name: &str| match name.to_lowercase().as_bytes() {
        [b'c', b'-', letter @ b'a'..=b'z'] => Some(char::from(letter & 0x1f).to_string()),
        name => NAMED.iter().find(|(known, _)| known.as_bytes() == name).map(|(_, code)| match code.len() {
            3 if application => code.replace('[', "O"),
            _ => (*code).to_owned(),
        }),
    };
    let keys = keys.replace('\n', "\r");
    let mut parts = keys.split('<');
    let mut sent = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if let Some((name, rest)) = part.split_once('>')
            && let Some(code) = code(name)
        {
            sent += &code;
            sent += rest;
        } else {
            sent.push('<');
            sent += part;
        }
    }
    sent
}
