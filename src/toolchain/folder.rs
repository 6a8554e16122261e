//! A folder of the project, and what its manifests say. A file that is unreadable or malformed says nothing: the
//! package manager will name its fault better than wgm could.

use std::collections::BTreeMap;
use std::path::Path;

use cap_std::fs::FileType;
use globset::{Glob, GlobSet};
use serde_json::Value;

use crate::workspace::{Project, ProjectPath};

const MAX_MANIFEST_BYTES: u64 = 4 << 20;
/// How far `**` goes.
const MAX_DEPTH: usize = 6;
/// Each part of a glob lists a folder, and each `**` the whole tree.
const MAX_GLOB_PARTS: usize = 8192;
const MAX_DEEP_PARTS: usize = 64;

/// A folder of the project, from which manifests can be read.
#[derive(Clone)]
pub struct Folder {
    project: Project,
    /// The folder's path, or `None` for the project's root.
    pub path: Option<ProjectPath>,
}

impl Folder {
    /// Returns the project's top folder.
    pub fn root(project: &Project) -> Self {
        Self { project: project.clone(), path: None }
    }

    /// Returns the path from the project's root, which is `.` for the root itself.
    pub fn relative(&self) -> &Path {
        self.path.as_ref().map_or(Path::new("."), ProjectPath::as_path)
    }

    /// Returns the last part of the path. It is empty for the root, and if it is not UTF-8.
    pub fn name(&self) -> &str {
        self.relative().file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// Returns the path of `name` in this folder, unless that is no valid project path.
    pub fn join(&self, name: &str) -> Option<ProjectPath> {
        self.path.as_ref().map_or_else(|| ProjectPath::new(name), |path| path.join(name))
    }

    /// Returns the path of each name in this folder, whether or not it exists.
    pub fn paths(&self, names: &[&str]) -> Vec<ProjectPath> {
        names.iter().filter_map(|name| self.join(name)).collect()
    }

    /// Returns whether something called `name` exists in this folder.
    pub fn has(&self, name: &str) -> bool {
        self.join(name).is_some_and(|path| self.project.exists(&path))
    }

    /// Returns whether at least one of these names exists in this folder.
    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    /// Reads a file of this folder. It returns `None` if that is missing or unreadable.
    pub fn text(&self, name: &str) -> Option<String> {
        self.project.read_text(&self.join(name)?, MAX_MANIFEST_BYTES).ok()?
    }

    /// Returns the first line of a file such as `.nvmrc`, here or else in the project's root. Comments and blank lines
    /// are skipped.
    pub fn pin(&self, names: &[&str]) -> Option<String> {
        let folders = [self.clone(), Self::root(&self.project)];
        let text = folders.iter().find_map(|folder| names.iter().find_map(|name| folder.text(name)))?;
        text.lines()
            .filter_map(|line| line.split('#').next())
            .map(str::trim)
            .find(|line| !line.is_empty())
            .map(Into::into)
    }

    /// Parses a JSON file. One that is missing or malformed gives `Null`.
    pub fn json(&self, name: &str) -> Value {
        self.text(name).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    /// Parses a TOML file into a JSON value. One that is missing or malformed gives `Null`.
    pub fn toml(&self, name: &str) -> Value {
        self.text(name).and_then(|text| toml::from_str(&text).ok()).unwrap_or_default()
    }

    /// Parses a YAML file into a JSON value. One that is missing or malformed gives `Null`.
    pub fn yaml(&self, name: &str) -> Value {
        self.text(name).and_then(|text| crate::config::Document::new(name, &text).parse().ok()).unwrap_or_default()
    }

    /// Lists the names of the regular files directly in this folder.
    pub fn files(&self) -> Vec<String> {
        self.names(FileType::is_file)
    }

    fn names(&self, is_wanted: fn(&FileType) -> bool) -> Vec<String> {
        let entries = self.project.entries(self.path.as_ref()).into_iter().filter(|(_, kind)| is_wanted(kind));
        entries.filter_map(|(name, _)| name.into_string().ok()).collect()
    }

    /// Lists the subfolders, without symlinks, hidden folders and those that a build makes.
    pub fn children(&self) -> Vec<Self> {
        let names = self.names(FileType::is_dir).into_iter();
        let names =
            names.filter(|name| !name.starts_with('.') && !matches!(&**name, "node_modules" | "target" | "venv"));
        names.filter_map(|name| Some(Self { path: Some(self.join(&name)?), project: self.project.clone() })).collect()
    }

    /// Lists the folders that a workspace's globs name and that hold `manifest`. A glob that starts with `!` takes some
    /// away.
    pub fn members(&self, globs: &Value, manifest: &str) -> Vec<Self> {
        let cost = |part: &str| if part == "**" { MAX_GLOB_PARTS / MAX_DEEP_PARTS } else { 1 };
        if strings(globs).flat_map(|glob| glob.split('/')).map(cost).sum::<usize>() > MAX_GLOB_PARTS {
            return Vec::new();
        }
        let expand = |glob: &str| {
            let parts = glob.split('/').filter(|part| !matches!(*part, "" | "."));
            parts.fold(vec![self.clone()], |folders, part| distinct(folders.iter().flat_map(|it| it.matching(part))))
        };
        let mut members = distinct(strings(globs).filter(|glob| !glob.starts_with('!')).flat_map(expand));
        members.retain(|member| member.path != self.path && member.has(manifest));
        for glob in strings(globs).filter_map(|glob| glob.strip_prefix('!')) {
            let left_out = expand(glob);
            members.retain(|member| left_out.iter().all(|folder| folder.path != member.path));
        }
        members
    }

    fn matching(&self, part: &str) -> Vec<Self> {
        if part == "**" {
            let below = |level: &Vec<Self>| Some(level.iter().flat_map(Self::children).collect());
            let room = MAX_DEPTH.saturating_sub(self.relative().iter().count());
            return std::iter::successors(Some(vec![self.clone()]), below).take(room + 1).flatten().collect();
        }
        let Ok(glob) = Glob::new(part).and_then(|glob| GlobSet::new([glob])) else { return Vec::new() };
        self.children().into_iter().filter(|child| glob.is_match(child.name())).collect()
    }
}

fn distinct(folders: impl Iterator<Item = Folder>) -> Vec<Folder> {
    folders.map(|folder| (folder.path.clone(), folder)).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// Returns the strings of a list, or nothing for any other value.
pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// Returns the keys of a mapping, or nothing for any other value.
pub fn keys(mapping: &Value) -> impl Iterator<Item = &str> {
    mapping.as_object().into_iter().flat_map(|mapping| mapping.keys()).map(String::as_str)
}
