//! One run of a spec's evaluators, outside any loop.

use super::evaluate::run_script;
use crate::checks::evaluator;
use crate::config::Settings;
use crate::config::spec::SpecSettings;
use crate::error::Result;
use crate::host::Host;
use crate::journal::Check;
use crate::runner::{EnvironmentSpec, Shell, secrets};
use crate::sandbox::Env;
use crate::ui::Console;
use crate::workspace::Project;

/// Runs each evaluator once, and returns the results in the spec's order. It takes no lock, and calls no agent.
pub async fn try_once(spec: &SpecSettings, settings: &Settings, host: &Host, console: &Console) -> Result<Vec<Check>> {
    let project = Project::open(&host.cwd)?;
    let redactor = secrets::redactor(settings, host);
    let mut checks = Vec::new();
    let mut setup = settings.sandbox.setup.as_deref();
    for evaluator in &spec.evaluators {
        let shell = Shell::open(EnvironmentSpec::new(settings, []), host, console).await?;
        let ran = async {
            let Some(script) = &evaluator.script else { return Ok(None) };
            shell.set_up(setup.take()).await?;
            run_script(&shell.session, script, Env::new(), &redactor, |bytes| console.stdout(bytes)).await.map(Some)
        };
        let outcome = ran.await;
        shell.close().await?;
        checks.push(evaluator::judge(evaluator, outcome?.as_ref(), &project));
    }
    Ok(checks)
}
