//! Keeps one kind of line of an agent's output out of its log.

/// Drops the lines that start with a prefix from output that comes in chunks of any size.
pub struct LogFilter {
    prefix: Option<&'static str>,
    line: Line,
}

enum Line {
    /// This much of the line has come, and all of it matches the start of the prefix.
    Undecided(Vec<u8>),
    Kept,
    Dropped,
}

impl LogFilter {
    /// Makes a filter for this prefix. With `None` it keeps every line.
    pub(super) fn new(prefix: Option<&'static str>) -> Self {
        Self { prefix, line: Line::Undecided(Vec::new()) }
    }

    /// Returns the bytes to write to the log.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let Some(prefix) = self.prefix.map(str::as_bytes) else { return chunk.to_vec() };
        let mut kept = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            match &mut self.line {
                Line::Undecided(start) => {
                    start.extend_from_slice(piece);
                    if start.starts_with(prefix) {
                        self.line = Line::Dropped;
                    } else if !prefix.starts_with(start) {
                        kept.append(start);
                        self.line = Line::Kept;
                    }
                }
                Line::Kept => kept.extend_from_slice(piece),
                Line::Dropped => {}
            }
            if piece.ends_with(b"\n") {
                self.line = Line::Undecided(Vec::new());
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lines_with_the_prefix_are_dropped_however_the_output_is_cut() {
        let output = b"skip one\nkeep skip\nski\n\nskip\nlast";
        for size in 1..=output.len() {
            let mut filter = LogFilter::new(Some("skip"));
            let kept: Vec<u8> = output.chunks(size).flat_map(|chunk| filter.push(chunk)).collect();
            assert_eq!(kept, b"keep skip\nski\n\nlast", "in chunks of {size}");
        }
    }
}
