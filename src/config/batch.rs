//! A batch of loop specs, X.batch.yaml.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::Document;
use super::fields::{Field, Keys, Node};
use super::spec::{Overrides, Spec, read_file, version};
use crate::error::Result;
use crate::host::Host;
use crate::plan::dag::cycles;
use crate::text::named;

const MAX_ITEMS: usize = 1000;

/// Holds a batch file that has been read and checked. Its items have distinct names, and their needs form no cycle.
#[derive(Debug)]
pub struct Batch {
    pub name: String,
    /// Holds the batch file's absolute path.
    pub file: PathBuf,
    /// Limits how many items run at once.
    pub concurrency: NonZeroUsize,
    /// Is true if further items start after one has failed.
    pub continue_on_error: bool,
    pub items: Vec<Item>,
    pub warnings: Vec<String>,
}

/// Holds one loop spec of a batch, and what it waits for.
#[derive(Debug)]
pub struct Item {
    pub name: String,
    /// Gives the line at which the batch lists the item.
    pub line: u64,
    /// Holds the spec, with the item's `base` applied. A spec that cannot be read fails its item, and not the batch.
    pub spec: Result<Spec>,
    /// Lists the positions of the items that must succeed first.
    pub needs: Vec<usize>,
    /// Holds the item's own overrides, filled in from the batch's defaults.
    pub overrides: Overrides,
}

impl Batch {
    /// Returns whether a file is a batch, going by its name.
    pub fn is_named(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        matches!(name.rsplit_once('.'), Some((stem, "yaml" | "yml" | "json")) if stem.ends_with("batch"))
    }

    /// Reads and checks a batch file. `path` is as the user gave it. The error names every fault of the batch itself.
    pub fn open(path: &Path, host: &Host) -> Result<Self> {
        let (file, text) = read_file(path, host)?;
        let shown = path.display().to_string();
        let document = Document::new(&shown, &text);
        let reader = Reader { path, file: &file, document: &document, host };
        let (batch, warnings) =
            document.parse::<Node>()?.read(&document, |root| root.open_keys(|keys| reader.batch(keys)))?;
        Ok(Self { warnings, ..batch })
    }
}

struct Reader<'a> {
    path: &'a Path,
    file: &'a Path,
    document: &'a Document<'a>,
    host: &'a Host,
}

/// An item, with the fields that can be judged only beside the others.
struct Draft<'a> {
    item: Item,
    name: Field<'a>,
    needs: Vec<Field<'a>>,
}

impl Reader<'_> {
    fn batch(&self, keys: &Keys) -> Batch {
        version(keys.get("version"));
        let defaults = keys.section("defaults", overrides);
        let list = keys.get("items");
        let mut items = list.non_empty_items();
        if items.len() > MAX_ITEMS {
            list.fault(format!("a batch has at most {MAX_ITEMS} items, so split this one"));
            items.clear();
        }
        let concurrency = keys.get("concurrency").positive().and_then(|count| count.try_into().ok());
        Batch {
            name: keys.get("name").text().unwrap_or_else(|| self.path.display().to_string()),
            file: self.file.to_owned(),
            concurrency: concurrency.unwrap_or(NonZeroUsize::MIN),
            continue_on_error: keys.get("continueOnError").switch().unwrap_or(true),
            items: link(items.into_iter().map(|item| item.keys(|keys| self.item(item, keys, &defaults))).collect()),
            warnings: Vec::new(),
        }
    }

    fn item<'a>(&self, item: Field<'a>, keys: &Keys<'a>, defaults: &Overrides) -> Draft<'a> {
        let name = keys.get("name").required();
        let file = keys.get("spec");
        let inline = keys.get("inline");
        keys.get("description").text();
        if file.is_given() == inline.is_given() {
            item.fault("an item needs exactly one of `spec` and `inline`");
        }
        let spec = match file.non_blank_text() {
            Some(file) => Spec::open(&self.path.with_file_name(file), self.host),
            None => Spec::inline(inline.node(), self.document, self.file),
        };
        // A base on the command line needs no approval, and one in a file does.
        let mut overrides = overrides(keys).or(defaults);
        let base = overrides.base.take().map(|base| self.file.with_file_name(base));
        let spec = spec.map(|spec| spec.based_on(base));
        let line = item.line();
        let item = Item { name: name.non_blank_text().unwrap_or_default(), line, spec, needs: Vec::new(), overrides };
        Draft { item, name, needs: keys.get("needs").items() }
    }
}

fn overrides(keys: &Keys) -> Overrides {
    Overrides {
        base: keys.get("base").non_blank_text().map(Into::into),
        max_iterations: keys.get("maxIterations").positive(),
        baseline: keys.get("baseline").parse(),
        skip_preflight: keys.get("skipPreflight").switch(),
    }
}

/// Turns the names in `needs` into positions.
fn link(mut drafts: Vec<Draft>) -> Vec<Item> {
    let mut positions = HashMap::new();
    for (at, Draft { item, name, .. }) in drafts.iter().enumerate().filter(|(_, draft)| !draft.item.name.is_empty()) {
        if *positions.entry(item.name.clone()).or_insert(at) != at {
            name.fault(format!("two items are called `{}`", item.name));
        }
    }
    for (at, Draft { item, needs, .. }) in drafts.iter_mut().enumerate() {
        for (field, need) in needs.iter().filter_map(|field| Some((field, field.non_blank_text()?))) {
            match positions.get(&need) {
                None => field.fault(format!("`{}` needs `{need}`, which is no item of this batch", item.name)),
                Some(other) if *other == at => field.fault(format!("`{need}` needs itself")),
                Some(other) => item.needs.push(*other),
            }
        }
    }
    for cycle in cycles(&drafts.iter().map(|draft| draft.item.needs.clone()).collect::<Vec<_>>()) {
        let names: Vec<_> = cycle.iter().map(|at| &drafts[*at].item.name).collect();
        drafts[cycle[0]].name.fault(format!("these items need each other, in a cycle: {}", named(&names, ", ")));
    }
    drafts.into_iter().map(|draft| draft.item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::spec::Baseline;

    const SPEC: &str = "{name: s, requirements: r, driver: {uses: mock}, workspace: {dir: app}}";

    fn open(text: &str) -> (Host, Result<Batch>) {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(&root.path().canonicalize().unwrap(), &[]);
        for (path, text) in [("jobs/all.batch.yaml", text), ("jobs/specs/one.loop.yaml", SPEC)] {
            crate::workspace::write_atomic(&host.cwd.join(path), text).unwrap();
        }
        let batch = Batch::open(Path::new("jobs/all.batch.yaml"), &host);
        (host, batch)
    }

    #[test]
    fn an_item_beats_the_defaults_and_paths_start_at_the_batch() {
        let (host, batch) = open(&format!(
            "defaults: {{maxIterations: 3, baseline: false}}\nitems:\n\
             - {{name: a, spec: specs/one.loop.yaml, needs: [2], maxIterations: 7}}\n\
             - {{name: 2, inline: {SPEC}, base: ../elsewhere}}\n\
             - {{name: c, spec: missing.loop.yaml}}\n"
        ));
        let Batch { items, concurrency, continue_on_error, .. } = batch.unwrap();
        assert_eq!((concurrency.get(), continue_on_error, &items[0].needs[..]), (1, true, &[1][..]));
        let limits: Vec<_> = items.iter().map(|item| item.overrides.max_iterations.unwrap().get()).collect();
        assert_eq!((limits, items[0].overrides.baseline), (vec![7, 3, 3], Some(Baseline::Off)));
        let workspace = |at: usize| items[at].spec.as_ref().unwrap().workspace(&items[at].overrides, &host);
        assert_eq!([workspace(0), workspace(1)], ["jobs/specs/app", "elsewhere/app"].map(|path| host.cwd.join(path)));
        assert!(items[2].spec.as_ref().unwrap_err().to_string().contains("jobs/missing.loop.yaml"));
    }

    #[test]
    fn every_fault_is_named_with_its_line() {
        let text = "concurrency: 0\nitems:\n- {name: a, spec: x, needs: [b]}\n- {name: b, spec: x, needs: [a, b, z]}\n\
            - {name: a, spec: x}\n- {name: d}\n- {name: e, spec: x, need: [a]}\n";
        let error = open(text).1.unwrap_err().to_string();
        for expected in [
            ":1: `concurrency`: expected a whole number",
            ":3: these items need each other, in a cycle: a, b",
            ":4: `b` needs itself",
            ":4: `b` needs `z`, which is no item",
            ":5: two items are called `a`",
            ":6: an item needs exactly one of",
            ":7: unknown key `need`; did you mean `needs`?",
        ] {
            assert!(error.contains(expected), "no {expected:?} in {error}");
        }
        assert!(open("items: []").1.unwrap_err().to_string().contains("at least one item"));
    }
}
