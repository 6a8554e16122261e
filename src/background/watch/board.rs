//! What the dashboard shows, and what its keys do.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::widgets::TableState;

use super::output::Output;
use crate::background::{ControlSignal, ProjectIndex, ProjectStatus};
use crate::error::Result;
use crate::host::Host;

/// How many of the selected run's last iterations are read, for the trend of the score.
const ITERATIONS: usize = 40;
/// How often the times on the screen are brought up to date, while something runs and while nothing does.
const BUSY_CLOCK: Duration = Duration::from_millis(900);
const IDLE_CLOCK: Duration = Duration::from_secs(60);

/// The state of the dashboard: the projects, the selected row, and that run's output.
pub struct Board<'a> {
    host: &'a Host,
    /// The value of [`ProjectIndex::fingerprint`] when the projects were last read.
    fingerprint: u64,
    redrawn: Instant,
    pub projects: Vec<ProjectStatus>,
    pub table: TableState,
    /// The status of the selected row, with more of its iterations read.
    pub chosen: Option<ProjectStatus>,
    pub output: Output,
    /// How many lines of output are below the screen. At 0 the output is followed.
    pub scrolled: usize,
    /// How many lines of output fit on the screen.
    pub page: usize,
    /// Whether the output has the whole screen.
    pub zoomed: bool,
    /// The project that the user is being asked whether to stop. It is a copy, since rows may move in the meantime.
    pub to_stop: Option<ProjectStatus>,
    /// A line for the footer, which the next key takes away.
    pub message: Option<String>,
    pub has_colour: bool,
}

impl<'a> Board<'a> {
    /// Reads the projects, and selects the first row that is running, or else the top one.
    pub fn open(host: &'a Host) -> Result<Self> {
        let mut board = Self {
            host,
            fingerprint: 0,
            redrawn: Instant::now(),
            projects: Vec::new(),
            table: TableState::default(),
            chosen: None,
            output: Output::default(),
            scrolled: 0,
            page: 0,
            zoomed: false,
            to_stop: None,
            message: None,
            has_colour: host.var("NO_COLOR").is_none(),
        };
        board.refresh()?;
        Ok(board)
    }

    /// Returns whether any project has a run going.
    pub fn is_busy(&self) -> bool {
        self.projects.iter().any(|project| project.state.is_alive())
    }

    /// Reads what has changed on disk, and returns whether the screen needs drawing again.
    pub fn refresh(&mut self) -> Result<bool> {
        let fingerprint = ProjectIndex::fingerprint(self.host, &self.projects);
        let has_moved = fingerprint != self.fingerprint;
        self.fingerprint = fingerprint;
        if has_moved {
            self.projects = ProjectIndex::take(self.host)?.overview();
            let same = self.rows().position(|row| self.chosen.as_ref().is_some_and(|it| is_same(it, row)));
            let first = same.or_else(|| self.rows().position(|row| row.state.is_alive()));
            self.choose(first.unwrap_or(0));
        }
        let is_due = self.redrawn.elapsed() >= if self.is_busy() { BUSY_CLOCK } else { IDLE_CLOCK };
        let has_changed = self.follow_output() || has_moved || is_due;
        if has_changed {
            self.redrawn = Instant::now();
        }
        Ok(has_changed)
    }

    /// Acts on a key. Returns `Break` if the dashboard is to close.
    pub fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) {
            return ControlFlow::Break(());
        }
        self.message = None;
        if let Some(project) = self.to_stop.take() {
            match key.code {
                KeyCode::Char('y') => self.stop(&project, ControlSignal::Stop),
                KeyCode::Char('!') => self.stop(&project, ControlSignal::StopNow),
                _ => {}
            }
            return ControlFlow::Continue(());
        }
        let at = self.table.selected().unwrap_or(0);
        match key.code {
            KeyCode::Char('q') => return ControlFlow::Break(()),
            KeyCode::Up | KeyCode::Char('k') => self.choose(at.saturating_sub(1)),
            KeyCode::Down | KeyCode::Char('j') => self.choose(at + 1),
            KeyCode::PageUp => self.scrolled += self.page,
            KeyCode::PageDown => self.scrolled = self.scrolled.saturating_sub(self.page),
            KeyCode::End => self.scrolled = 0,
            KeyCode::Enter => self.zoomed = !self.zoomed,
            KeyCode::Esc => {
                self.zoomed = false;
                self.scrolled = 0;
            }
            KeyCode::Char('s') => self.ask_to_stop(),
            _ => {}
        }
        self.follow_output();
        ControlFlow::Continue(())
    }

    fn rows(&self) -> impl Iterator<Item = &ProjectStatus> {
        self.projects.iter().flat_map(ProjectStatus::with_lanes)
    }

    /// Selects the row at this position, or the last if there are fewer.
    fn choose(&mut self, at: usize) {
        let Some((at, row)) = self.rows().enumerate().take(at + 1).last() else {
            self.chosen = None;
            self.output = Output::default();
            return;
        };
        let project = self.projects.iter().find(|project| project.with_lanes().any(|it| std::ptr::eq(it, row)));
        let project = match (project, ProjectIndex::take(self.host)) {
            (Some(project), Ok(project_index)) => Some(project_index.project_status(&project.path, ITERATIONS)),
            _ => None,
        };
        let chosen =
            project.iter().flat_map(ProjectStatus::with_lanes).find(|it| is_same(it, row)).unwrap_or(row).clone();
        if self.chosen.as_ref().is_none_or(|before| !is_same(before, &chosen)) {
            self.scrolled = 0;
        }
        self.chosen = Some(chosen);
        self.table.select(Some(at));
    }

    /// Reads the selected run's new output, and returns whether there was any. Output that the user has scrolled back
    /// through stands still.
    fn follow_output(&mut self) -> bool {
        match &self.chosen {
            Some(chosen) if self.scrolled == 0 => self.output.follow(&chosen.transcript()),
            _ => false,
        }
    }

    /// Asks whether to stop the selected run. A lane cannot be stopped without its swarm, so the question names the
    /// swarm.
    fn ask_to_stop(&mut self) {
        let Some(chosen) = &self.chosen else { return };
        let is_its_lane = |lane: &ProjectStatus| is_same(lane, chosen) && lane.state.is_alive();
        let whole = self.projects.iter().find(|it| it.pid == chosen.pid && it.lanes.iter().any(is_its_lane));
        match whole.unwrap_or(chosen) {
            project if project.state.is_alive() => self.to_stop = Some(project.clone()),
            project => self.message = Some(format!("{} is not running.", project.name)),
        }
    }

    fn stop(&mut self, project: &ProjectStatus, control_signal: ControlSignal) {
        self.message = project.tell(control_signal, self.host).err().map(|error| error.to_string());
    }
}

/// Returns whether two statuses are of the same row. The path is not enough: a batch may have several lanes in one
/// folder, which may be its own.
fn is_same(one: &ProjectStatus, other: &ProjectStatus) -> bool {
    one.path == other.path && one.name == other.name
}
