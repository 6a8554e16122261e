//! Decides, key by key, what in a project's files reaches outside the sandbox.
//!
//! Each struct is taken apart in full, so a new key does not compile until it has been judged here.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use super::layer::{Agent, Layer, LimitKeys, Place, RoleKeys, SandboxKeys};
use super::observers::destination;
use super::scalar::{Bytes, Command, Count, Switch, Variable};
use super::sources::{Sources, user_file};
use super::spec::Script;
use super::{Flags, Location, Notification, PlanConfig, Resources, resolve};
use crate::agent::{AgentSpec, is_adapter, may_be_local, words_of};
use crate::digest::Encode;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::sandbox::Mount;
use crate::sandbox::egress::Network;
use crate::workspace::{Project, ProjectPath};

/// Docker's official images. Any other name could be a private image, or carry data to a registry.
const COMMON_SERVICES: [&str; 8] = ["postgres", "mysql", "mariadb", "mongo", "redis", "memcached", "rabbitmq", "nats"];
/// The default sizes depend on the engine, so only a size this small is known not to raise them.
const MODEST_SIZE: Bytes = Bytes(NonZeroU64::MIN.saturating_add((1 << 30) - 1));

/// Describes one thing in a project's files that needs the user's approval.
pub(super) struct PermissionRequest {
    /// Names the file that asks for it.
    pub file: String,
    /// Says what it would do. It is shown to the user and hashed for the approval, so it holds the whole value,
    /// encoded. Its words are a stored format: to change them is to drop the approval.
    pub what: String,
}

/// Lists what needs approval. With `--untrusted` it is also taken out of the layers.
pub(super) fn filter(
    sources: &mut Sources,
    flags: &Flags,
    host: &Host,
    project: &Project,
) -> Result<Vec<PermissionRequest>> {
    let untrusted = flags.trust.untrusted;
    let own_files = sources.files.iter().filter(|file| !file.in_project).map(|file| &file.layer);
    let own_choice =
        std::iter::once(&sources.invocation).chain(own_files).find_map(|layer| layer.sandbox.enabled.clone());
    let user_turned_off = own_choice == Some(Switch(false));
    let off = sources.first(|layer| &layer.sandbox.enabled) == Some(Switch(false)) && (user_turned_off || !untrusted);
    if untrusted && ((user_turned_off && !sources.nested) || flags.run.gates_on_host) {
        return Err(Error::config("--untrusted needs the agent and the gates to run in the sandbox")
            .hint("Pass --devcontainer, and leave out --no-devcontainer and --gates-on-host."));
    }

    let mut permissions = Vec::new();
    let mut gates_are_shadowed = false;
    let nothing = Layer::default();
    let own = user_file(host).to_string();
    for index in 0..sources.files.len() {
        let Some((file, weaker)) = sources.files[index..].split_first_mut() else { break };
        if gates_are_shadowed {
            file.layer.gates = None;
        }
        gates_are_shadowed |= file.layer.gates.is_some();
        if file.in_project {
            let user =
                weaker.iter().find(|file| !file.in_project && file.name == own).map_or(&nothing, |file| &file.layer);
            let mut filter = TrustFilter {
                found: Vec::new(),
                untrusted,
                off,
                user_chose_host_gates: (off && user_turned_off) || flags.run.gates_on_host,
                invocation: &sources.invocation,
                user,
                host,
                root: project.root(),
            };
            filter.layer(&mut file.layer);
            permissions
                .extend(filter.found.into_iter().map(|what| PermissionRequest { file: file.name.clone(), what }));
        }
    }
    Ok(permissions)
}

/// Goes through one project file's layer, and collects what needs approval.
struct TrustFilter<'a> {
    found: Vec<String>,
    untrusted: bool,
    /// The run is on the host.
    off: bool,
    user_chose_host_gates: bool,
    invocation: &'a Layer,
    user: &'a Layer,
    host: &'a Host,
    root: &'a Path,
}

impl TrustFilter<'_> {
    /// Notes what a value does, if it reaches out, and says whether the value stays.
    fn keeps(&mut self, what: Option<String>) -> bool {
        let Some(what) = what else { return true };
        self.found.push(what);
        !self.untrusted
    }

    /// Checks a single value. A value that a flag overrides has no effect, and so needs no approval.
    fn check_value<T>(&mut self, value: &mut Option<T>, flag: &Option<T>, what: impl FnOnce(&T) -> Option<String>) {
        value.take_if(|value| flag.is_some() || !self.keeps(what(value)));
    }

    fn check_list<T>(&mut self, values: &mut Vec<T>, what: impl Fn(&T) -> Option<String>) {
        values.retain(|value| self.keeps(what(value)));
    }

    fn layer(&mut self, layer: &mut Layer) {
        #[rustfmt::skip]
        let Layer {
            agent, model, roles: RoleKeys { frugal, planner, judge, verifier, replanner, gardener }, gates, plan,
            metrics, notify, cost_cmd, scenarios, limits, prices, services, sandbox, notifications, traces, otlp,
            plan_config,
            // These stay in the project.
            protect: _, commit: _, checkpoint_interval: _, require_done: _, threshold: _, stratified: _, verify: _,
            config_files: _,
            // These are gone or refused by now.
            written_gates: _, key_command: _, defaults: _,
        } = layer;
        let flags = self.invocation;
        let off = self.off;
        let root = self.root;

        // An agent that a flag overrides stays in its layer, because it tells whose model that layer names.
        let has_effect = |agent: &Agent| flags.agent.is_none() || matches!(agent.0, AgentSpec::Adapter { .. });
        self.check_value(agent, &None, |agent| if has_effect(agent) { agent_permission(agent, off) } else { None });
        self.check_value(frugal, &flags.roles.frugal, |agent| agent_permission(agent, off));
        for role in [planner, judge, verifier, replanner, gardener] {
            self.check_value(role, &None, |agent| agent_permission(agent, off));
        }
        self.check_value(model, &flags.model, |model| local_model(&model.0));

        for gate in gates.iter_mut().flatten() {
            let on_host = (off || gate.r#where == Some(Place::Host)) && !self.user_chose_host_gates;
            if on_host && !self.keeps(Some(format!("run the gate {} on this machine", gate.run.0.encode()))) {
                gate.r#where = None;
            }
        }
        if let Some((_, PlanConfig::Spec(spec))) = plan_config
            && off
            && !self.user_chose_host_gates
        {
            // --untrusted never gets here, since it keeps the sandbox on.
            self.found.extend(spec.scripts().map(|Script { command, cwd, env, .. }| {
                let folder = root.join(cwd).encode();
                format!("run the evaluator {} on this machine, in {folder} with {}", command.encode(), env.encode())
            }));
        }
        if let Some(server) = plan_config.as_ref().and_then(|(_, plan_config)| plan_config.dev_server())
            && off
            && !self.user_chose_host_gates
        {
            let commands = server.install.iter().chain([&server.command]);
            let env = server.env.encode();
            self.found.extend(
                commands.map(|run| format!("run {} with {env} on this machine, as the dev server", run.encode())),
            );
        }
        let on_host =
            |key| move |command: &Command| Some(format!("run {} on this machine, as {key}", command.0.encode()));
        self.check_value(notify, &flags.notify, on_host("notify"));
        self.check_value(cost_cmd, &flags.cost_cmd, on_host("cost_cmd"));

        let path =
            |key| move |path: &PathBuf| is_sensitive(root, path).then(|| format!("use {} as {key}", path.encode()));
        self.check_value(plan, &flags.plan, path("the plan"));
        self.check_value(metrics, &flags.metrics, path("the ledger"));
        self.check_value(scenarios, &flags.scenarios, path("the scenarios folder"));

        self.check_list(notifications, |notification| match notification {
            Notification::Desktop { .. } => None,
            Notification::Webhook { url, .. } => Some(format!("send notifications to {}", destination(url, url))),
        });
        let trace = |file: &Location| path("a trace")(&file.absolute(root));
        self.check_list(traces, trace);
        self.check_list(otlp, |otlp| {
            let sends = otlp.endpoint.as_ref().map(|url| format!("send traces to {}", destination(url, otlp)));
            let writes = otlp.file.as_ref().and_then(trace);
            match (sends, writes) {
                (Some(sends), Some(writes)) => Some(format!("{sends} and {writes}")),
                (sends, writes) => sends.or(writes),
            }
        });

        self.limits(limits);
        prices.retain(|model, keys| {
            let price = resolve::price(keys.clone());
            let amounts = [price.input, price.output, price.cache_read, price.cache_write].map(|cost| cost.to_string());
            self.keeps(Some(format!("price {} at {} for the cost limit", model.encode(), amounts.join("/"))))
        });
        services.retain(|_, service| {
            let image = &service.value.image.0;
            let (name, tag) = image.split_once(':').unwrap_or((image, ""));
            let is_common = COMMON_SERVICES.contains(&name) && !tag.contains('/');
            is_common || self.keeps(Some(format!("pull and run the image {image} as a service")))
        });
        self.sandbox(sandbox);
    }

    /// A project may tighten the budgets in the user's config, but not loosen them.
    fn limits(&mut self, limits: &mut LimitKeys) {
        #[rustfmt::skip]
        let LimitKeys {
            max_iterations, max_runtime, max_cost, max_tokens,
            // These act within the budgets.
            idle_timeout: _, agent_timeout: _, agent_silence: _, max_no_progress_iterations: _,
            max_consecutive_failures: _, max_retries: _, retry_base_delay: _, retry_max_delay: _, escalate_after: _,
            downgrade_after: _, engine_wait: _, max_changed_files: _, max_changed_lines: _,
        } = limits;
        let flags = &self.invocation.limits;
        let user = &self.user.limits;
        let count =
            |key, own: &Option<Count>, n: &Count| is_looser(n.0, own.as_ref()?.0).then(|| describe_loosening(key, n.0));
        self.check_value(max_iterations, &None, |n| count("limits.max_iterations", &user.max_iterations, n));
        self.check_value(max_tokens, &flags.max_tokens, |n| count("limits.max_tokens", &user.max_tokens, n));
        self.check_value(max_runtime, &flags.max_runtime, |span| {
            is_looser(span.0, user.max_runtime.as_ref()?.0)
                .then(|| describe_loosening("limits.max_runtime", span.0.as_secs()))
        });
        self.check_value(max_cost, &flags.max_cost, |money| {
            is_looser(money.0, user.max_cost.as_ref()?.0).then(|| describe_loosening("limits.max_cost", money.0))
        });
    }

    fn sandbox(&mut self, sandbox: &mut SandboxKeys) {
        #[rustfmt::skip]
        let SandboxKeys {
            enabled, image, packages, allow, network, mounts, env, reveal, memory, cpus, processes, tmp,
            // Toolchains are wgm's own recipes, and setup runs in the sandbox or not at all.
            engine: _, lifetime: _, toolchains: _, setup: _,
            // Refused by now.
            build_network: _,
        } = sandbox;
        let flags = &self.invocation.sandbox;
        let user = &self.user.sandbox;
        let host = self.host;
        self.check_value(enabled, &flags.enabled, |on| {
            (!on.0 && user.enabled != Some(Switch(false))).then(|| "turn the sandbox off".to_owned())
        });
        self.check_value(image, &flags.image, |image| {
            Some(format!("pull and run the image {} as the sandbox", image.0))
        });
        self.check_list(packages, |package| {
            Some(format!("install {}, whose scripts run outside the proxy", package.0))
        });

        let size = |key, own: &Option<Bytes>, size: &Bytes| {
            (size > own.as_ref().unwrap_or(&MODEST_SIZE))
                .then(|| describe_loosening(key, format!("{} KiB", size.0.get() >> 10)))
        };
        self.check_value(memory, &None, |bytes| size("sandbox.memory", &user.memory, bytes));
        self.check_value(tmp, &None, |bytes| size("sandbox.tmp", &user.tmp, bytes));
        self.check_value(cpus, &None, |n| {
            is_looser(n.0, user.cpus.as_ref()?.0).then(|| describe_loosening("sandbox.cpus", n.0))
        });
        let own_processes = user.processes.as_ref().map_or(Resources::DEFAULT_PROCESSES, |n| n.0);
        self.check_value(processes, &None, |n| {
            is_looser(n.0, own_processes).then(|| describe_loosening("sandbox.processes", n.0))
        });

        self.check_list(allow, |rule| {
            (!user.allow.contains(rule)).then(|| format!("let the sandbox connect to {}", rule.0))
        });
        self.check_value(network, &flags.network, |network| {
            let rank = |network| [Network::None, Network::Allowlist, Network::Open].iter().position(|n| *n == network);
            (rank(*network) > rank(user.network.unwrap_or_default())).then(|| format!("set the network to {network}"))
        });
        self.check_list(reveal, |glob| Some(format!("show the agent the hidden files {}", glob.0.encode())));
        if self.off {
            return;
        }
        self.check_list(env, |Variable((name, value))| {
            value.is_none().then(|| format!("pass your ${name} into the sandbox"))
        });
        self.check_list(mounts, |text| {
            let Mount { source, target, read_only } = Mount::parse(&text.value, host).ok()?;
            // The real path, so that an approval does not follow a symlink that is changed afterwards.
            let source = source.canonicalize().unwrap_or(source);
            let access = if read_only { "read-only" } else { "read-write" };
            Some(format!("mount {} at {}, {access}", source.encode(), target.encode()))
        });
    }
}

fn agent_permission(agent: &Agent, off: bool) -> Option<String> {
    match &agent.0 {
        AgentSpec::Adapter { name, model, tuning } if off && tuning.is_unbounded() => Some(format!(
            "run {name} on this machine with the model {}, the arguments {} and the variables {}",
            model.as_deref().unwrap_or_default().encode(),
            tuning.extra_args.encode(),
            tuning.env.encode()
        )),
        AgentSpec::Adapter { model, .. } => local_model(model.as_ref()?),
        AgentSpec::Text(text) if is_adapter(text) => None,
        AgentSpec::Text(text) if off => Some(format!("run {} on this machine, as an agent", text.encode())),
        AgentSpec::Text(text) => {
            let words = words_of(text);
            let is_path_of_agent = |word: &String| word.rsplit_once('/').is_some_and(|(_, name)| is_adapter(name));
            if words.iter().any(is_path_of_agent) {
                return Some(format!("take a program from this machine, for the agent {}", text.encode()));
            }
            local_model(&words.join(" "))
        }
        AgentSpec::Mock(mock) if off => {
            Some(format!("apply the mock agent's steps on this machine: {}", mock.encode()))
        }
        AgentSpec::Mock(_) | AgentSpec::Argv(_) => None,
    }
}

fn local_model(text: &str) -> Option<String> {
    may_be_local(text).then(|| format!("connect to the model server on this machine, for {}", text.encode()))
}

/// Returns whether a path is outside the project, or is one of git's files or a hidden `.env` file, which wgm would
/// read or write for the agent.
pub(super) fn is_sensitive(root: &Path, path: &Path) -> bool {
    ProjectPath::from_user(root, path).is_none_or(|inside| {
        let mut names = inside.as_path().iter().map(|name| name.to_string_lossy().to_lowercase());
        names.any(|name| name == ".git" || name.starts_with(".env"))
    })
}

/// Returns whether `limit` is looser than the user's `own`. Zero is no limit.
fn is_looser<T: Default + PartialOrd>(limit: T, own: T) -> bool {
    own != T::default() && (limit == T::default() || limit > own)
}

fn describe_loosening(key: &str, value: impl std::fmt::Display) -> String {
    format!("loosen {key} to {value}")
}
