//! soak

pub fn run() {}
