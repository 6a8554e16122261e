//! The text that an agent is given, from templates that a project can override.

mod context;
mod quote;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

pub use context::{Context, Failure};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};

use crate::config::PROMPTS_DIR;
use crate::error::{Error, Result};
use crate::workspace::{Project, ProjectPath};

const MAX_TEMPLATE_BYTES: u64 = 1 << 20;
const MAX_PROMPT_BYTES: usize = 4 << 20;
const MAX_RENDER_TIME: Duration = Duration::from_secs(10);

macro_rules! templates {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("templates/", $name)))),*] };
}

#[rustfmt::skip]
const BUILT_IN: &[(&str, &str)] = templates![
    "grill.md", "analyze.md", "plan.md", "preflight.md", "build.md", "review.md", "extract.md", "probe.md",
    "intro.md", "rules.md", "failure.md"
];

/// Compiled once, at the start of a run.
pub struct Prompts {
    templates: Arc<Environment<'static>>,
    overridden: Vec<String>,
}

impl Prompts {
    /// Reads the project's overrides. Each built-in template also stays available as `wgm/<name>`.
    pub fn load(project: &Project) -> Result<Self> {
        let mut templates = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
        templates.set_syntax(syntax.map_err(|error| explain(&error, &[]))?);
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.add_filter("fenced", quote::fenced);
        templates.set_loader(|name| Ok(built_in(name.trim_start_matches("wgm/")).map(str::to_owned)));

        let mut overridden = Vec::new();
        for path in project.list(&ProjectPath::fixed(PROMPTS_DIR))? {
            let name = path.file_name().to_string_lossy().to_lowercase();
            if !name.ends_with(".md") || name.starts_with('.') || name == "readme.md" {
                continue;
            }
            if built_in(&name).is_none() {
                let names: Vec<_> = BUILT_IN.iter().map(|(name, _)| *name).collect();
                return Err(Error::config(format!("{path} overrides no template"))
                    .hint(format!("The templates are {}.", names.join(", "))));
            }
            let Some(text) = project.read_text(&path, MAX_TEMPLATE_BYTES)? else { continue };
            overridden.push(name.clone());
            templates
                .add_template_owned(name, text.replace("\r\n", "\n"))
                .map_err(|error| explain(&error, &overridden))?;
        }
        Ok(Self { templates: Arc::new(templates), overridden })
    }

    /// The prompt of one iteration, in the mode of the context's settings.
    pub fn render(&self, context: &Context) -> Result<String> {
        self.render_within(format!("{}.md", context.settings.mode), context.to_value(), MAX_RENDER_TIME)
    }

    /// Asks the agent to write `content` to `file`, and nothing else.
    pub fn probe(&self, file: &str, content: &str) -> Result<String> {
        self.render_within("probe.md".into(), context! { file, content }, MAX_RENDER_TIME)
    }

    /// A project's template can loop for ever, so it is rendered on a thread that can be left behind.
    fn render_within(&self, name: String, variables: Value, limit: Duration) -> Result<String> {
        let templates = Arc::clone(&self.templates);
        let render = move || {
            let mut output = Bounded(Vec::new());
            templates.get_template(&name)?.render_captured_to(variables, &mut output)?;
            Ok(String::from_utf8_lossy(&output.0).trim_end().to_owned())
        };
        let rendered = if self.overridden.is_empty() {
            render()
        } else {
            let (sender, receiver) = mpsc::channel();
            std::thread::spawn(move || sender.send(render()).is_ok());
            receiver.recv_timeout(limit).map_err(|_| {
                Error::config(format!("a template in {PROMPTS_DIR} did not finish within {limit:?}"))
                    .hint("Shorten its loops.")
            })?
        };
        rendered.map_err(|error| explain(&error, &self.overridden))
    }
}

fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

/// Names the innermost template, since that is where the mistake is.
fn explain(mut error: &minijinja::Error, overridden: &[String]) -> Error {
    use std::error::Error as _;
    while let Some(inner) = error.source().and_then(|source| source.downcast_ref()) {
        error = inner;
    }
    let place = match error.name() {
        Some(name) if overridden.iter().any(|own| own == name) => format!("{PROMPTS_DIR}/{name}"),
        name => format!("the template {}", name.unwrap_or("of this mode")),
    };
    let line = error.line().map(|line| format!(":{line}")).unwrap_or_default();
    let detail = error.source().map(ToString::to_string).or_else(|| error.detail().map(str::to_owned));
    let detail = detail.map(|detail| format!(": {}", quote::plain(&detail))).unwrap_or_default();
    Error::config(format!("{place}{line}: {}{detail}", error.kind()))
        .hint("Correct the template (docs/configuration.md lists its variables), or delete it to use wgm's own.")
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_PROMPT_BYTES {
            return Err(io::Error::other(format!("the prompt is larger than {MAX_PROMPT_BYTES} bytes")));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
