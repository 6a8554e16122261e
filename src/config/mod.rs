//! Flags, variables and files, turned into one `Settings` value.
