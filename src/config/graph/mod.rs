//! A feature graph's settings, from ralph.config.json.
