//! Who is told of a run: notifications, traces and the report.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Location;
use crate::journal::Alert;

#[derive(Clone, Debug, Default)]
pub struct Observers {
    pub notifications: Vec<Notification>,
    pub report: Option<Location>,
    /// Files that get every event.
    pub traces: Vec<Location>,
    pub otlp: Vec<Otlp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
pub enum Notification {
    Desktop {
        /// All of them, by default.
        events: Option<Vec<Alert>>,
    },
    Webhook {
        url: String,
        /// All of them, by default.
        events: Option<Vec<Alert>>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Otlp {
    pub file: Option<Location>,
    /// `None` leaves it to the OTEL variables.
    pub endpoint: Option<String>,
    pub service_name: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub timeout: Option<Duration>,
}
