//! The branches and tags that a sandbox's git gets. They carry no remote's address or credential.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::error::Result;
use crate::workspace::repo::Repo;

/// A branch, a remote-tracking branch or a tag.
#[derive(Clone)]
pub(super) struct Ref {
    /// Its full name, such as `refs/remotes/origin/main`.
    pub name: String,
    /// The object that it names.
    pub id: String,
    /// The ref that a symbolic one, such as `origin/HEAD`, points to.
    pub target: Option<String>,
    /// The ref that `@{upstream}` means on this branch.
    pub upstream: Option<String>,
    /// The worktree that has this branch checked out.
    pub worktree: Option<PathBuf>,
}

/// Lists the repository's refs. It reads no object, so a ref whose object is missing does no harm.
pub(super) fn list(repo: &Repo) -> Result<Vec<Ref>> {
    let format = "--format=%(refname)%00%(objectname)%00%(symref)%00%(upstream)%00%(worktreepath)%00";
    let listed = repo.call().args(["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"]).line()?;
    let present = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let mut refs = Vec::new();
    for [name, id, target, upstream, worktree] in listed.split('\0').collect::<Vec<_>>().as_chunks().0 {
        refs.push(Ref {
            name: name.trim_start_matches('\n').to_owned(),
            id: (*id).to_owned(),
            target: present(target),
            upstream: present(upstream),
            worktree: present(worktree).map(PathBuf::from),
        });
    }
    Ok(refs)
}

/// Points each ref straight at the commit that it leads to, and orders them newest first. One that leads to no commit is
/// left out.
pub(super) fn peeled(repo: &Repo, refs: Vec<Ref>) -> Result<Vec<Ref>> {
    let questions: String = refs.iter().map(|it| format!("{}^{{commit}}\n", it.id)).collect();
    let answers = repo.call().args(["cat-file", "--batch-check=%(objectname)"]).input(questions.into()).line()?;
    let found = refs.into_iter().zip(answers.lines()).filter(|(_, answer)| !answer.ends_with(" missing"));
    let mut refs: Vec<_> = found.map(|(it, commit)| Ref { id: commit.to_owned(), ..it }).collect();

    let commits: String = refs.iter().map(|it| format!("{}\n", it.id)).collect();
    let by_date = repo.call().args(["rev-list", "--no-walk=sorted", "--stdin"]).input(commits.into()).line()?;
    let places: BTreeMap<_, _> = by_date.lines().zip(0..).collect();
    refs.sort_by_key(|it| places.get(&*it.id).copied());
    Ok(refs)
}

/// Returns the text of a `packed-refs` file with the refs that are not symbolic.
pub(super) fn packed(refs: &[Ref]) -> String {
    refs.iter().filter(|it| it.target.is_none()).map(|it| format!("{} {}\n", it.id, it.name)).collect()
}

/// Returns the settings that give each branch its upstream. The remote `.` is the repository itself, so none has to be
/// defined.
pub(super) fn upstream_settings(refs: &[Ref]) -> String {
    let mut settings = String::new();
    for Ref { name, upstream, .. } in refs {
        if let (Some(branch), Some(upstream)) = (name.strip_prefix("refs/heads/"), upstream) {
            settings += &format!("[branch {}]\nremote = .\nmerge = {}\n", quoted(branch), quoted(upstream));
        }
    }
    settings
}

/// Quotes a value or a subsection's name for a git config file.
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
