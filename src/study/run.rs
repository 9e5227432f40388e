//! The main job: ingest, replay, and the same metrics of both.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;

use super::{Replay, ReplayReport, Result, Sizing, StudyError};
use crate::analysis::{Capacity, Library, Parameters, Query, Scope, Session};
use crate::storage::{Existing, Location, ParquetFile};
use crate::store::{Context, Ingest, IngestReport, Store, Unit, writer_properties};

/// The query whose rows a run hands back.
const SUMMARY: &str = "summary";

/// Everything that `jobcast run` does.
#[derive(Clone)]
#[non_exhaustive]
pub struct Run {
    /// What to read. The observed store keeps all that this keeps.
    pub ingest: Ingest,
    /// What to simulate. Its selection applies to the metrics too.
    pub replay: Replay,
    /// The named queries to write, beside `summary`.
    pub metrics: Vec<String>,
    /// The zone in which timelines are cut.
    pub timezone: Option<jiff::tz::TimeZone>,
}

/// What a [`Run`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunReport {
    /// The store of the logs.
    pub observed: Store,
    /// The account of the ingest.
    pub ingest: IngestReport,
    /// The replay. There is none if the machine's size is neither given nor to be inferred.
    pub replay: Option<ReplayReport>,
    /// The rows of `metrics/summary.parquet`.
    pub summary: RecordBatch,
    /// What the queries assumed or lacked.
    pub notes: Vec<String>,
}

impl Run {
    /// A run of `ingest`, with the default replay and metrics.
    pub fn new(ingest: Ingest) -> Self {
        let metrics = vec!["utilization".to_owned()];
        Self { ingest, replay: Replay::default(), metrics, timezone: None }
    }

    /// Writes the stores `observed/` and `simulated/`, and `metrics/<query>.parquet`, in `folder`.
    ///
    /// Each metric has the rows of both stores, told apart by a first column, `scenario`.
    pub fn write(&self, context: &Context, folder: &Location) -> Result<RunReport> {
        // What can be known to fail does so before anything is written.
        let library = Library::builtin();
        let others = self.metrics.iter().map(String::as_str).filter(|&name| name != SUMMARY);
        let mut metrics = Vec::new();
        for name in std::iter::once(SUMMARY).chain(others) {
            metrics.push((
                library.get(name)?,
                replaceable(folder.join(&format!("metrics/{name}.parquet")))?,
            ));
        }
        let result = folder.join("simulated");
        self.replay.validate(Some(&result))?;

        let mut ingest = self.ingest.clone();
        let selection = &self.replay.selection;
        ingest.single_cluster = !self.replay.merge_clusters && selection.is_everything();
        let (observed, ingest) = ingest.write(context, &folder.join("observed"))?;
        let replay = match self.replay.run(context, &observed, Some(&result)) {
            Err(StudyError::NoSize) if Store::open(&result)?.is_none() => None,
            outcome => Some(outcome?),
        };

        let mut scope = Scope {
            selection: selection.clone(),
            timezone: self.timezone.clone(),
            merge_clusters: self.replay.merge_clusters,
            ..Scope::default()
        };
        let size = |replay: &ReplayReport| {
            Capacity::new(replay.scenario.cores, replay.sizing == Sizing::Peak)
        };
        // A size that was given may be a what-if, so the log's own word on its machine comes first.
        scope.capacity = replay.as_ref().filter(|_| observed.stated_cores().is_none()).map(size);
        let mut sessions = vec![("observed", Session::new(context, &observed, &scope)?)];
        if let Some((replay, store)) = replay.as_ref().and_then(|r| Some((r, r.store.as_ref()?))) {
            // The result holds only the rows that passed, and its own waits might not.
            (scope.capacity, scope.selection.filter) = (Some(size(replay)), None);
            sessions.push(("simulated", Session::new(context, store, &scope)?));
        }

        context.progress.begin("Measuring", None, Unit::Jobs);
        let (mut notes, mut summary) = (Vec::new(), None);
        for (query, file) in metrics {
            let rows = measure(query, &sessions, &file, summary.is_none(), &mut notes)?;
            summary = summary.or(Some(rows));
        }
        Ok(RunReport {
            observed,
            ingest,
            replay,
            summary: summary.expect("it is the first metric"),
            notes,
        })
    }
}

/// `file`, unless something is there that we did not write.
fn replaceable(file: Location) -> Result<Location> {
    let Some(found) = file.head()? else { return Ok(file) };
    match ParquetFile::open(&file, found.meta.size, None) {
        Ok(parquet) if parquet.created_by().starts_with("jobcast ") => Ok(file),
        _ => Err(StudyError::ForeignFile { file: file.to_string() }),
    }
}

/// Writes the rows of `query` in each session to `file`. With `keep`, returns them as well.
fn measure(
    query: &Query,
    sessions: &[(&str, Session)],
    file: &Location,
    keep: bool,
    notes: &mut Vec<String>,
) -> Result<RecordBatch> {
    let results = sessions
        .iter()
        .map(|(name, session)| Ok((*name, session.run(query, &Parameters::default())?)));
    let results = results.collect::<Result<Vec<_>>>()?;
    let scenario = Field::new("scenario", DataType::Utf8, false);
    let columns = results[0].1.schema();
    let columns = columns.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    let schema =
        Arc::new(Schema::new(std::iter::once(scenario).chain(columns).collect::<Vec<_>>()));
    notes.extend(
        results[0]
            .1
            .notes()
            .iter()
            .filter(|note| !notes.contains(note))
            .cloned()
            .collect::<Vec<_>>(),
    );

    let (mut upload, mut kept) = (file.upload(Existing::Replace)?, Vec::new());
    let mut writer =
        ArrowWriter::try_new(&mut upload, Arc::clone(&schema), Some(writer_properties().build()))?;
    for (name, rows) in results {
        for batch in rows {
            let batch = batch?;
            let label: ArrayRef = Arc::new(StringArray::new_repeated(name, batch.num_rows()));
            // By name: one store may have a `cluster` to group by, and the other not.
            let column = |field: &Arc<Field>| match batch.column_by_name(field.name()) {
                Some(column) => arrow::compute::cast(column, field.data_type()),
                None => Ok(arrow::array::new_null_array(field.data_type(), batch.num_rows())),
            };
            let columns = std::iter::once(Ok(label)).chain(schema.fields()[1..].iter().map(column));
            let batch = RecordBatch::try_new(
                Arc::clone(&schema),
                columns.collect::<std::result::Result<_, _>>()?,
            )?;
            writer.write(&batch)?;
            kept.extend(keep.then_some(batch));
        }
    }
    writer.close()?;
    upload.finish()?;
    Ok(concat_batches(&schema, &kept)?)
}
