//! The prices that an agent CLI's own totals have revealed.
//!
//! Claude Code streams tokens after each reply, but dollars only when the turn ends. These prices give the cost of a
//! turn that is still going, or that was cut off.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Price;
use crate::error::{Context, Result};
use crate::journal::{Cost, Store, Tokens};
use crate::workspace::{read_state, write_atomic};

const FILE: &str = "prices.json";
const MAX_MODELS: usize = 64;

/// Maps models' names to their prices. They are kept in the project's store, since not every run begins with a probe.
#[derive(Clone, Debug, Default)]
pub(super) struct LearnedPrices {
    by_model: BTreeMap<String, Price>,
}

impl LearnedPrices {
    /// Reads the prices in the store. A file that is missing or damaged holds no price, and the next finished turn
    /// replaces it.
    pub fn read(store: &Store) -> Self {
        let json = read_state(&path(store)).unwrap_or_default();
        Self { by_model: serde_json::from_slice(&json).unwrap_or_default() }
    }

    /// Records a model's price. A new model is ignored once [`MAX_MODELS`] are known.
    pub fn learn(&mut self, model: &str, price: Price) {
        if self.by_model.len() < MAX_MODELS || self.by_model.contains_key(model) {
            self.by_model.insert(model.to_owned(), price);
        }
    }

    /// Adds these prices to those in the store.
    pub fn save(&self, store: &Store) -> Result<()> {
        if self.by_model.is_empty() {
            return Ok(());
        }
        let stored = Self::read(store);
        let mut merged = self.clone();
        for (model, price) in &stored.by_model {
            if !self.by_model.contains_key(model) {
                merged.learn(model, *price);
            }
        }
        if merged.by_model == stored.by_model {
            return Ok(());
        }
        store.make()?;
        let json = serde_json::to_vec(&merged.by_model).context(|| "cannot encode the models' prices")?;
        write_atomic(&path(store), json)
    }

    /// Returns the cost of these tokens, if the model's price is known. A reply may name its model with a date that the
    /// CLI's totals leave out.
    pub fn cost(&self, model: &str, tokens: Tokens) -> Option<Cost> {
        let price = self.by_model.get(model).or_else(|| self.by_model.get(without_date(model)))?;
        Some(price.of(tokens))
    }
}

fn without_date(model: &str) -> &str {
    match model.rsplit_once('-') {
        Some((name, date)) if date.len() == 8 && date.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => model,
    }
}

fn path(store: &Store) -> PathBuf {
    store.folder().join(FILE)
}
