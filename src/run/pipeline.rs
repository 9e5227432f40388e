//! The steps of a run, in order.

use std::sync::Arc;

use arrow::array::RecordBatch;
use jiff::tz::TimeZone;

use super::error::{Result, RunError};
use super::metrics::{SUMMARY, remove_other_metrics, write_metric};
use crate::analysis::{AnalysisNote, Library, Organization, Scope};
use crate::report::{REPORT_SIGNATURE, ReportDataset, ReportInputs, query_ahead, size_from_replay};
use crate::runtime::{Stage, Unit};
use crate::storage::{Location, OutputFile, Signature};
use crate::store::{Context, Ingest, IngestReport, Store};
use crate::study::{Replay, ReplayReport, StudyError, machine_of, replay_output};

/// Everything that `jobcast run` does.
#[derive(Clone)]
#[non_exhaustive]
pub struct Run {
    /// What to read. The observed store keeps all that this keeps.
    pub ingest: Ingest,
    /// What to simulate. Its selection applies to the metrics too. Unless that has a filter, its
    /// machine is taken as the log's, and the observed store remembers it.
    pub replay: Replay,
    /// The named queries to write, beside `summary`.
    pub metrics: Vec<String>,
    /// The zone whose days and months timelines follow. By default, the observed store's.
    pub timezone: Option<TimeZone>,
    /// Columns such as `department`, for the metrics and the report.
    pub organization: Arc<Organization>,
    /// Whether a report will be made of the result. The metrics then gather what it needs as well,
    /// which is cheaper than reading the stores again.
    pub for_report: bool,
}

/// What a [`Run`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunReport {
    /// The store of the logs.
    pub observed: Store,
    /// What the ingest read, skipped and rejected.
    pub ingest: IngestReport,
    /// The replay. There is none if the machine's size is neither given nor can be inferred.
    pub replay: Option<ReplayReport>,
    /// The rows of `metrics/summary.parquet`.
    pub summary: RecordBatch,
    /// What the queries assumed or lacked.
    pub notes: Vec<AnalysisNote>,
    /// Both stores, with what has been measured of them, for a report.
    pub report_inputs: ReportInputs,
}

impl Run {
    /// A run of `ingest`, with the default replay and metrics.
    pub fn new(ingest: Ingest) -> Self {
        let metrics = vec!["utilization".to_owned()];
        Self {
            ingest,
            replay: Replay::default(),
            metrics,
            timezone: None,
            organization: Arc::default(),
            for_report: false,
        }
    }

    /// Writes the stores `observed/` and `simulated/`, and `metrics/<query>.parquet`, in `folder`.
    ///
    /// Each metric has the rows of both stores, told apart by a first column, `scenario`. What
    /// an earlier run wrote there and this one does not replace is deleted.
    ///
    /// # Errors
    /// [`RunError::NoReplay`] if the replay rejects every job. The observed store and its metrics
    /// are written even so.
    pub fn write(&self, context: &Context, folder: &Location) -> Result<RunReport> {
        // Check the metrics, their files and the replay before anything is written.
        let library = Library::builtin();
        let others = self.metrics.iter().map(String::as_str).filter(|&name| name != SUMMARY);
        let mut metrics = Vec::new();
        for name in std::iter::once(SUMMARY).chain(others) {
            metrics.push((
                library.get(name)?.name(),
                OutputFile::claim(
                    folder.join(&format!("metrics/{name}.parquet")),
                    Signature::ParquetWriter,
                )?,
            ));
        }
        let result = folder.join("simulated");
        self.replay.validate(Some(&result))?;
        for output in [&folder.join("observed"), &result] {
            // The ingest reports an input that cannot be located.
            let inputs = self.ingest.inputs.iter().flat_map(|name| context.storage.locate(name));
            replay_output::refuse_inputs(context, inputs.map(|input| input.url()), output)?;
        }

        let mut ingest = self.ingest.clone();
        ingest.ignored.extend([folder.join("metrics"), folder.join("report.html"), result.clone()]);
        let selection = &self.replay.selection;
        ingest.single_cluster = !self.replay.merge_clusters && selection.is_everything();
        // A machine that is given with a filter may be only the part on which those jobs ran.
        let given = || machine_of(&self.replay).filter(|_| selection.filter.is_none());
        ingest.machine = ingest.machine.or_else(given);
        let (observed, ingest) = ingest.write(context, &folder.join("observed"))?;
        let timezone = self.timezone.clone().or_else(|| observed.timezone());
        let mut scope = Scope {
            selection: selection.clone(),
            timezone: timezone.clone(),
            merge_clusters: self.replay.merge_clusters,
            organization: Arc::clone(&self.organization),
            ..Scope::default()
        };
        let name = observed.location().to_string();
        let mut report_inputs = ReportInputs { zone: timezone, ..ReportInputs::default() };
        // If the log's machine is known, its queries need nothing of the replay and run beside it.
        // Any that fails does so again below, and is reported then.
        if observed.stated_cores().is_some() {
            report_inputs.observed = ReportDataset::new(context, &name, &observed, &scope).ok();
        }
        let replay = || self.replay.run(context, &observed, Some(&result));
        let replayed = match &report_inputs.observed {
            Some(log) if self.for_report => log.beside(replay, || query_ahead(&report_inputs)).0,
            Some(log) => log.beside(replay, || log.answer(SUMMARY, &[])).0,
            None => replay(),
        };
        let (replay, failure) = match replayed {
            Err(StudyError::NoSize) => (None, None),
            Err(error @ StudyError::AllRejected(_)) => (None, Some(error)),
            outcome => (Some(outcome?), None),
        };
        if replay.is_none() {
            replay_output::remove_result(&result)?;
        }
        let queries: Vec<&str> = metrics.iter().map(|metric| metric.0).collect();
        remove_other_metrics(&folder.join("metrics"), &queries)?;

        if let Some(store) = replay.as_ref().and_then(|replay| replay.store.as_ref()) {
            scope.capacity = size_from_replay(&observed, selection, store)?;
        }
        if report_inputs.observed.is_none() {
            report_inputs.observed = Some(ReportDataset::new(context, &name, &observed, &scope)?);
        }
        if let Some(store) = replay.as_ref().and_then(|replay| replay.store.as_ref()) {
            // The simulated store holds only the rows that passed the filter. Filtering it again
            // could drop some, since their simulated times differ.
            scope.selection.filter = None;
            report_inputs.add_replay(context, &result.to_string(), store, &scope)?;
        }
        if self.for_report && failure.is_none() {
            report_inputs.share_timelines()?;
        }

        context.progress.begin(Stage::Measuring, None, Unit::Jobs);
        let (mut notes, mut summary) = (Vec::new(), None);
        for (query, file) in metrics {
            let rows = write_metric(query, &report_inputs, &file, &mut notes)?;
            summary = summary.or(Some(rows));
        }
        if let Some(cause) = failure {
            // No report will follow, and an earlier one would pass for this run's.
            let (name, signature) = ("report.html", Signature::TextMark(REPORT_SIGNATURE));
            if self.for_report && OutputFile::claim(folder.join(name), signature).is_ok() {
                folder.delete(&[name.to_owned()])?;
            }
            return Err(RunError::NoReplay { cause: Box::new(cause), folder: folder.to_string() });
        }
        Ok(RunReport {
            observed,
            ingest,
            replay,
            summary: summary.expect("it is the first metric"),
            notes,
            report_inputs,
        })
    }
}
