//! Mistakes in a spec or a batch that can be seen without running it.
