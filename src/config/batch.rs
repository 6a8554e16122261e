//! A batch of loop specs, X.batch.yaml.
