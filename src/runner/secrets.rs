//! The secrets that a run knows of before any agent is launched.

use crate::config::Settings;
use crate::host::Host;
use crate::sandbox::Redactor;

/// Returns a redactor for every variable of the host or the sandbox that is named like a secret, and passwords in URLs.
pub fn redactor(settings: &Settings, host: &Host) -> Redactor {
    let redactor = Redactor::of_host(host);
    let given = settings.sandbox.env.iter().filter_map(|variable| Some((&*variable.name, variable.value.as_deref()?)));
    for (name, value) in given {
        redactor.add_variable(name, value);
    }
    redactor
}
