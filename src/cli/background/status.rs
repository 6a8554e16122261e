//! `wgm status` and `wgm list`.

use serde_json::json;

use super::Target;
use crate::background::table;
use crate::background::{ProjectIndex, Registry, State};
use crate::error::Result;
use crate::host::Host;
use crate::ui::{Console, Tone};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print the facts as JSON
    #[arg(long)]
    json: bool,
}

/// How many of the last iterations are read, for the trend of the score.
const ITERATIONS: usize = 10;

/// Prints one project in detail, or with no target a table of the registered and the recent ones.
pub fn run(target: &Target, host: &Host, console: &Console) -> Result<()> {
    let project_index = ProjectIndex::take(host)?;
    if let Some(project) = &target.project {
        let mut project = project_index.project_status(&project_index.locate(Some(project))?, ITERATIONS);
        if let Err(error) = project.count_features() {
            console.warn(&error.to_string());
        }
        if target.json {
            console.json(&json!(project));
            return Ok(());
        }
        let facts = table::about(&project)
            .into_iter()
            .chain(table::facts(&project))
            .map(|(label, text, tone)| (tone, [label.to_owned(), text]));
        table(facts.collect(), console);
        if !project.lanes.is_empty() {
            console.line("");
            table(headed(table::COLUMNS, table::rows(&project.lanes).map(|row| (row.tone, row.cells))), console);
        }
        return Ok(());
    }
    let mut projects = project_index.overview();
    let mut here = project_index.project_status(&host.cwd, 1);
    if let Err(error) = here.count_features() {
        console.warn(&error.to_string());
    }
    let features = here.features;
    if features.is_some() {
        projects.retain(|project| project.path != here.path);
        projects.insert(0, here);
    }
    if target.json {
        console.json(&json!({ "projects": projects }));
    } else if projects.is_empty() {
        console.line("No runs yet. Start one in a project's folder with `wgm start`.");
    } else {
        table(headed(table::COLUMNS, table::rows(&projects).map(|row| (row.tone, row.cells))), console);
        if let Some(features) = features {
            console.line(&format!("\nFeatures here: {features}"));
        }
        if projects.iter().any(|project| project.state == State::CutOff) {
            console.say(Tone::Quiet, "A run that was cut off resumes when it is started again.");
        }
    }
    Ok(())
}

/// Prints the registered projects, each with its folder and its last command.
pub fn list(args: &ListArgs, host: &Host, console: &Console) -> Result<()> {
    let registry = Registry::read(host)?;
    let projects = registry.projects.iter().map(|(name, entry)| (name, entry, entry.folder.whereabouts()));
    if args.json {
        let facts = projects.map(|(name, entry, folder)| {
            json!({ "name": name, "path": entry.folder.path, "folder": folder, "command": entry.launch })
        });
        console.json(&json!({ "projects": facts.collect::<Vec<_>>() }));
    } else if registry.projects.is_empty() {
        console.line("No project has a name yet. `wgm start` and `wgm init --goal` give one.");
    } else {
        let rows = projects.map(|(name, entry, folder)| {
            let command = entry.launch.as_ref().map(|launch| table::one_line(&launch.to_string()));
            (Tone::Normal, [name.to_string(), table::folder(&entry.folder.path, &folder), command.unwrap_or_default()])
        });
        table(headed(["NAME", "FOLDER", "COMMAND"], rows), console);
    }
    Ok(())
}

type Row<const N: usize> = (Tone, [String; N]);

fn headed<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = Row<N>>) -> Vec<Row<N>> {
    std::iter::once((Tone::Heading, headings.map(str::to_owned))).chain(rows).collect()
}

/// Prints the rows with their columns aligned.
fn table<const N: usize>(rows: Vec<Row<N>>, console: &Console) {
    let width = |column: usize| rows.iter().map(|(_, cells)| cells[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    for (tone, cells) in &rows {
        let line: String = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        console.say(*tone, line.trim_end());
    }
}
