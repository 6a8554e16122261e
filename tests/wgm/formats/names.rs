//! The names in stored JSON. A renamed field that has a default still opens, but its value is lost.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

/// Lists the path to every value of every JSON file below `folder`, after the name of its file.
pub fn in_folder(folder: &Path) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let mut walk = ignore::WalkBuilder::new(folder);
    // A `work` folder holds scratch copies of the project's own files.
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != "work");
    for entry in walk.build().map(Result::unwrap) {
        let file = entry.path().strip_prefix(folder).unwrap().display().to_string();
        let read = || fs::read_to_string(entry.path()).unwrap();
        let documents: Vec<String> = match entry.path().extension().and_then(|extension| extension.to_str()) {
            Some("json") => vec![read()],
            Some("jsonl") => read().lines().map(String::from).collect(),
            // The first line of a memo is the run that wrote it.
            Some("memo") => read().lines().skip(1).map(String::from).collect(),
            _ => continue,
        };
        for document in documents {
            let value: Value = serde_json::from_str(&document).unwrap();
            let kind: Vec<_> = ["type", "event"].iter().filter_map(|tag| value[tag].as_str()).collect();
            let paths = leaves(&value).into_iter().map(|(path, _)| path.replace(char::is_numeric, ""));
            names.extend(paths.map(|path| format!("{file} {} {path}", kind.join("/"))));
        }
    }
    names
}

/// Fails unless `now` has every value of `stored`, in the same place. It may have more.
#[track_caller]
pub fn assert_keeps(stored: &Value, now: &Value) {
    for (path, value) in leaves(stored) {
        assert_eq!(now.pointer(&path), Some(value), "at {path} of {now}");
    }
}

/// Each value that holds no other, with its JSON pointer.
fn leaves(value: &Value) -> Vec<(String, &Value)> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it)).collect()
        }
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => return vec![(String::new(), value)],
    };
    let mut found = Vec::new();
    for (key, child) in children {
        found.extend(leaves(child).into_iter().map(|(path, leaf)| (format!("/{key}{path}"), leaf)));
    }
    found
}
