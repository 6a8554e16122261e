//! The variables that hold API keys, and the provider that each key belongs to.

/// Describes a variable that holds an API key, and the API that the key is for.
#[derive(Clone, Copy, Debug)]
pub(in crate::agent) struct Key {
    pub var: &'static str,
    /// Names the provider as a model's prefix spells it.
    pub provider: &'static str,
    /// Lists the variables that name the base URL. The first that is set on the host is the upstream.
    pub url_vars: &'static [&'static str],
    /// Holds the usual base URL. With no base URL at all, the gateway cannot carry the key and the agent gets it as it
    /// is, unless it has `url_vars`: it is then left out until one of those is set.
    pub upstream: Option<&'static str>,
    /// Holds the path, such as `/v1`, that some clients add to the base URL and others expect to find in it.
    pub version: &'static str,
    /// Starts the placeholder that the agent gets in place of the key.
    pub placeholder_prefix: &'static str,
    /// Names the variable that the CLI reads instead of `var`. Such a key is used only in the sandbox, and only if the
    /// login file has no login.
    pub stands_in_for: Option<&'static str>,
}

impl Key {
    /// Describes a key with no base URL, which the agent gets as it is.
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

    /// Returns whether the key is for the provider in a model's prefix. aider calls Google's API `gemini`.
    pub fn serves(&self, prefix: &str) -> bool {
        self.provider == if prefix == "gemini" { GOOGLE.provider } else { prefix }
    }
}

/// Describes the key of Anthropic's API.
pub(in crate::agent) const ANTHROPIC: Key = Key {
    version: "/v1",
    ..Key::api(
        "anthropic",
        "ANTHROPIC_API_KEY",
        &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
        "https://api.anthropic.com",
    )
};
/// Describes the key of OpenAI's API.
pub(in crate::agent) const OPENAI: Key =
    Key::api("openai", "OPENAI_API_KEY", &["OPENAI_BASE_URL", "OPENAI_API_BASE"], "https://api.openai.com/v1");
/// Describes the key of Google's Gemini API.
pub(in crate::agent) const GOOGLE: Key = Key {
    version: "/v1beta",
    ..Key::api("google", "GEMINI_API_KEY", &["GOOGLE_GEMINI_BASE_URL"], "https://generativelanguage.googleapis.com")
};
/// Describes the key of xAI's API.
pub(in crate::agent) const XAI: Key = Key::api("xai", "XAI_API_KEY", &["XAI_API_BASE"], "https://api.x.ai/v1");

/// Lists the keys that are looked for when an agent can use any provider.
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

/// Lists the prefixes of the variables of Bedrock, Vertex and Azure.
pub(in crate::agent) const CLOUDS: &[&str] = &["AWS_", "GOOGLE_", "VERTEX", "AZURE_"];
