//! The three renderings. Every value passes through its format's escape, so no template can forget one.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, HtmlEscape, UndefinedBehavior, Value, context};
use sha2::{Digest, Sha256};

use super::{RunReport, page};
use crate::error::{Context, Result};
use crate::text::{clip, fenced, plain};

const STYLE: &str = include_str!("templates/report.css");
const TEMPLATES: [(&str, &str); 3] = [
    ("report.html", include_str!("templates/report.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("report.md", include_str!("templates/report.md")),
];

/// A format in which a report can be rendered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Markdown,
    Html,
}

impl Format {
    /// Chooses the format by a file's extension, and JSON for any that is not Markdown's or HTML's.
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().as_encoded_bytes() {
            b"md" | b"markdown" => Self::Markdown,
            b"html" | b"htm" => Self::Html,
            _ => Self::Json,
        }
    }
}

impl RunReport {
    /// Returns the whole text of the report in a format.
    pub fn render(&self, format: Format) -> Result<String> {
        let rendered = match format {
            Format::Json => {
                return serde_json::to_string_pretty(self)
                    .map(|json| json + "\n")
                    .context(|| "cannot encode the report");
            }
            Format::Markdown => render_template("report.md", markdown_text, page::markdown_variables(self)?),
            Format::Html => {
                let style = safe(STYLE.to_owned());
                let style_hash = safe(STANDARD.encode(Sha256::digest(STYLE)));
                let escape = |text: &str| HtmlEscape(&without_controls(text)).to_string();
                render_template("report.html", escape, context! { style, style_hash, ..page::html_variables(self)? })
            }
        };
        rendered.context(|| "cannot render the report")
    }
}

/// Renders a template, and passes every text that is not marked as safe through `escape`.
fn render_template(name: &str, escape: fn(&str) -> String, variables: Value) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?;
    templates.set_syntax(syntax);
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    // It makes what a macro returns count as escaped already.
    templates.set_auto_escape_callback(|_| minijinja::AutoEscape::Html);
    templates.set_formatter(move |out, _, value| {
        let written = match value.as_str() {
            Some(text) if !value.is_safe() => out.write_str(&escape(text)),
            _ => write!(out, "{value}"),
        };
        Ok(written?)
    });
    templates.add_filter("fenced", |text: &str| safe(fenced(&without_controls(text))));
    templates.add_filter("prose", prose);
    templates.add_filter("duration", duration);
    templates.add_filter("dollars", |amount: f64| safe(dollars(amount)));
    templates.add_filter("figure", figure);
    templates.add_filter("local", local);
    templates.add_filter("clip", clip);
    templates
        .set_loader(|name| Ok(TEMPLATES.iter().find(|(known, _)| *known == name).map(|(_, text)| (*text).to_owned())));
    templates.get_template(name)?.render(variables)
}

fn safe(text: String) -> Value {
    Value::from_safe_string(text)
}

/// Returns the text with no control characters, and none that reverse the text around them.
fn without_controls(text: &str) -> String {
    plain(text).replace(|c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), "\u{fffd}")
}

/// wgm's messages put names between backticks. This splits such a text so that every second part is a name, and
/// leaves any other text whole.
fn parts(text: &str) -> Vec<&str> {
    let parts: Vec<_> = text.split('`').collect();
    let is_name = |part: &&str| !part.contains(['|', '@', '\n']);
    let has_pairs = parts.len() % 2 == 1 && parts.iter().skip(1).rev().skip(1).all(|part| !part.is_empty());
    if has_pairs && parts.iter().skip(1).step_by(2).all(is_name) { parts } else { vec![text] }
}

/// Returns the text as HTML, with names set as code.
fn prose(text: &str) -> Value {
    let part = |(at, part)| format!("{}{}{}", ["", "<code>"][at % 2], HtmlEscape(part), ["", "</code>"][at % 2]);
    safe(parts(&without_controls(text)).into_iter().enumerate().map(part).collect())
}

/// Returns the text as one line that Markdown shows as it is, wherever it stands, with names set as code.
pub fn markdown_text(text: &str) -> String {
    let line = without_controls(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let part = |(at, part)| if at % 2 == 1 { format!("`{part}`") } else { escape_markdown(part) };
    parts(&line).into_iter().enumerate().map(part).collect()
}

fn escape_markdown(line: &str) -> String {
    let line: Vec<char> = line.chars().collect();
    let digits = line.iter().take_while(|c| c.is_ascii_digit()).count();
    let mut escaped = String::new();
    for (at, c) in line.iter().copied().enumerate() {
        let before = at.checked_sub(1).map(|before| line[before]);
        let after = line.get(at + 1).copied();
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '#' | '$' => true,
            '_' => ![before, after].iter().all(|side| side.is_some_and(char::is_alphanumeric)),
            // These start a list, a rule or a heading's underline.
            '-' | '+' | '=' => at == 0,
            '.' | ')' => at == digits && at > 0 && after.is_none_or(|after| after == ' '),
            _ => false,
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
        // A word joiner keeps `@name` from calling anybody, and a bare address from becoming a link.
        let is_link = c == ':' && after == Some('/') || c == '.' && line[..at].ends_with(&['w'; 3]);
        if c == '@' || is_link {
            escaped.push('\u{2060}');
        }
    }
    escaped
}

/// Formats a time in its one or two largest units, such as `59.9 s` or `2 h 1 min`.
pub(super) fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        0 => format!("{milliseconds} ms"),
        1..60 => format!("{:.1} s", (milliseconds / 100) as f64 / 10.0),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60).replace(" 0 s", ""),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60).replace(" 0 min", ""),
    }
}

/// Formats an amount with two decimals, or with four if it is under ten cents and not zero.
pub(super) fn dollars(amount: f64) -> String {
    if amount == 0.0 || amount >= 0.1 { format!("${amount:.2}") } else { format!("${amount:.4}") }
}

/// Formats a number with its thousands set apart, and four significant digits of a fraction.
pub(super) fn figure(number: f64) -> String {
    let decimals = if number.fract() == 0.0 { 0 } else { (3 - number.abs().log10().floor() as i32).clamp(1, 12) };
    let text = format!("{:.*}", decimals as usize, number.abs());
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let sign = if number < 0.0 { "−" } else { "" };
    let fraction = fraction.trim_end_matches('0');
    format!("{sign}{}{}{fraction}", groups.join(","), if fraction.is_empty() { "" } else { "." })
}

fn local(time: &str) -> String {
    let zoned = |time: jiff::Timestamp| time.to_zoned_datetime(jiff::tz::TimeZone::system());
    time.parse().map(|time| zoned(time).strftime("%a %-d %b %Y, %H:%M %Z").to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_ordinary_text_is_not() {
        for (text, expected) in [
            ("IMPLEMENTATION_PLAN.md: 3.5 - (x)", "IMPLEMENTATION_PLAN.md: 3.5 - (x)"),
            ("- a|b\n\n# _c_ <i> ![d](e)", r"\- a\|b \# \_c\_ \<i\> !\[d\](e)"),
            ("12. `<x>` \x1b[2J\u{202e}", "12\\. `<x>` \u{fffd}"),
            ("`a``<b>`", r"\`a\`\`\<b\>\`"),
            ("`a|b`", r"\`a\|b\`"),
            ("@all https://www.a.b", "@\u{2060}all https:\u{2060}//www.\u{2060}a.b"),
        ] {
            assert_eq!(markdown_text(text), expected);
        }
    }

    #[test]
    fn figures_are_short_and_keep_what_tells_them_apart() {
        let figures = [0.0, 95.0, 1_234_567.0, -1234.56, 0.912_34, 0.000_012_345_6, 99.999_99].map(figure);
        assert_eq!(figures, ["0", "95", "1,234,567", "−1,234.6", "0.9123", "0.00001235", "100"]);
        assert_eq!([7, 59_999, 61_000, 7_260_000].map(duration), ["7 ms", "59.9 s", "1 min 1 s", "2 h 1 min"]);
    }
}
