//! Ignore files, read as git reads them.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::ProjectPath;
use super::git::as_path;
use crate::error::Error;

const MAX_BYTES: usize = 1 << 20;
const MAX_RULE_BYTES: usize = 4096;
/// These rules become regular expressions, which take several hundred times their size to compile.
const MAX_WILDCARD_BYTES: usize = 256 << 10;

/// One ignore file, with its rules compiled.
pub(super) struct IgnoreFile {
    pub text: String,
    /// The limit that the file is past, if any, in words that follow the file's name. Such a file ignores everything,
    /// so that nothing which it was meant to keep out gets in before it is refused or put back.
    pub fault: Option<String>,
    matcher: Gitignore,
    folds_case: bool,
}

impl IgnoreFile {
    /// Reads all of the file, or enough to show that it is too large.
    pub fn read(file: impl Read) -> io::Result<String> {
        let mut content = Vec::new();
        file.take(MAX_BYTES as u64 + 1).read_to_end(&mut content)?;
        Ok(String::from_utf8_lossy(&content).into_owned())
    }

    /// Compiles the rules. A file that is past a limit gets a [`Self::fault`].
    pub fn new(text: String, folds_case: bool) -> Arc<Self> {
        let (matcher, fault) = match compile(&text, folds_case) {
            Ok(matcher) => (matcher, None),
            Err(fault) => (Gitignore::empty(), Some(fault)),
        };
        Arc::new(Self { text, fault, matcher, folds_case })
    }

    /// `None` when no rule speaks of the path.
    fn ignores(&self, mut path: PathBuf, is_folder: bool) -> Option<bool> {
        if self.fault.is_some() {
            return Some(true);
        }
        if self.folds_case {
            path.as_mut_os_str().make_ascii_lowercase();
        }
        let matched = self.matcher.matched(path, is_folder);
        if matched.is_none() { None } else { Some(matched.is_ignore()) }
    }
}

/// Returns the error for an ignore file that is past a limit. `fault` begins with the file's name.
pub(super) fn refusal(fault: &str) -> Error {
    Error::config(format!("{fault}, so wgm cannot tell what git ignores"))
        .hint("Shorten it, or move some of its rules to ignore files in the folders that they are about.")
}

fn compile(text: &str, folds_case: bool) -> Result<Gitignore, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("is larger than {} MiB", MAX_BYTES >> 20));
    }
    let lines = text.trim_start_matches('\u{feff}').split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line));
    let mut builder = GitignoreBuilder::new(".");
    let mut wildcard_bytes = 0;
    for (rule, number) in lines.zip(1..).filter(|(line, _)| !line.starts_with('#')) {
        if rule.len() > MAX_RULE_BYTES {
            return Err(format!("has a rule of more than {MAX_RULE_BYTES} bytes on line {number}"));
        }
        if rule.contains(['*', '?', '[']) {
            wildcard_bytes += rule.len();
        }
        if wildcard_bytes > MAX_WILDCARD_BYTES {
            return Err(format!("has more than {} KiB of rules with wildcards", MAX_WILDCARD_BYTES >> 10));
        }
        let mut rule = with_literal_braces(rule);
        // The matcher's own folding would make a regular expression of every rule.
        if folds_case {
            rule.make_ascii_lowercase();
        }
        // Git too passes over a line that it cannot read.
        let _ = builder.add_line(None, &rule);
    }
    builder.build().map_err(|_| "has more wildcards than wgm can match".to_owned())
}

/// Git gives braces no meaning.
fn with_literal_braces(rule: &str) -> String {
    let mut literal = String::with_capacity(rule.len());
    let mut is_escaped = false;
    for letter in rule.chars() {
        if !is_escaped && matches!(letter, '{' | '}') {
            literal.push('\\');
        }
        is_escaped = !is_escaped && letter == '\\';
        literal.push(letter);
    }
    literal
}

/// The ignore files that apply in a folder.
#[derive(Clone, Default)]
pub(super) struct Chain(Option<Arc<Link>>);

struct Link {
    file: Arc<IgnoreFile>,
    /// How many bytes of a project path lead to the file's folder, and what must be put before the rest.
    strip: usize,
    prefix: PathBuf,
    weaker: Chain,
}

impl Chain {
    /// Adds the file of one of the project's folders, if it has one.
    pub fn with_inner(&self, folder: &[u8], file: Option<&Arc<IgnoreFile>>) -> Self {
        let Some(file) = file else { return self.clone() };
        let strip = if folder.is_empty() { 0 } else { folder.len() + 1 };
        Self(Some(Arc::new(Link { file: file.clone(), strip, prefix: PathBuf::new(), weaker: self.clone() })))
    }

    /// Adds a file from outside the project. `prefix` is the project as seen from there.
    pub fn with_outer(self, prefix: Option<&ProjectPath>, file: Arc<IgnoreFile>) -> Self {
        let prefix = prefix.map(|prefix| prefix.as_path().into()).unwrap_or_default();
        Self(Some(Arc::new(Link { file, strip: 0, prefix, weaker: self })))
    }

    /// Returns whether the path is ignored. The innermost file with a rule for it decides.
    pub fn ignores(&self, path: &ProjectPath, is_folder: bool) -> bool {
        std::iter::successors(self.0.as_deref(), |link| link.weaker.0.as_deref())
            .find_map(|link| link.file.ignores(link.prefix.join(as_path(&path.as_bytes()[link.strip..])), is_folder))
            .unwrap_or(false)
    }
}
