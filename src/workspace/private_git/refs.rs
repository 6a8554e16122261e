//! The branches and tags that a sandbox's git gets. They carry no remote's address or credential.

use std::path::PathBuf;

use crate::error::Result;
use crate::workspace::repo::Repo;

/// A branch, a remote-tracking branch or a tag.
#[derive(Clone)]
pub(super) struct Ref {
    /// Such as `refs/remotes/origin/main`.
    pub name: String,
    /// The object that it names.
    pub id: String,
    /// The commit that it leads to. `None` for a tag of anything else.
    pub commit: Option<String>,
    /// The ref that a symbolic one, such as `origin/HEAD`, points to.
    pub target: Option<String>,
    /// The ref that `@{upstream}` means on this branch.
    pub upstream: Option<String>,
    /// The worktree that has this branch checked out.
    pub worktree: Option<PathBuf>,
}

/// Lists the repository's refs, newest first.
pub(super) fn list(repo: &Repo) -> Result<Vec<Ref>> {
    let fields =
        ["refname", "objectname", "objecttype", "*objectname", "*objecttype", "symref", "upstream", "worktreepath"];
    let format = fields.map(|field| format!("%({field})%00")).concat();
    let call = repo.call().args(["for-each-ref", "--sort=-creatordate", &format!("--format={format}")]);
    let listed = call.args(["refs/heads", "refs/remotes", "refs/tags"]).line()?;
    let present = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let mut refs = Vec::new();
    for [name, id, kind, tagged, tagged_kind, target, upstream, worktree] in
        listed.split('\0').collect::<Vec<_>>().as_chunks().0
    {
        let commit = match (*kind, *tagged_kind) {
            ("commit", _) => present(id),
            (_, "commit") => present(tagged),
            _ => None,
        };
        refs.push(Ref {
            name: name.trim_start_matches('\n').to_owned(),
            id: (*id).to_owned(),
            commit,
            target: present(target),
            upstream: present(upstream),
            worktree: present(worktree).map(PathBuf::from),
        });
    }
    Ok(refs)
}

/// The text of a `packed-refs` file with those that are not symbolic.
pub(super) fn packed(refs: &[Ref]) -> String {
    refs.iter().filter(|it| it.target.is_none()).map(|it| format!("{} {}\n", it.id, it.name)).collect()
}

/// The settings that give each branch its upstream. The remote `.` is the repository itself, so none has to be defined.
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
