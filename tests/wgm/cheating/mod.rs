//! Tests of cheating.
