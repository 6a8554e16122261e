//! Cuts a gate's output into lines, and offers each to every tool's reader, since `make test` does not say which it runs.

use super::collector::{Collector, OutputParser};
use super::results::{Results, Tool};
use super::{cargo, counted, go, jest, nextest, pytest, tap, tsc, unittest, vitest};
use crate::checks::Excerpt;
use crate::text::Plain;

/// The rest of a longer line is dropped.
const MAX_LINE: usize = 16 << 10;

/// Reads test results from a gate's output as it streams in, with the parsers of all known tools at once.
pub struct Reader {
    parsers: [(Tool, Box<dyn OutputParser>, Collector); 10],
    plain: Plain,
    line: Vec<u8>,
    excerpt: Excerpt,
}

impl Default for Reader {
    fn default() -> Self {
        fn of<D: OutputParser + Default + 'static>(tool: Tool) -> (Tool, Box<dyn OutputParser>, Collector) {
            (tool, Box::new(D::default()), Collector::default())
        }
        let parsers = [
            of::<cargo::Cargo>(Tool::Cargo),
            of::<nextest::Nextest>(Tool::Nextest),
            of::<pytest::Pytest>(Tool::Pytest),
            of::<go::Go>(Tool::Go),
            of::<vitest::Vitest>(Tool::Vitest),
            of::<jest::Jest>(Tool::Jest),
            of::<tsc::Tsc>(Tool::Tsc),
            of::<unittest::Unittest>(Tool::Unittest),
            of::<tap::Tap>(Tool::Tap),
            of::<counted::Counted>(Tool::Counted),
        ];
        Self { parsers, plain: Plain::default(), line: Vec::new(), excerpt: Excerpt::default() }
    }
}

impl Reader {
    /// Takes the next piece of output, which may end in the middle of a line.
    pub fn push(&mut self, bytes: &[u8]) {
        for piece in self.plain.push(bytes).split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(&piece[..piece.len().min(MAX_LINE - self.line.len())]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let text = String::from_utf8_lossy(&self.line);
        let line = text.trim_end_matches('\n');
        let mut is_routine = false;
        for (_, parser, collector) in &mut self.parsers {
            is_routine |= parser.line(line, collector);
        }
        if !is_routine {
            self.excerpt.push(line.as_bytes());
            self.excerpt.push(b"\n");
        }
        self.line.clear();
    }

    /// Returns the results, and the two ends of the output without its routine lines.
    pub fn finish(mut self) -> (Results, String) {
        if !self.line.is_empty() {
            self.end_line();
        }
        let mut results = Results::default();
        for (tool, mut parser, mut collector) in self.parsers {
            parser.end(&mut collector);
            collector.merge_into(tool, &mut results);
        }
        (results, self.excerpt.into_text())
    }
}
