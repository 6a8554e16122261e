//! Takes a lane's edits of a text into the parent's, line by line. Git would call two ticks on neighbouring lines a
//! conflict.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

/// After this the comparison settles for a coarser answer.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// What one side made of a line of the base.
#[derive(Clone, Default)]
struct Edit<'a> {
    before: Vec<&'a str>,
    /// This is the line as that side has it, or `None` if that side deleted it.
    line: Option<&'a str>,
}

/// Merges the edits that `ours` and `theirs` made to `base`. Where both have changed one line, `ours` wins.
pub fn fold(base: &str, ours: &str, theirs: &str) -> String {
    let base: Vec<_> = base.lines().collect();
    let mut lines = Vec::new();
    for (at, (ours, theirs)) in edits(&base, ours).into_iter().zip(edits(&base, theirs)).enumerate() {
        let is_new =
            !theirs.before.is_empty() && !ours.before.windows(theirs.before.len()).any(|it| it == theirs.before);
        lines.extend(ours.before);
        if is_new {
            lines.extend(theirs.before);
        }
        let line = if ours.line == base.get(at).copied() { theirs.line } else { ours.line };
        if let Some(line) = line {
            lines.push(line);
        }
    }
    let end = if ours.contains("\r\n") { "\r\n" } else { "\n" };
    lines.into_iter().flat_map(|line| [line, end]).collect()
}

/// Returns the lines of `text` that `base` lacks.
pub fn added(base: &str, text: &str) -> String {
    let known: std::collections::HashSet<_> = base.lines().filter(|line| !line.trim().is_empty()).collect();
    text.lines().filter(|line| !known.contains(line)).collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// Returns one edit for each line of the base, and one for its end.
fn edits<'a>(base: &[&'a str], text: &'a str) -> Vec<Edit<'a>> {
    let lines: Vec<_> = text.lines().collect();
    let mut edits = vec![Edit::default(); base.len() + 1];
    for op in similar::capture_diff_slices_deadline(Algorithm::Patience, base, &lines, Some(Instant::now() + DIFF_TIME))
    {
        let (tag, old, new) = op.as_tag_tuple();
        let mut new = lines[new].iter().copied();
        if tag != DiffTag::Delete {
            for edit in &mut edits[old.clone()] {
                edit.line = new.next();
            }
            edits[old.end].before.extend(new);
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_ticks_and_notes_at_one_place_are_all_kept() {
        let base = "- [ ] a\n- [ ] b\n- [ ] c\n";
        let theirs = "- [ ] a\n- [x] b\n- [ ] c\nfrom b";
        let once = fold(base, "- [x] a\r\n- [ ] b\r\n- [ ] c\r\nfrom a\r\n", theirs);
        assert_eq!(once, "- [x] a\r\n- [x] b\r\n- [ ] c\r\nfrom a\r\nfrom b\r\n");
        assert_eq!(fold(base, &once, theirs), once);
    }

    #[test]
    fn a_status_stays_with_its_task() {
        let plan = |statuses: [&str; 3]| {
            (1..).zip(statuses).map(|(n, status)| format!("### T{n}\n- status: {status}\n\n")).collect::<String>()
        };
        let (ours, theirs) = (plan(["done", "pending", "blocked"]), plan(["pending", "done\n- notes: x", "done"]));
        assert_eq!(fold(&plan(["pending"; 3]), &ours, &theirs), plan(["done", "done\n- notes: x", "blocked"]));
    }

    #[test]
    fn only_new_lessons_are_added() {
        assert_eq!(added("old\n\nolder\n", "old\n\nolder\nnew\n\nnewer\n"), "new\n\nnewer");
    }
}
