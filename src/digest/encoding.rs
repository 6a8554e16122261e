//! The text that a stored hash is made from.
//!
//! Approvals, a spec's seal and the names of some state files are hashes of this text, so it is a stored format. It
//! reads like Rust's `Debug` output, but a type spells out its own names here, and renaming a field changes no hash.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A value that can go into a stored hash. Its encoding must never change.
pub trait Encode {
    fn encode(&self) -> String;
}

/// Encodes a struct, as `Name { field: value }`.
pub fn record(name: &str, fields: &[(&str, &dyn Encode)]) -> String {
    let fields: Vec<_> = fields.iter().map(|(field, value)| format!("{field}: {}", value.encode())).collect();
    format!("{name} {{ {} }}", fields.join(", "))
}

/// Encodes a variant that holds one value, as `Name(value)`.
pub fn variant(name: &str, value: &(impl Encode + ?Sized)) -> String {
    format!("{name}({})", value.encode())
}

/// The standard library writes these plain values, and a test holds it to today's spelling.
macro_rules! encode_plain_values {
    ($($kind:ty),*) => {$(
        impl Encode for $kind {
            fn encode(&self) -> String {
                format!("{self:?}")
            }
        }
    )*};
}

encode_plain_values!(bool, u8, usize, f64, str, String, Path, PathBuf, Duration);

impl<T: Encode + ?Sized> Encode for &T {
    fn encode(&self) -> String {
        T::encode(self)
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self) -> String {
        match self {
            Some(value) => variant("Some", value),
            None => "None".to_owned(),
        }
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self) -> String {
        let items: Vec<_> = self.iter().map(Encode::encode).collect();
        format!("[{}]", items.join(", "))
    }
}

impl<K: Encode, V: Encode> Encode for BTreeMap<K, V> {
    fn encode(&self) -> String {
        let entries: Vec<_> = self.iter().map(|(key, value)| format!("{}: {}", key.encode(), value.encode())).collect();
        format!("{{{}}}", entries.join(", "))
    }
}

impl<A: Encode, B: Encode> Encode for (A, B) {
    fn encode(&self) -> String {
        format!("({}, {})", self.0.encode(), self.1.encode())
    }
}

impl<A: Encode, B: Encode, C: Encode> Encode for (A, B, C) {
    fn encode(&self) -> String {
        format!("({}, {}, {})", self.0.encode(), self.1.encode(), self.2.encode())
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn plain_values_keep_their_spelling() {
        let text = "it's \"é\"\\\n\t\0\u{7f}\u{301}\u{200b}✅";
        let spelling = r#""it's \"é\"\\\n\t\0\u{7f}\u{301}\u{200b}✅""#;
        assert_eq!(text.encode(), spelling);
        assert_eq!(Path::new(text).encode(), spelling);
        assert_eq!(Path::new(OsStr::from_bytes(b"a\xff")).encode(), r#""a\xFF""#);
        assert_eq!(vec![1.0, 0.25, -0.0, 1e21, 1e-7].encode(), "[1.0, 0.25, -0.0, 1e21, 1e-7]");
        assert_eq!([5, 1500, 90_000].map(Duration::from_millis).to_vec().encode(), "[5ms, 1.5s, 90s]");
    }

    #[test]
    fn containers_keep_their_spelling() {
        let map = BTreeMap::from([("a", Some(true)), ("b", None)]);
        let encoded = record("Name", &[("map", &map), ("pair", &(1_u8, Vec::<u8>::new()))]);
        assert_eq!(encoded, r#"Name { map: {"a": Some(true), "b": None}, pair: (1, []) }"#);
    }
}
