//! What follows a turn, in order: the bound on its size, the gates, the verifier, and the test of a claim.

pub(super) mod afresh;
pub(super) mod baselines;
pub(super) mod claim;
pub(super) mod failed_install;
pub(super) mod gates;
pub(super) mod kept_tests;
pub(super) mod size;
pub(super) mod verifier;
