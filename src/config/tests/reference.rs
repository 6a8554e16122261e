//! Generates docs/wgm.schema.json and docs/keys.md from the types that read a settings file.

use std::path::Path;

use clap::CommandFactory;
use serde_json::Value;

use crate::config::layer::Layer;

const INTRO: &str = "# Settings keys

The keys of `wgm.yml` and of your own config. All are optional. [Configuration](configuration.md) says how they combine, and which
need approval. A switch is off, and a limit is 0, unless its row gives a default.

This page is generated: `UPDATE_DOCS=1 cargo test reference`.
";

/// Each heading, and the definition in the schema that it lists.
const GROUPS: [(&str, &str); 6] = [
    ("An item of `gates`", "Gate"),
    ("Under `roles`", "RoleKeys"),
    ("Under `limits`", "LimitKeys"),
    ("Under `sandbox`", "SandboxKeys"),
    ("An entry of `services`", "ServiceKeys"),
    ("An entry of `prices`", "PriceKeys"),
];

fn flag(group: &str, key: &str) -> Option<String> {
    let id = match (group, key) {
        ("", "gates") | ("Gate" | "ServiceKeys" | "PriceKeys", _) => return None,
        (_, "frugal") => "frugal_agent",
        (_, "enabled") => "no_devcontainer",
        (_, "engine") => "container",
        (_, "image") => "devcontainer_image",
        (_, "allow") => "allow_host",
        (_, "mounts") => "devcontainer_mount",
        (_, "env") => "devcontainer_env",
        _ => key,
    };
    Some(format!("`--{}`", super::Cli::command().get_arguments().find(|arg| arg.get_id() == id)?.get_long()?))
}

/// The object among a definition's forms.
fn keys(definition: &Value) -> &serde_json::Map<String, Value> {
    let forms = definition["anyOf"].as_array().into_iter().flatten();
    [definition].into_iter().chain(forms).find_map(|form| form["properties"].as_object()).unwrap()
}

fn choices(schema: &Value, key: &Value) -> Vec<String> {
    let reference = [key, &key["items"], &key["anyOf"][0]].into_iter().find_map(|form| form["$ref"].as_str());
    let definition = reference.and_then(|reference| schema.pointer(&reference[1..])).unwrap_or(&Value::Null);
    let described = definition["oneOf"].as_array().into_iter().flatten().map(|choice| &choice["const"]);
    let all = definition["enum"].as_array().into_iter().flatten().chain(described);
    all.filter_map(Value::as_str).map(|choice| format!("`{choice}`")).collect()
}

fn table(schema: &Value, group: &str, definition: &Value) -> String {
    let row = |(name, key): (&String, &Value)| {
        let meaning = key["description"].as_str().unwrap_or_else(|| panic!("{name} has no doc comment"));
        let choices = choices(schema, key);
        let choices = if choices.is_empty() { String::new() } else { format!(" [one of: {}]", choices.join(", ")) };
        let meaning = meaning.replace('|', "\\|").replace('\n', " ");
        format!("| `{name}` | {} | {meaning}{choices} |\n", flag(group, name).unwrap_or_default())
    };
    format!("\n| Key | Flag | Meaning |\n|---|---|---|\n{}", keys(definition).iter().map(row).collect::<String>())
}

#[test]
fn the_committed_schema_and_page_are_current() {
    let schema = schemars::schema_for!(Layer);
    let json = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    let schema = schema.to_value();
    let groups =
        GROUPS.map(|(heading, name)| format!("\n## {heading}\n{}", table(&schema, name, &schema["$defs"][name])));
    let page = format!("{INTRO}{}{}", table(&schema, "", &schema), groups.concat());
    for (name, current) in [("wgm.schema.json", json), ("keys.md", page)] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &current).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == current, "run `UPDATE_DOCS=1 cargo test reference`");
    }
}
