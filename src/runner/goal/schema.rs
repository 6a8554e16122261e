//! The forms that the manual gives PLAN.md and STATE.md.

/// STATE.md should stay under this length, which is about 8,000 tokens.
const MAX_STATE_CHARS: usize = 32_000;

/// Describes the sections that a document of the agent's must have.
pub struct DocSchema {
    file: &'static str,
    /// Each section has its name here, and the words by which its heading is known.
    sections: &'static [(&'static str, &'static str)],
    /// These words find the section that is a list, and the number is its greatest length.
    list: (&'static str, usize),
}

/// This is the form of PLAN.md, which lists one to five steps.
pub const PLAN: DocSchema = DocSchema {
    file: "PLAN.md",
    sections: &[
        ("Hypothesis", "hypothes"),
        ("Steps", "steps"),
        ("Success criteria", "success"),
        ("Risks and mitigations", "risk"),
        ("Fallback", "fallback"),
    ],
    list: ("steps", 5),
};

/// This is the form of STATE.md, which lists one to three next actions.
pub const STATE: DocSchema = DocSchema {
    file: "STATE.md",
    sections: &[
        ("What we know", "we know"),
        ("What we have tried", "tried"),
        ("Open questions / hypotheses", "open questions"),
        ("Active jobs", "jobs"),
        ("Next actions", "next actions"),
        ("Compacted history", "history"),
    ],
    list: ("next actions", 3),
};

struct Section {
    level: usize,
    /// This is the heading's text, in lower case.
    heading: String,
    /// Its outermost list has this many items.
    items: usize,
}

impl DocSchema {
    /// Returns each way in which `text` departs from the form, as a sentence for the agent.
    pub fn faults(&self, text: &str, iteration: u64) -> Vec<String> {
        let file = self.file;
        let found = sections(text);
        let mut faults = Vec::new();
        let numbers = found.iter().take(1).flat_map(|title| title.heading.split(|c: char| !c.is_ascii_digit()));
        if !numbers.into_iter().any(|number| number.parse() == Ok(iteration)) {
            faults.push(format!("The title of {file} does not give the iteration's number."));
        }
        let missing = self.sections.iter().filter(|(_, words)| find(&found, words).is_none());
        let missing: Vec<_> = missing.map(|(name, _)| *name).collect();
        if !missing.is_empty() {
            faults.push(format!("{file} lacks these sections: {}.", missing.join(", ")));
        }
        let (words, most) = self.list;
        if let Some(at) = find(&found, words) {
            let headings = found[at + 1..].iter().take_while(|below| below.level > found[at].level).count();
            let count = if headings > 0 { headings } else { found[at].items };
            if !(1..=most).contains(&count) {
                faults.push(format!("{file} lists {count} {words}, and must list 1 to {most}."));
            }
        }
        faults
    }

    /// Returns whether a message is such a document at all, and not a remark.
    pub fn is_like(&self, text: &str) -> bool {
        let found = sections(text);
        self.sections.iter().any(|(_, words)| find(&found, words).is_some())
    }
}

/// Returns a sentence that asks the agent to compact STATE.md, if it is too long.
pub fn excess(state: &str) -> Option<String> {
    let length = state.chars().count();
    if length <= MAX_STATE_CHARS {
        return None;
    }
    Some(format!("STATE.md has {length} characters. Compact it to {MAX_STATE_CHARS} or fewer."))
}

/// Cuts a file that the agent wrote to what a prompt may hold, so that no file can crowd out the goal.
pub fn bounded(text: &str) -> String {
    match text.char_indices().nth(2 * MAX_STATE_CHARS) {
        Some((end, _)) => format!("{}\n[The rest is left out here. It is in the file.]", &text[..end]),
        None => text.to_owned(),
    }
}

/// Returns the lines that are not blank, without the title, whose time and number change in every iteration.
pub fn substance(text: &str) -> Vec<&str> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    lines.next_if(|line| line.starts_with('#'));
    lines.collect()
}

/// Finds the outermost heading with these words. The title may have any words, so it is none of the sections.
fn find(found: &[Section], words: &str) -> Option<usize> {
    let is_title = |at: usize| at == 0 && found[1..].iter().all(|other| other.level > found[0].level);
    (0..found.len()).filter(|at| !is_title(*at) && found[*at].heading.contains(words)).min_by_key(|at| found[*at].level)
}

fn sections(text: &str) -> Vec<Section> {
    let mut sections = Vec::<Section>::new();
    let mut fenced = false;
    for line in text.lines() {
        if ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence)) {
            fenced = !fenced;
        }
        if fenced {
            continue;
        }
        let Some((mark, rest)) = line.split_once(' ') else { continue };
        let is_number = mark.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
        if !mark.is_empty() && mark.chars().all(|c| c == '#') {
            sections.push(Section { level: mark.len(), heading: rest.to_lowercase(), items: 0 });
        } else if (is_number || ["-", "*", "+"].contains(&mark))
            && let Some(section) = sections.last_mut()
        {
            section.items += 1;
        }
    }
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(steps: &str) -> String {
        let rest = "## Success Criteria\n## Risks & mitigations\n## FALLBACK";
        format!("# Plan for iteration 12: fewer steps\n## Hypothesis\n## Steps (1-5)\n{steps}\n{rest}")
    }

    #[test]
    fn a_plan_may_be_written_in_many_ways() {
        let six = "- a\n".repeat(6);
        for steps in
            ["1. a\n   - b\n2) c", &format!("* a\n```sh\n# steps\n{six}```"), &format!("### One\n{six}### Two")]
        {
            assert_eq!(PLAN.faults(&plan(steps), 12), [""; 0], "{steps}");
        }
    }

    #[test]
    fn each_departure_is_named() {
        assert_eq!(PLAN.faults(&plan(&"- a\n".repeat(6)), 12), ["PLAN.md lists 6 steps, and must list 1 to 5."]);
        assert_eq!(PLAN.faults(&plan("- a"), 1), ["The title of PLAN.md does not give the iteration's number."]);
        let state = super::super::starter::STATE.replace("first iteration", "iteration 3");
        assert_eq!(
            STATE.faults(&state.replace("## Active jobs", ""), 3),
            ["STATE.md lacks these sections: Active jobs."]
        );
        assert_eq!(excess(&"é".repeat(MAX_STATE_CHARS)), None);
        assert!(excess(&"é".repeat(MAX_STATE_CHARS + 1)).is_some());
        assert!(bounded(&"é".repeat(1 << 20)).chars().count() < 3 * MAX_STATE_CHARS);
    }

    #[test]
    fn a_remark_is_no_plan_and_a_new_title_is_no_news() {
        assert!(PLAN.is_like(&plan("")) && !PLAN.is_like("The steps are in PLAN.md."));
        assert_eq!(substance("# State 1\n\nsame\n"), substance("# State 2\nsame"));
        assert_ne!(substance("one"), substance("two"));
    }
}
