//! The goal's own files, which lie beside the workspace and which no container sees.

use std::path::Path;

use serde_json::{Map, Value};

use super::starter;
use crate::config::goal::GoalSettings;
use crate::error::{Context, Error, Result};
use crate::workspace::{Project, ProjectPath};

const MAX_BYTES: u64 = 1 << 20;
const MAX_SALVAGED_BYTES: u64 = 1 << 30;
const PLANS: &str = ".ralph/plans";
const CURSOR: &str = ".ralph/state.json";
const RESET: &str = ".ralph/reset.signal";

/// Reads and writes one of a goal's text files, such as GOAL.md or STATE.md.
#[derive(Clone)]
pub struct Page {
    within: Project,
    path: ProjectPath,
}

impl Page {
    /// Locates `file`. One in the workspace is reached from the workspace's root, since the agent can put symlinks on
    /// the way.
    pub fn at(file: &Path, workspace: &Project) -> Result<Self> {
        let (within, path) = match ProjectPath::from_user(workspace.root(), file) {
            Some(path) => (workspace.clone(), Some(path)),
            None => (Project::open(file.parent().unwrap_or(file))?, file.file_name().and_then(ProjectPath::new)),
        };
        Ok(Self { within, path: path.ok_or_else(|| Error::config(format!("{} names no file", file.display())))? })
    }

    /// Returns the file's text with Unix line ends, or `None` if it is missing. It refuses a file that is too large or
    /// not text.
    pub fn read(&self) -> Result<Option<String>> {
        read(&self.within, &self.path).map_err(Error::into_config)
    }

    /// Returns what can be read of a file that [`Self::read`] refuses.
    pub fn salvage(&self) -> Option<String> {
        self.within.read_text(&self.path, MAX_SALVAGED_BYTES).ok()?
    }

    /// Replaces the file's text.
    pub fn write(&self, text: &str) -> Result<()> {
        self.within.write(&self.path, text)
    }

    /// Writes `first` where the file is missing.
    fn create(&self, first: &str) -> Result<()> {
        if self.within.exists(&self.path) { Ok(()) } else { self.write(first) }
    }

    /// Reads the file as the user's own manual, which must exist and say something.
    pub fn manual(&self) -> Result<String> {
        self.required("`wgm print-prompt goal` prints wgm's own manual, to start from.")
    }

    /// Reads a file of the user's, which must exist and say something.
    fn required(&self, hint: &str) -> Result<String> {
        let name = self.within.absolute(&self.path);
        match self.read()? {
            Some(text) if has_words(&text) => Ok(text),
            Some(_) => Err(Error::config(format!("{} says nothing yet", name.display())).hint(hint)),
            None => Err(Error::config(format!("{} does not exist", name.display())).hint(hint)),
        }
    }
}

/// Reads a control file with Unix line ends, or `None` if it is missing. It refuses a file that is too large or holds a
/// NUL.
pub fn read(within: &Project, path: &ProjectPath) -> Result<Option<String>> {
    match within.read_text(path, MAX_BYTES)? {
        Some(text) if text.contains('\0') => Err(Error::not_text(path)),
        text => Ok(text.map(|text| text.replace("\r\n", "\n").replace('\r', "\n"))),
    }
}

/// Returns whether the user has written anything. A goal that is blank, or as `wgm init --goal` wrote it, would have an
/// agent spend the night on nothing.
fn has_words(text: &str) -> bool {
    let starter: Vec<_> = starter::GOAL.lines().collect();
    text.lines().any(|line| !starter.contains(&line.trim()))
}

/// Gives access to a goal's folder: its control files, and wgm's records under `.ralph`.
#[derive(Clone)]
pub struct Folder {
    root: Project,
    goal: Page,
    manual: Option<Page>,
    pub state: Page,
    pub plan: Page,
}

impl Folder {
    /// Locates the files that the settings name, without reading them.
    pub fn open(settings: &GoalSettings, workspace: &Project) -> Result<Self> {
        let page = |file: &Path| Page::at(file, workspace).map_err(Error::into_config);
        Ok(Self {
            root: Project::open(&settings.folder)?,
            goal: page(&settings.goal)?,
            manual: settings.manual.as_deref().map(page).transpose()?,
            state: page(&settings.state)?,
            plan: page(&settings.plan)?,
        })
    }

    /// Reads the goal, which must exist and say something.
    pub fn goal(&self) -> Result<String> {
        self.goal.required("Write in it what the agent should work toward.")
    }

    /// Reads the user's own manual, if the settings name one.
    pub fn manual(&self) -> Result<Option<String>> {
        self.manual.as_ref().map(Page::manual).transpose()
    }

    /// Returns the last iteration that any run has begun. The archive of plans stands in for a record that is lost or
    /// damaged.
    pub fn cursor(&self) -> u64 {
        let number = |path: &ProjectPath| path.file_name().to_str()?.strip_suffix(".md")?.parse::<u32>().ok();
        let archived = self.root.list(&ProjectPath::fixed(PLANS)).unwrap_or_default();
        let noted = self.bookkeeping().get("iteration").and_then(Value::as_u64).and_then(|n| u32::try_from(n).ok());
        archived.iter().filter_map(number).chain(noted).max().unwrap_or_default().into()
    }

    /// Records the last iteration that has begun. The file's other fields stay as they are.
    pub fn set_cursor(&self, iteration: u64) -> Result<()> {
        let mut fields = self.bookkeeping();
        fields.insert("iteration".to_owned(), iteration.into());
        let text = serde_json::to_string_pretty(&fields).context(|| format!("cannot encode {CURSOR}"))?;
        self.write(CURSOR, &(text + "\n"))
    }

    fn bookkeeping(&self) -> Map<String, Value> {
        let text = read(&self.root, &ProjectPath::fixed(CURSOR)).ok().flatten();
        text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    /// Keeps a copy of an iteration's plan under `.ralph/plans`.
    pub fn archive(&self, iteration: u64, plan: &str) -> Result<()> {
        self.write(&format!("{PLANS}/{iteration:06}.md"), plan)
    }

    /// Keeps an edit of the user's that the agent's version is about to replace, and returns where.
    pub fn set_aside(&self, name: &str, iteration: u64, text: &str) -> Result<String> {
        let path = format!(".ralph/replaced/{iteration:06}-{name}");
        self.write(&path, text)?;
        Ok(path)
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        self.root.write(&ProjectPath::new(path).ok_or_else(|| Error::failed(format!("cannot write {path}")))?, text)
    }

    /// Writes the starter text of the state and the plan where the file is missing. A fault shows when the file is read
    /// or written.
    pub fn recreate(&self) {
        let _ = self.state.create(starter::STATE);
        let _ = self.plan.create(starter::PLAN);
    }

    /// Returns the path of `.ralph` in the workspace, if the workspace holds it.
    pub fn bookkeeping_in(&self, workspace: &Path) -> Option<ProjectPath> {
        ProjectPath::from_user(workspace, self.root.root().join(".ralph"))
    }

    /// Leaves a request for a reset, which [`Self::take_reset`] picks up.
    pub fn ask_for_reset(&self) -> Result<()> {
        self.write(RESET, "")
    }

    /// Removes the request for a reset, and returns whether there was one.
    pub fn take_reset(&self) -> Result<bool> {
        self.root.remove(&ProjectPath::fixed(RESET))
    }
}
