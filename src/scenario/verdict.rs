//! Reads the judge's answer.

use serde::Deserialize;
use serde_json::Value;

use super::{Miss, MissKind};

/// The kinds of miss that the judge chooses from. The agent is told these, so the judge's own words never stand in for
/// one.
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

/// The judge's assessment of one step.
#[derive(Debug, Deserialize)]
pub struct Verdict {
    /// The score, from 0 to 100.
    pub score: f64,
    #[serde(default)]
    why: Value,
    #[serde(default)]
    diagnostics: Value,
}

/// Returns a verdict for each step, in order, or `None` for one that is unreadable. Only the last answer in the text
/// counts, since anything earlier may be quoted from the service.
pub fn read(text: &str) -> Vec<Option<Verdict>> {
    let mut steps = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(['{', '[']) {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let (value, length) = match values.next() {
            Some(Ok(value)) => (value, values.byte_offset()),
            _ => (Value::Null, 1),
        };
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
    /// Turns the judge's diagnostics into misses. A step that scored 100 has none, and any other has at least one.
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
        if self.score < 100.0 { diagnostics.iter().take(CATEGORIES.len()).map(miss).collect() } else { Vec::new() }
    }
}
