//! The variables that hold API keys, and the provider that each key belongs to.

#[derive(Clone, Copy, Debug)]
pub(in crate::agent) struct Key {
    pub var: &'static str,
    /// As a model's prefix spells it.
    pub provider: &'static str,
    /// The variables that name the base URL. The first that is set on the host is the upstream.
    pub url_vars: &'static [&'static str],
    /// The usual base URL. With no base URL at all, the gateway cannot carry the key and the agent gets it as it is,
    /// unless it has `url_vars`: it is then left out until one of those is set.
    pub upstream: Option<&'static str>,
    /// The path that some clients add to the base URL and others expect to find in it.
    pub version: &'static str,
    pub placeholder_prefix: &'static str,
    /// The CLI reads this other variable, and the key is used only in the sandbox, where there is no login file.
    pub stands_in_for: Option<&'static str>,
}

impl Key {
    pub const fn direct(var: &'static str) -> Self {
        Self {
            var,
            provider: "",
            url_vars: &[],
            upstream: None,
            version: "",
            placeholder_prefix: "",
            stands_in_for: None,
        }
    }

    const fn api(
        provider: &'static str,
        var: &'static str,
        url_vars: &'static [&'static str],
        upstream: &'static str,
    ) -> Self {
        Self { provider, url_vars, upstream: Some(upstream), ..Self::direct(var) }
    }

    /// aider calls Google's API `gemini`.
    pub fn serves(&self, prefix: &str) -> bool {
        self.provider == if prefix == "gemini" { GOOGLE.provider } else { prefix }
    }
}

pub(in crate::agent) const ANTHROPIC: Key = Key {
    version: "/v1",
    ..Key::api(
        "anthropic",
        "ANTHROPIC_API_KEY",
        &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
        "https://api.anthropic.com",
    )
};
pub(in crate::agent) const OPENAI: Key =
    Key::api("openai", "OPENAI_API_KEY", &["OPENAI_BASE_URL", "OPENAI_API_BASE"], "https://api.openai.com/v1");
pub(in crate::agent) const GOOGLE: Key = Key {
    version: "/v1beta",
    ..Key::api("google", "GEMINI_API_KEY", &["GOOGLE_GEMINI_BASE_URL"], "https://generativelanguage.googleapis.com")
};
pub(in crate::agent) const XAI: Key = Key::api("xai", "XAI_API_KEY", &["XAI_API_BASE"], "https://api.x.ai/v1");

/// For an agent that can use any provider.
pub(in crate::agent) const WELL_KNOWN: &[Key] = &[
    ANTHROPIC,
    OPENAI,
    GOOGLE,
    XAI,
    Key::api("openrouter", "OPENROUTER_API_KEY", &["OPENROUTER_API_BASE"], "https://openrouter.ai/api/v1"),
    Key::api("deepseek", "DEEPSEEK_API_KEY", &["DEEPSEEK_API_BASE"], "https://api.deepseek.com"),
    Key::api("mistral", "MISTRAL_API_KEY", &["MISTRAL_API_BASE"], "https://api.mistral.ai/v1"),
    Key::api("groq", "GROQ_API_KEY", &["GROQ_API_BASE"], "https://api.groq.com/openai/v1"),
    Key::api("cerebras", "CEREBRAS_API_KEY", &["CEREBRAS_API_BASE"], "https://api.cerebras.ai/v1"),
    Key::api("opencode", "OPENCODE_API_KEY", &[], "https://opencode.ai/zen/v1"),
];

/// How the variables of Bedrock, Vertex and Azure start.
pub(in crate::agent) const CLOUDS: &[&str] = &["AWS_", "GOOGLE_", "VERTEX", "AZURE_"];
