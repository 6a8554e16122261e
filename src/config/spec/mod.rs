//! A loop spec, X.loop.yaml.
