//! Tests of goal.
