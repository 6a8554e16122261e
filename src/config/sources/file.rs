//! One file with the keys of `wgm.yml`.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

use super::Source;
use crate::config::Location;
use crate::config::layer::{Baseline, GateKeys, Layer};
use crate::config::scalar::{Name, VarName, with_hints};
use crate::config::yaml::{Document, Short};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::sandbox::Mount;
use crate::workspace::Project;

const GATES_HINT: &str = "List the commands that must pass, for example `gates: [make test]`.";

/// Says what a settings file is for, which decides the keys that it must and may have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// The file is a wgm.yml, which must not be empty.
    Settings,
    /// The file must list gates.
    Gates,
    /// The file is the user's config.yml, which alone may have `key_command` and `build_network`.
    User,
}

impl Source {
    /// Reads a wgm.yml other than the project's.
    pub fn of_settings(location: &Location, host: &Host, project: &Project) -> Result<Option<Self>> {
        Self::read(location, Kind::Settings, host, project)
    }

    /// Reads and checks a settings file. It returns `None` if there is no such file.
    pub(super) fn read(location: &Location, kind: Kind, host: &Host, project: &Project) -> Result<Option<Self>> {
        let name = location.to_string();
        let text = match location {
            Location::Project(path) => project.read_text(path, Document::MAX_BYTES),
            Location::Outside(path) => Document::read(path, &name),
        };
        // Whatever keeps a file of settings from being read is a fault of the set-up.
        let text = text.map_err(Error::into_config)?;
        let Some(text) = text else { return Ok(None) };
        // A command must not run with some of its bytes replaced.
        if text.contains(['\0', char::REPLACEMENT_CHARACTER]) {
            return Err(Error::not_text(&name));
        }
        let document = Document::new(&name, &text);
        let no_gates = || format!("{name} must declare a gates: list");
        let keys = || document.parse::<BTreeMap<String, IgnoredAny>>();
        let mut layer: Layer = document.parse().map_err(|error| {
            let fields = schemars::schema_for!(Layer);
            let is_known = |key: &String| fields.get("properties").is_some_and(|known| known.get(key).is_some());
            let has_no_known_key = keys().map_or(!text.contains("gates"), |keys| !keys.keys().any(is_known));
            if has_no_known_key && kind != Kind::User { Error::config(no_gates()).caused_by(error) } else { error }
        })?;
        layer.gates = gates(&mut layer, &document)?;
        if layer.gates.is_none() && (kind == Kind::Gates || (kind == Kind::Settings && keys()?.is_empty())) {
            return Err(Error::config(no_gates()).hint(GATES_HINT));
        }
        check(&layer, kind, &document, host)?;
        Ok(Some(Self { name, in_project: location.in_project().is_some(), layer }))
    }
}

fn gates(layer: &mut Layer, document: &Document) -> Result<Option<Vec<GateKeys>>> {
    let Some(list) = layer.written_gates.take() else { return Ok(None) };
    let entries = list.value.as_deref().unwrap_or_default();
    if entries.is_empty() {
        return Err(document.error_at(&list, "the list has no executable gate").hint(GATES_HINT));
    }
    let gate = |entry: &Spanned<Short<GateKeys>>| {
        let text = match &entry.value {
            Short::Full(gate) if gate.junit.is_some() && gate.baseline != Some(Baseline::Relative) => {
                let error = document.error_at(entry, "`junit` has no effect on a gate that its exit status decides");
                return Err(error.hint("Add `baseline: relative`, or remove `junit`."));
            }
            Short::Full(gate) => return Ok(gate.clone()),
            Short::Text(text) => text,
            Short::Typed(text) => document.as_written(entry).unwrap_or(text),
        };
        let blank = |why| {
            document
                .error_at(entry, &format!("this item is no executable gate: {why}"))
                .hint("Write a command, or remove it.")
        };
        text.parse().map(GateKeys::new).map_err(blank)
    };
    entries.iter().map(gate).collect::<Result<_>>().map(Some)
}

/// The rules that a value's own parser cannot apply.
fn check(layer: &Layer, kind: Kind, document: &Document, host: &Host) -> Result<()> {
    for mount in &layer.sandbox.mounts {
        Mount::parse(&mount.value, host).map_err(|error| document.error_at(mount, &with_hints(&error)))?;
    }
    for (name, service) in &layer.services {
        let bad = |why: String| document.error_at(service, &format!("in the service `{name}`: {why}"));
        name.parse::<Name>().map_err(bad)?;
        for variable in service.value.env.keys() {
            variable.parse::<VarName>().map_err(bad)?;
        }
    }
    let users_own = |error: Error| error.hint(format!("Move it to {}.", host.config_dir.join("config.yml").display()));
    for (name, command) in &layer.key_command {
        if kind != Kind::User {
            return Err(users_own(document.error_at(command, "`key_command` belongs in your own config")));
        }
        name.parse::<VarName>().map_err(|why| document.error_at(command, &why))?;
    }
    match &layer.sandbox.build_network {
        Some(network) if kind != Kind::User => {
            Err(users_own(document.error_at(network, "`build_network` belongs in your own config")))
        }
        _ => Ok(()),
    }
}
