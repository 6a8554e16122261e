use std::fs;
use std::os::unix::fs::symlink;

use futures_util::TryStreamExt;

use super::*;
use crate::host::Host;

fn project(files: &[(&'static str, &str)]) -> (tempfile::TempDir, Project) {
    let root = tempfile::tempdir().unwrap();
    let project = Project::open(&Host::scratch(root.path(), &[]).cwd).unwrap();
    for (path, text) in [("Dockerfile", "FROM scratch\n")].iter().chain(files) {
        project.write(&ProjectPath::fixed(path), text).unwrap();
    }
    (root, project)
}

fn context(project: &Project, within: &str) -> Arc<Context> {
    let recipe = &Recipe::of_project(project).unwrap().unwrap();
    let withheld = &Withheld::new(project, ProjectPath::new("app/exam").as_ref(), None);
    let context = ProjectPath::new(within);
    let build = ProjectBuild { project, recipe, context, withheld, args: BTreeMap::new(), target: None };
    Arc::new(Context::list(&build).unwrap())
}

async fn files(project: &Project, within: &str) -> String {
    let bytes = context(project, within).stream().try_collect::<Vec<_>>().await.unwrap().concat();
    let mut archive = tar::Archive::new(&bytes[..]);
    let entries = archive.entries().unwrap().map(Result::unwrap).filter(|entry| !entry.header().entry_type().is_dir());
    entries.map(|entry| entry.path().unwrap().display().to_string()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn secrets_holdouts_and_links_out_of_the_project_stay_behind() {
    let hidden = ["app/exam/1.yaml", ".git/config", "app/.git/HEAD", ".env", "app/.env.local", ".wgm/scores.md"];
    let (root, project) = project(&[&hidden.map(|path| (path, ""))[..], &[("app/main", "")]].concat());
    for (link, target) in [("in", "main".into()), ("up", "../../home".into()), ("absolute", root.path().join("home"))] {
        symlink::<std::path::PathBuf, _>(target, project.root().join("app").join(link)).unwrap();
    }
    assert_eq!(files(&project, "").await, "app/in app/main Dockerfile");
    assert_eq!(files(&project, "app").await, "in main .dockerignore .wgm.Containerfile");
}

#[tokio::test]
async fn patterns_start_at_the_root_and_the_last_match_decides() {
    let rules = "\u{feff}# notes\r\n*.md\r\n!README.md\r\n\r\n/build/\r\n!build/keep/*.js\r\n**/*.log\r\nDockerfile\r\n.*ignore";
    let names = ["a.md", "README.md", "docs/b.md", "build/x", "build/keep/y.js", "build/keep/z", "src/deep/c.log"];
    let (_root, project) = project(&[&names.map(|path| (path, ""))[..], &[(".dockerignore", rules)]].concat());
    assert_eq!(files(&project, "").await, "README.md build/keep/y.js docs/b.md .dockerignore Dockerfile");
    project.write(&ProjectPath::fixed(".containerignore"), "*\n!a.md").unwrap();
    assert_eq!(files(&project, "").await, "a.md .dockerignore Dockerfile");
}

#[test]
fn the_digest_follows_content_and_not_time() {
    let (_root, project) = project(&[("main", "1")]);
    let (before, path) = (context(&project, "").digest().unwrap(), project.root().join("main"));
    fs::File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(context(&project, "").digest().unwrap(), before);
    fs::write(path, "2").unwrap();
    assert_ne!(context(&project, "").digest().unwrap(), before);
}
