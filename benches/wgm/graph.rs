//! graph

pub fn run() {}
