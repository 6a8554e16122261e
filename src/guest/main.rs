//! The entry point of the static guest, which `build.rs` compiles by itself.

// The host's half of the protocol is unused here.
#[allow(dead_code)]
#[path = "mod.rs"]
mod guest;

fn main() -> std::process::ExitCode {
    guest::serve()
}
