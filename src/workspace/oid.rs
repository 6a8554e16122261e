//! The name of an object in the snapshot store.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The id of an object. It is git's SHA-1 of it, so that the user's own objects can stand in for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Oid(pub [u8; 20]);

impl Oid {
    /// Reads an id from 40 hexadecimal digits.
    pub fn parse(hex: &str) -> Option<Self> {
        let mut bytes = [0; 20];
        for (at, byte) in bytes.iter_mut().enumerate() {
            *byte = u8::from_str_radix(hex.get(2 * at..2 * at + 2)?, 16).ok()?;
        }
        (hex.len() == 40).then_some(Self(bytes))
    }

    /// Returns where git keeps it under `objects`, when it is in no pack.
    pub fn loose_path(self) -> String {
        let mut path = self.to_string();
        path.insert(2, '/');
        path
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl From<Oid> for String {
    fn from(oid: Oid) -> Self {
        oid.to_string()
    }
}

impl TryFrom<String> for Oid {
    type Error = String;

    fn try_from(hex: String) -> Result<Self, String> {
        Self::parse(&hex).ok_or_else(|| format!("{hex:?} is not 40 hexadecimal digits"))
    }
}
