//! What became of a batch. These names are those of the JSON, which scripts rely on.

use serde::Serialize;

use crate::config::batch::Batch;
use crate::error::{Context, Result};
use crate::journal::{Outcome, Store};
use crate::report::{Outlet, RunReport, Spend, State};
use crate::runner::lanes::batch_state::End;
use crate::runner::lanes::lane::BatchContext;
use crate::runner::lanes::pool::{Account, Drained, Member};
use crate::runner::secrets;

/// Reports the result of a whole batch, which succeeds only if every item does.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub name: String,
    pub success: bool,
    pub outcome: Outcome,
    pub items: Vec<ItemReport>,
    pub counts: Counts,
    pub total_usage: Spend,
    pub duration_ms: u64,
    pub exit_code: u8,
}

/// Reports the result of one item.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemReport {
    pub name: String,
    pub status: Status,
    /// This is the report of the item's run. It is `None` if there was no run, or its journal cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<RunReport>,
    pub reason: String,
    pub duration_ms: u64,
}

/// Says how an item ended.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Success,
    Failed,
    Skipped,
    /// It failed before its run began.
    Error,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Counts the items by their [`Status`].
#[derive(Serialize)]
pub struct Counts {
    pub total: usize,
    pub success: usize,
    pub failed: usize,
    pub skipped: usize,
    pub error: usize,
}

impl Report {
    /// Builds the report from the pool's results and each item's journal.
    pub(super) fn new(
        batch: &Batch,
        members: &[Member],
        Drained { results, wall, .. }: Drained,
        batch_context: &BatchContext,
    ) -> Self {
        let items: Vec<_> = members
            .iter()
            .zip(results)
            .map(|(member, result)| ItemReport::new(member, result, batch_context))
            .collect();
        let count = |status| items.iter().filter(|item| item.status == status).count();
        let [success, failed, skipped, error] =
            [Status::Success, Status::Failed, Status::Skipped, Status::Error].map(count);
        let spent = items.iter().flat_map(|item| &item.report).map(|report| report.summary.total_usage);
        let (outcome, exit_code) = match batch_context.halt.cause() {
            _ if success == items.len() => (Outcome::Success, 0),
            Some(cause) => (Outcome::Aborted, cause.exit_code()),
            None => (Outcome::Failed, 1),
        };
        Self {
            name: batch.name.clone(),
            success: outcome == Outcome::Success,
            outcome,
            counts: Counts { total: items.len(), success, failed, skipped, error },
            total_usage: spent.fold(Spend::default(), |all, one| Spend {
                usage: all.usage + one.usage,
                calls: all.calls + one.calls,
            }),
            items,
            duration_ms: wall.as_millis() as u64,
            exit_code,
        }
    }

    /// Writes the report as indented JSON.
    pub(super) fn write(&self, outlet: &Outlet) -> Result<()> {
        let json = serde_json::to_string_pretty(self).context(|| "cannot encode the report")?;
        outlet.write((json + "\n").as_bytes()).context(|| "cannot write the report")
    }
}

impl ItemReport {
    fn new(member: &Member, result: Result<(End, Account), String>, batch_context: &BatchContext) -> Self {
        let name = member.lane.name.clone();
        let (End { run, ending }, account) = match result {
            Ok(ran) => ran,
            Err(reason) => return Self { name, status: Status::Skipped, report: None, reason, duration_ms: 0 },
        };
        let store = Store::of(&member.host);
        let report = run.and_then(|run| RunReport::read(&store, run, State::Interrupted).ok()).map(|report| {
            match &member.work {
                // After a signal there is no time to read the snapshots.
                Ok((settings, _)) if batch_context.halt.cause().is_none() => {
                    report.with_changes(&member.host, &store, &secrets::redactor(settings, &member.host))
                }
                _ => report,
            }
        });
        let status = match (ending.exit_code, run) {
            (0, _) => Status::Success,
            (_, Some(_)) => Status::Failed,
            (_, None) => Status::Error,
        };
        Self { name, status, report, reason: ending.reason, duration_ms: account.history.runtime.as_millis() as u64 }
    }
}
