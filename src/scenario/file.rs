//! One scenario file, checked in full before anything runs.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU16;
use std::time::Duration;

use serde::Deserialize;
use serde_saphyr::Spanned;

use super::expect::Expect;
use super::http::Request;
use super::{Action, Kind, Scenario, Step, Target, vars};
use crate::config::{Document, Short, Span};
use crate::error::Result;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_STEPS: usize = 1000;
const MAX_NAME_CHARS: usize = 200;

type Written = Spanned<Short<StepKeys>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    name: Option<Spanned<String>>,
    description: Option<String>,
    tier: Option<Spanned<u64>>,
    weight: Option<Spanned<f64>>,
    component: Option<String>,
    hint: Option<String>,
    target: Option<TargetKeys>,
    setup: Option<Vec<Written>>,
    steps: Spanned<Vec<Written>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct TargetKeys {
    kind: Option<Kind>,
    start: Option<Spanned<String>>,
    port: Option<NonZeroU16>,
    env: Option<BTreeMap<String, String>>,
    ready: Option<String>,
    timeout: Option<Span>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct StepKeys {
    action: Option<String>,
    request: Option<Request>,
    run: Option<String>,
    stdin: Option<String>,
    keys: Option<String>,
    expect: Option<Short<Expect>>,
    capture: Option<BTreeMap<String, String>>,
}

/// Parses and checks the text of a scenario. `file` is its name in errors. `stem` names a scenario that has no name of
/// its own.
pub fn parse(file: &str, stem: &str, text: &str) -> Result<Scenario> {
    let document = Document::new(file, text);
    let keys: Keys = document.parse()?;
    let is_name = |name: &str| (1..=MAX_NAME_CHARS).contains(&name.trim().chars().count());
    let name = checked(&document, keys.name, |name| is_name(name), "a name has 1 to 200 characters")?;
    let tier = checked(&document, keys.tier, |tier| (1..=3).contains(tier), "the tier is 1, 2 or 3")?;
    let is_weight = |weight: &f64| (1e-6..=1e6).contains(weight);
    let weight = checked(&document, keys.weight, is_weight, "a weight is above 0, and at most 1000000")?;

    let setup = keys.setup.unwrap_or_default();
    if keys.steps.value.is_empty() || setup.len() + keys.steps.value.len() > MAX_STEPS {
        return Err(document.error_at(&keys.steps, &format!("a scenario has 1 to {MAX_STEPS} steps")));
    }
    let written =
        setup.into_iter().map(|step| (step, true)).chain(keys.steps.value.into_iter().map(|step| (step, false)));
    let mut steps = Vec::new();
    for (Spanned { value, referenced, defined }, is_setup) in written {
        let place = Spanned::new((), referenced, defined);
        let step = step(value, referenced.line(), is_setup).map_err(|why| document.error_at(&place, &why))?;
        steps.push((place, step));
    }
    let target = target(&document, keys.target.unwrap_or_default(), &steps)?;

    // Where nothing is captured, braces are plain text, as in a test of a template engine.
    let captures = steps.iter().any(|(_, step)| !step.capture.is_empty());
    let mut known = BTreeSet::new();
    for (place, step) in &steps {
        let unknown =
            vars::named_in(&format!("{:?} {:?}", step.action, step.expect)).find(|name| !known.contains(name));
        let fault = match (&step.action, unknown) {
            (_, Some(name)) if captures => format!("no earlier step captures `{name}`"),
            (Action::Request(_), _) if target.kind != Kind::Http => "a request needs a target of kind http".into(),
            (Action::Keys(_), _) if target.kind != Kind::Tui => "keys need a target of kind tui".into(),
            _ => {
                known.extend(step.capture.keys().cloned());
                continue;
            }
        };
        return Err(document.error_at(place, &fault));
    }
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(Scenario {
        name: one_line(name.as_deref().unwrap_or(stem)),
        file: file.to_owned(),
        description: keys.description.unwrap_or_default(),
        tier: tier.map_or(1, |tier| tier as u8),
        weight: weight.unwrap_or(1.0),
        component: keys.component,
        hint: keys.hint.as_deref().map(one_line),
        target,
        steps: steps.into_iter().map(|(_, step)| step).collect(),
    })
}

fn checked<T>(
    document: &Document,
    value: Option<Spanned<T>>,
    is_good: impl Fn(&T) -> bool,
    rule: &str,
) -> Result<Option<T>> {
    match value {
        Some(value) if !is_good(&value.value) => Err(document.error_at(&value, rule)),
        value => Ok(value.map(|value| value.value)),
    }
}

fn target(document: &Document, keys: TargetKeys, steps: &[(Spanned<()>, Step)]) -> Result<Target> {
    let mut start = None;
    let mut port = keys.port.map(u16::from);
    let mut prefix = String::new();
    match keys.start {
        Some(url)
            if ["http://", "https://"].iter().any(|scheme| url.value.trim().to_lowercase().starts_with(scheme)) =>
        {
            let is_local = |url: &url::Url| {
                url.scheme() == "http"
                    && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "0.0.0.0" | "[::1]"))
            };
            let local = url::Url::parse(&url.value).ok().filter(is_local).ok_or_else(|| {
                let error = document.error_at(&url, "a scenario has no network, so it cannot reach this URL");
                error.hint("Write the command that starts the service, or a URL such as http://localhost:8080.")
            })?;
            port = port.or(local.port_or_known_default());
            prefix = local.path().trim_end_matches('/').to_owned();
        }
        Some(command) if !command.value.trim().is_empty() => start = Some(command.value),
        _ => {}
    }
    let implied = steps.iter().find_map(|(_, step)| match step.action {
        Action::Request(_) => Some(Kind::Http),
        Action::Keys(_) => Some(Kind::Tui),
        _ => None,
    });
    Ok(Target {
        kind: keys.kind.or(implied).unwrap_or(if port.is_some() { Kind::Http } else { Kind::Cli }),
        start,
        port,
        prefix,
        env: keys.env.unwrap_or_default(),
        ready: keys.ready,
        timeout: keys.timeout.map(|span| span.0).filter(|span| !span.is_zero()).unwrap_or(DEFAULT_TIMEOUT),
    })
}

fn step(written: Short<StepKeys>, line: u64, is_setup: bool) -> Result<Step, String> {
    let StepKeys { action, request, run, mut stdin, keys, expect, capture } = match written {
        Short::Text(action) => StepKeys { action: Some(action), ..StepKeys::default() },
        Short::Typed(_) => StepKeys::default(),
        Short::Full(keys) => keys,
    };
    let (mut prose, expect) = match expect {
        Some(Short::Text(prose) | Short::Typed(prose)) => (Some(prose), Expect::default()),
        Some(Short::Full(exact)) => (None, exact),
        None => (None, Expect::default()),
    };
    let (action, name, allowed): (_, _, &[&str]) = match (action, request, run, keys) {
        (Some(action), None, None, None) => (Action::Prose { action, expect: prose.take() }, "action", &[]),
        (None, Some(request), None, None) => {
            request.check()?;
            (Action::Request(request), "request", &["status", "headers", "json", "contains", "matches"])
        }
        (None, None, Some(command), None) => {
            let stdin = stdin.take().unwrap_or_default();
            (Action::Run { command, stdin }, "run", &["exit", "stdout", "json", "contains", "matches"])
        }
        (None, None, None, Some(keys)) => (Action::Keys(keys), "keys", &["screen", "contains", "matches", "exit"]),
        _ => return Err("a step has exactly one of `action`, `request`, `run` and `keys`".to_owned()),
    };
    let capture = capture.unwrap_or_default();
    if prose.is_some() || expect.keys().any(|key| !allowed.contains(&key)) {
        let wanted = if allowed.is_empty() { "prose".to_owned() } else { format!("any of {}", allowed.join(", ")) };
        return Err(format!("the `expect` of a step with `{name}` holds {wanted}"));
    } else if stdin.is_some() {
        return Err("only a step with `run` takes `stdin`".to_owned());
    } else if !capture.is_empty() && !allowed.contains(&"json") {
        return Err("only a step with `request` or `run` can `capture`".to_owned());
    }
    expect.check()?;
    let capture = capture.into_iter().map(|(name, path)| vars::pointer(&name, &path).map(|pointer| (name, pointer)));
    Ok(Step { line, is_setup, action, expect, capture: capture.collect::<Result<_, _>>()? })
}
