//! features.json during a run. It is parsed again only when the operator has edited it.

use std::os::unix::fs::MetadataExt;

use crate::error::Result;
use crate::plan::graph::Graph;
use crate::workspace::{Author, Project, ProjectPath, Workspace};

/// A file's inode, length and change time show whether it has been edited. `None` stands for a file that cannot be
/// found.
type FileStat = Option<(u64, u64, i64, i64)>;

/// Holds the parsed feature graph, and keeps it in step with its file.
pub struct GraphFile {
    pub path: ProjectPath,
    pub graph: Graph,
    stat: FileStat,
}

impl GraphFile {
    /// Reads and parses the graph at `path`.
    pub fn read(project: &Project, path: &ProjectPath) -> Result<Self> {
        let stat = stat(project, path);
        Ok(Self { path: path.clone(), graph: Graph::read(project, path)?, stat })
    }

    /// Reads the graph again if its file has changed since it was last read or written.
    pub fn refresh(&mut self, project: &Project) -> Result<()> {
        if stat(project, &self.path) != self.stat {
            *self = Self::read(project, &self.path)?;
        }
        Ok(())
    }

    /// Writes the graph to its file, and takes the snapshot that the next commit is made from.
    pub fn write(&mut self, workspace: &mut Workspace) -> Result<()> {
        let project = workspace.project();
        project.write(workspace.plan_file().unwrap_or(&self.path), self.graph.to_text())?;
        self.stat = stat(project, &self.path);
        workspace.observe(Author::Operator, None)?;
        Ok(())
    }
}

fn stat(project: &Project, path: &ProjectPath) -> FileStat {
    project.absolute(path).metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
