//! The only way out of the sandbox: a proxy that allows hosts by name.
