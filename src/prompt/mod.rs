//! The text that an agent is given, from templates that a project can override.

mod context;
mod isolate;
mod quote;
#[cfg(test)]
mod tests;

use std::io;

pub use context::{Context, Failure};
pub use isolate::{RENDER_COMMAND, from_json, serve};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};

use crate::config::graph::Override;
use crate::config::{PROMPTS_DIR, PlanConfig};
use crate::error::{Error, Result};
use crate::text::{fenced, plain};
use crate::workspace::{Project, ProjectPath};

const MAX_TEMPLATE_BYTES: u64 = 1 << 20;
const MAX_PROMPT_BYTES: usize = 4 << 20;
const FIX_TEMPLATE: &str =
    "Correct the template (docs/configuration.md lists its variables), or delete it to use wgm's own.";

/// Maps the names of a project's own templates to their text.
type Overrides = std::collections::BTreeMap<String, String>;

macro_rules! templates {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("templates/", $name)))),*] };
}

#[rustfmt::skip]
const BUILT_IN: &[(&str, &str)] = templates![
    "grill.md", "analyze.md", "plan.md", "preflight.md", "build.md", "review.md", "extract.md",
    // Feature graphs.
    "idea.md", "coder.md", "replanner.md", "gardener.md", "server.md", "gates.md",

    // Loop specs.
    "spec.md",

    // Goals.
    "goal.md", "sandbox.md",

    // The host's own questions.
    "probe.md", "judge.md", "verify.md",
    // Parts of the others.
    "intro.md", "rules.md", "failure.md"
];

/// Renders prompts from wgm's templates and the project's overrides. It is compiled once, at the start of a run.
pub struct Prompts {
    templates: Environment<'static>,
    overrides: Overrides,
}

impl Prompts {
    /// Reads the project's overrides. Each built-in template also stays available as `wgm/<name>`.
    pub fn load(project: &Project) -> Result<Self> {
        let mut overrides = Overrides::new();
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
            overrides.insert(name, text.replace("\r\n", "\n"));
        }
        Self::with(overrides)
    }

    fn with(overrides: Overrides) -> Result<Self> {
        if overrides.is_empty() || cfg!(test) {
            return Self::compile(overrides);
        }
        // Compiling can overflow the stack, so that too is left to the other process.
        isolate::render(&overrides, None, &Value::UNDEFINED)?;
        Ok(Self { overrides, ..Self::compile(Overrides::new())? })
    }

    /// Adds the prompts beside a graph's spec, which those of [`PROMPTS_DIR`] beat. Each keeps its path as its name, for errors.
    pub fn with_those_of(mut self, plan_config: &PlanConfig) -> Result<Self> {
        let PlanConfig::Graph(graph) = plan_config else { return Ok(self) };
        if graph.prompts.is_empty() {
            return Ok(self);
        }
        for Override { template, file, text } in &graph.prompts {
            let name = format!("./{file}");
            self.overrides.entry((*template).to_owned()).or_insert_with(|| format!("{{% include {name:?} %}}"));
            self.overrides.insert(name, text.clone());
        }
        Self::with(self.overrides)
    }

    fn compile(overrides: Overrides) -> Result<Self> {
        let mut templates = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
        templates.set_syntax(syntax.map_err(|error| explain(&error, &overrides))?);
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.add_filter("fenced", fenced);
        templates.set_loader(|name| Ok(built_in(name.trim_start_matches("wgm/")).map(str::to_owned)));
        for (name, text) in overrides.clone() {
            templates.add_template_owned(name, text).map_err(|error| explain(&error, &overrides))?;
        }
        Ok(Self { templates, overrides })
    }

    /// Renders the prompt of one iteration, in the mode of the context's settings.
    pub fn render(&self, context: &Context) -> Result<String> {
        self.render_safely(&format!("{}.md", context.settings.mode), context.to_value())
    }

    /// Renders the template of this name, with the variables of `context` and then `more`.
    pub fn render_as(&self, name: &str, context: &Context, more: Value) -> Result<String> {
        self.render_safely(name, context! { ..context.to_value(), ..more })
    }

    /// Renders the prompt that asks the agent to write `content` to `file`, and nothing else.
    pub fn probe(&self, file: &str, content: &str) -> Result<String> {
        self.render_safely("probe.md", context! { file, content })
    }

    /// Renders the prompt that asks the judge to carry out the steps of one scenario.
    pub fn judge(&self, judge_request: Value) -> Result<String> {
        self.render_safely("judge.md", judge_request)
    }

    /// Renders in a child process if the project has overrides. A unit test's program is not wgm, so it cannot serve as
    /// the renderer.
    fn render_safely(&self, name: &str, variables: Value) -> Result<String> {
        if self.overrides.is_empty() || cfg!(test) {
            return self.render_here(name, variables);
        }
        isolate::render(&self.overrides, Some(name), &variables)
    }

    fn render_here(&self, name: &str, variables: Value) -> Result<String> {
        let mut output = Bounded(Vec::new());
        let explained = |error: minijinja::Error| explain(&error, &self.overrides);
        let template = self.templates.get_template(name).map_err(explained)?;
        template.render_captured_to(variables, &mut output).map_err(explained)?;
        Ok(String::from_utf8_lossy(&output.0).trim_end().to_owned())
    }
}

fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

/// Names the innermost template, since that is where the mistake is.
fn explain(mut error: &minijinja::Error, overrides: &Overrides) -> Error {
    use std::error::Error as _;
    while let Some(inner) = error.source().and_then(|source| source.downcast_ref()) {
        error = inner;
    }
    let place = match error.name() {
        Some(name) if let Some(path) = name.strip_prefix("./") => path.to_owned(),
        Some(name) if overrides.contains_key(name) => format!("{PROMPTS_DIR}/{name}"),
        name => format!("the template {}", name.unwrap_or("of this mode")),
    };
    let line = error.line().map(|line| format!(":{line}")).unwrap_or_default();
    let detail = error.source().map(ToString::to_string).or_else(|| error.detail().map(str::to_owned));
    let detail = detail.map(|detail| format!(": {}", plain(&detail))).unwrap_or_default();
    Error::config(format!("{place}{line}: {}{detail}", error.kind())).hint(FIX_TEMPLATE)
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
