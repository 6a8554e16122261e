//! The two ends of output of any size.

use std::collections::VecDeque;

/// A compiler's first error and a test runner's summary are at opposite ends.
const HEAD: usize = 3500;
const TAIL: usize = 7500;

/// Keeps the first and the last few kilobytes of a stream, and counts the bytes between them.
#[derive(Default)]
pub struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl Excerpt {
    /// Takes the next piece of the stream.
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD - self.head.len()));
        self.head.extend(head);
        self.tail.extend(&rest[rest.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    /// Returns both ends as text, with a note between them if bytes were left out.
    pub fn into_text(self) -> String {
        let dropped = self.total - (self.head.len() + self.tail.len()) as u64;
        let gap = if dropped > 0 { format!("\n[... {dropped} bytes left out ...]\n") } else { String::new() };
        String::from_utf8_lossy(&[self.head, gap.into(), self.tail.into()].concat()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(text: &str, chunk: usize) -> String {
        let mut excerpt = Excerpt::default();
        text.as_bytes().chunks(chunk).for_each(|chunk| excerpt.push(chunk));
        excerpt.into_text()
    }

    #[test]
    fn short_output_is_whole_and_long_output_keeps_both_ends() {
        let fits = format!("a{}", "é".repeat((HEAD + TAIL) / 2 - 1));
        let long = format!("{}{}{}", "h".repeat(HEAD), "m".repeat(99_999), "t".repeat(TAIL));
        for chunk in [1, 1000, usize::MAX] {
            assert_eq!(excerpt(&fits, chunk), fits);
            assert_eq!(excerpt(&long, chunk), long.replace(&"m".repeat(99_999), "\n[... 99999 bytes left out ...]\n"));
        }
    }
}
