//! A spec's evaluators, and the rule that says when they mean success.
