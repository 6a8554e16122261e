//! A feature graph on the loop: the host picks the feature, and keeps or reverts each iteration whole.

mod answer;
mod build;
mod decision;
pub mod dev;
mod file;
mod idea;
mod landing;
mod server;
mod tending;

use minijinja::{Value, context};
pub(super) use server::{Served, Server};

use super::strategy::PlanStrategy;
use crate::config::Settings;
use crate::config::graph::GraphSettings;
use crate::error::Result;
use crate::host::Host;
use crate::journal::Mode;
use crate::workspace::Project;

pub(super) fn strategy(
    graph: &GraphSettings,
    settings: &Settings,
    _: &Host,
    project: &Project,
) -> Result<Box<dyn PlanStrategy>> {
    Ok(match settings.mode {
        Mode::Plan => Box::new(idea::Idea::new(graph, project)?),
        _ => Box::new(build::Features::read(graph, settings, project)?),
    })
}

/// What every template of a graph is told.
fn documents(graph: &GraphSettings) -> Value {
    let [prd, spec] = ["PRD.md", "app_spec.txt"].map(|name| graph.in_spec_dir(name).to_string());
    context! { prd, spec }
}
