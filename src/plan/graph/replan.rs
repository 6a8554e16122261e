//! The changes that a replanner may ask for. None of them can make a feature done.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::Json;
use super::{Feature, Graph};
use crate::journal::graph::{FeatureState, Status};

/// The content of a `<ralph-plan-update>` block.
#[derive(Debug, Deserialize)]
pub struct Update {
    #[serde(default)]
    operations: Vec<Operation>,
    /// The replanner's own account of the update.
    pub summary: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Operation {
    op: Verb,
    feature_id: Option<String>,
    priority: Option<serde_json::Value>,
    reason: Option<String>,
    depends_on: Option<Ids>,
    new_features: Option<Vec<Box<RawValue>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Reprioritize,
    Block,
    Unblock,
    AddDependency,
    Prune,
    Split,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Ids {
    One(String),
    Many(Vec<String>),
}

/// The graph after a replanner's update, and what became of each operation.
#[derive(Debug)]
pub struct Replanned {
    pub graph: Graph,
    /// The operations that were applied, in words for the user.
    pub applied: Vec<String>,
    /// Why each of the others was skipped, in words for the user.
    pub skipped: Vec<String>,
    /// The ids of the features that were removed.
    pub pruned: Vec<String>,
}

impl Graph {
    /// Applies the operations in order to a copy, and skips those that do not fit. The error is why all are discarded.
    pub fn replanned(&self, update: &Update) -> Result<Replanned, String> {
        let mut graph = self.clone();
        let mut applied = Vec::new();
        let mut skipped = Vec::new();
        for operation in &update.operations {
            for outcome in graph.operate(operation) {
                match outcome {
                    Ok(what) => applied.push(what),
                    Err(why) => skipped.push(why),
                }
            }
        }
        if graph.features().all(Feature::is_done) && !self.features().all(Feature::is_done) {
            return Err("it would drop every feature that is left".to_owned());
        }
        let graph = Self::parse("the new graph", &graph.to_text()).map_err(|error| error.to_string())?;
        let pruned = self.features.keys().filter(|id| graph.get(id).is_none()).cloned().collect();
        Ok(Replanned { graph, applied, skipped, pruned })
    }

    fn operate(&mut self, operation: &Operation) -> Vec<Result<String, String>> {
        let id = operation.feature_id.as_deref().unwrap_or_default();
        match (operation.op, &operation.depends_on) {
            (Verb::Split, _) => operation.new_features.iter().flatten().map(|new| self.add(new)).collect(),
            (Verb::AddDependency, Some(Ids::One(needed))) => vec![self.link(id, needed)],
            (Verb::AddDependency, Some(Ids::Many(all))) => all.iter().map(|needed| self.link(id, needed)).collect(),
            _ => vec![self.change(id, operation)],
        }
    }

    fn target(&mut self, id: &str) -> Result<&mut Feature, String> {
        self.features.get_mut(id).ok_or_else(|| format!("there is no feature {id:?}"))
    }

    fn change(&mut self, id: &str, operation: &Operation) -> Result<String, String> {
        let feature = self.target(id)?;
        let was = feature.state.clone();
        let priority = operation.priority.as_ref().and_then(|it| it.as_i64());
        let reason = operation.reason.as_deref().unwrap_or("the replanner gave no reason");
        let (changed, what) = match (operation.op, priority) {
            (Verb::Reprioritize, Some(priority)) => {
                (feature.write("priority", &priority), format!("gave {id} the priority {priority}"))
            }
            (Verb::Block, _) if !feature.is_done() => {
                let blocked = FeatureState { status: Status::Blocked, blocked_reason: Some(reason.to_owned()), ..was };
                (feature.set_state(blocked), format!("blocked {id}: {reason}"))
            }
            (Verb::Unblock, _) if was.status == Status::Blocked => {
                (feature.set_state(FeatureState::default()), format!("unblocked {id}"))
            }
            (Verb::Prune, _) if !feature.is_done() => {
                self.features.shift_remove(id);
                (Ok(()), format!("pruned {id}: {reason}"))
            }
            (Verb::Reprioritize, None) => return Err(format!("the new priority of {id} is no integer")),
            (Verb::AddDependency, _) => return Err(format!("no dependency is named for {id}")),
            _ => return Err(format!("{id} is {}", was.status)),
        };
        changed.map_err(|error| error.to_string())?;
        Ok(what)
    }

    fn link(&mut self, id: &str, needed: &str) -> Result<String, String> {
        self.target(needed)?;
        let feature = self.target(id)?;
        if feature.depends_on.iter().any(|known| known == needed) {
            return Err(format!("{id} already depends on {needed}"));
        }
        feature.depends_on.push(needed.to_owned());
        feature.write("depends_on", &feature.depends_on.clone()).map_err(|error| error.to_string())?;
        Ok(format!("made {id} depend on {needed}"))
    }

    /// A new feature is pending, whatever it says of itself.
    fn add(&mut self, written: &RawValue) -> Result<String, String> {
        let json = Json::new("a new feature", written.get());
        let mut read = || {
            let mut feature = Feature::read(&mut json.top()?);
            json.finish()?;
            if self.get(&feature.id).is_some() {
                return Ok(None);
            }
            feature.set_state(FeatureState::default())?;
            let id = feature.id.clone();
            self.features.insert(id.clone(), feature);
            crate::error::Result::Ok(Some(id))
        };
        let added = read().map_err(|error: crate::error::Error| error.to_string())?;
        added.map(|id| format!("added {id}")).ok_or_else(|| "the id of a new feature is taken".to_owned())
    }
}
