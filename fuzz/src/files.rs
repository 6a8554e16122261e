//! Files that people write.

use std::collections::HashSet;
use std::fmt::Debug;
use std::path::Path;

use serde_json::Value;
use wgm::config::batch::Batch;
use wgm::config::spec::{Manifest, Rule, Spec};
use wgm::config::{self, Document, Flags};
use wgm::error::Result;
use wgm::journal::Mode;
use wgm::journal::graph::{FeatureState, Status as FeatureStatus};
use wgm::plan::graph::{Graph, Unlock};
use wgm::plan::{Plan, Status, TaskMemory};
use wgm::workspace::Project;

use crate::{HOST, is_printable};

/// What `read` makes of the text, which must be the same when it is saved with CRLF and a byte order mark.
fn as_saved<T: Debug>(text: &str, read: impl Fn(&str) -> Result<T>) -> Option<T> {
    let clean = text.replace(['\r', '\u{feff}'], "");
    let [other, saved] = [format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean.clone()].map(|text| read(&text));
    assert_eq!(format!("{:?}", other.ok()), format!("{:?}", saved.as_ref().ok()));
    let result = if clean == text { saved } else { read(text) };
    result.inspect_err(|error| assert_eq!(error.exit_code(), 2, "{error}")).ok()
}

fn write(name: &str, text: &str) {
    std::fs::write(HOST.cwd.join(name), text).unwrap();
}

pub fn plan(text: &str) {
    let plan = as_saved(text, |text| Ok(Plan::parse(text))).unwrap();
    let ids: HashSet<_> = plan.tasks().iter().map(|task| &task.id).collect();
    assert_eq!(ids.len(), plan.tasks().len());
    assert!(plan.tasks().iter().all(|task| is_printable(&task.title)));

    let mut memory = TaskMemory::default();
    assert_eq!(memory.observe(&plan), []);
    let is_open = plan.must_haves().any(|task| task.status != Status::Done);
    assert_eq!(!memory.objections(&plan).is_empty(), is_open);
    // Deleting a task does not finish it, and no slip above a task hides it.
    let emptied = Plan::parse("# Plan");
    memory.observe(&emptied);
    assert_eq!(!memory.objections(&emptied).is_empty(), is_open);
    let longer = Plan::parse(&format!("{text}\n# More\n- [ ] the last one\n"));
    assert_eq!(longer.must_haves().last().unwrap().title, "the last one");
}

/// Without approval, no wgm.yml gets a command run on the host.
pub fn config(text: &str) {
    let loaded = as_saved(text, |text| {
        write("wgm.yml", text);
        config::load(Mode::Build, &Flags::default(), &HOST, &Project::open(&HOST.cwd)?, |_| false)
    });
    if let Some(config::Loaded { settings, .. }) = loaded {
        assert!(settings.sandbox.enabled && settings.sandbox.mounts.is_empty());
        assert!(settings.gates.iter().all(|gate| !gate.on_host));
        assert!(settings.notify.is_none() && settings.cost_cmd.is_none());
    }
}

pub fn scenario(text: &str) {
    if let Some(scenario) = as_saved(text, |text| wgm::scenario::file::parse("a.yaml", "a", text)) {
        assert!((1..=3).contains(&scenario.tier) && !scenario.name.trim().is_empty());
    }
}

pub fn graph(text: &str) {
    let migrated = Graph::from_list("a.json", text, Default::default()).ok();
    let Some(mut graph) = as_saved(text, |text| Graph::parse("a.json", text)).or(migrated.clone()) else { return };
    let written = graph.to_text();
    assert_eq!(Graph::parse("a.json", &written).unwrap(), graph);
    if let Some(before) = serde_json::from_str::<Value>(text).ok().filter(|_| migrated.is_none()) {
        assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), before);
    }

    // With no cycle and no unknown dependency, every feature gets its turn.
    let ids: Vec<_> = graph.features().map(|feature| feature.id.clone()).collect();
    ids.iter().for_each(|id| graph.stand(id, FeatureState::default()).unwrap());
    for _ in &ids {
        let next = graph.next(Unlock::Verified).unwrap().id.clone();
        graph.stand(&next, FeatureState { status: FeatureStatus::Verified, ..FeatureState::default() }).unwrap();
    }
    assert_eq!(Graph::parse("a.json", &graph.to_text()).unwrap().tally().left(), 0);
}

pub fn spec(text: &str) {
    /// A rule about nothing would always hold.
    fn is_sound(rule: &Rule, names: &[&String]) -> bool {
        match rule {
            Rule::AllPass => true,
            Rule::Pass(wanted) => !wanted.is_empty() && wanted.iter().all(|name| names.contains(&name)),
            Rule::Score { evaluator, .. } => names.contains(&evaluator),
            Rule::All(parts) | Rule::Any(parts) => !parts.is_empty() && parts.iter().all(|part| is_sound(part, names)),
            Rule::Not(part) => is_sound(part, names),
        }
    }
    let read = |text: &str| {
        let document = Document::new("a.loop.yaml", text);
        Spec::inline(&document.parse()?, &document, &HOST.cwd.join("a.loop.yaml"))
    };
    if let Some(Spec { settings, .. }) = as_saved(text, read) {
        let names: Vec<_> = settings.evaluators.iter().map(|evaluator| &evaluator.name).collect();
        assert!(is_sound(&settings.success, &names) && settings.concurrency > 0);
    }
}

pub fn checks(text: &str) {
    let read = |text: &str| {
        write("a.checks.yaml", text);
        Manifest::open(Path::new("a.checks.yaml"), &HOST)
    };
    let Some(Manifest { checks, claims, counterexamples, .. }) = as_saved(text, read) else { return };
    let ids: HashSet<_> = checks.iter().map(|check| &check.id).collect();
    assert!(ids.len() == checks.len() && !counterexamples.is_empty());
    assert!(checks.iter().all(|check| !check.rejections.is_empty() && !check.rejections.contains(&0)));
    assert!(claims.iter().all(|claim| !claim.checks.is_empty() && claim.checks.iter().all(|id| ids.contains(id))));
    assert!(counterexamples.iter().all(|example| claims.iter().any(|claim| claim.id == example.claim)));
}

pub fn batch(text: &str) {
    // It reads the specs that it names, so no name may lead out of the scratch folder.
    let text = text.replace(['/', '\\'], "");
    let read = |text: &str| {
        write("a.batch.yaml", text);
        let batch = Batch::open(Path::new("a.batch.yaml"), &HOST)?;
        Ok(Vec::from_iter(batch.items.into_iter().map(|item| (item.name, item.needs, item.spec.ok()))))
    };
    let Some(items) = as_saved(&text, read) else { return };
    assert_eq!(items.iter().map(|(name, ..)| name).collect::<HashSet<_>>().len(), items.len());
    let mut done = vec![false; items.len()];
    for _ in &items {
        let is_ready = |at: &usize| !done[*at] && items[*at].1.iter().all(|need| done[*need]);
        let next = (0..items.len()).find(is_ready).expect("an item that can start");
        done[next] = true;
    }
}
