//! Starts commands, and ends what they leave behind.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use super::channel::Channel;
use super::limits::Meter;
use super::protocol::{Exit, Spawn, Status, Streams, malformed};
use super::{jobs, sys};

pub struct Process {
    pub pid: u32,
    pub spare_others: bool,
    meter: Option<Meter>,
}

impl Process {
    /// Also returns the channels for standard input and output, and for standard error.
    pub fn start(spawn: Spawn) -> io::Result<(Self, [Channel; 2])> {
        let (program, arguments) = spawn.argv.split_first().ok_or_else(malformed)?;
        let mut command = Command::new(program);
        // Only the engine knows the home of an image's own user.
        let home = std::env::var_os("HOME").map(|home| ("HOME", home));
        command.args(arguments).env_clear().envs(home).envs(spawn.env).current_dir(spawn.cwd);
        sys::detach(&mut command, matches!(spawn.streams, Streams::Terminal(_)));

        let (errors, their_errors) = io::pipe()?;
        let (output, input): (OwnedFd, OwnedFd) = if let Streams::Terminal(size) = spawn.streams {
            let (ours, theirs) = sys::open_terminal()?;
            sys::resize(&ours, size);
            command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
            (ours.try_clone()?, ours)
        } else {
            let ((their_input, input), (output, their_output)) = (io::pipe()?, io::pipe()?);
            let their_errors = if spawn.streams == Streams::Merged { their_output.try_clone()? } else { their_errors };
            command.stdin(their_input).stdout(their_output).stderr(their_errors);
            (output.into(), input.into())
        };
        let channels = [Channel::new(output, Some(input))?, Channel::new(errors.into(), None)?];
        let meter = Meter::start();
        Ok((Self { pid: command.spawn()?.id(), spare_others: spawn.spare_others, meter }, channels))
    }

    pub fn exit(&self, status: ExitStatus) -> Exit {
        let signal = || Status::Signal(status.signal().map_or(sys::SIGKILL, |signal| signal as u8));
        Exit {
            status: status.code().map_or_else(signal, |code| Status::Code(code as u8)),
            limit: self.meter.as_ref().and_then(Meter::reached),
        }
    }
}

/// On the host this reaches direct children only. Their own children are then adopted, and the
/// next call reaches those.
pub fn kill_descendants() {
    if sys::kill_container() {
        return;
    }
    let children = jobs::processes().filter(|entry| entry.parent == std::process::id());
    children.for_each(|child| sys::signal_process(child.pid, sys::SIGKILL));
}
