//! `wgm demo`.

use crate::demo::Demo;
use crate::engine::{Engine, Preference};
use crate::error::Result;
use crate::host::Host;
use crate::journal::Mode;
use crate::runner::{self, Agents};
use crate::sandbox::container::image::{BASE, Images};
use crate::ui::{Console, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// The container engine [default: auto]
    #[arg(long, value_name = "ENGINE")]
    container: Option<Preference>,
}

/// Builds a throwaway project with a scripted agent, and prints its ledger. If no engine is named and none answers, it
/// runs on the host.
pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let demo = Demo::create(host)?;
    let preference = args.container.unwrap_or_default();
    let host = &demo.host;
    // Held to the end, since it may be the Podman service that answers.
    let engine = match Engine::connect(host, preference).await {
        Ok(engine) => Some(engine),
        Err(error) if preference != Preference::Auto => return Err(error),
        Err(_) => None,
    };
    let flags = Demo::flags(if engine.is_some() { Some(preference) } else { None });
    let mut settings = super::load(Mode::Build, &flags, host, console)?;

    console.say(
        Tone::Heading,
        "A scripted agent will work through a two-task plan. No model is called, and nothing is downloaded.",
    );
    match &engine {
        Some(engine) => {
            let built = Images { engine, host, network: None, progress: &|_| {} }.current_base(BASE).await?.is_some();
            settings.sandbox.image = if !built && cfg!(target_os = "linux") { Some("host".to_owned()) } else { None };
        }
        None => console.say(
            Tone::Warning,
            "No container engine answers, so this demo runs on your machine with no sandbox. That is safe only because \
             its agent is wgm's own script. For a real agent, install Podman or Docker.",
        ),
    }
    let ending = runner::run(&settings, &Agents::resolve(&settings, host)?, host, console).await?;
    console.say(Tone::Heading, "\nThe ledger, which only the host writes:");
    console.line(&demo.ledger()?);
    console.line("\nThe demo leaves no file behind. In a project of your own, start with `wgm init`.");
    console.say(Tone::Heading, &format!("outcome: {}", ending.outcome));
    Ok(ending.exit_code)
}
