//! `wgm lint`.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::checks::lint::{self, Finding, Severity};
use crate::config::batch::Batch;
use crate::config::spec::Overrides;
use crate::error::Result;
use crate::host::Host;
use crate::ui::{Console, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// X.loop.yaml or X.batch.yaml
    file: PathBuf,
    /// Exit 1 when there are warnings
    #[arg(long)]
    strict: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// The folder that `workspace.dir` is relative to [default: the spec's own]
    #[arg(long, value_name = "DIR")]
    base: Option<PathBuf>,
}

/// Lints a spec or a batch. Returns 2 if there are errors, and with `--strict` 1 if there are only warnings.
pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let lint = if Batch::is_named(&args.file) { lint::batch_file } else { lint::spec_file };
    let findings = lint(&args.file, &Overrides { base: args.base, ..Overrides::default() }, host);
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let errors = count(Severity::Error);
    let warnings = count(Severity::Warning);
    if args.json {
        let file = args.file.to_string_lossy();
        console.json(&json!({"file": file, "errors": errors, "warnings": warnings, "findings": findings}));
    } else {
        show(&args.file, &findings, console);
        console.line(&format!("errors: {errors}, warnings: {warnings}"));
    }
    Ok(if errors > 0 { 2 } else { u8::from(args.strict && warnings > 0) })
}

/// Prints each finding with its file and line, and its hint below it.
pub(super) fn show(file: &Path, findings: &[Finding], console: &Console) {
    for finding in findings {
        let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
        let (tone, word) = match finding.severity {
            Severity::Error => (Tone::Bad, "error"),
            Severity::Warning => (Tone::Warning, "warning"),
        };
        console.say(tone, &format!("{}{line}: {word} {finding}", file.display()));
        console.line(&format!("  hint: {}", finding.hint));
    }
}
