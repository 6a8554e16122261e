use std::os::unix::fs::symlink;

use super::*;

fn scratch() -> (tempfile::TempDir, Project) {
    let root = tempfile::tempdir().unwrap();
    let project = Project::open(&Host::scratch(root.path(), &[]).cwd).unwrap();
    (root, project)
}

#[test]
fn files_are_written_read_and_removed() {
    let (_root, project) = scratch();
    let path = ProjectPath::fixed("a/b/c");
    assert_eq!(project.read(&path, 9).unwrap(), None);
    project.write(&path, "\u{feff}one").unwrap();
    project.append(&path, "two").unwrap();
    assert_eq!(project.read_text(&path, 9).unwrap().unwrap(), "onetwo");
    assert_eq!(project.read(&path, 8).unwrap_err().to_string(), "a/b/c is larger than 8 bytes");
    assert_eq!(project.list(&ProjectPath::fixed("a/b")).unwrap(), std::slice::from_ref(&path));
    assert!(project.remove(&path).unwrap());
    assert!(!project.remove(&path).unwrap());
}

#[test]
fn symlinks_and_fifos_lead_nowhere() {
    let (root, project) = scratch();
    let project = project.with_holdouts(ProjectPath::new("exam"));
    let canary = root.path().join("home/canary");
    for file in [&canary, &project.root().join(".env"), &project.root().join("exam/1"), &project.root().join("ok")] {
        write_atomic(file, "canary").unwrap();
    }
    let links = [("out", "../home/canary"), ("dir", "../home"), ("env", ".env"), ("peek", "exam/1"), ("in", "ok")];
    for (name, target) in links {
        symlink(target, project.root().join(name)).unwrap();
    }
    assert!(std::process::Command::new("mkfifo").arg(project.root().join("fifo")).status().unwrap().success());
    assert_eq!(project.read(&ProjectPath::fixed("in"), 99).unwrap().unwrap(), b"canary");
    for path in ["out", "dir/canary", "env", "peek", "fifo"].map(ProjectPath::fixed) {
        assert!(project.read(&path, 99).is_err(), "{path}");
        assert!(project.append(&path, "x").is_err(), "{path}");
    }
    assert!(project.write(&ProjectPath::fixed("dir/canary"), "x").is_err());
    project.write(&ProjectPath::fixed("out"), "x").unwrap();
    assert_eq!(std::fs::read(canary).unwrap(), b"canary");
}
