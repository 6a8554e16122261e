//! `wgm watch`, on a terminal of the test's own.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, tcgetattr};

use super::logs::HOSTILE;
use super::{IN_STEP, Night};
use crate::harness::{terminal, wait_until};

pub struct Dashboard {
    child: Child,
    keys: File,
    /// The screen, and every byte that made it.
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    terminal: File,
}

impl Dashboard {
    pub fn open(night: &Night, rows: u16, columns: u16) -> Self {
        let (keys, terminal) = terminal(rows, columns);
        let end = || terminal.try_clone().unwrap();
        let mut command = night.command("setsid");
        let child = command.args(["--ctty", "wgm", "watch"]).stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let screen = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0);
        let seen = Arc::new(Mutex::new((screen, Vec::new())));
        let (mut output, shared, mut block) = (keys.try_clone().unwrap(), seen.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = output.read(&mut block) {
                let mut seen = shared.lock().unwrap();
                seen.0.process(&block[..length]);
                seen.1.extend(&block[..length]);
            }
        });
        Self { child, keys, seen, terminal }
    }

    #[track_caller]
    pub fn shows(&self, text: &str) {
        wait_until(text, || self.seen.lock().unwrap().0.screen().contents().contains(text));
    }

    pub fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn leaves_the_terminal_as_it_was(&mut self, code: i32) {
        assert_eq!(self.child.wait().unwrap().code(), Some(code));
        let modes = tcgetattr(&self.keys).or_else(|_| tcgetattr(&self.terminal)).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ICANON | LocalModes::ECHO));
        wait_until("the screen to be given back", || {
            let seen = self.seen.lock().unwrap();
            !seen.0.screen().alternate_screen() && !seen.0.screen().hide_cursor()
        });
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            println!("{}", self.seen.lock().unwrap().0.screen().contents());
        }
    }
}

#[test]
fn it_follows_a_run_and_stops_it_only_once_that_is_confirmed() {
    let night = Night::new(&format!("{HOSTILE}; echo live $WGM_ITER; {IN_STEP}"));
    night.write("wgm.yml", "gates: [{name: tests, run: 'test $WGM_ITER = 1'}]");
    let mut dashboard = Dashboard::open(&night, 24, 80);
    dashboard.shows("No runs yet");
    night.launch("build --cost-cmd 'echo 1' --max-cost 10");
    night.reach(3);
    for text in ["running", "T1 First", "agent, for", "✗ tests", "2 of 10", "before31mafter", "live 3"] {
        dashboard.shows(text);
    }
    let bytes = String::from_utf8_lossy(&dashboard.seen.lock().unwrap().1).into_owned();
    assert!(["\x1b]", "\x1bc", "\u{9b}", "?1049l"].iter().all(|sequence| !bytes.contains(sequence)));

    dashboard.press("s");
    dashboard.shows("Stop project?");
    dashboard.press("n");
    dashboard.shows("q quit");
    assert_eq!(night.status()["state"], "running");
    dashboard.press("sy");
    dashboard.shows("stopping");
    night.pass(3);
    dashboard.shows("stopped");
    dashboard.press("q");
    dashboard.leaves_the_terminal_as_it_was(0);
}

#[test]
fn it_gives_the_terminal_back_however_it_ends() {
    let night = Night::new("true");
    night.wgm("watch").exits(2).says("needs a terminal");
    night.launch("1");
    night.ends("max-iterations");
    let open = |rows, columns| {
        let dashboard = Dashboard::open(&night, rows, columns);
        wait_until("the first frame", || dashboard.seen.lock().unwrap().0.screen().hide_cursor());
        dashboard
    };
    for signal in [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT] {
        let mut dashboard = open(2, 5);
        kill_process(Pid::from_child(&dashboard.child), signal).unwrap();
        dashboard.leaves_the_terminal_as_it_was(128 + signal.as_raw());
    }
    let mut dashboard = open(50, 200);
    dashboard.press("jjk\r\x1b[5~\x1b[6~s\x03");
    dashboard.leaves_the_terminal_as_it_was(0);

    let mut dashboard = open(24, 80);
    night.write(night.state().join("registry.json"), "{");
    dashboard.leaves_the_terminal_as_it_was(2);
}
