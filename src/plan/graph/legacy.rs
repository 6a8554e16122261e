//! feature_list.json, the flat list of version 1.

use std::collections::HashSet;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::Graph;
use super::json::{Json, Object};
use crate::error::{Context, Result};
use crate::journal::graph::{FeatureState, Proof, Status};

impl Graph {
    /// Converts the text of a feature_list.json into a graph. What passed is verified as of `now`, and marked as
    /// migrated. Keys that wgm does not know carry over.
    pub fn from_list(name: &str, text: &str, now: Timestamp) -> Result<Self> {
        let json = Json::new(name, text);
        let root = json.root()?;
        let top = if root.get().starts_with('[') { json.wrap("features", root) } else { json.top()? };
        top.require(&["features"]);
        let entries = top.children("features").into_iter();
        let mut ids = HashSet::new();
        let converted: Vec<_> = entries.map(|entry| convert(&entry, &mut ids)).collect();
        json.finish()?;

        let features: Vec<_> = converted.iter().map(|(fields, _)| fields).collect();
        let features = serde_json::to_string(&features).context(|| format!("cannot convert {name}"))?;
        let mut graph = Self::parse(name, &format!(r#"{{"version": 2, "features": {features}}}"#))?;
        for (feature, (_, passes)) in graph.features.values_mut().zip(converted) {
            let verification = Proof { migrated: true, ..Proof::passed(now) };
            let verified =
                FeatureState { status: Status::Verified, verification: Some(verification), ..FeatureState::default() };
            feature.set_state(if passes { verified } else { FeatureState::default() })?;
        }
        Ok(graph)
    }
}

/// The fields of version 2, and whether it passes.
fn convert(entry: &Object, ids: &mut HashSet<String>) -> (IndexMap<String, Box<RawValue>>, bool) {
    entry.require(&["id", "priority", "description", "passes"]);
    let id = entry.map("id", "text or a number", |id: Value| match id {
        Value::String(id) => Some(id),
        Value::Number(id) => Some(id.to_string()),
        _ => None,
    });
    if let Some(id) = &id
        && !ids.insert(id.clone())
    {
        entry.fault("id", "is a duplicate; an earlier feature has it");
    }
    entry.integer::<i64>("priority", "an integer", i64::MIN);
    entry.text("description");
    entry.get::<Vec<String>>("steps", "a list of texts");
    let mut fields: IndexMap<_, _> = entry.fields.iter().map(|(key, raw)| (key.clone(), (*raw).to_owned())).collect();
    fields.shift_remove("passes");
    if let Ok(id) = to_raw_value(&id) {
        fields.insert("id".to_owned(), id);
    }
    for (key, default) in
        [("category", Value::from("feature")), ("steps", Value::Array(vec![])), ("depends_on", Value::Array(vec![]))]
    {
        if entry.raw(key).is_none()
            && let Ok(raw) = to_raw_value(&default)
        {
            fields.insert(key.to_owned(), raw);
        }
    }
    (fields, entry.get("passes", "true or false").unwrap_or_default())
}
