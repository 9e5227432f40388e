//! Goes back from what a log recorded to what its users submitted.
//!
//! A logged eligible time is an outcome: of a dependency, of an array's limit, or of a begin time.
//! A preempted attempt is one too. A replay must decide these afresh, so the log is read twice, first
//! to survey it and then to rewrite its rows into this form:
//!
//! - `arrival_time` is when the job was first submitted, or when the window opens.
//! - `dependency`, `array_limit` and `begin_time` hold what released it, stated or inferred.
//! - An attempt that was stopped for a cause that the replay decides on is merged into the next. Its
//!   row stays for the observed waits alone: it never starts, and it ends at its logged start.
//! - All other times are as logged. Rows that take no part in the replay are left out.
//!
//! If no arrival moves, each part is rewritten by itself. Otherwise the rows are sorted again.

mod arrays;
mod inferred_holds;
mod reader;
mod recent_ends;
mod rewrite;

use std::sync::Arc;

use arrow::array::RecordBatch;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::inferred_holds::InferredHolds;
use self::reader::SubmissionReader;
use self::rewrite::SubmittedRows;
use super::attempts::{ContinuedJobs, LINK_COLUMNS};
use super::job_keys::KEY_COLUMNS;
use super::rows::{self, keeps_all_rows};
use crate::calibrate::{JobDelays, SurveyedDelays};
use crate::cluster::DowntimeKind;
use crate::job::{Column, JobBatch, Micros, SECOND, at};
use crate::runtime::prefetch;
use crate::sim::{HoldInference, Scenario};
use crate::store::{Context, EditedPart, Part, RowSorter, Selection, Store, Transaction};
use crate::study::Result;

/// The longest that a scheduler takes to notice that a job has been released. Slurm looks at every
/// pending job once a minute by default.
const MAX_RELEASE_LAG: Micros = 120 * SECOND;

/// The columns that state what releases a job.
pub(super) const RULE_COLUMNS: [Column; 3] =
    [Column::Dependency, Column::ArrayLimit, Column::BeginTime];

/// How many jobs a replay released by its own events, and not at their logged eligible time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubmissionCounts {
    /// Jobs that wait for other jobs.
    pub dependencies: u64,
    /// Those of them whose dependency the log does not state.
    pub inferred_dependencies: u64,
    /// Tasks of arrays that have a limit on their running tasks.
    pub array_limits: u64,
    /// Those of them whose limit the log does not state.
    pub inferred_array_limits: u64,
    /// Jobs that wait more than 2 s for a fixed instant: their begin time, or their logged eligible time.
    pub holds: u64,
    /// Logged attempts that were preempted or lost with a node, and are replayed as one job with the
    /// attempt that followed.
    pub merged_attempts: u64,
}

/// Which causes of a stopped attempt a scenario decides on for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RedecidedStops {
    preemption: bool,
    node_failure: bool,
}

impl RedecidedStops {
    /// Those that `scenario` decides on and that `store` may have.
    pub(super) fn of(scenario: &Scenario, store: &Store) -> Self {
        let has_stops = store.parts().iter().any(|part| part.continued > 0);
        let preemption = has_stops && scenario.decides_preemption();
        // A node that is down at present shows nothing of the failures in the log's time.
        let mut downtime = scenario.cluster.iter().flat_map(|cluster| &cluster.downtime);
        let lists_failures =
            downtime.any(|period| period.kind == DowntimeKind::Failure && period.until.is_some());
        Self { preemption, node_failure: has_stops && lists_failures }
    }
}

/// What makes a job wait before it is eligible, beside the limit of its array.
#[derive(Clone)]
struct ReleaseRules {
    dependency: Option<Arc<str>>,
    /// Whether that dependency is inferred.
    is_inferred: bool,
    begin: Option<Micros>,
}

/// What must be known of the whole log before a row can be rewritten.
pub(super) struct SubmissionSurvey {
    redecided: RedecidedStops,
    holds: Option<HoldInference>,
    array_limits: HashMap<u64, u32>,
    /// The numbers of the rows that are merged into a later attempt, in order.
    merged: Vec<u64>,
    continued: Option<Arc<ContinuedJobs>>,
    /// Whether any job may have become eligible later than it was submitted.
    may_be_late: bool,
}

impl SubmissionSurvey {
    /// `None` if a replay from the submissions would release every job at its logged arrival.
    pub(super) fn of(
        context: &Context,
        (store, selection): (&Store, &Selection),
        (redecided, holds): (RedecidedStops, Option<HoldInference>),
        continued: &Option<Arc<ContinuedJobs>>,
    ) -> Result<Option<Self>> {
        let may_matter = redecided.preemption
            || redecided.node_failure
            || RULE_COLUMNS.iter().any(|&column| store.has(column))
            || any_arrives_late(context, store, selection)?;
        let ((array_limits, merged), continued) = (Default::default(), continued.clone());
        let may_be_late = may_matter;
        let mut survey = Self { redecided, holds, array_limits, merged, continued, may_be_late };
        if !may_matter {
            return Ok(survey.holds.is_some().then_some(survey));
        }
        let columns = read_columns();
        let (mut reader, mut matters) = (survey.reader(selection), false);
        std::thread::scope(|scope| -> Result<()> {
            for batch in prefetch(context, scope, 4, store.select(selection, &columns)) {
                context.check_interrupt()?;
                let batch = batch?;
                let arrivals = batch.times(Column::ArrivalTime).values();
                matters |= batch.has(Column::ArrayLimit);
                for (submission, &logged) in reader.read(&batch).into_iter().zip(arrivals) {
                    let Some(it) = submission else { continue };
                    matters |= it.rules.dependency.is_some() || it.rules.begin > Some(logged);
                    survey.merged.extend(it.merges);
                }
            }
            Ok(())
        })?;
        survey.merged.sort_unstable();
        survey.array_limits = reader.into_array_limits();
        matters |= !survey.merged.is_empty() || !survey.array_limits.is_empty();
        Ok((matters || survey.holds.is_some()).then_some(survey))
    }

    fn reader(&self, selection: &Selection) -> SubmissionReader {
        let mut reader =
            SubmissionReader::new(selection.window, self.redecided, self.continued.clone());
        reader.may_be_late = self.may_be_late;
        reader
    }

    /// Writes the rewritten rows as parts, with at least `columns`.
    pub(super) fn write(
        &self,
        context: &Context,
        (store, selection): (&Store, &Selection),
        columns: &[Column],
        surveyed: Option<&SurveyedDelays>,
        transaction: &Transaction,
    ) -> Result<(SubmissionCounts, Vec<Part>)> {
        let keeps_arrivals = !self.may_be_late && store.parts().iter().all(|it| it.continued == 0);
        let is_edited = |part: &Part| keeps_arrivals && keeps_all_rows(part, selection);
        let (mut reader, mut counts) = (self.reader(selection), SubmissionCounts::default());
        let delays = |it| JobDelays::new(context, (store, selection), it, surveyed);
        let mut holds = self.holds.as_ref().map(delays).map(InferredHolds::new);
        let mut submitted = |batch: RecordBatch| {
            let (first, mut submissions) = (reader.next_number, reader.read(&batch));
            holds.iter_mut().try_for_each(|holds| holds.add_to(&batch, &mut submissions))?;
            let rows = SubmittedRows { first, submissions, batch };
            rows.count(self, &mut counts);
            Ok(rows)
        };
        let read_columns = read_columns();
        let parts = store.parts().iter().enumerate().map(|(index, part)| -> Result<_> {
            let columns = if is_edited(part) { &read_columns } else { columns };
            let batches = store.select_from(part, selection, columns);
            Ok((index, batches.map(|batch| submitted(batch?)).collect::<Result<Vec<_>>>()?))
        });
        let rewrite = |rows: &[SubmittedRows]| -> Result<Vec<_>> {
            let rows = rows.iter().map(|rows| rows.rewrite(self));
            rows.filter(|rows| !rows.as_ref().is_ok_and(|it| it.num_rows() == 0)).collect()
        };
        let workers = context.workers(128 << 20);
        let written = if keeps_arrivals {
            let written = context.map(workers, parts, |read| -> Result<_> {
                let (index, rows) = read?;
                let (part, after) = (&store.parts()[index], &rewrite(&rows)?);
                let before = &Vec::from_iter(rows.into_iter().map(|rows| rows.batch));
                let edited = EditedPart { store, part, before, after, replaced: &[] };
                Ok(match is_edited(part) {
                    _ if after.is_empty() => None,
                    true => Some(transaction.add_edited_part(index, &edited)?),
                    false => Some(transaction.add_part((index, 0), after)?),
                })
            })?;
            written.into_iter().flatten().collect()
        } else {
            let fill = |sorter: &RowSorter| {
                context.map(workers, parts, |read| -> Result<()> {
                    let (index, rows) = read?;
                    Ok(sorter.add(index, rewrite(&rows)?)?)
                })
            };
            transaction.add_sorted(context, fill)?.1
        };
        Ok((counts, written))
    }
}

/// The columns from which submissions are worked out.
fn read_columns() -> Vec<Column> {
    let others = [Column::EligibleTime, Column::PendingReason];
    [&rows::COLUMNS[..], &LINK_COLUMNS, &KEY_COLUMNS, &RULE_COLUMNS, &others].concat()
}

/// Whether any job became eligible later than it was submitted.
fn any_arrives_late(context: &Context, store: &Store, selection: &Selection) -> Result<bool> {
    let parts =
        store.parts().iter().filter(|it| it.has(Column::EligibleTime) && selection.may_keep(it));
    for batch in parts.flat_map(|part| store.read(part, &[Column::SubmitTime])) {
        context.check_interrupt()?;
        let batch = batch?;
        let (submits, arrivals) =
            (batch.times(Column::SubmitTime), batch.times(Column::ArrivalTime));
        let is_late = |row| at(submits, row).is_some_and(|submit| submit < arrivals.value(row));
        if (0..batch.num_rows()).any(is_late) {
            return Ok(true);
        }
    }
    Ok(false)
}
