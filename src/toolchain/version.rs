//! Version numbers and ranges. A version holds nothing but numbers, which is what makes it safe in a recipe.

use std::fmt;

/// A version of one to three numbers. With fewer than three it stands for a whole series.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Vec<u16>);

impl Version {
    /// Makes a version from its numbers, with the major one first.
    pub fn new(numbers: &[u16]) -> Self {
        Self(numbers.to_vec())
    }

    /// Reads `22`, `v22.1.0`, `22.x` and `3.12.*`.
    pub fn parse(text: &str) -> Option<Self> {
        let parts: Vec<_> = text.trim().trim_start_matches(['v', 'V']).split('.').collect();
        let wild = parts.iter().rev().take_while(|part| matches!(**part, "x" | "X" | "*")).count();
        let numbers: Vec<_> =
            parts[..parts.len() - wild].iter().map(|part| part.parse().ok()).collect::<Option<_>>()?;
        if (1..=3).contains(&numbers.len()) { Some(Self(numbers)) } else { None }
    }

    /// Returns the first number, such as 22 of `22.1.0`.
    pub fn major(&self) -> u16 {
        self.0.first().copied().unwrap_or_default()
    }

    /// Returns the series that the first `length` numbers name, such as `3.12` of `3.12.4`.
    pub fn series(&self, length: usize) -> Self {
        Self(self.0.iter().copied().take(length).collect())
    }

    fn filled(&self, with: u16) -> [u16; 3] {
        std::array::from_fn(|at| self.0.get(at).copied().unwrap_or(with))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(u16::to_string).collect::<Vec<_>>().join("."))
    }
}

/// A range as npm, Poetry or PEP 440 writes it: alternatives, each a list of conditions.
pub struct Range(Vec<Vec<(String, Version)>>);

impl Range {
    /// Reads a range such as `>=18 <22 || ^24`. It returns `None` if a version in it cannot be read.
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(conditions).collect::<Option<_>>().map(Self)
    }

    /// Pads the version of each `<=` with zeros, since in PEP 440 `<=3.12` ends at 3.12.0.
    pub fn padded(mut self) -> Self {
        for (operator, version) in self.0.iter_mut().flatten() {
            if operator == "<=" {
                version.0.resize(3, 0);
            }
        }
        self
    }

    /// Chooses the first of these series whose newest release is in the range, so that projects share a layer. Failing
    /// that, it chooses a version that the range names.
    pub fn choose(&self, series: &[&[u16]]) -> Option<Version> {
        let named = self.0.iter().flatten().map(|(_, version)| version.clone());
        let mut candidates = series.iter().map(|numbers| Version::new(numbers)).chain(named);
        candidates.find(|candidate| self.allows(candidate.filled(u16::MAX)))
    }

    fn allows(&self, release: [u16; 3]) -> bool {
        let holds = |(operator, version): &(String, Version)| {
            let low = version.filled(0);
            let high = version.filled(u16::MAX);
            let up_to_end_of = |length| (low..=version.series(length).filled(u16::MAX)).contains(&release);
            match operator.as_str() {
                ">=" => release >= low,
                ">" => release > low,
                "<=" => release <= high,
                "<" => release < low,
                "!=" => !up_to_end_of(3),
                "^" => up_to_end_of(1),
                "~" => up_to_end_of(2),
                "~=" => up_to_end_of(version.0.len() - 1),
                _ => up_to_end_of(3),
            }
        };
        self.0.iter().any(|conditions| conditions.iter().all(holds))
    }
}

fn conditions(text: &str) -> Option<Vec<(String, Version)>> {
    let text = text.split_once(" - ").map_or(text.to_owned(), |(low, high)| format!(">={low} <={high}"));
    let mut conditions = Vec::new();
    let mut operator = String::new();
    for word in text.split([' ', ',']).filter(|word| !matches!(*word, "" | "*" | "x")) {
        let number = word.trim_start_matches(['<', '>', '=', '!', '^', '~']);
        operator.push_str(&word[..word.len() - number.len()]);
        if !number.is_empty() {
            conditions.push((std::mem::take(&mut operator), Version::parse(number)?));
        }
    }
    Some(conditions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pythons_upper_bound_has_no_later_patch() {
        let range = Range::parse(">=3.9,<=3.12").unwrap().padded();
        assert_eq!(range.choose(&[&[3, 12], &[3, 11]]).unwrap().to_string(), "3.11");
    }

    #[test]
    fn a_range_gets_the_first_series_that_fits() {
        let node = |text| Range::parse(text)?.choose(&[&[24], &[26], &[22], &[20]]).map(|version| version.to_string());
        let cases = [
            ("*", "24"),
            (">= 18.17.0", "24"),
            ("^20.9 || ^22", "22"),
            (">=25", "26"),
            (">=18 <22", "20"),
            ("20.x", "20"),
            ("18 - 22", "22"),
            ("~22.3.1 || 16", "22.3.1"),
            ("20.11.1", "20.11.1"),
        ];
        for (range, chosen) in cases {
            assert_eq!(node(range).as_deref(), Some(chosen), "{range}");
        }
        assert_eq!(node("20; id"), None);

        let python = |text| Range::parse(text).unwrap().choose(&[&[3, 13], &[3, 12], &[3, 11]]).unwrap().to_string();
        for (range, chosen) in [
            ("~=3.11", "3.13"),
            ("~=3.11.2", "3.11"),
            (">=3.9, !=3.13.*", "3.12"),
            ("==3.12.*", "3.12"),
            ("^3.8", "3.13"),
        ] {
            assert_eq!(python(range), chosen, "{range}");
        }
    }
}
