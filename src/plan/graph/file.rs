//! features.json, to and from text.

use indexmap::IndexMap;
use indexmap::map::Entry;
use serde_json::value::RawValue;

use super::json::{Json, Object, indented};
use super::{Feature, Graph};
use crate::error::{Error, Result};
use crate::plan::dag;
use crate::text::named;
use crate::workspace::{Project, ProjectPath};

/// The size limit for reading features.json.
pub const MAX_BYTES: u64 = 64 << 20;

/// Reads a file as text, or returns `None` when it is missing. Bytes that are not UTF-8 are refused, since the file is
/// written back.
pub fn read_text(project: &Project, path: &ProjectPath, limit: u64) -> Result<Option<String>> {
    let decode = |bytes| String::from_utf8(bytes).map_err(|_| Error::not_text(path));
    project.read(path, limit)?.map(decode).transpose()
}

impl Graph {
    /// Reads and checks the graph at `path`. A missing file is an error.
    pub fn read(project: &Project, path: &ProjectPath) -> Result<Self> {
        let text = read_text(project, path, MAX_BYTES)?.ok_or_else(|| Self::missing(path))?;
        Self::parse(&path.to_string(), &text)
    }

    fn missing(path: &ProjectPath) -> Error {
        Error::config(format!("there is no feature graph: {path} is missing")).hint(
            "Write one with `wgm plan --idea \"what you want\"`, or convert a feature_list.json with `wgm migrate`.",
        )
    }

    /// Parses and checks a graph. `name` is the file's name in errors. The error lists every fault, each with its line.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let json = Json::new(name, text);
        let old = || Error::config(format!("{name} is a list of version 1")).hint("Convert it with `wgm migrate`.");
        let top = json
            .top()
            .map_err(|error| if json.root().is_ok_and(|root| root.get().starts_with('[')) { old() } else { error })?;
        let mut entries = top.children("features");
        if top.raw("version").is_none() && entries.iter().any(|entry| entry.raw("passes").is_some()) {
            return Err(old());
        }
        top.require(&["version", "features"]);
        top.map("version", "2", |version: f64| if version == 2.0 { Some(()) } else { None });
        if entries.is_empty() && top.raw("features").is_some_and(|list| indented(list.get(), 0) == "[]") {
            top.fault("features", "is empty, so there is nothing to build");
        }
        let features = collect(&json, &mut entries);
        let is_list = |raw: &RawValue| top.raw("features").is_some_and(|list| std::ptr::eq(list, raw));
        json.finish()?;
        let mut kept = IndexMap::new();
        for (key, raw) in &top.fields {
            let text = if is_list(raw) { None } else { Some(indented(raw.get(), 1)) };
            kept.insert(key.clone(), text);
        }
        Ok(Self { top: kept, features })
    }

    /// Returns the text of features.json, with two spaces a level and a final newline.
    pub fn to_text(&self) -> String {
        let mut text = String::with_capacity(self.features().map(|feature| feature.text.len() + 8).sum());
        for (at, (key, value)) in self.top.iter().enumerate() {
            text.extend([if at == 0 { "{\n  " } else { ",\n  " }, &serde_json::Value::from(&**key).to_string(), ": "]);
            if let Some(value) = value {
                text.push_str(value);
                continue;
            }
            text.push('[');
            for (at, feature) in self.features().enumerate() {
                text.extend([if at == 0 { "\n    " } else { ",\n    " }, &feature.text]);
            }
            text.push_str("\n  ]");
        }
        text + "\n}\n"
    }
}

/// Reads the features, and notes duplicate ids, unknown dependencies and cycles as faults.
fn collect(json: &Json, entries: &mut [Object]) -> IndexMap<String, Feature> {
    let all: Vec<_> = entries.iter_mut().map(Feature::read).collect();
    let mut positions = IndexMap::new();
    for (at, feature) in all.iter().enumerate().filter(|(_, feature)| !feature.id.is_empty()) {
        match positions.entry(&feature.id) {
            Entry::Occupied(_) => entries[at].fault("id", "is a duplicate; an earlier feature has it"),
            Entry::Vacant(free) => {
                free.insert(at);
            }
        }
    }
    let needs = |(feature, entry): (&Feature, &Object)| {
        let known: Vec<_> = feature.depends_on.iter().filter_map(|id| positions.get(id).copied()).collect();
        if known.len() < feature.depends_on.len() {
            let written: Vec<&RawValue> = entry.get("depends_on", "a list").unwrap_or_default();
            for (id, raw) in feature.depends_on.iter().zip(written).filter(|(id, _)| !positions.contains_key(id)) {
                json.fault(raw, format!("{}depends on the unknown feature {id:?}", entry.label));
            }
        }
        known
    };
    for cycle in dag::cycles(&all.iter().zip(&*entries).map(needs).collect::<Vec<_>>()) {
        let ids: Vec<_> = cycle.iter().map(|at| format!("{:?}", all[*at].id)).collect();
        entries[cycle[0]].fault("depends_on", format!("is part of a cycle among {}", named(&ids, ", ")));
    }
    all.into_iter().map(|feature| (feature.id.clone(), feature)).collect()
}
