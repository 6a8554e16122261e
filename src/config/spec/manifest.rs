//! A `.checks.yaml`: checks, and the faulty programs that they must reject.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Script;
use super::read::{project_around, read_file, resolved, version};
use crate::config::Document;
use crate::config::fields::{Field, Keys, Node};
use crate::config::permission::is_sensitive;
use crate::config::scalar::Command;
use crate::error::Result;
use crate::host::Host;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Holds a `.checks.yaml` that has been read and checked. Ids are unique within each list, and every reference
/// resolves.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// Holds the manifest's path. It is absolute, as are the fixtures' folders.
    pub file: PathBuf,
    pub name: String,
    pub goal: String,
    pub assumptions: Vec<String>,
    /// Lists what the author says the checks do not cover.
    pub gaps: Vec<String>,
    /// Names the folder of a correct program, which every check must pass.
    pub control: PathBuf,
    pub checks: Vec<ManifestCheck>,
    pub claims: Vec<Claim>,
    pub counterexamples: Vec<Counterexample>,
}

/// Describes one command that is tried on the fixtures.
#[derive(Clone, Debug)]
pub struct ManifestCheck {
    pub id: String,
    pub script: Script,
    /// Lists the exit statuses that mean the check has rejected the program.
    pub rejections: Vec<u8>,
}

/// Describes a property that some of the checks are said to enforce.
#[derive(Clone, Debug)]
pub struct Claim {
    pub id: String,
    pub description: String,
    /// Lists the ids of those checks.
    pub checks: Vec<String>,
}

/// Describes a faulty program that breaks a claim, and that one of its checks must reject.
#[derive(Clone, Debug)]
pub struct Counterexample {
    pub id: String,
    /// Holds the id of that claim.
    pub claim: String,
    pub dir: PathBuf,
}

impl Manifest {
    /// Reads and checks a manifest. `path` is as the user gave it.
    pub fn open(path: &Path, host: &Host) -> Result<Self> {
        let (file, text) = read_file(path, host)?;
        let name = path.strip_prefix(&host.cwd).unwrap_or(path).display().to_string();
        let document = Document::new(&name, &text);
        Ok(document.parse::<Node>()?.read(&document, |root| root.keys(|keys| Self::read(keys, file, host)))?.0)
    }

    /// Lists the folders of the control and then of the counterexamples.
    pub fn fixtures(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.control).chain(self.counterexamples.iter().map(|example| &example.dir))
    }

    fn read(keys: &Keys, file: PathBuf, host: &Host) -> Self {
        version(keys.get("version").required());
        let text = |keys: &Keys, name| keys.get(name).required().non_blank_text().unwrap_or_default();
        // A check can print its fixture, and a stranger may have written both.
        let project = project_around(file.parent().unwrap_or(&file), host);
        let is_inside = |real: &PathBuf| project.is_some_and(|project| real == project || !is_sensitive(project, real));
        let dir = |keys: &Keys| {
            let folder = |text: &str| {
                let written = PathBuf::from_iter(file.with_file_name(text).components());
                if !written.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                    return None;
                }
                Some(resolved(&written)).filter(is_inside)
            };
            keys.get("dir")
                .required()
                .check("a folder of the project that exists and is no symlink", folder)
                .unwrap_or_default()
        };
        let (check_ids, checks) = identified(keys.get("checks"), check);
        let (claim_ids, claims) = identified(keys.get("claims"), |id, keys| {
            let checks =
                keys.get("checks").non_empty_items().into_iter().map(|item| reference(item, &check_ids, "check"));
            Claim { id, description: text(keys, "description"), checks: checks.collect() }
        });
        let (_, counterexamples) = identified(keys.get("counterexamples"), |id, keys| Counterexample {
            id,
            claim: reference(keys.get("claim").required(), &claim_ids, "claim"),
            dir: dir(keys),
        });
        Self {
            name: text(keys, "name"),
            goal: text(keys, "goal"),
            assumptions: keys.get("assumptions").texts(),
            gaps: keys.get("gaps").texts(),
            control: keys.get("control").required().keys(dir),
            checks,
            claims,
            counterexamples,
            file,
        }
    }
}

fn identified<T>(list: Field, read: impl Fn(String, &Keys) -> T) -> (BTreeSet<String>, Vec<T>) {
    let mut ids = BTreeSet::new();
    let mut one = |keys: &Keys| {
        let field = keys.get("id").required();
        let id = field.non_blank_text();
        if let Some(id) = &id
            && !ids.insert(id.clone())
        {
            field.fault("an earlier item of this list has the same id");
        }
        read(id.unwrap_or_default(), keys)
    };
    let items = list.non_empty_items().into_iter().map(|item| item.keys(&mut one)).collect();
    (ids, items)
}

fn reference(field: Field, ids: &BTreeSet<String>, kind: &str) -> String {
    field.check(&format!("the id of a {kind}"), |id| ids.get(id).cloned()).unwrap_or_default()
}

fn check(id: String, keys: &Keys) -> ManifestCheck {
    let command = keys.get("command").required().parse::<Command>().map(|command| command.0.trim_end().to_owned());
    let timeout = keys.get("timeoutMs").milliseconds().or(Some(TIMEOUT));
    let code =
        |item: Field| item.check("a status from 1 to 125", |text| text.parse().ok().filter(|n| (1..=125).contains(n)));
    let codes = keys.get("rejectExitCodes");
    let rejections =
        if codes.is_given() { codes.non_empty_items().into_iter().filter_map(code).collect() } else { vec![1] };
    ManifestCheck {
        id,
        script: Script { command: command.unwrap_or_default(), timeout, ..Script::default() },
        rejections,
    }
}
