//! Reads the judge's answer.

use serde::Deserialize;
use serde_json::Value;

use super::{Miss, MissKind};

/// The agent is told these, so the judge's own words never stand in for one.
pub const CATEGORIES: [&str; 9] = [
    "missing feature",
    "wrong result",
    "wrong format",
    "validation",
    "error handling",
    "persistence",
    "crash",
    "too slow",
    OTHER,
];
const OTHER: &str = "other";

#[derive(Debug, Deserialize)]
pub struct Verdict {
    pub score: f64,
    #[serde(default)]
    why: Value,
    #[serde(default)]
    diagnostics: Value,
}

/// One for each step, in order, from the last answer in the text: anything earlier may be quoted from the service.
pub fn read(text: &str) -> Vec<Option<Verdict>> {
    let (mut steps, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find(['{', '[']) {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let (value, length) =
            values.next().and_then(Result::ok).map_or((Value::Null, 1), |value| (value, values.byte_offset()));
        // An answer that is broken still takes the place of those before it.
        let is_broken = value.is_null() && rest[start + 1..].trim_start().starts_with("\"steps\"");
        match value.get("steps").unwrap_or(&value).as_array() {
            Some(found) if value.is_object() || found.iter().any(|step| step.get("score").is_some()) => {
                steps = found.clone()
            }
            _ if is_broken => steps.clear(),
            _ => {}
        }
        rest = &rest[start + length..];
    }
    let verdict = |step| serde_json::from_value::<Verdict>(step).ok().filter(|it| (0.0..=100.0).contains(&it.score));
    steps.into_iter().map(verdict).collect()
}

impl Verdict {
    pub fn misses(&self, expected: &str) -> Vec<Miss> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let listed = self.diagnostics.as_array().filter(|listed| !listed.is_empty());
        let miss = |diagnostic: &Value| {
            let named = text(&diagnostic["category"]).to_lowercase().replace(['_', '-'], " ");
            let category = CATEGORIES.into_iter().find(|category| *category == named.trim()).unwrap_or(OTHER);
            Miss::new(
                MissKind::Judged(category),
                expected,
                format!("{}\n{}", text(&self.why), text(&diagnostic["detail"])).trim(),
            )
        };
        let diagnostics = listed.map_or(std::slice::from_ref(&self.diagnostics), Vec::as_slice);
        diagnostics.iter().filter(|_| self.score < 100.0).take(CATEGORIES.len()).map(miss).collect()
    }
}
