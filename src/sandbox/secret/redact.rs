//! Removes known secrets from text, also when one is split between two reads.

use std::sync::{Arc, PoisonError, RwLock};

use memchr::memmem::Finder;

use super::Secret;

const MASK: &[u8] = b"[redacted]";

/// Anything shorter is a stand-in such as `ollama` or `x`, and masking it would garble ordinary output.
const MIN_LEN: usize = 8;

/// Masks the secrets of a run in text. Clones and streams share them, including those added later.
#[derive(Clone, Debug, Default)]
pub struct Redactor(Arc<RwLock<Known>>);

#[derive(Default)]
struct Known(Vec<Finder<'static>>);

impl std::fmt::Debug for Known {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} patterns", self.0.len())
    }
}

impl Redactor {
    /// Masks this secret from now on, also as it is written inside a JSON string. One under 8 bytes is ignored.
    pub fn add(&self, secret: &Secret) {
        let text = secret.expose().trim();
        if text.len() < MIN_LEN {
            return;
        }
        let json = serde_json::Value::from(text).to_string();
        let json = &json[1..json.len() - 1];
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        for form in [text, json, &json.replace('/', "\\/")] {
            if known.0.iter().all(|finder| finder.needle() != form.as_bytes()) {
                known.0.push(Finder::new(form).into_owned());
            }
        }
    }

    /// Returns `text` with `[redacted]` in place of each known secret.
    pub fn redact(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.stream().advance(text.as_bytes(), true)).into_owned()
    }

    /// Makes a redactor for one stream of bytes. Each stream needs its own, since it remembers the tail of the last
    /// chunk.
    pub fn stream(&self) -> RedactStream {
        RedactStream { redactor: self.clone(), held: Vec::new(), masked: 0 }
    }
}

impl Known {
    /// Where the longest tail starts that more bytes could turn into a secret.
    fn undecided_from(&self, text: &[u8]) -> usize {
        let from = |secret: &[u8]| {
            let window = (text.len() + 1).saturating_sub(secret.len());
            let starts = memchr::memchr_iter(*secret.first()?, &text[window..]);
            starts.map(|at| window + at).find(|&at| secret.starts_with(&text[at..]))
        };
        self.0.iter().filter_map(|finder| from(finder.needle())).min().unwrap_or(text.len())
    }

    /// Every occurrence that starts before `limit`, in order. Overlapping ones count, or part of one would be left.
    fn occurrences(&self, text: &[u8], limit: usize) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        for finder in &self.0 {
            let mut from = 0;
            while let Some(start) = finder.find(&text[from..]).map(|at| from + at).filter(|&start| start < limit) {
                found.push((start, start + finder.needle().len()));
                from = start + 1;
            }
        }
        found.sort_unstable();
        found
    }
}

/// Masks secrets in a stream of bytes. Its output is the same however the input is cut into chunks.
pub struct RedactStream {
    redactor: Redactor,
    held: Vec<u8>,
    /// How much of `held` a mask that was already written stands for.
    masked: usize,
}

impl RedactStream {
    /// Returns all that is safe to show. Only a tail that could be the start of a secret is held back.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.advance(chunk, false)
    }

    /// Returns what was held back, at the end of the stream.
    pub fn finish(&mut self) -> Vec<u8> {
        self.advance(&[], true)
    }

    fn advance(&mut self, chunk: &[u8], last: bool) -> Vec<u8> {
        let joined;
        let text = if self.held.is_empty() {
            chunk
        } else {
            joined = [&self.held, chunk].concat();
            &joined
        };
        let known = self.redactor.0.read().unwrap_or_else(PoisonError::into_inner);
        let decided = if last { text.len() } else { known.undecided_from(text) };
        let mut output = Vec::with_capacity(decided);
        let mut done = self.masked;
        for (start, end) in known.occurrences(text, decided) {
            if start >= done {
                output.extend_from_slice(&text[done..start]);
                output.extend_from_slice(MASK);
            }
            done = done.max(end);
        }
        output.extend_from_slice(&text[done.min(decided)..decided]);
        self.masked = done.saturating_sub(decided);
        self.held = text[decided..].to_vec();
        output
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn knowing(secrets: &[impl AsRef<str>]) -> Redactor {
        let redactor = Redactor::default();
        secrets.iter().for_each(|secret| redactor.add(&Secret::new(secret.as_ref())));
        redactor
    }

    #[test]
    fn only_a_possible_start_is_held_back() {
        let mut stream = knowing(&["sk-live-123456"]).stream();
        assert_eq!(stream.push(b"working... "), b"working... ");
        assert_eq!(stream.push(b"key sk-li"), b"key ");
        assert_eq!(stream.push(b"ve-123456"), b"[redacted]");
        assert_eq!(stream.push(b" sk-"), b" ");
        assert_eq!(stream.push(b"other sk"), b"sk-other ");
        assert_eq!(stream.finish(), b"sk");
    }

    #[test]
    fn a_secret_added_later_reaches_clones_and_open_streams() {
        let redactor = Redactor::default();
        let mut stream = redactor.stream();
        redactor.clone().add(&Secret::new("refreshed-token\n"));
        assert_eq!(stream.push(b"a refreshed-token."), b"a [redacted].");
        assert!(!format!("{redactor:?}").contains("refreshed"));
    }

    #[test]
    fn json_forms_are_masked_and_stand_ins_are_not() {
        let redactor = knowing(&["pa\"ss/wörd", "ollama", ""]);
        assert_eq!(
            redactor.redact(r#"ollama pa"ss/wörd pa\"ss/wörd pa\"ss\/wörd"#),
            "ollama [redacted] [redacted] [redacted]"
        );
    }

    /// The slow and obvious way.
    fn model(secrets: &[String], text: &str) -> String {
        let (mut output, mut covered) = (String::new(), 0);
        for (at, letter) in text.char_indices() {
            let end =
                secrets.iter().filter(|secret| text[at..].starts_with(*secret)).map(|secret| at + secret.len()).max();
            if at >= covered {
                output += &end.map_or(letter.to_string(), |_| "[redacted]".to_owned());
            }
            covered = covered.max(end.unwrap_or(0));
        }
        output
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        // Two letters make overlaps and false starts common.
        #[test]
        fn chunking_changes_nothing(
            secrets in prop::collection::vec("[ab]{8,11}", 1..4),
            parts in prop::collection::vec(("[ab ]{0,6}", 0..4usize, 0..16usize), 0..12),
            size in 1..20usize,
        ) {
            let text: String = parts.iter().map(|(filler, which, length)| {
                let secret = &secrets[which % secrets.len()];
                format!("{filler}{}", &secret[..secret.len().min(*length)])
            }).collect();
            let redactor = knowing(&secrets);
            let mut stream = redactor.stream();
            let mut output = Vec::new();
            for chunk in text.as_bytes().chunks(size) {
                output.extend(stream.push(chunk));
                let held = &stream.held;
                prop_assert!(secrets.iter().any(|secret| secret.len() > held.len() && secret.as_bytes().starts_with(held)));
            }
            output.extend(stream.finish());
            let output = String::from_utf8(output).unwrap();
            prop_assert!(secrets.iter().all(|secret| !output.contains(secret)));
            prop_assert_eq!(&output, &model(&secrets, &text));
            prop_assert_eq!(output, redactor.redact(&text));
        }
    }
}
