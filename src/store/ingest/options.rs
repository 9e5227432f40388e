//! The options that a store remembers from the logs that it has read.
//!
//! An attempt is identified by its cluster and its times. If one ingest read them otherwise than
//! the last, every job that both have would count twice.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use super::file::FileReading;
use crate::logs::LogOptions;
use crate::store::source::{IngestedSource, LABEL, ZONE, current_logs, only};
use crate::store::{Result, Store, StoreError};

/// What an ingest was not given, and took from the store.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RememberedOptions {
    /// Their values as text, by the names of the fields of [`LogOptions`].
    pub values: BTreeMap<String, String>,
}

type FormatAndOptions<'a> = (&'a str, &'a BTreeMap<String, String>);

/// Chooses the options for each file: those that were given, and for the rest those of the store.
pub(super) struct OptionChooser<'a> {
    given: &'a LogOptions,
    /// The entries of each file, in the order of reading.
    known: BTreeMap<&'a str, Vec<&'a IngestedSource>>,
    for_new_files: FileReading,
    /// What [`for_known_file`](Self::for_known_file) gave for each format and stored options.
    chosen: HashMap<FormatAndOptions<'a>, (Arc<LogOptions>, bool)>,
}

impl<'a> OptionChooser<'a> {
    pub(super) fn new(given: &'a LogOptions, sources: &'a [IngestedSource]) -> Result<Self> {
        let mut logs = current_logs(sources);
        let label = only(logs.iter().map(|log| log.label())).flatten();
        let label = given.cluster_name.as_deref().or(label);
        // The first log of a further cluster gets the zone that all others share.
        let shared =
            logs.last().copied().filter(|_| only(logs.iter().map(|log| log.zone())).is_some());
        logs.retain(|log| log.label() == label);
        let last = logs.last().copied().or(shared).map(|log| log.log_options()).transpose()?;
        let options = given.clone().or(LogOptions {
            timezone: last.and_then(|options| options.timezone),
            cluster_name: label.map(str::to_owned),
            ..LogOptions::default()
        });

        // The other options describe one format, and would be wrong for a log of another.
        let (mut preferred, mut formats) = (Vec::new(), BTreeSet::new());
        for log in logs.iter().rev().filter(|log| log.is_log() && formats.insert(&log.format)) {
            let own = options.clone().or(LogOptions { timezone: None, ..log.log_options()? });
            if own.to_map() != options.to_map() {
                preferred.push((log.format.clone(), own));
            }
        }
        let mut known = BTreeMap::<_, Vec<_>>::new();
        sources
            .iter()
            .for_each(|source| known.entry(source.url.as_str()).or_default().push(source));
        let for_new_files = FileReading {
            options: options.into(),
            preferred: preferred.into(),
            ..FileReading::default()
        };
        Ok(Self { given, known, for_new_files, chosen: HashMap::new() })
    }

    /// How the file at `url` was last read. If the name has served for the logs of several
    /// clusters, that is its last reading as the cluster that is now given.
    pub(super) fn earlier_reading(&self, url: &str) -> Option<&'a IngestedSource> {
        let (readings, label) = (self.known.get(url)?, self.given.cluster_name.as_deref());
        let alike = readings.iter().rfind(|source| label.is_some() && source.label() == label);
        alike.or(readings.last()).copied()
    }

    /// Likewise for each file whose URL begins with `prefix`.
    pub(super) fn earlier_readings_below(&self, prefix: &str) -> Vec<&'a IngestedSource> {
        let urls = self.known.range::<str, _>((Included(prefix), Unbounded)).map(|(url, _)| url);
        let urls = urls.take_while(|url| url.starts_with(prefix));
        urls.filter_map(|url| self.earlier_reading(url)).collect()
    }

    pub(super) fn for_new_file(&self) -> FileReading {
        self.for_new_files.clone()
    }

    /// The options for a log that was read `before`, and whether they read it in another way.
    pub(super) fn for_known_file(
        &mut self,
        before: &'a IngestedSource,
    ) -> Result<(FileReading, bool)> {
        let key = (before.format.as_str(), &before.options);
        if !self.chosen.contains_key(&key) {
            let old = before.log_options()?;
            let new = self.given.clone().or(old.clone());
            let differs = effect(&old, &before.format) != effect(&new, &before.format);
            self.chosen.insert(key, (Arc::new(new), differs));
        }
        let (options, differs) = self.chosen[&key].clone();
        Ok((FileReading { options, ..FileReading::default() }, differs))
    }
}

/// A map that is equal for all options that read a log of `format` in the same way.
fn effect(options: &LogOptions, format: &str) -> BTreeMap<String, String> {
    let mut map = options.to_map();
    map.entry(ZONE.to_owned()).or_insert_with(|| "UTC".to_owned());
    map.entry("format".to_owned()).or_insert_with(|| format.to_owned());
    map.extend(options.map.iter().map(|columns| ("map".to_owned(), columns.to_string())));
    map
}

impl RememberedOptions {
    /// Adds the options with which `source` was read, but for those that were `given`.
    pub(super) fn add(&mut self, source: &IngestedSource, given: &BTreeMap<String, String>) {
        let taken = source.options.iter().filter(|(name, _)| !given.contains_key(*name));
        self.values.extend(taken.map(|(name, value)| (name.clone(), value.clone())));
    }
}

/// Fails if the log `file`, which has just been read as `source`, may hold jobs that the `logs` of
/// `store` gave under another cluster or in another zone.
pub(super) fn check(
    file: String,
    source: &IngestedSource,
    (store, logs): (&Store, &[&IngestedSource]),
) -> Result<()> {
    if !source.is_log() {
        return Ok(());
    }
    if source.clusters.contains(&None) && !store.clusters().contains(&None) {
        let labels = BTreeSet::from_iter(logs.iter().filter_map(|log| log.options.get(LABEL)));
        if !labels.is_empty() {
            let labels = labels.into_iter().cloned().collect();
            return Err(StoreError::ClusterUnknown { file, store: store.root.to_string(), labels });
        }
    }
    // The last that was read counts, so that a change of zone has to be forced only once.
    let last_of = |cluster| logs.iter().rfind(|log| log.clusters.contains(cluster));
    match source.clusters.iter().filter_map(last_of).find(|last| last.zone() != source.zone()) {
        None => Ok(()),
        Some(last) => Err(StoreError::ZoneDiffers {
            file,
            store: store.root.to_string(),
            before: last.zone().to_owned(),
            now: source.zone().to_owned(),
        }),
    }
}
