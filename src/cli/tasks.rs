//! `wgm tasks`.

use std::path::PathBuf;

use serde_json::json;

use crate::config::{self, Flags};
use crate::error::Result;
use crate::host::Host;
use crate::journal::Mode;
use crate::plan::{Plan, Status, Task};
use crate::runner::dry_run;
use crate::ui::{Console, Tone};
use crate::workspace::{Project, ProjectPath};

/// An id that is longer than this is its title's own words, and is cut short in the list.
const MAX_ID_WIDTH: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// The plan [env: WGM_PLAN] [default: IMPLEMENTATION_PLAN.md, in .wgm/ or else the project's root]
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Print the tasks as JSON
    #[arg(long)]
    json: bool,
}

/// Prints the tasks of the Markdown plan, each with its status and its validations.
pub fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let project = Project::open(&host.cwd)?;
    let mut flags = Flags::default();
    flags.run.plan = args.plan;
    // Nothing runs, so nothing needs approval, and the warnings about a run do not apply.
    flags.run.dry_run = true;
    let settings = config::load(Mode::Build, &flags, host, &project, |_| false)?.settings;
    let (path, plan) = dry_run::plan(&settings, &project)?;
    if args.json {
        console.json(&as_json(path, &plan));
    } else {
        show(path, &plan, console);
    }
    Ok(0)
}

fn show(path: &ProjectPath, plan: &Plan, console: &Console) {
    let width = plan.counted().map(|task| short_id(task).chars().count()).max().unwrap_or(0);
    for task in plan.counted() {
        let tone = match task.status {
            Status::Done => Tone::Good,
            Status::Blocked => Tone::Bad,
            Status::Pending | Status::InProgress => Tone::Normal,
        };
        let need = if task.must_have { "must-have" } else { "later" };
        console.say(tone, &format!("{:width$}  {:11}  {need:9}  {}", short_id(task), task.status.name(), task.title));
        let validations = task.validations.iter().map(|command| ("validation", command));
        let reason = task.reason.iter().map(|reason| ("blocked", reason));
        let doubt = task.doubt.iter().map(|doubt| ("not done", doubt));
        for (label, text) in validations.chain(reason).chain(doubt) {
            // Every line of a script is indented, so that none can pass for a task.
            console.line(&format!("    {label}: {}", text.replace('\n', "\n      ")));
        }
    }
    console.say(Tone::Heading, &format!("{path}: {}", plan.summary()));
    if plan.counted().next().is_none() {
        console.line("A task is a checkbox, a heading like `### T1 Parser`, or a heading or table row with a status.");
    }
}

fn short_id(task: &Task) -> String {
    let id = task.id.to_string();
    if id.chars().count() > MAX_ID_WIDTH { format!("{id:.0$}…", MAX_ID_WIDTH - 1) } else { id }
}

fn as_json(path: &ProjectPath, plan: &Plan) -> serde_json::Value {
    let describe = |task: &Task| {
        json!({
            "id": task.id, "status": task.status, "title": task.title, "must_have": task.must_have,
            "validations": task.validations, "reason": task.reason, "doubt": task.doubt,
        })
    };
    json!({
        "plan": path.to_string(),
        "tasks": Vec::from_iter(plan.counted().map(describe)),
        "total": plan.must_haves().count(),
        "done": plan.must_haves().filter(|task| task.status == Status::Done).count(),
        "later": plan.counted().filter(|task| !task.must_have).count(),
    })
}
