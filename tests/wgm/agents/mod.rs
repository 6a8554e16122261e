//! Agent CLIs in the sandbox: the real Claude Code and Codex, and stand-ins where those would add nothing.

mod builds;
