//! Whether a spec's checks catch what they should: X.checks.yaml.
