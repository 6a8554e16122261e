//! A loop spec on the loop.
