//! The workspace's share of the gap between two iterations, beside one `git status` of the same repository.
//!
//! `cargo bench --bench workspace [-- FILES ITERATIONS]`

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use wgm::host::Host;
use wgm::workspace::{Author, Commit, Options, Workspace};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    match std::env::args().filter_map(|arg| arg.parse().ok()).collect::<Vec<u64>>()[..] {
        [files, iterations] => measure(files, iterations),
        _ => measure(50, 1000).and_then(|()| measure(100_000, 100)),
    }
}

fn measure(files: u64, iterations: u64) -> Result<()> {
    let root = tempfile::tempdir()?;
    let host = project(&root.path().canonicalize()?, files)?;
    for commit in [false, true] {
        git(&host, &["checkout", "-q", "."])?;
        let options = Options { commit, ..Options::new(host.state_dir.join(commit.to_string()), "bench") };
        let started = Instant::now();
        let (mut workspace, _) = Workspace::open(&host, &options)?;
        let opening = started.elapsed();
        let (mut gaps, mut statuses) = (Vec::new(), Vec::new());
        for iteration in 1..=iterations {
            let (fences, scratch) = (workspace.fences(), tempfile::tempdir_in(root.path())?);
            fences.mounts(scratch.path(), true)?;
            // This stands in for the agent's turn, during which the last commit is finished.
            statuses.push(git(&host, &["--no-optional-locks", "status", "--porcelain"])?);
            let name = file_name(iteration % 50);
            fs::write(host.cwd.join(&name), format!("iteration {iteration}\n"))?;
            workspace.project().write(&Workspace::manifest(iteration), name)?;

            let started = Instant::now();
            workspace.observe(Author::Agent, Some(&fences))?;
            if commit && !matches!(workspace.commit(iteration)?, Commit::Made { .. }) {
                return Err("nothing was committed".into());
            }
            assert_eq!(workspace.fences(), fences);
            workspace.fill(scratch.path())?;
            gaps.push(started.elapsed());
        }
        workspace.close()?;
        let tenth = gaps.len().div_ceil(10);
        println!(
            "{files} files, commit {commit}: open {opening:.1?}, gap {:.1?} (first tenth {:.1?}, last tenth {:.1?}), git status {:.1?}",
            median(&gaps),
            median(&gaps[..tenth]),
            median(&gaps[gaps.len() - tenth..]),
            median(&statuses),
        );
    }
    Ok(())
}

fn file_name(number: u64) -> String {
    format!("src/{}/{}/{number}.txt", number / 5000, number / 100)
}

fn project(root: &Path, files: u64) -> Result<Host> {
    let mut host =
        Host { cwd: root.join("project"), home: root.into(), state_dir: root.join("state"), ..Host::detect()? };
    host.vars.retain(|name, _| name == "PATH");
    host.vars.insert("HOME".into(), root.into());
    fs::write(root.join(".gitconfig"), "[user]\nname = bench\nemail = bench@localhost\n[gc]\nauto = 0\n")?;
    for number in 0..files {
        let file = host.cwd.join(file_name(number));
        fs::create_dir_all(file.parent().unwrap_or(root))?;
        fs::write(file, format!("file {number}\n").repeat(20))?;
    }
    // With this threshold git writes one pack, as a clone has.
    for args in
        [&["init", "-q"][..], &["-c", "core.bigFileThreshold=1", "add", "-A"], &["commit", "-qm", "first"], &["status"]]
    {
        git(&host, args)?;
    }
    Ok(host)
}

fn git(host: &Host, args: &[&str]) -> Result<Duration> {
    let started = Instant::now();
    let output = Command::new("git").args(args).env_clear().envs(&host.vars).current_dir(&host.cwd).output()?;
    if output.status.success() { Ok(started.elapsed()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

fn median(times: &[Duration]) -> Duration {
    let mut sorted = times.to_vec();
    sorted.sort();
    sorted[sorted.len() / 2]
}
