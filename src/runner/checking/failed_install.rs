//! No claim stands while the project cannot be installed or set up, whatever the gates make of it.

use super::claim::REFUSED;
use crate::journal::{Ending, Feedback, Outcome};
use crate::runner::environment::provision::Provisions;
use crate::runner::iteration::Iteration;
use crate::runner::policy::Fault;

/// After so many claims in a row the run ends, since the cause may be out of the agent's reach.
const MAX_REFUSALS: u32 = 3;

/// Refuses the claim and tells the agent what failed. `failures` must not be empty.
pub(super) fn refuse(provisions: &mut Provisions, it: &mut Iteration, failures: Vec<Feedback>) {
    let what = Vec::from_iter(failures.iter().map(|failure| failure.headline.as_str())).join("\n");
    let output: String = failures.iter().map(|failure| failure.output.as_str()).collect();
    let headline = format!("{REFUSED}: the project must install and set up from scratch.\n{what}");
    it.fail(Fault::Other, Feedback::new(headline).with_output(output));
    it.refuse_claim();

    let refusals = provisions.count_refusal();
    if refusals < MAX_REFUSALS || it.ending().is_some() {
        return;
    }
    let since = if provisions.failed_at_start() { ", nor before the agent began" } else { "" };
    let reason = format!("The project could not be installed for {refusals} claims in a row{since}:\n{what}");
    let hint = "`wgm devcontainer run -- true` shows the install. Mend the manifest or `sandbox.setup`, or add \
                    what the install lacks to `sandbox.packages` or `sandbox.allow`.";
    it.end(Ending::fault(Outcome::Failed, reason).hint(hint));
}
