//! The real agent CLIs that `scripts/agents` installs. They run only in the sandbox, and reach only a [`Model`].

use std::os::unix::fs::symlink;
use std::path::Path;

use super::{Machine, Model};

const INSTALLED: &str = "/var/tmp/wgm-test-agents/bin";
/// Invented.
pub const KEY: &str = "sk-invented-5f0c1b7e9a2d4c68";

impl Machine {
    /// Puts the CLI on `PATH`, with [`KEY`] as its key and `model` as its provider.
    pub fn with_agent(self, name: &str, model: &Model) -> Self {
        let (key, url, path) = match name {
            "claude" | "opencode" => ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
            "codex" | "aider" => ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"),
            "gemini" => ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""),
            "copilot" => ("COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BASE_URL", "/v1"),
            _ => panic!("{name} is not one of the pinned agents"),
        };
        self.with_cli(name).with_var(key, KEY).with_var(url, &format!("{}{path}", model.url)).cut_off_by(model)
    }

    /// Puts the CLI on `PATH`, with no login.
    pub fn with_cli(self, name: &str) -> Self {
        assert!(self.engine.is_some(), "a real agent runs only in the sandbox");
        let program = Path::new(INSTALLED).join(name);
        assert!(program.exists(), "This test needs {name}. Run scripts/test, or first: scripts/agents --all");
        symlink(program, self.root.join("bin").join(name)).unwrap();
        self
    }

    /// Sends all that is not for loopback to `model`, which refuses it.
    pub fn cut_off_by(mut self, model: &Model) -> Self {
        self.vars.retain(|name, _| !name.to_lowercase().ends_with("_proxy"));
        self.with_var("HTTPS_PROXY", &model.url).with_var("HTTP_PROXY", &model.url)
    }
}
