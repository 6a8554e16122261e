//! The file that has systemd or launchd take the background runs up again after a reboot.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::workspace::write_atomic;

/// The variables that are copied into the service's file. They say where agents, engines and wgm's files are. None
/// holds a key.
const SERVICE_VARIABLES: [&str; 11] = [
    "PATH",
    "XDG_STATE_HOME",
    "XDG_CONFIG_HOME",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "CONTAINER_HOST",
    "CONTAINERS_CONF",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "SSL_CERT_FILE",
    "LANG",
];
const UNIT: &str = "wgm.service";

/// The program that starts the user's services: launchd on macOS, and systemd elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Manager {
    Systemd,
    Launchd,
}

/// The user service that runs `wgm service run`, whether or not it is installed.
pub struct Service {
    pub manager: Manager,
    /// The path of the systemd unit, or of the launchd property list.
    pub file: PathBuf,
    /// The symlink that `systemctl --user enable` would make. Making it here needs no session bus, which an SSH login
    /// may lack.
    link: Option<PathBuf>,
}

impl Service {
    /// Returns the service's manager and paths on this machine, without looking at the disk.
    pub fn of(host: &Host) -> Self {
        if cfg!(target_os = "macos") {
            return Self {
                manager: Manager::Launchd,
                file: host.home.join("Library/LaunchAgents/wgm.plist"),
                link: None,
            };
        }
        let units = host.config_dir.with_file_name("systemd").join("user");
        let link = Some(units.join("default.target.wants").join(UNIT));
        Self { manager: Manager::Systemd, file: units.join(UNIT), link }
    }

    /// Writes the service's file and enables it. A variable that holds a URL with a password is left out.
    pub fn install(&self, host: &Host) -> Result<()> {
        let program = program(host)?;
        let has_password = |value: &str| url::Url::parse(value).is_ok_and(|url| url.password().is_some());
        let set = SERVICE_VARIABLES.into_iter().filter_map(|name| Some((name, host.var(name)?)));
        let variables: Vec<_> = set.filter(|(_, value)| !has_password(value)).collect();
        let text = match self.manager {
            Manager::Systemd => unit(&program, &variables),
            Manager::Launchd => plist(&program, &variables),
        };
        write_atomic(&self.file, text)?;
        let Some(link) = &self.link else { return Ok(()) };
        remove(link)?;
        let cannot_create = || format!("cannot create {}", link.display());
        if let Some(folder) = link.parent() {
            fs::create_dir_all(folder).context(cannot_create)?;
        }
        std::os::unix::fs::symlink(&self.file, link).context(cannot_create)
    }

    /// Removes the service's file, and returns whether it was installed. Runs that are going go on.
    pub fn uninstall(&self) -> Result<bool> {
        if let Some(link) = &self.link {
            remove(link)?;
        }
        remove(&self.file)
    }
}

/// Removes a file, and returns whether it was there.
fn remove(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error).context(|| format!("cannot remove {}", path.display())),
    }
}

/// Returns the path by which the service starts wgm. A package manager's link on `PATH` is preferred, since it outlasts
/// an upgrade, and the file that it leads to does not.
fn program(host: &Host) -> Result<String> {
    let real = std::env::current_exe().and_then(fs::canonicalize).context(|| "cannot find wgm's own file")?;
    let linked = host.which("wgm").filter(|found| found.canonicalize().is_ok_and(|found| found == real));
    let path = linked.unwrap_or(real);
    let is_plain = |text: &&str| !text.contains(|letter: char| letter.is_control() || "\"'\\".contains(letter));
    path.to_str().filter(is_plain).map(str::to_owned).ok_or_else(|| {
        Error::config(format!("a service cannot start {}", path.display()))
            .hint("Install wgm at a path with no quote or backslash in it.")
    })
}

fn unit(program: &str, variables: &[(&str, &str)]) -> String {
    let quoted = |text: &str| {
        let escapes = [("\\", "\\\\"), ("\"", "\\\""), ("%", "%%"), ("\n", "\\n"), ("\r", "\\r")];
        format!("\"{}\"", escapes.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to)))
    };
    let setting = |(name, value): &(&str, &str)| format!("Environment={}\n", quoted(&format!("{name}={value}")));
    let environment: String = variables.iter().map(setting).collect();
    format!(include_str!("templates/wgm.service"), program = quoted(program), environment = environment)
}

fn plist(program: &str, variables: &[(&str, &str)]) -> String {
    let text = |text: &str| minijinja::HtmlEscape(text).to_string();
    let setting = |(name, value): &(&str, &str)| format!("    <key>{name}</key><string>{}</string>\n", text(value));
    let environment: String = variables.iter().map(setting).collect();
    format!(include_str!("templates/wgm.plist"), program = text(program), environment = environment)
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: &str = "/a b/100%/<&>\"\\\nExecStart=x";

    #[test]
    fn a_value_stays_one_value_in_a_unit() {
        let unit = unit("/my 5%/wgm", &[("PATH", AWKWARD)]);
        assert!(unit.contains("\nExecStart=\"/my 5%%/wgm\" service run\n"), "{unit}");
        assert!(unit.contains(r#"Environment="PATH=/a b/100%%/<&>\"\\\nExecStart=x""#), "{unit}");
    }

    #[test]
    fn a_value_stays_one_value_in_a_property_list() {
        let text = plist("/a&b/wgm", &[("PATH", AWKWARD)]);
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(&text, options).unwrap();
        let strings = document.descendants().filter(|node| node.has_tag_name("string"));
        let strings: Vec<_> = strings.filter_map(|node| node.text()).collect();
        assert_eq!(strings, ["wgm", "/a&b/wgm", "service", "run", AWKWARD]);
    }
}
