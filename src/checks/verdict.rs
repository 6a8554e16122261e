//! What the verifier answered.
