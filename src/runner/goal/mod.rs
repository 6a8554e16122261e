//! An open-ended goal on the loop.
