//! The main job: ingest, replay, and the same metrics of both.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;

use super::{Evidence, Replay, ReplayReport, Result, Sizing, StudyError, Subject};
use crate::analysis::{Capacity, Library, Scope};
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
    /// The account of the ingest.
    pub ingest: IngestReport,
    /// The replay. There is none if the machine's size is neither given nor to be inferred.
    pub replay: Option<ReplayReport>,
    /// The rows of `metrics/summary.parquet`.
    pub summary: RecordBatch,
    /// What the queries assumed or lacked.
    pub notes: Vec<String>,
    /// Both stores, with what has been measured of them, for a report.
    pub evidence: Evidence,
}

impl Run {
    /// A run of `ingest`, with the default replay and metrics.
    pub fn new(ingest: Ingest) -> Self {
        let metrics = vec!["utilization".to_owned()];
        Self { ingest, replay: Replay::default(), metrics, timezone: None, for_report: false }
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
                library.get(name)?.name(),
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
        let name = observed.location().to_string();
        let mut evidence = Evidence { zone: self.timezone.clone(), ..Evidence::default() };
        evidence.observed = Some(Subject::new(context, &name, &observed, &scope)?);
        if let Some(store) = replay.as_ref().and_then(|replay| replay.store.as_ref()) {
            // The result holds only the rows that passed, and its own waits might not.
            scope.selection.filter = None;
            evidence.add_replay(context, &result.to_string(), store, &scope)?;
        }
        if self.for_report {
            evidence.share_timelines()?;
        }

        context.progress.begin("Measuring", None, Unit::Jobs);
        let (mut notes, mut summary) = (Vec::new(), None);
        for (query, file) in metrics {
            let rows = measure(query, &evidence, &file, &mut notes)?;
            summary = summary.or(Some(rows));
        }
        Ok(RunReport {
            observed,
            ingest,
            replay,
            summary: summary.expect("it is the first metric"),
            notes,
            evidence,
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

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// The schema, the notes and the rows of `query`. A subject keeps its summary, for the report.
fn ask(subject: &Subject, query: &str) -> Result<(SchemaRef, Vec<String>, Batches)> {
    if query == SUMMARY {
        let (rows, notes) = subject.answer_with_notes(query, &[])?;
        return Ok((rows.schema(), notes, Box::new([Ok(rows)].into_iter())));
    }
    let rows = subject.stream(query)?;
    Ok((rows.schema(), rows.notes().to_vec(), Box::new(rows.map(|batch| Ok(batch?)))))
}

/// Writes the rows of `query` in each store to `file`. The summary's are returned as well.
fn measure(
    query: &str,
    evidence: &Evidence,
    file: &Location,
    notes: &mut Vec<String>,
) -> Result<RecordBatch> {
    let results = evidence.schedules().map(|subject| ask(subject, query));
    let results = results.collect::<Result<Vec<_>>>()?;
    let (columns, said, _) = &results[0];
    let scenario = Field::new("scenario", DataType::Utf8, false);
    let columns = columns.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    let schema =
        Arc::new(Schema::new(std::iter::once(scenario).chain(columns).collect::<Vec<_>>()));
    notes.extend(Vec::from_iter(said.iter().filter(|note| !notes.contains(note)).cloned()));

    let (mut upload, mut kept) = (file.upload(Existing::Replace)?, Vec::new());
    let mut writer =
        ArrowWriter::try_new(&mut upload, Arc::clone(&schema), Some(writer_properties().build()))?;
    for (name, (_, _, rows)) in ["observed", "simulated"].into_iter().zip(results) {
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
            kept.extend((query == SUMMARY).then_some(batch));
        }
    }
    writer.close()?;
    upload.finish()?;
    Ok(concat_batches(&schema, &kept)?)
}
