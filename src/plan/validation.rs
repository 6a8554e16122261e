//! Picks the commands out of a task's `validation:` field. A file name or an expected output that is taken
//! for a command would refuse honest work for ever, so a doubtful span is left out.

use super::field::Field;
use super::lines::Kind;
use super::{is_among, opening, words};

pub(super) const LABELS: &[&str] = &["validation", "validations", "validation command", "validation commands"];

/// Programs that are usually run with no arguments, and so cannot be told from an identifier by their shape.
const BARE_PROGRAMS: &str = "ctest false jest just make mypy nox phpunit pyright pytest rake rspec tox true tsc";

const SHELLS: &[&str] = &["sh", "bash", "zsh", "shell", "console", "shell-session"];

pub(super) fn of_field(field: &Field) -> Vec<String> {
    let mut commands = in_prose(field.value);
    let mut introduction = field.value;
    for line in field.below {
        if let Kind::Code { language } = &line.kind {
            commands.extend(in_block(language, &line.text, opening(introduction)));
        } else {
            commands.extend(in_prose(&line.text));
            introduction = &line.text;
        }
    }
    commands
}

/// Returns the script in a fenced block, unless the block shows output or is in another language.
fn in_block(language: &str, code: &str, introduction: &str) -> Option<String> {
    let shows_output = words(introduction).any(|word| ["output", "prints", "expected"].contains(&word.as_str()));
    if !(SHELLS.contains(&language) || language.is_empty()) || shows_output || says_it_fails(introduction) {
        return None;
    }
    let prompted: Vec<_> = code.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    let script = if prompted.is_empty() { code.to_owned() } else { prompted.join("\n") };
    let first = script.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#'))?;
    let is_shell = !language.is_empty() || looks_like_command(first);
    (is_shell && script.lines().all(can_run_unattended) && !needs_server(&script)).then_some(script)
}

/// Returns the code spans of one line that are commands.
pub(super) fn in_prose(text: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let mut is_in_command_position = true;
    for (index, span) in spans(text).iter().enumerate() {
        // In "prints `a b` and `c d`", the second span is more of what the first one is.
        let continues_list =
            index > 0 && words(span.before).all(|word| word == "and") && !span.before.contains([';', '.']);
        if !continues_list {
            is_in_command_position = opens_clause(span.before);
        }
        let code = span.code.strip_prefix("$ ").unwrap_or(span.code);

        let own_clause = span.before.rsplit([',', ';', '.']).next().unwrap_or_default();
        let must_fail = says_it_fails(own_clause) || says_it_fails(span.after) || expects_no_match(code, span.after);
        // In "`make` from `web/`", the command alone would run in the wrong place.
        let needs_other_folder = [" from ", " in ", " inside "].iter().any(|word| span.after.starts_with(word));
        let is_command = is_in_command_position && looks_like_command(code);
        if is_command && can_run_unattended(code) && !must_fail && !needs_other_folder && !needs_server(code) {
            commands.push(code.to_owned());
        }
    }
    commands
}

/// A code span, with the prose between it and its neighbours.
struct Span<'a> {
    before: &'a str,
    code: &'a str,
    after: &'a str,
}

fn spans(mut text: &str) -> Vec<Span<'_>> {
    let mut spans = Vec::new();
    while let Some(start) = text.find('`') {
        let (before, opened) = text.split_at(start);
        let inside = opened.trim_start_matches('`');
        let Some((code, rest)) = inside.split_once(&opened[..opened.len() - inside.len()]) else { break };
        let after = rest.split('`').next().unwrap_or(rest);
        spans.push(Span { before, code: code.trim(), after });
        text = rest;
    }
    spans
}

/// Whether a span after this prose opens a clause or follows "run".
fn opens_clause(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '*', '_']);
    let Some(last_word) = words(before).last() else { return true };
    before.ends_with([',', ';', '.', '+', '&', ']']) || ["and", "then", "run", "execute"].contains(&last_word.as_str())
}

/// Whether code has the shape of a command line. A lone word has it only if it names a script or a well-known
/// program.
fn looks_like_command(code: &str) -> bool {
    let mut parts = code.trim_start_matches(['!', '(']).split_whitespace().skip_while(|part| is_assignment(part));
    let Some(program) = parts.next() else { return false };
    let is_name = program.starts_with(|c: char| c.is_ascii_lowercase() || "./".contains(c))
        && program.chars().all(|c| c.is_ascii_alphanumeric() || "./_-+".contains(c));
    let is_script = program.starts_with("./")
        || program.ends_with(".sh")
        || ((program.starts_with("bin/") || program.starts_with("scripts/")) && !program.contains('.'));
    match parts.next() {
        Some(argument) => (is_name || program == "[" || program == "[[") && !argument.starts_with('='),
        None if is_script => is_name,
        None => is_among(program, BARE_PROGRAMS),
    }
}

/// A command with a `<placeholder>` is a pattern, and a server or a watcher never ends.
fn can_run_unattended(command: &str) -> bool {
    let parts: Vec<_> = command.split_whitespace().take_while(|part| !part.starts_with('#')).collect();
    let is_placeholder =
        |part: &&str| *part == "..." || part.contains('…') || (part.starts_with('<') && part.ends_with('>'));
    let is_package_script = parts.iter().any(|part| ["npm", "pnpm", "yarn", "bun", "make"].contains(part));
    let starts_server =
        is_package_script && parts.last().is_some_and(|last| ["dev", "start", "serve", "watch"].contains(last));
    let never_ends = starts_server || parts.iter().any(|part| ["--watch", "--reload", "runserver"].contains(part));
    !parts.iter().any(is_placeholder) && (!never_ends || parts.contains(&"&") || parts.contains(&"timeout"))
}

/// Whether a script calls a local server, and starts nothing that could be it.
fn needs_server(script: &str) -> bool {
    let is_local = script.contains("localhost") || script.contains("127.0.0.1");
    is_local
        && script
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
            .all(|line| line.starts_with("curl "))
}

fn is_assignment(part: &str) -> bool {
    let is_variable = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    part.split_once('=').is_some_and(|(name, _)| is_variable(name))
}

/// Whether prose says that a command must fail. "Fails until the task is done" and "no errors" do not.
fn says_it_fails(prose: &str) -> bool {
    let words: Vec<_> = words(prose).collect();
    let has = |among: &[&str]| words.iter().any(|word| among.contains(&word.as_str()));
    let has_failing_code = words.windows(2).any(|pair| {
        ["exit", "exits", "code", "status", "with"].contains(&pair[0].as_str())
            && pair[1].parse::<u8>().is_ok_and(|code| code > 0)
    });
    let names_failure =
        has(&["fail", "fails", "failing", "error", "errors", "rejects", "rejected", "refuses", "refused"]);
    let is_excused = has(&["no", "not", "without", "zero", "0", "now", "until", "before", "passes"]);
    has_failing_code || has(&["nonzero"]) || prose.contains("non-zero") || (names_failure && !is_excused)
}

/// A search that finds nothing exits with 1.
fn expects_no_match(code: &str, prose: &str) -> bool {
    let is_search = code.split_whitespace().any(|part| ["grep", "rg"].contains(&part)) && !code.starts_with('!');
    is_search && words(prose).any(|word| ["no", "nothing", "none", "empty", "zero", "0"].contains(&word.as_str()))
}
