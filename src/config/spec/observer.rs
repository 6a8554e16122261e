//! A spec's observers. Their files are relative to the spec.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::fields::{Field, Keys};
use crate::config::observers::is_web_url;
use crate::config::{Location, Otlp};

const OTLP_TIMEOUT: Duration = Duration::from_secs(10);

/// Describes one observer of a spec, which writes either events or spans.
#[derive(Clone, Debug)]
pub(super) struct Observer {
    /// Holds the absolute path of the file to write.
    pub file: PathBuf,
    /// Holds the export's settings, without its file. It is `None` for events as JSON lines.
    pub otlp: Option<Otlp>,
}

impl Observer {
    /// Reads one item of `observers`. Its file is relative to `folder`.
    pub fn read(item: Field, folder: &Path) -> Option<Self> {
        item.keys(|keys| {
            // Nothing refers to an observer by its name.
            keys.get("as").text();
            let kinds = [("jsonl", ("loopgen-trace.jsonl", false)), ("otlp", ("loopgen-trace.otlp.json", true))];
            let Some((file, is_otlp)) = keys.get("uses").required().one_of(&kinds) else {
                keys.accept_all();
                return None;
            };
            keys.section("options", |options| {
                let file = folder.join(options.get("file").non_blank_text().as_deref().unwrap_or(file));
                let otlp = if is_otlp { Some(otlp(options)) } else { None };
                Some(Self { file, otlp })
            })
        })
    }

    /// Adds the observer to the run's traces or to its exports, according to its kind.
    pub fn add_to(self, workspace: &Path, traces: &mut Vec<Location>, exports: &mut Vec<Otlp>) {
        let file = Location::new(workspace, &self.file);
        match self.otlp {
            Some(otlp) => exports.push(Otlp { file: Some(file), ..otlp }),
            None => traces.push(file),
        }
    }
}

fn otlp(options: &Keys) -> Otlp {
    let header = |(name, value): (&str, Field)| Some((name.to_owned(), value.text()?));
    Otlp {
        file: None,
        endpoint: options
            .get("endpoint")
            .check("an http or https URL", |text| is_web_url(text).then(|| text.to_owned())),
        service_name: options.get("serviceName").non_blank_text(),
        headers: options.get("headers").entries().filter_map(header).collect(),
        timeout: options.get("timeoutMs").milliseconds().or(Some(OTLP_TIMEOUT)),
    }
}
