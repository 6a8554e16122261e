//! swarm

pub fn run() {}
