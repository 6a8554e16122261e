//! A loop spec, X.loop.yaml.

#[derive(Clone, Debug)]
pub struct SpecSettings {
    pub name: String,
}
