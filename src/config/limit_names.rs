//! Tells whether a key that wgm does not read was meant as a limit, in the files that allow unknown keys.

use super::yaml::nearest_key;

/// The keys of the limits in loop specs, batches and ralph.config.json, and of the sections that hold them.
const LIMIT_KEYS: [&str; 14] = [
    "limits",
    "budgets",
    "maxIterations",
    "maxCostUsd",
    "maxTokens",
    "maxTurns",
    "maxWallClockMinutes",
    "maxAttempts",
    "maxFiles",
    "maxLines",
    "noProgressIterations",
    "iterationTimeoutMs",
    "timeoutMs",
    "readyTimeoutMs",
];
const LIMIT_WORDS: [&str; 4] = ["limit", "budget", "timeout", "ceiling"];

/// Returns whether a key looks like a limit's: it starts with `max`, has a word such as `timeout`, or is close to a
/// known one.
pub(super) fn names_a_limit(key: &str) -> bool {
    let lower = key.to_lowercase();
    lower.starts_with("max")
        || LIMIT_WORDS.iter().any(|word| lower.contains(word))
        || nearest_key(key, &LIMIT_KEYS).is_some()
}

/// Returns whether a key has one of the forms in which people write a comment, or switch a key off.
pub(super) fn is_comment(key: &str) -> bool {
    let lower = key.to_lowercase();
    lower.starts_with(['$', '_', '/', '#']) || matches!(&*lower, "comment" | "description" | "note" | "notes")
}
