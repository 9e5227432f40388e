//! The steps that make the next version of a store, in order.

use std::collections::{BTreeMap, BTreeSet};

use super::decode::{DecodeSettings, FileDecoder};
use super::dedup::{Deduplicator, DroppedRows};
use super::early::{EarlyParts, EarlyWriter};
use super::file_summary::FileOutcome;
use super::listing::ListedInputs;
use super::options::OptionChooser;
use super::pending::FilesToRead;
use super::sources::{self, ReadFile};
use super::steps::{IngestSteps, LocalSteps};
use super::{Ingest, IngestReport, extend};
use crate::runtime::{Stage, Unit};
use crate::store::manifest::RemovedIds;
use crate::store::sort::{self, FileFacts, MergePeriod, SortConfig, SortedRun};
use crate::store::source::only;
use crate::store::{
    Context, LogMachine, Manifest, Part, Result, SkippedFile, Store, StoreError, Transaction,
    removed,
};

/// An ingest merges small parts once this many neighbours fit in one. With fewer, every night
/// would write the store's last part anew.
const PARTS_TO_MERGE: usize = 4;

type ClusterNames = BTreeSet<Option<String>>;

pub(super) struct NextVersion<'a> {
    pub ingest: &'a Ingest,
    pub context: &'a Context,
    pub transaction: &'a Transaction,
    /// The store that is being extended.
    pub base: Option<&'a Store>,
    /// The store whose options and machines apply: that one, one that is being rebuilt, or an input.
    pub remembered: Option<&'a Store>,
    /// The rows that must stay out.
    pub removed: &'a [RemovedIds],
}

impl<'a> NextVersion<'a> {
    /// The first version of a store.
    pub(super) fn first(
        ingest: &'a Ingest,
        context: &'a Context,
        transaction: &'a Transaction,
    ) -> Self {
        Self { ingest, context, transaction, base: None, remembered: None, removed: &[] }
    }

    /// Writes its files, and returns its manifest.
    pub(super) fn write(&self, listed: ListedInputs) -> Result<(Manifest, IngestReport)> {
        let Self { ingest, context, transaction, base, .. } = *self;
        let mut report = IngestReport { extended: base.is_some(), ..IngestReport::default() };
        let known = self.remembered.map_or(&[][..], |store| &store.manifest.sources);
        let mut options = OptionChooser::new(&ingest.options, known)?;
        let pending = FilesToRead::pick(
            (context, listed),
            (&mut options, &ingest.selection),
            base,
            &mut report,
        )?;
        let config = SortConfig::new(context, None);
        let mut build =
            |steps: &dyn IngestSteps| self.build((&config, steps), &pending, &mut report);
        let manifest = match context.executors.as_ref().filter(|_| !pending.files.is_empty()) {
            None => build(&LocalSteps { runtime: context, config: &config, transaction }),
            Some(executors) => {
                let built =
                    build(&*executors.ingest_steps(context, transaction, &pending.files)?);
                let collected = transaction.collect_task_files();
                built.and_then(|manifest| collected.map(|()| manifest))
            }
        };
        Ok((manifest.map_err(|error| transaction.conflict_or(error))?, report))
    }

    fn build(
        &self,
        (config, steps): (&SortConfig, &dyn IngestSteps),
        pending: &FilesToRead,
        report: &mut IngestReport,
    ) -> Result<Manifest> {
        let writing = (&self.context.runtime, self.transaction);
        // Only rows that nothing stored can replace or keep out are written early.
        let early = self.base.is_none() && self.removed.is_empty();
        let early = (early && self.context.executors.is_none())
            .then(|| EarlyWriter::new(writing, config, pending.files.len()));
        let (mut runs, read, files) =
            self.decode((config, steps), early.as_ref(), pending, report)?;
        let mut base = None;
        if let Some(old) = self.base {
            let parts =
                sources::replaced_rows(&read, old)?.drop_from(writing, old.parts(), &runs)?;
            let left = base.insert(old.with_parts(parts));
            report.replaced = old.counts().total() - left.counts().total();
            if !self.ingest.force {
                sources::check(&read, left)?;
            }
        }
        let base = base.as_ref();
        let sources = sources::merge(&read, base)?;
        report.uncorrected = sources::uncorrected(&read, &sources);
        if let Some(span) = report.span.filter(|_| !self.removed.is_empty()) {
            let new = &sources[sources.len() - read.len()..];
            let corrections = removed::corrections(self.removed, new, &sources)?;
            report.subtract_removed(removed::keep_out(
                writing,
                self.removed,
                (&mut runs, span),
                &corrections,
            )?);
        }
        let named = read.iter().flat_map(|file| &file.source.clusters);
        // This saves the rest of the work. The clusters of removed rows must not count.
        if report.removed == 0 {
            let stored =
                base.iter().flat_map(|store| store.parts()).flat_map(|part| &part.clusters);
            self.check_clusters(stored.chain(named.clone()))?;
        }

        let lacks_seconds = sources.len() > 1 && sources.iter().any(|it| it.may_lack_seconds());
        let early =
            early.map(|early| early.finish(&mut runs, &files, report.added.live, lacks_seconds));
        let early = early.transpose()?.unwrap_or_default();
        let runtime = self.context;
        let is_one_table = matches!(&read[..], [file] if !file.source.is_scheduler_log());
        let dropped = match is_one_table && base.is_none() && report.added.live == 0 {
            true => DroppedRows::default(),
            false => {
                let deduplicator = Deduplicator { runtime, base, sources: &sources, files: &files };
                steps.deduplicate(&deduplicator, &mut runs)?
            }
        };
        report.subtract_duplicates(&dropped);
        let mut parts =
            self.write_parts((config, steps), (base, &early), (runs, &files), &dropped)?;
        self.check_clusters(parts.iter().flat_map(|part| &part.clusters))?;
        let named = named.chain(&pending.unchanged_clusters).cloned().collect();
        let machines = self.machines(pending, named, &parts, report);
        if report.files > 0 || self.base.is_some_and(|it| it.manifest.machines != machines) {
            parts = self.transaction.merge_small_parts(runtime, &parts, PARTS_TO_MERGE)?;
        }

        let old =
            BTreeSet::from_iter(self.base.iter().flat_map(|it| it.parts()).map(|it| &it.file.path));
        report.parts_kept =
            parts.iter().filter(|part| old.contains(&part.file.path)).count() as u64;
        report.parts_written = parts.len() as u64 - report.parts_kept;
        Ok(Manifest {
            machines,
            sources,
            removed: self.removed.to_vec(),
            parts,
            ..Manifest::default()
        })
    }

    /// The new rows, the files that they come from, and the facts of each file by rank.
    fn decode<'p>(
        &self,
        (config, steps): (&SortConfig, &dyn IngestSteps),
        early: Option<&EarlyWriter>,
        pending: &FilesToRead<'p>,
        report: &mut IngestReport,
    ) -> Result<(Vec<SortedRun>, Vec<ReadFile<'p>>, Vec<FileFacts>)> {
        let Ingest { options, selection, strict, .. } = self.ingest;
        let settings = DecodeSettings {
            selection: selection.clone(),
            strict: *strict,
            // A window alone keeps the end of any live row that it keeps.
            keeps_unselected_ends: selection.filter.is_some()
                || self.base.is_some_and(|store| store.counts().live > 0),
            unended_lines: self.base.map(|store| pending.unended_lines(store)).unwrap_or_default(),
        };
        let (settings, runtime, transaction) = (&settings, self.context, self.transaction);
        let (runs, outcomes) = match early {
            Some(_) => {
                FileDecoder { settings, runtime, config, transaction, early }.run(&pending.files, 1)
            }
            None => steps.decode(settings, &pending.files, 1),
        }?;
        pending.check_each_input_had_a_log(&outcomes)?;

        // Rank 0 is the store, whose live rows already have an `as_of_time`.
        let (mut read, mut files, given) =
            (Vec::new(), vec![FileFacts::default()], options.to_map());
        for ((file, &earlier), outcome) in pending.files.iter().zip(&pending.earlier).zip(outcomes)
        {
            match outcome {
                FileOutcome::Skipped(reason) => {
                    report.skipped.push(SkippedFile { file: file.name(), reason });
                    files.push(FileFacts::default());
                }
                FileOutcome::Read(found) => {
                    report.add(file, &found);
                    files.push(found.facts());
                    read.push(ReadFile::new(file, *found, earlier, selection));
                }
            }
        }
        let logs = read.iter().map(|file| &file.source).filter(|source| source.is_log());
        logs.for_each(|source| report.remembered.add(source, &given));
        Ok((runs, read, files))
    }

    fn check_clusters<'c>(&self, clusters: impl Iterator<Item = &'c Option<String>>) -> Result<()> {
        match self.ingest.single_cluster {
            true => StoreError::require_one_cluster(clusters.map(Option::as_deref).collect()),
            false => Ok(()),
        }
    }

    /// Merges the new rows with the parts of `base` that they affect, and returns all parts.
    fn write_parts(
        &self,
        (config, steps): (&SortConfig, &dyn IngestSteps),
        (base, early): (Option<&Store>, &EarlyParts),
        (mut runs, files): (Vec<SortedRun>, &[FileFacts]),
        dropped: &DroppedRows,
    ) -> Result<Vec<Part>> {
        runs.iter_mut().for_each(|run| run.retain(|block| block.kept().count_set_bits() > 0));
        let mut parts = extend::add_affected_parts(
            base,
            dropped,
            &mut runs,
            |checks| steps.overlapped_parts(checks),
            |parts| steps.read_parts(parts),
        )?;
        parts.extend(early.parts());
        let boundaries: Vec<_> = parts.iter().map(|&(boundary, _)| boundary).collect();
        let rows = runs.iter().flatten().map(|block| block.kept().count_set_bits() as u64).sum();
        let periods =
            sort::plan(self.context, config, runs, &boundaries, |it| steps.merge_runs(it))?;
        self.context.progress.begin(Stage::Writing, Some(rows), Unit::Jobs);
        let named =
            |(index, period): (_, MergePeriod)| (early.name_of(index, period.first), period);
        parts.extend(steps.write(periods.into_iter().enumerate().map(named).collect(), files)?);
        // The sort is stable, so a kept part stays ahead of the period that starts at its boundary.
        parts.sort_by_key(|&(first, _)| first);
        Ok(parts.into_iter().map(|(_, part)| part).collect())
    }

    /// The machines of the store and of input stores, and the one that was given for the clusters
    /// that the inputs have `named`.
    fn machines(
        &self,
        pending: &FilesToRead,
        named: ClusterNames,
        parts: &[Part],
        report: &mut IngestReport,
    ) -> Vec<(Option<String>, LogMachine)> {
        let inputs = pending.files.iter().filter_map(|file| file.store());
        let stores = inputs.chain(self.remembered);
        let mut machines = BTreeMap::from_iter(stores.flat_map(|it| it.manifest.machines.clone()));
        let only_cluster = only(parts.iter().flat_map(|part| &part.clusters)).cloned();
        // The one cluster of a store keeps its machine when its name is corrected.
        let renamed = self.remembered.filter(|_| report.replaced > 0 || self.ingest.rebuild);
        if let Some((cluster, machine)) = only_cluster.clone().zip(renamed.and_then(Store::machine))
        {
            machines.entry(cluster).or_insert_with(|| machine.clone());
        }
        if let Some(machine) = &self.ingest.machine {
            match only(named).or(only_cluster) {
                Some(cluster) => drop(machines.insert(cluster, machine.clone())),
                None => report.machine_unused = true,
            }
        }
        Vec::from_iter(machines)
    }
}
