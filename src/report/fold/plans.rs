//! The events that only a feature graph or a loop spec has.

use super::Fold;
use crate::journal::{graph, spec};
use crate::report::model::{Feature, Preflight, Validation};

impl Fold {
    pub(super) fn graph(&mut self, event: graph::Event) {
        self.note(event.line());
        if let graph::Event::Tally { verified, passed, blocked, total, .. } = event {
            let tally = self.report.summary.features.get_or_insert_default();
            (tally.verified, tally.passed, tally.blocked, tally.total) = (verified, passed, blocked, total);
        } else if let graph::Event::Transition { feature, to, reason, .. } = event {
            let moved = Feature { id: feature.to_string(), status: to.to_string(), reason, number: self.number() };
            self.features.insert(moved.id.clone(), moved);
        }
    }

    pub(super) fn spec(&mut self, event: spec::Event) {
        let summary = &mut self.report.summary;
        match event {
            spec::Event::Preflight { errors, warnings, notes } => {
                self.warnings.extend(warnings.iter().cloned());
                summary.preflight = Some(Preflight { ok: errors.is_empty(), errors, warnings, notes });
            }
            spec::Event::ChecksValidated { report, inputs, unmapped } => {
                summary.validation = Some(Validation { report, inputs, unmapped });
            }
            spec::Event::Ruled { iteration: 0, satisfied, reason } => {
                let baseline = summary.baseline.get_or_insert_default();
                (baseline.satisfied, baseline.reason) = (satisfied, reason);
            }
            spec::Event::Ruled { satisfied, reason, .. } if let Some(iteration) = self.open() => {
                (iteration.satisfied, iteration.reason) = (satisfied, reason);
            }
            other => self.note(other.line()),
        }
    }
}
