//! `wgm delete`, which removes files only when told to, and only the project's.

use super::{AGENT, IN_STEP, Night};
use crate::harness::{Ran, Running};

fn finished() -> Night {
    let night = Night::new("true");
    night.launch("1");
    night.ends("max-iterations");
    night
}

fn outside(night: &Night, arguments: &str) -> Ran {
    Running::start(night.wgm_command(arguments).current_dir(&night.root)).wait()
}

#[test]
fn delete_forgets_the_name_and_keeps_the_files_and_the_snapshots() {
    let night = Night::new(IN_STEP);
    night.launch("1");
    night.wgm("delete project").exits(2).says("is running");
    night.pass(1);
    night.ends("max-iterations");
    night.wgm("delete project").exits(0);
    night.wgm("status").says("No runs yet");
    night.wgm("diff").exits(0).says("+note 1");
    night.wgm("delete . --rm --yes").exits(2).says("not a registered project");
    assert!(night.exists("agent"));
}

#[test]
fn rm_asks_about_a_folder_of_the_users_and_follows_no_link() {
    let night = finished();
    night.sh("mkdir ../kept; touch ../kept/file; ln -s ../kept link");
    outside(&night, "delete project --rm").exits(2).says("--yes");
    assert!(night.exists("agent"));
    outside(&night, "delete project --rm --yes").exits(0).says("removed");
    assert!(!night.project.exists() && night.root.join("kept/file").exists());
    assert_eq!(night.state().join("projects").read_dir().unwrap().count(), 0);
}

#[test]
fn rm_refuses_what_is_not_just_that_project() {
    for (change, why, survivor) in [
        ("cd ..; rm -r project; mkdir project; touch project/new", "not the folder that was registered", "project/new"),
        ("cd ..; mkdir far; mv project far; ln -s far/project project", "not the folder", "far/project/agent"),
        ("cd ..; mv project renamed", "has moved", "renamed/agent"),
        (
            &format!("cp -r . ../inner; mv ../inner .; cd inner; wgm 1 {AGENT}"),
            "another project",
            "project/inner/agent",
        ),
    ] {
        let night = finished();
        night.sh(change);
        outside(&night, "delete project --rm --yes").exits(2).says(why);
        assert!(night.root.join(survivor).exists(), "{change}");
    }
    let night = Night::new("true");
    night.wgm("start ../home").exits(2);
    night.wgm("delete home --rm --yes").exits(2).says("your home directory");
    assert!(night.home.join(".gitconfig").exists());
}
