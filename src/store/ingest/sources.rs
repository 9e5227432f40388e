//! From `INPUT` arguments to the files that need reading.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;

use arrow::array::RecordBatch;

use super::decode::Outcome;
use super::{Ingest, IngestReport};
use crate::storage::{Input, Location, Object, Source};
use crate::store::sort::Place;
use crate::store::{Context, Result, Selection, Store, StoreError, manifest, transaction};

/// Something that holds jobs. Rows of one of these never count as repeats of each other.
pub(super) struct File {
    pub content: Content,
    /// Whether the user named it, as against a folder or pattern that holds it.
    pub named: bool,
    /// Which argument led to it.
    input: usize,
}

pub(super) enum Content {
    Log(Source),
    Store(Store),
    /// Batches that the caller makes, to be taken once.
    Batches {
        name: String,
        cores: Option<f64>,
        batches: Mutex<Option<Batches>>,
    },
}

type Batches = Box<dyn Iterator<Item = RecordBatch> + Send>;

/// What the arguments name.
pub(super) struct Found {
    inputs: Vec<String>,
    files: Vec<File>,
    /// Stores that lie inside an input folder, and are left out.
    nested: Vec<String>,
}

/// The files that are new to the store, or have changed.
pub(super) struct Pending {
    pub files: Vec<File>,
    /// Arguments that have led to no log yet, by their number.
    barren: BTreeMap<usize, String>,
}

impl File {
    /// One that no argument led to.
    pub(super) fn new(content: Content, named: bool) -> Self {
        Self { content, named, input: 0 }
    }

    pub(super) fn name(&self) -> String {
        match &self.content {
            Content::Log(source) => source.name(),
            Content::Store(store) => store.root.to_string(),
            Content::Batches { name, .. } => name.clone(),
        }
    }

    pub(super) fn url(&self) -> String {
        match &self.content {
            Content::Log(source) => {
                source.object().map_or("-".to_owned(), |file| file.location.url())
            }
            Content::Store(store) => store.root.url(),
            Content::Batches { name, .. } => name.clone(),
        }
    }

    pub(super) fn version(&self) -> Option<String> {
        match &self.content {
            Content::Log(source) => source.object().map(Object::version),
            Content::Store(store) => Some(store.manifest.write_id.clone()),
            Content::Batches { .. } => None,
        }
    }

    pub(super) fn bytes(&self) -> Option<u64> {
        match &self.content {
            Content::Log(source) => source.object().map(|file| file.meta.size),
            Content::Store(store) => Some(store.parts().iter().map(|part| part.file.bytes).sum()),
            Content::Batches { .. } => None,
        }
    }
}

/// Lists the inputs. Nothing that lies in the `output` is one.
pub(super) fn find(
    context: &Context,
    inputs: &[String],
    output: Option<&Location>,
) -> Result<Found> {
    let mut found = Found { inputs: inputs.to_vec(), files: Vec::new(), nested: Vec::new() };
    for (input, name) in inputs.iter().enumerate() {
        let members = match context.storage.find(name)? {
            Input::One(source) => {
                found.files.push(File { content: Content::Log(source), named: true, input });
                continue;
            }
            Input::Folder(folder) => match Store::open(&folder)? {
                Some(_) if output.is_some_and(|output| output.url() == folder.url()) => {
                    return Err(StoreError::InputIsOutput { store: name.clone() });
                }
                Some(store) => {
                    found.files.push(File { content: Content::Store(store), named: true, input });
                    continue;
                }
                None => folder.list()?,
            },
            Input::Matches(files) => files,
        };
        found.add_members(members, input, output);
    }
    if found.files.len() >= Place::MAX_SOURCES {
        let what = format!("an input of {} files", found.files.len());
        return Err(StoreError::Limit { what, limit: "4 million files in one run" });
    }
    Ok(found)
}

impl Found {
    pub(super) fn batches(name: &str, cores: Option<f64>, batches: Batches) -> Self {
        let content =
            Content::Batches { name: name.to_owned(), cores, batches: Some(batches).into() };
        let files = vec![File::new(content, true)];
        Self { inputs: vec![name.to_owned()], files, nested: Vec::new() }
    }

    /// A store in a folder of logs was most likely made from them, perhaps by a simulation.
    fn add_members(&mut self, members: Vec<Object>, input: usize, output: Option<&Location>) {
        for file in members {
            let path = file.location.to_string();
            let start = path.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
            let (root, inside) = path.split_at(start);
            if transaction::written_for(inside).is_none()
                && manifest::generation_of(inside).is_none()
            {
                let content = Content::Log(Source::Object(file));
                self.files.push(File { content, named: false, input });
            } else if output.is_none_or(|output| file.location.below(output).is_none())
                && self.nested.last().is_none_or(|last| last != root)
            {
                self.nested.push(root.to_owned());
            }
        }
    }

    pub(super) fn only_store(&self) -> Option<&Store> {
        match &self.files[..] {
            [File { content: Content::Store(store), .. }] if self.inputs.len() == 1 => Some(store),
            _ => None,
        }
    }

    pub(super) fn pending(
        self,
        ingest: &Ingest,
        base: Option<&Store>,
        report: &mut IngestReport,
    ) -> Result<Pending> {
        let why = "it is a store; name it by itself to read it";
        report.skipped.extend(self.nested.iter().map(|root| format!("{root}: {why}")));
        let mut pending =
            Pending { files: Vec::new(), barren: self.inputs.into_iter().enumerate().collect() };
        let known = base.iter().flat_map(|store| &store.manifest.sources);
        let known: HashMap<&str, _> = known.map(|source| (source.url.as_str(), source)).collect();
        let (options, selection) = (ingest.options.describe(), describe(&ingest.selection));
        let mut seen = HashSet::new();
        for file in self.files {
            let (url, version) = (file.url(), file.version());
            let before = known.get(url.as_str());
            if let (Some(before), Some(base), Content::Log(_)) = (before, base, &file.content)
                && version.is_some()
                && before.options != options
            {
                return Err(StoreError::OptionsDiffer {
                    file: file.name(),
                    store: base.root.to_string(),
                    before: flags(&before.options),
                    now: flags(&options),
                });
            }
            let unchanged = before.is_some_and(|before| {
                version.is_some()
                    && before.version == version
                    && (before.selection.is_none() || before.selection == selection)
            });
            let repeated = version.is_some() && !seen.insert(url);
            if unchanged || repeated {
                report.unchanged += u64::from(!repeated);
                pending.barren.remove(&file.input);
            } else {
                pending.files.push(file);
            }
        }
        if let Some((_, input)) =
            pending.barren.first_key_value().filter(|_| pending.files.is_empty())
        {
            let skipped = self.nested.first().map(|root| format!(" (skipped {root}: {why})"));
            return Err(StoreError::NoLogs {
                input: input.clone(),
                skipped: skipped.unwrap_or_default(),
            });
        }
        Ok(pending)
    }
}

impl Pending {
    pub(super) fn check_each_input_had_a_log(&self, outcomes: &[Outcome]) -> Result<()> {
        let mut barren: BTreeMap<_, _> =
            self.barren.iter().map(|(n, name)| (n, (name, None))).collect();
        for (file, outcome) in self.files.iter().zip(outcomes) {
            match (outcome, barren.get_mut(&file.input)) {
                (Outcome::Skipped(why), Some((_, first @ None))) => {
                    *first = Some(format!(" (skipped {}: {why})", file.name()));
                }
                (Outcome::Skipped(_), _) => {}
                (Outcome::Read(_), _) => drop(barren.remove(&file.input)),
            }
        }
        barren.into_values().next().map_or(Ok(()), |(input, skipped)| {
            Err(StoreError::NoLogs { input: input.clone(), skipped: skipped.unwrap_or_default() })
        })
    }
}

/// The selection as text for the manifest, if it leaves anything out.
pub(super) fn describe(selection: &Selection) -> Option<String> {
    let terms = [
        selection.window.from.map(|from| format!("from {from}")),
        selection.window.to.map(|to| format!("to {to}")),
        selection.filter.as_ref().map(|filter| format!("where {filter}")),
    ];
    terms.into_iter().flatten().reduce(|text, term| format!("{text} {term}"))
}

fn flags(options: &BTreeMap<String, String>) -> String {
    let flags =
        options.iter().map(|(name, value)| format!("--{} {value}", name.trim_start_matches('-')));
    flags.reduce(|text, flag| format!("{text} {flag}")).unwrap_or("no decoding options".to_owned())
}
