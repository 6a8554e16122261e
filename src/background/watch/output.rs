//! The last lines that a run has printed.

use crate::journal::{Bookmark, Transcript};
use crate::text::plain;

const KEPT_LINES: usize = 1000;
const KEPT_BYTES: u64 = 128 << 10;

/// The last lines of a transcript. Only its end is read, so a flood of output costs no more than a trickle.
#[derive(Default)]
pub struct Output {
    /// The transcript's end, as last read.
    seen: Option<Bookmark>,
    pub lines: Vec<String>,
}

impl Output {
    /// Reads the end of the transcript again if that has moved, and returns whether it had.
    pub fn follow(&mut self, transcript: &Transcript) -> bool {
        let now = Some(transcript.end());
        if now == self.seen {
            return false;
        }
        let mut mark = transcript.last(KEPT_LINES, KEPT_BYTES);
        // The end may lie in two parts.
        let text = plain(&String::from_utf8_lossy(&[mark.read(), mark.read()].concat()));
        self.seen = now;
        self.lines = text.lines().map(|line| line.replace('\t', "    ")).collect();
        true
    }
}
