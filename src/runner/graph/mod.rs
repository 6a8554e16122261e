//! A feature graph on the loop.
