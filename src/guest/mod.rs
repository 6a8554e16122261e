//! The program that is PID 1 in every container. It runs commands, reaps, kills what they leave
//! behind, and carries TCP connections over its standard input and output. When that stream ends,
//! so does everything it started.
//!
//! It uses only `std`, because `build.rs` links it statically. The same code is part of the `wgm`
//! binary, where it supervises commands on the host.

mod channel;
mod jobs;
mod limits;
mod process;
pub mod protocol;
mod server;
#[allow(unsafe_code)]
mod sys;

use std::io::Write;
use std::process::ExitCode;

pub fn serve() -> ExitCode {
    sys::become_supervisor();
    limits::bound_processes();
    let result = server::Server::new().and_then(|mut server| {
        let result = server.run();
        server.sweep();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // In one write, since wgm takes the first that it gets for the whole reason.
            let _ = std::io::stderr().write_all(format!("{error}\n").as_bytes());
            ExitCode::FAILURE
        }
    }
}
