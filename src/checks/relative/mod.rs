//! Gates that may be red, as long as nothing new fails.
