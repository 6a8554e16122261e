//! Short names, derived from content or from chance.

mod encoding;

use std::hash::{BuildHasher, RandomState};

pub use encoding::{Encode, record, variant};
use sha2::{Digest, Sha256};

/// The first 64 bits of the SHA-256, in hex: enough to tell recipes or folders apart.
pub fn short(content: impl AsRef<[u8]>) -> String {
    Sha256::digest(content)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// 64 bits in hex, from the system's randomness, so that no agent can guess them.
pub fn token() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
