//! What the dashboard shows, and what its keys do.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::widgets::TableState;

use super::output::Output;
use crate::background::{ControlSignal, ProjectIndex, ProjectStatus};
use crate::error::Result;
use crate::host::Host;

/// For the trend of the score.
const ITERATIONS: usize = 40;
/// How often the times on the screen are brought up to date, while something runs and while nothing does.
const BUSY_CLOCK: Duration = Duration::from_millis(900);
const IDLE_CLOCK: Duration = Duration::from_secs(60);

pub struct Board<'a> {
    host: &'a Host,
    pulse: u64,
    redrawn: Instant,
    pub projects: Vec<ProjectStatus>,
    pub table: TableState,
    /// The selected row, read further back.
    pub chosen: Option<ProjectStatus>,
    pub output: Output,
    /// How many lines of output are below the screen, and how many fit on it.
    pub scrolled: usize,
    pub page: usize,
    /// The output has the whole screen.
    pub zoomed: bool,
    /// Awaits the answer to whether it should be stopped. It is kept, since rows may move in the meantime.
    pub to_stop: Option<ProjectStatus>,
    pub message: Option<String>,
    pub has_colour: bool,
}

impl<'a> Board<'a> {
    pub fn open(host: &'a Host) -> Result<Self> {
        let mut board = Self {
            host,
            pulse: 0,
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
        board.refresh().map(|_| board)
    }

    pub fn is_busy(&self) -> bool {
        self.projects.iter().any(|project| project.state.is_alive())
    }

    /// Whether the screen needs drawing again.
    pub fn refresh(&mut self) -> Result<bool> {
        let pulse = ProjectIndex::pulse(self.host, &self.projects);
        let has_moved = std::mem::replace(&mut self.pulse, pulse) != pulse;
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
            KeyCode::Esc => (self.zoomed, self.scrolled) = (false, 0),
            KeyCode::Char('s') => self.ask_to_stop(),
            _ => {}
        }
        self.follow_output();
        ControlFlow::Continue(())
    }

    fn rows(&self) -> impl Iterator<Item = &ProjectStatus> {
        self.projects.iter().flat_map(ProjectStatus::with_lanes)
    }

    fn choose(&mut self, at: usize) {
        let Some((at, row)) = self.rows().enumerate().take(at + 1).last() else {
            return (self.chosen, self.output) = (None, Output::default());
        };
        let project = self.projects.iter().find(|project| project.with_lanes().any(|it| std::ptr::eq(it, row)));
        let project = project
            .zip(ProjectIndex::take(self.host).ok())
            .map(|(it, project_index)| project_index.project_status(&it.path, ITERATIONS));
        let chosen =
            project.iter().flat_map(ProjectStatus::with_lanes).find(|it| is_same(it, row)).unwrap_or(row).clone();
        if self.chosen.as_ref().is_none_or(|before| !is_same(before, &chosen)) {
            self.scrolled = 0;
        }
        self.chosen = Some(chosen);
        self.table.select(Some(at));
    }

    /// Output that is being read back through stands still.
    fn follow_output(&mut self) -> bool {
        self.scrolled == 0 && self.chosen.as_ref().is_some_and(|chosen| self.output.follow(&chosen.transcript()))
    }

    /// A lane cannot be stopped without its swarm, so the question names the swarm.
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

/// A batch may have several lanes in one folder, which may be its own.
fn is_same(one: &ProjectStatus, other: &ProjectStatus) -> bool {
    one.path == other.path && one.name == other.name
}
