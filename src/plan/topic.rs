//! What a heading or a label says about the lines under it.

use super::{is_among, opening, words};

/// Words for the document itself, whose status is not a task's.
const DOCUMENT_WORDS: &str = "status document doc metadata meta info information overview summary introduction about \
    context background progress state snapshot details notes note conclusion executive";

/// Words for the parts of a description, where a tick is a bullet point and a numbered step is no order to work.
const DESCRIPTION_WORDS: &str = "acceptance criteria success exit definition tests test testing validation \
    verification metrics goal goals objectives benefits advantages pros cons features requirements deliverables \
    scope principles constraints assumptions risks decisions expected outcome outcomes results example examples usage \
    flow workflow files areas dependencies prerequisites checkpoint depends questions start started guide scenarios future";

const FILLER_WORDS: &str = "the a of for by on and in out non to key current overall project plan implementation \
    completion technical design phase done user data quick cases write open resolved getting work enhancements improvements";

/// `Later`, `3. Later` and `Later (nice to have)` are, but `Later stages of the parser` is not.
pub(super) fn is_later(heading: &str) -> bool {
    let name = heading.split(['(', '/', ':', '—', '–', '-', ',']).next().unwrap_or(heading);
    let is_filler =
        |word: &str| is_among(word, "for work tasks ideas items") || word.chars().all(|c| c.is_ascii_digit());
    words(name).filter(|word| !is_filler(word)).eq(["later"])
}

/// Whether the text introduces a list of what each status or symbol means.
pub(super) fn is_legend(label: &str) -> bool {
    let is_name = |word: &str| is_among(word, "legend key statuses symbols markers values definitions conventions");
    let label = before_details(label);
    let names_statuses = words(label).any(|word| is_among(&word, "legend status statuses markers checkbox"));
    let is_qualifier = |word: &str| is_among(word, "status task progress checkbox and priority");
    (names_statuses || words(label).eq(["key"])) && consists_of(label, is_name, is_qualifier)
}

/// Whether a heading is `Implementation plan`, `Tasks` or the like.
pub(super) fn names_plan(heading: &str) -> bool {
    let is_name = |word: &str| is_among(word, "plan tasks roadmap todo backlog");
    consists_of(before_details(heading), is_name, |word| is_among(word, FILLER_WORDS))
}

/// Whether a heading is marked as work for some other day, as `Phase 5 (future)` is.
pub(super) fn is_tentative(heading: &str) -> bool {
    let mut openers = opening(heading).split('(').skip(1).filter_map(|bracketed| words(bracketed).next());
    openers.any(|word| is_among(&word, "future optional later deferred stretch"))
}

/// Whether a heading such as `Document status` or `Overview` is about the plan as a whole.
pub(super) fn is_about_document(heading: &str) -> bool {
    consists_of(before_details(heading), |word| is_among(word, DOCUMENT_WORDS), |word| is_among(word, FILLER_WORDS))
}

/// Whether a heading or a label such as `Success criteria` or `Notes:` introduces a description.
pub(super) fn is_description(label: &str) -> bool {
    let is_name = |word: &str| is_among(word, DESCRIPTION_WORDS) || is_among(word, DOCUMENT_WORDS);
    consists_of(before_details(label), is_name, |word| is_among(word, FILLER_WORDS))
}

/// Whether the words after a number make a heading about the work, as in `Phase 2 notes`. `Phase 2: Notes` is the work.
pub(super) fn is_about_work(after_number: &str) -> bool {
    let is_name = |word: &str| is_among(word, "notes summary status success criteria results deliverables metrics");
    !after_number.trim_start().starts_with([':', '.', '—', '–'])
        && !after_number.starts_with(" -")
        && consists_of(before_details(after_number), is_name, |word| is_among(word, "completion acceptance exit"))
}

/// Whether a heading such as `Decision log` or `Loop notes` introduces records of the past.
pub(super) fn is_record(heading: &str) -> bool {
    words(before_details(heading)).last().is_some_and(|word| is_among(&word, "notes log history changelog decisions"))
}

/// Whether a `status:` describes the program's data or a decision, as in `status: 404` or `status: string`.
pub(super) fn is_other_status(value: &str) -> bool {
    let kinds = "string str text enum varchar int integer number bool boolean one accepted superseded";
    let is_http_code = |word: &str| word.len() == 3 && word.parse::<u16>().is_ok() && !value.contains('%');
    value.starts_with(['"', '\''])
        || words(value).next().is_none_or(|word| is_among(&word, kinds) || is_http_code(&word))
}

fn before_details(label: &str) -> &str {
    opening(label).trim_start_matches([':', ' ']).split([':', '(', '—']).next().unwrap_or(label)
}

/// Whether the text has at least one name, and nothing but names, fillers and numbers.
fn consists_of(text: &str, is_name: impl Fn(&str) -> bool, is_filler: impl Fn(&str) -> bool) -> bool {
    words(text).all(|word| is_name(&word) || is_filler(&word) || word.contains(char::is_numeric))
        && words(text).any(|word| is_name(&word))
}
