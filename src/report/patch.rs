//! Git's patch text as files and lines, cut to a size that a page can hold, with credentials left out.

use serde::Serialize;

use super::credentials;
use crate::text::clip;

const MAX_LINE: usize = 400;

/// Limits on how much of a diff is read and shown.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    /// The most bytes of git's output that are read. What lies beyond the other bounds is still counted.
    pub bytes: u64,
    pub files: usize,
    pub lines: usize,
    pub lines_in_a_file: usize,
}

/// A diff, as the files that are shown and the counts of all its lines.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Patch {
    pub files: Vec<File>,
    /// How many files are past the bounds, and not listed.
    pub more_files: usize,
    pub added: usize,
    pub removed: usize,
    /// Whether all of git's output was read. Otherwise the counts are lower bounds.
    pub is_whole: bool,
}

/// One file's part of a [`Patch`].
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct File {
    pub path: String,
    pub renamed_from: Option<String>,
    pub kind: &'static str,
    pub added: usize,
    pub removed: usize,
    /// Why it has no lines to show.
    pub note: Option<&'static str>,
    pub lines: Vec<Line>,
    /// How many of its lines are not shown.
    pub more_lines: usize,
}

/// One line of a file's diff. Its `kind` is `add`, `del`, `same` or `hunk`.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Line {
    pub kind: &'static str,
    /// The line's number in the new file, or in the old one for a line that is removed.
    pub number: Option<usize>,
    pub text: String,
}

impl Patch {
    /// Parses git's patch text. `is_whole` says whether that is all of it.
    pub fn parse(text: &str, is_whole: bool, bounds: Bounds) -> Self {
        // A line that the limit has cut may end in the start of a secret.
        let text = text.rsplit_once('\n').map_or("", |(whole, _)| whole);
        let mut patch = Self { is_whole, ..Self::default() };
        let mut room = bounds.lines;
        let Some(text) = text.strip_prefix("diff --git ") else { return patch };
        // Every line of content has a mark in its first column, so none can pass for a header.
        for part in text.split("\ndiff --git ") {
            let is_listed = patch.files.len() < bounds.files;
            let file = File::parse(part, if is_listed { room.min(bounds.lines_in_a_file) } else { 0 });
            patch.added += file.added;
            patch.removed += file.removed;
            room -= file.lines.len();
            if is_listed {
                patch.files.push(file);
            } else {
                patch.more_files += 1;
            }
        }
        patch
    }

    /// Returns the counts in the form of the last line of `git diff --stat`.
    pub fn stat(&self, files: usize) -> String {
        let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let added = count(self.added, "insertion");
        let removed = count(self.removed, "deletion");
        let bound = if self.is_whole { "" } else { "at least " };
        format!("{} changed, {bound}{added}(+), {removed}(-)", count(files, "file"))
    }
}

impl File {
    fn parse(part: &str, room: usize) -> Self {
        let (head, body) = part.split_at(part.find("\n@@ ").unwrap_or(part.len()));
        let field = |name: &str| head.split('\n').skip(1).find_map(|line| line.strip_prefix(name));
        // Unless the file was renamed, the first line holds its path twice.
        let names = head.split('\n').next().unwrap_or_default();
        let unquoted =
            |path: &str| path.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(path).to_owned();
        let second = names.get(names.len() / 2 + 1..).map(|path| unquoted(path).replacen("b/", "", 1));
        let mut file = Self {
            path: field("rename to ").map(unquoted).or(second).unwrap_or_default(),
            renamed_from: field("rename from ").map(unquoted),
            kind: [("new file", "added"), ("deleted file", "deleted"), ("rename to", "renamed")]
                .into_iter()
                .find_map(|(header, kind)| field(header).map(|_| kind))
                .unwrap_or("modified"),
            ..Self::default()
        };
        let is_env = |path: &String| path.rsplit('/').next().is_some_and(|name| name.starts_with(".env"));
        let has_key = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"].iter().any(|header| body.contains(header));
        file.note = if file.renamed_from.iter().chain([&file.path]).any(is_env) || has_key {
            Some("Left out, since it may hold secrets.")
        } else if field("Binary files").is_some() {
            Some("A binary file, or a very large one.")
        } else if body.is_empty() {
            Some("No line has changed.")
        } else {
            None
        };
        file.read_hunks(body, if file.note.is_some() { 0 } else { room });
        file
    }

    fn read_hunks(&mut self, body: &str, room: usize) {
        let mut old = 0;
        let mut new = 0;
        for line in body.split('\n').skip(1) {
            let (kind, number) = match line.bytes().next() {
                Some(b'@') => {
                    let start = |sign| line.split(sign).nth(1)?.split([',', ' ']).next()?.parse().ok();
                    old = start('-').unwrap_or(0);
                    new = start('+').unwrap_or(0);
                    ("hunk", None)
                }
                Some(b'+') => {
                    self.added += 1;
                    new += 1;
                    ("add", Some(new - 1))
                }
                Some(b'-') => {
                    self.removed += 1;
                    old += 1;
                    ("del", Some(old - 1))
                }
                Some(b'\\') => ("hunk", None),
                _ => {
                    old += 1;
                    new += 1;
                    ("same", Some(new - 1))
                }
            };
            if self.lines.len() < room {
                self.lines.push(Line { kind, number, text: shown(line) });
            } else {
                self.more_lines += 1;
            }
        }
    }
}

/// Makes a line safe to show: keys are masked, and it is cut to length. Control characters become their pictures, since
/// dropping an escape sequence could hide code from a reviewer.
fn shown(line: &str) -> String {
    let mut line = line.strip_suffix('\r').unwrap_or(line).to_owned();
    credentials::mask(&mut line);
    let picture = |c: char| if c < ' ' && c != '\t' { char::from_u32(0x2400 + u32::from(c)).unwrap_or(c) } else { c };
    clip(&line, MAX_LINE).chars().map(picture).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOMY: Bounds = Bounds { bytes: 0, files: 9, lines: 99, lines_in_a_file: 99 };
    const PATCH: &str = "diff --git a/a b/c b/a b/c\nindex 1..2 100644\n--- a/a b/c\t\n+++ b/a b/c\t\n\
        @@ -7,2 +9,3 @@ fn f()\n same\n--- old\r\n+diff --git a/x b/x\n+\x1b]0;hidden\x07 sk-ant-api03-0123456789abcdefghij\n\
        diff --git a/old b/new\nsimilarity index 100%\nrename from old\nrename to new\n\
        diff --git \"a/q\\\"\" \"b/q\\\"\"\nnew file mode 100644\nBinary files /dev/null and \"b/q\\\"\" differ\n\
        diff --git a/app/.env.local b/app/.env.local\ndeleted file mode 100644\n@@ -1 +0,0 @@\n-PASSWORD=hunter2\n";

    #[test]
    fn files_and_lines_are_told_apart_and_secrets_are_left_out() {
        let patch = Patch::parse(PATCH, true, ROOMY);
        let files: Vec<_> = patch.files.iter().map(|file| (&*file.path, file.kind, file.lines.len())).collect();
        let expected =
            [("a b/c", "modified", 5), ("new", "renamed", 0), ("q\\\"", "added", 0), ("app/.env.local", "deleted", 0)];
        assert_eq!(files, expected);
        let lines: Vec<_> = patch.files[0].lines[1..].iter().map(|line| (line.number.unwrap(), &*line.text)).collect();
        assert_eq!(lines, [(9, " same"), (8, "--- old"), (10, "+diff --git a/x b/x"), (11, "+␛]0;hidden␇ [redacted]")]);
        assert_eq!(patch.stat(5), "5 files changed, 2 insertions(+), 2 deletions(-)");
    }

    #[test]
    fn a_private_key_of_any_kind_is_left_out() {
        for kind in ["OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
            let patch =
                format!("diff --git a/k b/k\n--- a/k\n+++ b/k\n@@ -0,0 +1,2 @@\n+-----BEGIN {kind}-----\n+abc\n");
            let file = Patch::parse(&patch, true, ROOMY).files.remove(0);
            assert!(file.lines.is_empty() && file.note.is_some(), "{kind}");
        }
    }

    #[test]
    fn what_is_past_the_bounds_is_still_counted() {
        let patch = Patch::parse(PATCH, true, Bounds { files: 1, lines_in_a_file: 2, ..ROOMY });
        assert_eq!((patch.files[0].lines.len(), patch.files[0].more_lines), (2, 3));
        assert_eq!((patch.more_files, patch.added, patch.removed), (3, 2, 2));
    }

    #[test]
    fn a_patch_may_be_cut_anywhere() {
        for cut in 0..PATCH.len() {
            let patch = format!("{:?}", Patch::parse(&PATCH[..cut], false, ROOMY));
            assert!(!patch.contains("sk-ant") && !patch.contains("hunter"), "{patch}");
        }
    }
}
