//! Node, with npm, pnpm or Yarn.

use serde_json::Value;

use super::{Language, unsupported_note};
use crate::config::Toolchain;
use crate::toolchain::caches::CACHE;
use crate::toolchain::folder::{Folder, keys};
use crate::toolchain::layers::{self, Runtime};
use crate::toolchain::part::{Part, words};
use crate::toolchain::version::{Range, Version};

/// Node is detected by package.json. Its release comes from `.nvmrc`, `.node-version` or `engines`.
pub const NODE: Language = Language { name: "Node", markers: &[MANIFEST], part, gates, uses_postgres };

const MANIFEST: &str = "package.json";
/// The release series to choose from, in order of preference. The first is the default.
const SERIES: [&[u16]; 6] = [&[24], &[26], &[22], &[20], &[18], &[16]];
const LTS_NAMES: [(&str, u16); 5] = [("gallium", 16), ("hydrogen", 18), ("iron", 20), ("jod", 22), ("krypton", 24)];
const NPM_LOCKS: [&str; 2] = ["package-lock.json", "npm-shrinkwrap.json"];
const PNPM_FILES: [&str; 2] = ["pnpm-lock.yaml", "pnpm-workspace.yaml"];
const YARN_FILES: [&str; 2] = ["yarn.lock", ".yarnrc.yml"];

enum Manager {
    /// With no version, the one that comes with Node.
    Npm(Option<Version>),
    Pnpm(Version),
    YarnClassic(Version),
    Yarn(Version),
}

impl Manager {
    fn of(folder: &Folder, manifest: &Value) -> Self {
        let declared = manifest["packageManager"].as_str().and_then(|text| text.split_once('@'));
        let name = declared.map(|(name, _)| name);
        let pinned = declared.map(|(_, version)| version);
        let version = |name: &str, series: &[&[u16]]| {
            let range = || Range::parse(manifest["engines"][name].as_str()?)?.choose(series);
            pinned.and_then(|text| Version::parse(text.split('+').next()?)).or_else(range)
        };
        let by_files = if folder.has_any(&PNPM_FILES) {
            "pnpm"
        } else if folder.has_any(&YARN_FILES) {
            "yarn"
        } else {
            "npm"
        };
        match name.unwrap_or(by_files) {
            "pnpm" => {
                let format = folder.pin(&PNPM_FILES[..1]).unwrap_or_default();
                let major = match format.trim_start_matches(|letter: char| !letter.is_ascii_digit()).chars().next() {
                    Some('5') => 7,
                    Some('6') => 8,
                    _ => 10,
                };
                Self::Pnpm(version("pnpm", &[&[major], &[11], &[12], &[9]]).unwrap_or(Version::new(&[major])))
            }
            "yarn" => {
                let major = if folder.has(".yarnrc.yml") { 4 } else { 1 };
                let version = version("yarn", &[&[major]]).unwrap_or(Version::new(&[major]));
                if version.major() == 1 { Self::YarnClassic(version) } else { Self::Yarn(version) }
            }
            _ if name == Some("npm") => Self::Npm(version("npm", &[])),
            _ => Self::Npm(None),
        }
    }

    fn program(&self) -> &'static str {
        match self {
            Self::Npm(_) => "npm",
            Self::Pnpm(_) => "pnpm",
            Self::YarnClassic(_) | Self::Yarn(_) => "yarn",
        }
    }

    /// Returns the install command, which keeps to the lock file, and writes none where it can help it.
    fn install(&self, folder: &Folder) -> &'static str {
        match self {
            Self::Npm(_) if folder.has_any(&NPM_LOCKS) => "npm ci --no-audit --no-fund",
            Self::Npm(_) => "npm install --no-package-lock --no-audit --no-fund",
            Self::Pnpm(_) if folder.has("pnpm-lock.yaml") => "pnpm install --frozen-lockfile",
            Self::Pnpm(_) => "pnpm install --no-lockfile",
            Self::YarnClassic(_) if folder.has("yarn.lock") => "yarn install --frozen-lockfile",
            Self::YarnClassic(_) => "yarn install --no-lockfile",
            Self::Yarn(_) if folder.has("yarn.lock") => "yarn install --immutable",
            Self::Yarn(_) => "yarn install --no-immutable",
        }
    }
}

fn members(folder: &Folder, manifest: &Value) -> Vec<Folder> {
    let pnpm = folder.yaml("pnpm-workspace.yaml");
    let own = &manifest["workspaces"];
    let globs = [&pnpm["packages"], &own["packages"], own].into_iter().find(|globs| globs.is_array());
    globs.map(|globs| folder.members(globs, MANIFEST)).unwrap_or_default()
}

fn part(folder: &Folder) -> Part {
    let manifest = folder.json(MANIFEST);
    let default = Version::new(SERIES[0]);
    let asked = folder.pin(&[".nvmrc", ".node-version"]).map(|pin| match pin.to_lowercase().as_str() {
        "node" | "stable" | "latest" | "lts/*" | "lts" => Ok(default.clone()),
        name => {
            let named = LTS_NAMES.iter().find(|(known, _)| name.strip_prefix("lts/") == Some(known));
            named.map(|(_, major)| Version::new(&[*major])).or_else(|| Version::parse(name)).ok_or(pin)
        }
    });
    let asked = asked.or_else(|| {
        let range = manifest["engines"]["node"].as_str()?;
        Some(Range::parse(range).and_then(|range| range.choose(&SERIES)).ok_or(range.to_owned()))
    });
    let version = asked.clone().and_then(Result::ok).unwrap_or(default);
    let mut part = Part::new(Toolchain::Node, folder, Runtime::Pinned(version));
    if let Some(Err(text)) = asked {
        part.notes.push(unsupported_note("Node version", &text));
    }

    let manager = Manager::of(folder, &manifest);
    part.install = vec![words(manager.install(folder))];
    part.manager = match &manager {
        Manager::Npm(version) => version.as_ref().map(|version| layers::npm_tool("npm", "npm", version)),
        Manager::Pnpm(version) => {
            // npm warns of this variable, so only a project that needs it has it.
            part.env.push(("npm_config_store_dir", format!("{CACHE}/pnpm")));
            Some(layers::npm_tool("pnpm", "pnpm", version))
        }
        Manager::YarnClassic(version) => {
            part.env.push(("YARN_CACHE_FOLDER", format!("{CACHE}/yarn-classic")));
            Some(layers::npm_tool("yarn", "yarn", version))
        }
        Manager::Yarn(version) => {
            part.env.push(("YARN_INSTALL_STATE_PATH", "node_modules/.yarn-install-state.gz".into()));
            if folder.has(".pnp.cjs") {
                part.notes
                    .push("Plug'n'Play keeps its files in the project, so run `yarn install` after this run".into());
            }
            Some(layers::npm_tool("yarn", "@yarnpkg/cli-dist", version))
        }
    };
    part.manifests = folder.paths(&[&NPM_LOCKS[..], &PNPM_FILES, &YARN_FILES, &[".npmrc"]].concat());
    for package in std::iter::once(folder.clone()).chain(members(folder, &manifest)) {
        part.kept.extend(package.paths(&["node_modules"]));
        part.manifests.extend(package.paths(&[MANIFEST]));
    }
    part
}

fn gates(folder: &Folder) -> Vec<String> {
    let manifest = folder.json(MANIFEST);
    let manager = Manager::of(folder, &manifest);
    let members: Vec<_> = members(folder, &manifest).iter().map(|member| member.json(MANIFEST)).collect();
    let gate = |name: &str| {
        // The first is what `npm init` writes. The others would never end, or would rewrite the code.
        let unfit = ["no test specified", "--watch", "--fix", "--write"];
        let has = |manifest: &Value| {
            manifest["scripts"][name].as_str().is_some_and(|script| !unfit.iter().any(|mark| script.contains(mark)))
        };
        if has(&manifest) {
            let watches = manifest["scripts"][name].as_str().is_some_and(|it| it.contains("react-scripts test"));
            return Some(format!("{}{} run {name}", if watches { "CI=true " } else { "" }, manager.program()));
        }
        let named: Vec<_> = members.iter().filter(|member| member["scripts"][name].is_string()).collect();
        if named.is_empty() || !named.iter().all(|member| has(member)) {
            return None;
        }
        match manager {
            Manager::Npm(_) => Some(format!("npm run {name} --workspaces --if-present")),
            Manager::Pnpm(_) => Some(format!("pnpm -r run {name}")),
            Manager::YarnClassic(_) if named.len() == members.len() => Some(format!("yarn workspaces run {name}")),
            Manager::YarnClassic(_) => None,
            Manager::Yarn(_) => Some(format!("yarn workspaces foreach --all --topological run {name}")),
        }
    };
    ["build", "typecheck", "type-check", "lint", "test"].into_iter().filter_map(gate).collect()
}

fn uses_postgres(folder: &Folder) -> bool {
    let manifest = folder.json(MANIFEST);
    let members = members(folder, &manifest).into_iter().map(|member| member.json(MANIFEST));
    members.chain([manifest.clone()]).any(|manifest| {
        let mut names = keys(&manifest["dependencies"]).chain(keys(&manifest["devDependencies"]));
        names.any(|name| matches!(name, "pg" | "postgres" | "pg-promise" | "@prisma/adapter-pg"))
    })
}
