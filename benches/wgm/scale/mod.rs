//! Every kind of plan and every command, in a usual project and in one that is ten times as large in each respect.

mod commands;
mod plans;
mod project;

use self::project::{Size, project};
use crate::harness::engines;
use crate::measure::{BASE, cli_of, median, timed};

pub fn run() {
    for engine in engines().iter().filter(|engine| engine.name != "podman" || engines().len() == 1) {
        for factor in [1, 10] {
            let size = Size::times(factor);
            let machine = project(engine, size);
            // Docker's default network is quicker than `none`, and Podman's needs a bridge.
            let network = (engine.name != "docker").then_some("--network=none");
            let container = median(
                (0..7).map(|_| timed(cli_of(engine).args(["run", "--rm"]).args(network).args([BASE, "true"])).1),
            );
            println!("\n{}, {factor} times the usual size; `run --rm` takes {container:.0} ms", engine.name);
            plans::run(&machine, size, container);
            commands::run(&machine, size, container);
        }
    }
}
