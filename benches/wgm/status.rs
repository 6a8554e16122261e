//! status

pub fn run() {}
