//! The system calls that `std` does not wrap.

use std::ffi::{c_char, c_int, c_short, c_ulong, c_void};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use super::protocol::Size;

const LINUX: bool = cfg!(target_os = "linux");
pub const SIGKILL: u8 = 9;
pub const SIGSTOP: u8 = if LINUX { 19 } else { 17 };
pub const SIGCONT: u8 = if LINUX { 18 } else { 19 };
pub const O_NONBLOCK: c_int = if LINUX { 0o4000 } else { 4 };
const SIGCHLD: c_int = if LINUX { 17 } else { 20 };
const TIOCSCTTY: c_ulong = if LINUX { 0x540e } else { 0x2000_7461 };
const TIOCSWINSZ: c_ulong = if LINUX { 0x5414 } else { 0x8008_7467 };
const RLIMIT_NPROC: c_int = if LINUX { 6 } else { 7 };
const WNOHANG: c_int = 1;
const POLLIN: c_short = 1;
const POLLOUT: c_short = 4;

#[repr(C)]
pub struct Watch {
    fd: RawFd,
    events: c_short,
    revents: c_short,
}

unsafe extern "C" {
    safe fn kill(pid: c_int, signal: c_int) -> c_int;
    safe fn setsid() -> c_int;
    fn signal(signal: c_int, handler: extern "C" fn(c_int)) -> usize;
    fn write(fd: c_int, bytes: *const c_void, count: usize) -> isize;
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
    fn poll(watches: *mut Watch, count: c_ulong, milliseconds: c_int) -> c_int;
    fn setrlimit(resource: c_int, limits: *const [c_ulong; 2]) -> c_int;
    fn ioctl(fd: c_int, request: c_ulong, ...) -> c_int;
    fn openpty(ours: *mut c_int, theirs: *mut c_int, name: *mut c_char, modes: *const u8, size: *const u8) -> c_int;
    #[cfg(target_os = "linux")]
    fn prctl(option: c_int, ...) -> c_int;
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Adopts orphaned descendants, and shuts commands out of this process's memory and descriptors,
/// through which they could forge an exit status.
pub fn become_supervisor() {
    #[cfg(target_os = "linux")]
    // SAFETY: PR_SET_DUMPABLE (4) and PR_SET_CHILD_SUBREAPER (36) each take one integer.
    unsafe {
        prctl(4, 0 as c_ulong);
        prctl(36, 1 as c_ulong);
    }
}

/// For this process and all that it starts. It does nothing where the hard limit is lower already.
pub fn lower_process_limit(limit: u32) {
    // SAFETY: the array has the layout of `struct rlimit`.
    unsafe { setrlimit(RLIMIT_NPROC, &[limit.into(); 2]) };
}

/// A stream that becomes readable when a child ends.
pub fn child_alarm() -> io::Result<UnixStream> {
    static ALARM: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn ring(_: c_int) {
        // SAFETY: one byte from a constant, to a descriptor that is never closed.
        unsafe { write(ALARM.load(Ordering::Relaxed), c"!".as_ptr().cast(), 1) };
    }
    let (alarm, bell) = UnixStream::pair()?;
    bell.set_nonblocking(true)?;
    ALARM.store(bell.into_raw_fd(), Ordering::Relaxed);
    // SAFETY: the handler calls only `write`, which is async-signal-safe.
    unsafe { signal(SIGCHLD, ring) };
    Ok(alarm)
}

impl Watch {
    pub fn readable(fd: &impl AsRawFd) -> Self {
        Self { fd: fd.as_raw_fd(), events: POLLIN, revents: 0 }
    }

    pub fn writable(fd: &impl AsRawFd) -> Self {
        Self { fd: fd.as_raw_fd(), events: POLLOUT, revents: 0 }
    }

    pub fn fired(&self) -> bool {
        self.revents != 0
    }
}

pub fn wait_for(watches: &mut [Watch], timeout: Duration) -> io::Result<()> {
    // SAFETY: the pointer and the count describe one live slice.
    match checked(unsafe { poll(watches.as_mut_ptr(), watches.len() as c_ulong, timeout.as_millis() as c_int) }) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(()),
    }
}

pub enum Reaped {
    Child(u32, ExitStatus),
    SomeStillRun,
    NoneLeft,
}

pub fn reap() -> Reaped {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    match unsafe { waitpid(-1, &mut status, WNOHANG) } {
        0 => Reaped::SomeStillRun,
        ..0 => Reaped::NoneLeft,
        pid => Reaped::Child(pid as u32, ExitStatus::from_raw(status)),
    }
}

pub fn signal_group(leader: u32, signal: u8) {
    kill(-(leader as c_int), signal.into());
}

pub fn signal_process(pid: u32, signal: u8) {
    kill(pid as c_int, signal.into());
}

/// Kills every other process in the container. Anywhere else it does nothing, and says so.
pub fn kill_container() -> bool {
    let inside = std::process::id() == 1;
    if inside {
        kill(-1, SIGKILL.into());
    }
    inside
}

/// Gives the command a session of its own, so that it cannot reach the user's terminal.
pub fn detach(command: &mut Command, adopt_stdin_as_terminal: bool) {
    // SAFETY: `setsid` and `ioctl` are async-signal-safe, and TIOCSCTTY takes an integer.
    unsafe {
        command.pre_exec(move || {
            checked(setsid())?;
            if adopt_stdin_as_terminal {
                checked(ioctl(0, TIOCSCTTY, 0))?;
            }
            Ok(())
        });
    }
}

/// Our end and the command's end of a new terminal.
pub fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let (mut ours, mut theirs) = (-1, -1);
    // SAFETY: the null arguments are optional, and on success both descriptors are new and ours.
    let (ours, theirs) = unsafe {
        checked(openpty(&mut ours, &mut theirs, null_mut(), null(), null()))?;
        (OwnedFd::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs))
    };
    // The copies are close-on-exec, which the originals are not.
    Ok((ours.try_clone()?, theirs.try_clone()?))
}

pub fn resize(terminal: &impl AsRawFd, size: Size) {
    let winsize: [u16; 4] = [size.rows, size.columns, 0, 0];
    // SAFETY: the array has the layout of `struct winsize`.
    unsafe { ioctl(terminal.as_raw_fd(), TIOCSWINSZ, winsize.as_ptr()) };
}
