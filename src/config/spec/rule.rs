//! The success rule, as it is written.

use super::Bounds;
use crate::config::fields::{Field, Keys};
use crate::text::named;

/// Says which results of the evaluators make a spec succeed. Every name is that of an evaluator, and no list is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Rule {
    /// Every evaluator must pass.
    #[default]
    AllPass,
    /// The evaluators of these names must pass.
    Pass(Vec<String>),
    /// One evaluator's score must be within `bounds`, and equal `equals` if that is set.
    Score {
        evaluator: String,
        bounds: Bounds,
        equals: Option<f64>,
    },
    All(Vec<Rule>),
    Any(Vec<Rule>),
    Not(Box<Rule>),
}

type Read = fn(&Keys, &[String]) -> Rule;

const TYPES: [(&str, Read); 6] = [
    ("all-pass", |_, _| Rule::AllPass),
    ("pass", |keys, names| {
        Rule::Pass(keys.get("evaluators").non_empty_items().into_iter().filter_map(|item| name(item, names)).collect())
    }),
    ("score", score),
    ("all", |keys, names| Rule::All(parts(keys, names))),
    ("any", |keys, names| Rule::Any(parts(keys, names))),
    ("not", |keys, names| Rule::Not(Box::new(read(keys.get("of").required(), names)))),
];

/// Reads a rule, and records a fault for each evaluator that is not among `names`.
pub(super) fn read(field: Field, names: &[String]) -> Rule {
    field.keys(|keys| match keys.get("type").required().one_of(&TYPES) {
        Some(read) => read(keys, names),
        None => {
            keys.accept_all();
            Rule::default()
        }
    })
}

fn parts(keys: &Keys, names: &[String]) -> Vec<Rule> {
    keys.get("of").non_empty_items().into_iter().map(|item| read(item, names)).collect()
}

fn score(keys: &Keys, names: &[String]) -> Rule {
    let field = keys.get("evaluator").required();
    let evaluator = name(field, names).unwrap_or_default();
    if !evaluator.is_empty() && names.iter().filter(|name| **name == evaluator).count() > 1 {
        field.fault(format!("several evaluators are called `{evaluator}`; give each a name of its own with `as`"));
    }
    Rule::Score { evaluator, bounds: Bounds::read(keys, ["gte", "lte"]), equals: keys.get("eq").number() }
}

/// Under `not`, a misspelt name would otherwise be a rule that always holds.
fn name(field: Field, names: &[String]) -> Option<String> {
    let name = field.non_blank_text()?;
    if !names.contains(&name) {
        let known = if names.is_empty() { "there are none".into() } else { format!("they are {}", named(names, ", ")) };
        field.fault(format!("no evaluator is called `{name}`; {known}"));
    }
    Some(name)
}
