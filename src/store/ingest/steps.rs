//! The steps of an ingest that touch rows, and how they are done on this machine.
//!
//! What lies between them needs only the bounds of blocks. So the steps alone are handed to
//! executors, each of which does its share as [`Local`] does.

use super::Ingest;
use super::decode::{Decoding, Outcome};
use super::extend::{self, Probe, Reopened};
use super::identity::{Dropped, Rivals};
use super::sources::File;
use crate::job::Micros;
use crate::store::sort::{self, Budget, Key, Period, Run, RunWriter};
use crate::store::{Context, Part, Result, Transaction};

pub(super) trait Steps {
    /// Reads files into sorted runs. The first file has `first_rank`.
    fn decode(&self, ingest: &Ingest, files: &[File], first_rank: usize) -> Result<Decoded>;

    /// Drops from `runs` the rows that give way to others.
    fn settle(&self, rivals: &Rivals, runs: &mut [Run]) -> Result<Dropped>;

    /// The stored parts that a new row falls into.
    fn entered(&self, probes: Vec<Probe>) -> Result<Vec<usize>>;

    /// A run for each stored part.
    fn reopen(&self, parts: Vec<Reopened>) -> Result<Vec<Run>>;

    /// A run for each period.
    fn lengthen(&self, periods: Vec<Period>) -> Result<Vec<Run>>;

    /// Writes numbered periods as parts. Each part comes with the first key of its period.
    fn write(&self, periods: Vec<(usize, Period)>, latest: &[Micros]) -> Result<Vec<(Key, Part)>>;
}

pub(super) type Decoded = (Vec<Run>, Vec<Outcome>);

pub(super) struct Local<'a> {
    pub context: &'a Context,
    pub budget: &'a Budget,
    pub transaction: &'a Transaction,
}

impl Steps for Local<'_> {
    fn decode(&self, ingest: &Ingest, files: &[File], first_rank: usize) -> Result<Decoded> {
        let Self { context, budget, transaction } = *self;
        Decoding { ingest, context, budget, transaction }.run(files, first_rank)
    }

    fn settle(&self, rivals: &Rivals, runs: &mut [Run]) -> Result<Dropped> {
        rivals.settle(runs)
    }

    fn entered(&self, probes: Vec<Probe>) -> Result<Vec<usize>> {
        let Self { context, budget, .. } = *self;
        Ok(context.map(budget.decoders, probes.iter(), |probe| probe.entered(context))?.concat())
    }

    fn reopen(&self, parts: Vec<Reopened>) -> Result<Vec<Run>> {
        let Self { context, budget, transaction } = *self;
        let writers = RunWriter::pool(context, budget);
        context.map(budget.mergers, parts.iter(), |part| {
            writers.sort(&extend::read(transaction.root(), part)?)
        })
    }

    fn lengthen(&self, periods: Vec<Period>) -> Result<Vec<Run>> {
        sort::lengthen(self.context, self.budget, periods)
    }

    fn write(&self, periods: Vec<(usize, Period)>, latest: &[Micros]) -> Result<Vec<(Key, Part)>> {
        let Self { context, budget, transaction } = *self;
        let written = context.map(budget.mergers, periods.into_iter(), |(index, period)| {
            let first = period.first;
            period.merge(context, budget, latest, |piece, rows| {
                let part = transaction.add_part((index, piece), rows)?;
                context.progress.advance(part.file.rows);
                Ok((first, part))
            })
        })?;
        Ok(written.into_iter().flatten().collect())
    }
}
