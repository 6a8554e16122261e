//! The keys of ralph.config.json that wgm does not read. Most are passed over, as the format has it, but none that
//! would leave a limit or a check unset.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use crate::config::limit_names::{is_comment, names_a_limit};
use crate::config::yaml::nearest_key;
use crate::plan::graph::json::{Json, Object};
use crate::text::one_line;

const MAX_SHOWN: usize = 60;

/// The keys that an object may have.
struct Schema {
    values: &'static [&'static str],
    objects: &'static [(&'static str, Schema)],
    /// Every key here is a limit, so an unknown one must be meant as one too.
    holds_limits: bool,
}

const fn values(values: &'static [&'static str]) -> Schema {
    Schema { values, objects: &[], holds_limits: false }
}

const fn limits(values: &'static [&'static str]) -> Schema {
    Schema { values, objects: &[], holds_limits: true }
}

const fn objects(objects: &'static [(&'static str, Schema)]) -> Schema {
    Schema { values: &[], objects, holds_limits: false }
}

const ROLE: Schema = values(&["adapter", "model", "permissionTier"]);
const ROLES: Schema =
    objects(&[("coder", ROLE), ("verifier", ROLE), ("planner", ROLE), ("replanner", ROLE), ("gardener", ROLE)]);
const GATE: Schema = values(&["command", "baselineRelative", "timeoutMs"]);
const GATES: Schema =
    objects(&[("typecheck", GATE), ("test", GATE), ("build", GATE), ("diff", limits(&["maxFiles", "maxLines"]))]);
const DEV_SERVER: Schema =
    values(&["enabled", "command", "installCommand", "port", "portRange", "readinessPath", "readyTimeoutMs", "env"]);
const CONFIG: Schema = Schema {
    values: &["version", "specDir", "notifications"],
    objects: &[
        ("roles", ROLES),
        ("gates", GATES),
        ("retries", limits(&["maxAttempts"])),
        ("budgets", limits(&["maxCostUsd", "maxIterations", "maxWallClockMinutes"])),
        ("stall", limits(&["noProgressIterations"])),
        ("replan", values(&["everyIterations"])),
        ("garden", values(&["everyIterations"])),
        ("verify", values(&["enabled", "unlockOn"])),
        ("devServer", DEV_SERVER),
    ],
    holds_limits: false,
};

/// Notes a fault for each key that is misspelt, is written twice, or is a limit in the wrong place or with no value.
pub(super) fn check<'a>(json: &'a Json<'a>, top: &Object<'a>) {
    check_object(json, top, &CONFIG);
}

fn check_object<'a>(json: &'a Json<'a>, object: &Object<'a>, schema: &Schema) {
    let known: Vec<_> = schema.values.iter().copied().chain(schema.objects.iter().map(|(key, _)| *key)).collect();
    let written: WrittenKeys = serde_json::from_str(object.raw.get()).unwrap_or_default();
    let mut seen = HashSet::new();
    for key in written.0.iter().filter(|key| !is_comment(key)) {
        let Some(value) = object.fields.get(key) else { continue };
        let name = format!("{}{}", object.label, one_line(key, MAX_SHOWN));
        if known.iter().any(|known| known.eq_ignore_ascii_case(key)) {
            if !seen.insert(key.to_lowercase()) {
                json.fault(value, format!("{name} is written twice, and only one would count; merge the two"));
            } else if schema.holds_limits && value.get() == "null" {
                json.fault(value, format!("{name} is null, and would set no limit; give it a value or remove it"));
            }
        } else if let Some(meant) = nearest_key(key, &known) {
            json.fault(value, format!("{name} is no key; did you mean `{meant}`?"));
        } else if schema.holds_limits {
            json.fault(value, format!("{name} would set no limit; the keys here are {}", known.join(", ")));
        } else if names_a_limit(key) || serde_json::from_str(value.get()).is_ok_and(|value| holds_a_limit(&value)) {
            json.fault(value, format!("{name} would set no limit; docs/graphs.md says where each one goes"));
        }
    }
    for (key, schema) in schema.objects {
        // A value that is no object is either `false` or a fault, which the reader of that key notes.
        if let Some(raw) = object.raw(key).filter(|raw| raw.get().starts_with('{'))
            && let Some(child) = json.object(raw, key, format!("{}{key}.", object.label))
        {
            check_object(json, &child, schema);
        }
    }
}

fn holds_a_limit(value: &Value) -> bool {
    let mut fields = value.as_object().into_iter().flatten();
    fields.any(|(key, value)| !is_comment(key) && (names_a_limit(key) || holds_a_limit(value)))
}

/// An object's keys as they are written. A map would keep only one of two that are the same.
#[derive(Default)]
struct WrittenKeys(Vec<String>);

impl<'de> Deserialize<'de> for WrittenKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for WrittenKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, IgnoredAny)) = map.next_entry()? {
            self.0.push(key);
        }
        Ok(self)
    }
}
