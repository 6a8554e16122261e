//! `wgm logs`, and what a foreground run prints where.

use std::io::Read;

use super::{AGENT, IN_STEP, Night};
use crate::harness::{Running, terminal};

pub const HOSTILE: &str = r"printf 'before\033]52;c;Zm9v\007\033]0;title\007\033[2J\033[?1049l\302\23331m\033cafter\n'";

#[test]
fn following_prints_everything_once_and_ends_with_the_run() {
    let night = Night::new(&format!("echo says $WGM_ITER; {IN_STEP}"));
    night.wgm("logs").exits(1).says("no run has printed");
    night.launch("3");
    night.reach(2);
    let following = Running::start(&mut night.wgm_command("logs -f project"));
    night.pass(3);
    let printed = following.wait();
    let said: Vec<_> = printed.ends("max-iterations", 0).stdout.lines().filter(|it| it.starts_with("says")).collect();
    assert_eq!(said, ["says 1", "says 2", "says 3"]);
    assert_eq!(night.wgm("logs --lines 1").stdout, "outcome: max-iterations\n");
}

#[test]
fn a_flood_is_kept_within_bounds_and_its_end_is_there() {
    let night = Night::new("yes 'a line of a flood of output' | head -c 30000000; echo; echo the last");
    night.launch("1");
    night.ends("max-iterations");
    night.wgm("logs -n 5").says("the last");
    let kept = night.wgm("logs -n 100000000").stdout.len();
    assert!((16 << 20..21 << 20).contains(&kept), "{kept}");
}

#[test]
fn colour_is_for_a_terminal_only_and_an_agents_sequences_are_for_nobody() {
    let night = Night::new(HOSTILE);
    let on_terminal = |arguments: &str, no_colour: &str| {
        let (mut ours, theirs) = terminal(24, 80);
        let mut command = night.wgm_command(arguments);
        command.env("NO_COLOR", no_colour).stdout(theirs.try_clone().unwrap()).stderr(theirs);
        let mut child = command.spawn().unwrap();
        drop(command);
        let mut bytes = Vec::new();
        // The end of a terminal's output is an error.
        let _ = ours.read_to_end(&mut bytes);
        assert!(child.wait().unwrap().success());
        String::from_utf8(bytes).unwrap()
    };
    let run = format!("1 {AGENT}");
    let coloured = on_terminal(&run, "");
    let sequences = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();
    assert!(sequences.is_match(&coloured));
    let without_colour = sequences.replace_all(&coloured, "").into_owned();
    for text in [without_colour, on_terminal(&run, "1"), night.wgm(&run).text(), on_terminal("logs", "")] {
        assert!(text.contains("before31mafter"), "{text:?}");
        assert!(!text.replace("\r\n", "").replace('\n', "").contains(char::is_control), "{text:?}");
    }
}
