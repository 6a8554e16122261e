//! What a mode other than build must leave behind.

use crate::error::Result;
use crate::plan::Plan;
use crate::workspace::{Project, ProjectPath};

/// The lowest readiness score, out of 100, with which preflight mode passes.
pub const READY: u32 = 80;
const GENES: &str = ".wgm/genes.md";
const GUIDES: [&str; 2] = ["AGENTS.md", ".wgm/AGENTS.md"];
const MAX_BYTES: u64 = 16 << 20;

/// Says why plan mode's turn does not count: the plan is missing, is unchanged, or has no heading.
pub fn plan_fault(path: &impl std::fmt::Display, before: Option<&Plan>, after: Option<&Plan>) -> Option<String> {
    match after {
        None => Some(format!("Phase artifact missing: the agent did not write {path}")),
        Some(plan) if before.map(Plan::fingerprint) == Some(plan.fingerprint()) => {
            Some(format!("Phase artifact unchanged: the agent did not change {path}"))
        }
        Some(plan) if !plan.has_heading() => {
            Some(format!("Phase artifact invalid: {path} has no line that starts with #"))
        }
        Some(_) => None,
    }
}

/// The contents of the places where extract mode may put what it learns, without their white space.
pub struct Patterns {
    genes: Option<String>,
    sections: Vec<Option<String>>,
}

impl Patterns {
    /// Reads `.wgm/genes.md`, and the "Codebase patterns" section of `AGENTS.md` and `.wgm/AGENTS.md`.
    pub fn read(project: &Project) -> Result<Self> {
        let read = |path| project.read_text(&ProjectPath::fixed(path), MAX_BYTES);
        let squeeze = |text: &str| text.split_whitespace().collect::<String>();
        let section = |path| Ok(read(path)?.as_deref().and_then(patterns_section).map(|text| squeeze(&text)));
        Ok(Self {
            genes: read(GENES)?.as_deref().map(squeeze),
            sections: GUIDES.into_iter().map(section).collect::<Result<_>>()?,
        })
    }

    /// Says why extract mode's turn does not count, unless one of the places has new text since `before`.
    pub fn fault_since(&self, before: &Self) -> Option<String> {
        let places = || [&self.genes].into_iter().chain(&self.sections);
        let earlier = [&before.genes].into_iter().chain(&before.sections);
        let changed: Vec<_> =
            places().zip(earlier).filter(|(now, was)| now != was).filter_map(|(now, _)| now.as_ref()).collect();
        let problem = match &changed[..] {
            texts if texts.iter().any(|text| !text.is_empty()) => return None,
            [_, ..] => "invalid: the agent left nothing but white space in",
            [] if places().any(Option::is_some) => "unchanged: the agent did not change",
            [] => "missing: the agent did not write",
        };
        Some(format!("Phase artifact {problem} {GENES} or the `Codebase patterns` section of AGENTS.md"))
    }
}

/// Returns the "Codebase patterns" section, up to the next heading that is not one of its own subheadings.
fn patterns_section(text: &str) -> Option<String> {
    let level = |line: &str| line.bytes().take_while(|byte| *byte == b'#').count();
    let mut fenced = false;
    let mut lines = text.lines().map(str::trim).map(|line| {
        fenced ^= line.starts_with("```");
        (if fenced { 0 } else { level(line) }, line)
    });
    let (depth, _) = lines.find(|(depth, line)| *depth > 0 && line.to_lowercase().contains("codebase patterns"))?;
    Some(lines.take_while(|(next, _)| !(1..=depth).contains(next)).map(|(_, line)| line).collect())
}

/// Returns the score on the last `readiness: N` line of preflight's answer, however that is decorated.
pub fn readiness(answer: &str) -> Option<u32> {
    answer.lines().rev().find_map(|line| {
        let line = line.to_lowercase().replace(['*', '_', '`', '#', '>'], "");
        let score = line.trim().strip_prefix("readiness")?.trim_start().strip_prefix(':')?.trim();
        let score = score.trim_end_matches(['.', '%']);
        score.strip_suffix("/100").unwrap_or(score).trim().parse().ok().filter(|score| *score <= 100)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readiness_is_the_last_line_that_gives_it() {
        for (answer, expected) in [
            ("readiness: 10\nOn reflection:\r\n**Readiness:** 85/100\r\n\r\n", Some(85)),
            ("`readiness: 0`.", Some(0)),
            ("End with a line readiness: 90", None),
            ("readiness: N", None),
            ("readiness: 101", None),
        ] {
            assert_eq!(readiness(answer), expected, "{answer}");
        }
    }

    #[test]
    fn the_patterns_section_ends_at_the_next_heading_of_its_level() {
        let text = "# Guide\r\n## CODEBASE PATTERNS\r\na\r\n### Sub\r\n```\n# comment\n```\nb\r\n## Other\r\nc";
        assert_eq!(patterns_section(text).unwrap(), "a### Sub```# comment```b");
        assert_eq!(patterns_section("Codebase patterns, in prose"), None);
    }
}
