//! The events that only a feature graph or a loop spec has.

use super::ReportBuilder;
use crate::journal::{graph, spec};
use crate::report::model::{Feature, Preflight, Validation};

impl ReportBuilder {
    /// Applies a feature graph's event: a new count of the features, or one feature's change of status.
    pub(super) fn graph(&mut self, event: graph::Event) {
        self.note(event.line());
        if let graph::Event::Tally { verified, passed, blocked, total, .. } = event {
            let tally = self.report.summary.features.get_or_insert_default();
            tally.verified = verified;
            tally.passed = passed;
            tally.blocked = blocked;
            tally.total = total;
        } else if let graph::Event::Transition { feature, to, reason, .. } = event {
            let moved = Feature { id: feature.to_string(), status: to.to_string(), reason, number: self.number() };
            self.features.insert(moved.id.clone(), moved);
        }
    }

    /// Applies a loop spec's event: its preflight, the validation of its checks, or a ruling on its success.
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
                baseline.satisfied = satisfied;
                baseline.reason = reason;
            }
            spec::Event::Ruled { satisfied, reason, .. } if let Some(iteration) = self.open_iteration() => {
                iteration.satisfied = satisfied;
                iteration.reason = reason;
            }
            other => self.note(other.line()),
        }
    }
}
