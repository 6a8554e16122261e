//! Keys that are told by their shape. A report is passed around, and the journal lacks only the secrets that its run knew.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

const SHAPES: [&str; 9] = [
    r"sk-[\w-]{20,}",
    r"gh[pousr]_\w{30,}",
    r"github_pat_\w{30,}",
    r"glpat-[\w-]{20,}",
    r"xox[abprs]-[\w-]{20,}",
    r"xai-\w{30,}",
    r"AKIA[A-Z0-9]{16}",
    r"AIza[\w-]{35}",
    r"eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}",
];

static ANY_SHAPE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&format!(r"(?-u)\b({})", SHAPES.join("|"))).ok());

/// Replaces everything in `text` that has the shape of a key with `[redacted]`.
pub(super) fn mask(text: &mut String) {
    if let Some(pattern) = ANY_SHAPE.as_ref()
        && let Cow::Owned(masked) = pattern.replace_all(text, "[redacted]")
    {
        *text = masked;
    }
}
