//! Who is told of a run: notifications, traces and the report.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Location;
use crate::digest::{self, Encode, record};
use crate::journal::Alert;

/// Lists where a run's notifications, events, spans and report go.
#[derive(Clone, Debug, Default)]
pub struct Observers {
    pub notifications: Vec<Notification>,
    /// Names the file that gets the report when the run ends.
    pub report: Option<Location>,
    /// Lists the files that get every event.
    pub traces: Vec<Location>,
    pub otlp: Vec<Otlp>,
}

impl Observers {
    /// Lists every file that the observers write.
    pub fn files(&self) -> impl Iterator<Item = &Location> {
        self.report.iter().chain(&self.traces).chain(self.otlp.iter().filter_map(|otlp| otlp.file.as_ref()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
#[serde(expecting = "{type: desktop} or {type: webhook, url: URL}")]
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

/// Describes one export of a run's spans in OpenTelemetry's format.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Otlp {
    /// Names a file that gets the spans as JSON.
    pub file: Option<Location>,
    /// Holds the collector's URL. `None` leaves it to the OTEL variables.
    pub endpoint: Option<String>,
    pub service_name: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub timeout: Option<Duration>,
}

impl Encode for Otlp {
    fn encode(&self) -> String {
        let Self { file, endpoint, service_name, headers, timeout } = self;
        record(
            "Otlp",
            &[
                ("file", file),
                ("endpoint", endpoint),
                ("service_name", service_name),
                ("headers", headers),
                ("timeout", timeout),
            ],
        )
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(args_override_self = true)]
pub struct OtlpFlags {
    /// Send the run's spans to an OpenTelemetry collector [default: OTEL_EXPORTER_OTLP_ENDPOINT, else localhost]
    #[arg(long, value_name = "URL", require_equals = true)]
    pub otlp: Option<Option<String>>,
    /// Write the run's spans there when it ends, as OTLP JSON
    #[arg(long, value_name = "FILE")]
    pub otlp_file: Option<PathBuf>,
}

impl OtlpFlags {
    /// Returns the export that the flags ask for, if either is given.
    pub(super) fn resolve(&self, root: &Path) -> Option<Otlp> {
        let file = self.otlp_file.as_ref().map(|path| Location::new(root, path));
        if self.otlp.is_none() && file.is_none() {
            return None;
        }
        Some(Otlp { file, endpoint: self.otlp.clone().flatten(), ..Otlp::default() })
    }
}

/// Names a destination for approval. Its path and its headers may be secrets, so a hash of `all` stands for them.
pub(super) fn destination(url: &str, all: &impl Encode) -> String {
    let origin =
        url::Url::parse(url.trim()).map_or("no valid address".to_owned(), |url| url.origin().ascii_serialization());
    format!("{origin} (fingerprint {})", digest::short(all.encode()))
}

/// Returns whether a text is a valid http or https URL.
pub(super) fn is_web_url(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}
