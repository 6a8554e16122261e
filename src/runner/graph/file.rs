//! features.json during a run. It is parsed again only when the operator has edited it.

use std::os::unix::fs::MetadataExt;

use crate::error::Result;
use crate::plan::graph::Graph;
use crate::workspace::{Author, Project, ProjectPath, Workspace};

type Stamp = Option<(u64, u64, i64, i64)>;

pub struct GraphFile {
    pub path: ProjectPath,
    pub graph: Graph,
    stamp: Stamp,
}

impl GraphFile {
    pub fn read(project: &Project, path: &ProjectPath) -> Result<Self> {
        let stamp = stamp(project, path);
        Ok(Self { path: path.clone(), graph: Graph::read(project, path)?, stamp })
    }

    pub fn refresh(&mut self, project: &Project) -> Result<()> {
        if stamp(project, &self.path) != self.stamp {
            *self = Self::read(project, &self.path)?;
        }
        Ok(())
    }

    /// Also takes the snapshot that the next commit is made from.
    pub fn write(&mut self, workspace: &mut Workspace) -> Result<()> {
        let project = workspace.project();
        project.write(workspace.plan_file().unwrap_or(&self.path), self.graph.to_text())?;
        self.stamp = stamp(project, &self.path);
        workspace.observe(Author::Operator, None).map(drop)
    }
}

fn stamp(project: &Project, path: &ProjectPath) -> Stamp {
    project.absolute(path).metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
