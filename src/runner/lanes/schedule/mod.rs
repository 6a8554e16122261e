//! Which lane starts next. There is no clock, thread or file here.

#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Describes one lane to the schedule: what it waits for, and where it works.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The jobs at these positions must succeed first. They form no cycle.
    pub needs: Vec<usize>,
    /// This path is absolute, with symlinks resolved. Jobs whose workspaces overlap never run at once.
    pub workspace: PathBuf,
}

/// Says how many jobs may run at once, and whether others still start after one has failed.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub concurrency: NonZeroUsize,
    pub continue_on_error: bool,
}

/// Says how far a job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Waiting,
    /// It was running when an earlier process was killed.
    CutOff,
    Running,
    Succeeded,
    Failed,
    Skipped(Skip),
}

/// Says why a job never starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// It needs this job, which did not succeed.
    Needs(usize),
    /// This job failed, and the rules do not go on after that.
    After(usize),
    /// The schedule was closed while it waited.
    Closed,
}

/// Tracks the state of each job, and picks the next one to start. A job is known by its position.
pub struct Schedule {
    jobs: Vec<Job>,
    rules: Rules,
    states: Vec<State>,
}

impl Schedule {
    /// Creates a schedule. `states` say how far an earlier process got with each job.
    pub fn new(jobs: Vec<Job>, rules: Rules, states: Vec<State>) -> Self {
        let mut schedule = Self { jobs, rules, states };
        for job in schedule.in_state(State::Failed).collect::<Vec<_>>() {
            schedule.finish(job, false);
        }
        schedule
    }

    /// Returns the state of each job, by position.
    pub fn states(&self) -> &[State] {
        &self.states
    }

    /// Returns how many jobs are running.
    pub fn running(&self) -> usize {
        self.in_state(State::Running).count()
    }

    /// Marks the first job that may start now as running, and returns it. One that was cut off comes before all others,
    /// since another run in its workspace would take the place of the one that it has to resume.
    pub fn start(&mut self) -> Option<usize> {
        let busy: Vec<_> = self.in_state(State::Running).map(|job| &self.jobs[job].workspace).collect();
        if busy.len() >= self.rules.concurrency.get() {
            return None;
        }
        let can_start = |job: &usize| {
            let Job { needs, workspace } = &self.jobs[*job];
            needs.iter().all(|need| self.states[*need] == State::Succeeded)
                && !busy.iter().any(|other| workspace.starts_with(other) || other.starts_with(workspace))
        };
        let job = self.in_state(State::CutOff).chain(self.in_state(State::Waiting)).find(can_start)?;
        self.states[job] = State::Running;
        Some(job)
    }

    /// Records a job's end. A failure skips the jobs that need it, and every waiting job unless the rules say to
    /// continue.
    pub fn finish(&mut self, job: usize, succeeded: bool) {
        self.states[job] = if succeeded { State::Succeeded } else { State::Failed };
        if succeeded {
            return;
        }
        let mut lost = vec![job];
        while let Some(need) = lost.pop() {
            for (other, state) in self.states.iter_mut().enumerate() {
                if *state == State::Waiting && self.jobs[other].needs.contains(&need) {
                    *state = State::Skipped(Skip::Needs(need));
                    lost.push(other);
                }
            }
        }
        if !self.rules.continue_on_error {
            self.skip_the_rest(Skip::After(job));
        }
    }

    /// Lets the jobs that have begun finish, and begins no other.
    pub fn close(&mut self) {
        self.skip_the_rest(Skip::Closed);
    }

    fn skip_the_rest(&mut self, why: Skip) {
        for state in &mut self.states {
            if *state == State::Waiting {
                *state = State::Skipped(why);
            }
        }
    }

    fn in_state(&self, wanted: State) -> impl Iterator<Item = usize> {
        (0..self.states.len()).filter(move |job| self.states[*job] == wanted)
    }
}
