//! Tests of swarm.
