//! Runs that outlive the terminal, and where every run stands.
