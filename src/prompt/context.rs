//! What a template is told. The names here are the variables that overrides rely on.

use minijinja::{Value, context};

use super::quote::excerpt;
use crate::config::{Lifetime, Settings};
use crate::journal::{Mode, Scoring};

/// Holds the facts from which an iteration's prompt is rendered.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub settings: &'a Settings,
    /// Numbers the iteration, from 1.
    pub iteration: u64,
    /// Holds the ownership manifest's path, when the run commits.
    pub manifest: Option<&'a str>,
    /// Says why the last iteration failed, or why its claim of done was refused.
    pub failure: Option<Failure<'a>>,
    /// Holds the latest scores of the holdout scenarios.
    pub scoring: Option<&'a Scoring>,
}

/// Describes a failed iteration to the next one. Each part may be empty or of any size, and may hold anything that an
/// agent or a gate printed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Failure<'a> {
    pub headline: &'a str,
    pub output: &'a str,
    /// Shows what the last turn changed, as a list of paths or a diff.
    pub changes: &'a str,
}

impl Context<'_> {
    /// Builds the templates' variables, with long output cut to excerpts.
    pub(super) fn to_value(self) -> Value {
        let settings = self.settings;
        let gates = settings.gates.iter().map(|gate| {
            context! { name => gate.name.as_str(), run => gate.run.as_str(), on_host => gate.on_host, relative => gate.relative }
        });
        let services = settings.services.iter().map(|(name, service)| {
            context! { name => name.as_str(), image => service.image.as_str(), port => service.port }
        });
        let sandbox = if settings.sandbox.enabled {
            Some(context! {
                lasting => settings.sandbox.lifetime == Lifetime::Run,
                network => settings.sandbox.network.to_string(),
                allow => settings.sandbox.allow.iter().map(ToString::to_string).collect::<Vec<_>>(),
                services => services.collect::<Vec<_>>(),
            })
        } else {
            None
        };
        let failure = self.failure.map(|failure| {
            context! {
                headline => excerpt(failure.headline, 1000, 0),
                // A compiler's first error and a test runner's summary are at opposite ends.
                output => excerpt(failure.output, 4000, 8000),
                changes => excerpt(failure.changes, 4000, 0),
            }
        });
        let scores = self.scoring.filter(|scoring| !scoring.failures().is_empty()).map(|scoring| {
            context! { summary => scoring.summary(), failures => excerpt(&scoring.failures(), 12_000, 0) }
        });
        let config_files = settings.config_files.iter().map(ToString::to_string);
        // The agent that builds is not told where the holdouts are.
        let scenarios = if settings.mode == Mode::Build { None } else { settings.scenarios.as_ref() };
        context! {
            mode => settings.mode.name(),
            iteration => self.iteration,
            request => settings.request.as_deref(),
            plan => settings.plan.to_string(),
            source => source(settings),
            gates => gates.collect::<Vec<_>>(),
            protected => config_files.chain(settings.protect.iter().cloned()).collect::<Vec<_>>(),
            holdouts => settings.scenarios.is_some(),
            scenarios => scenarios.map(ToString::to_string),
            manifest => self.manifest,
            dev_server => settings.plan_config.dev_server().map(|server| server.command.as_str()),
            sandbox,
            failure,
            scores,
        }
    }
}

/// The folder that `extract` learns from, which is `.` for the project itself.
fn source(settings: &Settings) -> Option<String> {
    match &settings.source {
        Some(source) => Some(source.display().to_string()),
        None if settings.mode == Mode::Extract => Some(".".to_owned()),
        None => None,
    }
}
