//! The steps of a [`Replay`] before and after the simulation, which may run on another machine.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Replay, ReplayFigures, ReplayReport, ReplaySource, ReplayTask, SizeSource, output, report,
    result,
};
use crate::runtime::{Stage, Unit};
use crate::storage::Location;
use crate::store::{
    Context, Manifest, Part, ReplayOrigin, Selection, Store, Transaction, WriteHandle,
};
use crate::study::calibration::is_what_if;
use crate::study::{Calibration, Result, StudyError};

pub(in crate::study) enum Preparation<'a> {
    /// The output already has this very result.
    Reused(Box<ReplayReport>),
    Ready(Box<PreparedReplay<'a>>),
}

/// A replay whose machine is sized and whose model is fitted.
pub(in crate::study) struct PreparedReplay<'a> {
    replay: &'a Replay,
    source: ReplaySource<'a>,
    task: ReplayTask,
    sizing: SizeSource,
    calibration: Option<Arc<Calibration>>,
    origin: ReplayOrigin,
    /// The write of its result, if it has one.
    transaction: Option<Transaction>,
}

/// A replay that adds its jobs to a store which another machine is writing.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResultTask {
    pub(crate) task: ReplayTask,
    write: WriteHandle,
}

/// What a [`ResultTask`] has measured and written.
#[derive(Serialize, Deserialize)]
pub struct WrittenResult {
    figures: ReplayFigures,
    parts: Vec<Part>,
}

impl ResultTask {
    /// Replays the `selection` of `store`. It is safe to run more than once.
    pub fn run(
        &self,
        context: &Context,
        store: &Store,
        selection: &Selection,
    ) -> Result<WrittenResult> {
        let transaction = Transaction::join(&context.storage, &self.write)?;
        let mut task = self.task.clone();
        task.scenario.list_nodes = true;
        let source = ReplaySource::new(context, store, selection).writing_result(true);
        let (figures, parts) = source.run_one(&task, Some(&transaction))?;
        transaction.flush()?;
        Ok(WrittenResult { figures, parts })
    }
}

impl<'a> PreparedReplay<'a> {
    pub(in crate::study) fn prepare(
        replay: &'a Replay,
        context: &'a Context,
        store: &'a Store,
        output: Option<&Location>,
    ) -> Result<Preparation<'a>> {
        output.map(|output| output::refuse_in_place(context, store, output)).transpose()?;
        let earlier = replay.validate(output)?;
        replay.check_clusters(store)?;
        let (mut task, sizing) =
            replay.dated(store)?.task(|| replay.logged_size(context, store))?;
        let source =
            ReplaySource::new(context, store, &replay.selection).writing_result(output.is_some());
        let calibration = replay.calibration(&source, |site| is_what_if(&task.scenario, site))?;
        task.scenario =
            calibration.as_ref().map_or(task.scenario.clone(), |it| it.applied(&task.scenario));
        (task.compares, task.scenario.list_nodes) = (true, output.is_some());
        let origin = report::origin(store, &replay.selection, &task, sizing)?;
        if let Some(same) = &earlier
            && replay.may_reuse(same, &origin)
            && let Some(saved) = ReplayReport::of(same)
        {
            let report = replay.report(store, task, sizing, saved.figures, calibration.as_deref());
            let report =
                ReplayReport { forecast: saved.forecast, store: earlier, reused: true, ..report };
            return Ok(Preparation::Reused(Box::new(report)));
        }
        let transaction =
            output.map(|root| Transaction::begin(root, earlier.as_ref())).transpose()?;
        let prepared = Self { replay, source, task, sizing, calibration, origin, transaction };
        Ok(Preparation::Ready(Box::new(prepared)))
    }

    /// Simulates it on this machine.
    pub(in crate::study) fn run(self) -> Result<ReplayReport> {
        let ReplaySource { context, store, .. } = self.source;
        context.progress.begin(Stage::Simulating, Some(store.counts().total()), Unit::Jobs);
        match (self.source.run_one(&self.task, self.transaction.as_ref()), &self.transaction) {
            (Ok((figures, parts)), _) => self.finish(WrittenResult { figures, parts }),
            (Err(StudyError::Store(error)), Some(transaction)) => {
                Err(transaction.conflict_or(error).into())
            }
            (Err(error), _) => Err(error),
        }
    }

    /// Has `run_all` simulate several replays, which must each have an output, and commits their results.
    pub(in crate::study) fn run_elsewhere(
        all: Vec<Self>,
        run_all: impl FnOnce(&[ResultTask]) -> Result<Vec<WrittenResult>>,
    ) -> Result<()> {
        let writes = || all.iter().filter_map(|it| Some((&it.task, it.transaction.as_ref()?)));
        let share = |(task, transaction): (&ReplayTask, &Transaction)| {
            Ok(ResultTask { task: task.clone(), write: transaction.share()? })
        };
        let written =
            writes().map(share).collect::<Result<Vec<_>>>().and_then(|tasks| run_all(&tasks));
        let collected = writes().try_for_each(|(_, transaction)| transaction.collect_task_files());
        let written = written?;
        collected?;
        all.into_iter()
            .zip(written)
            .try_for_each(|(prepared, written)| prepared.finish(written).map(drop))
    }

    fn finish(self, WrittenResult { figures, parts }: WrittenResult) -> Result<ReplayReport> {
        let Self { replay, source, task, sizing, calibration, origin, transaction } = self;
        let report =
            replay.report(source.store, task.clone(), sizing, figures, calibration.as_deref());
        let mut report = report.unless_all_rejected()?;
        let forecast = replay.forecast(&source, (task, &report.figures), calibration.as_ref())?;
        if let Some((point, observed)) = forecast {
            report.forecast = Some(point);
            // The forecast starts from the log's waits, and not from those of the copied jobs.
            if replay.what_if.resamples() {
                report.figures.observed = observed;
            }
        }
        let Some(transaction) = transaction else { return Ok(report) };
        let manifest = Manifest {
            scenario: Some(origin),
            summary: report.summary(),
            extra: result::extra_columns(&report.scenario),
            timezone: source.store.timezone_name().map(str::to_owned),
            parts,
            ..Manifest::default()
        };
        Ok(ReplayReport { store: Some(transaction.commit(manifest)?), ..report })
    }
}
