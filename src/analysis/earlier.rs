//! Sets the rows of a named query beside those of an earlier period.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Float64Array, RecordBatch, TimestampMicrosecondArray,
    UInt32Array, new_null_array,
};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::{DataType, Float64Type, TimestampMicrosecondType};
use arrow::row::{RowConverter, SortField};
use jiff::{Span, ToSpan};

use super::bind::ParameterValue;
use super::calendar::Interval;
use super::named::INTERVAL_TIME;
use super::{AnalysisError, AnalysisNote, Parameters, Query, QueryRows, Result, Session};
use crate::job::{Micros, SECOND, Window, at};

/// A log that misses no more than this of a period is taken to cover all of it.
const COVERAGE_SLACK: Micros = 86_400 * SECOND;
/// A period that is shorter than a month may miss only one part in this many.
const SLACKS_PER_PERIOD: i64 = 28;

/// Which period to compare with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EarlierPeriod {
    /// The one just before, of as many months, days or seconds.
    #[default]
    Previous,
    /// The same one, a year earlier. Weeks go back by 52.
    YearEarlier,
}

impl Session {
    /// Runs a named query, and adds `previous_X` and `X_change_pct` for each column `X` of its
    /// `Compares:` line. With an interval, each is compared with an earlier one. Without, the
    /// scope's window is, and must have a start.
    pub fn run_against(
        &self,
        query: &Query,
        parameters: &Parameters,
        period: EarlierPeriod,
    ) -> Result<QueryRows> {
        if query.compares.is_empty() {
            return Err(AnalysisError::NotComparable { query: query.name().to_owned() });
        }
        let (mut interval, mut has_top, mut unlimited) = (None, false, parameters.clone());
        let mut keys = vec![INTERVAL_TIME.to_owned()];
        for (name, value) in query.values(parameters, &self.dataset.organization)? {
            match (name, value) {
                ("interval", ParameterValue::Text(Some(text))) => interval = Some(text.parse()?),
                ("top", ParameterValue::Count(Some(_))) => {
                    (has_top, unlimited) = (true, unlimited.with(name, "all"));
                }
                (_, ParameterValue::Columns(columns)) => keys.extend(columns),
                _ => {}
            }
        }
        let (window, shift) =
            self.earlier(period, interval).ok_or(AnalysisError::NoEarlierPeriod)?;
        let mut scope = self.scope.clone();
        scope.selection.window = window;
        let before = Self::new(&self.engine.context, &self.dataset.store, &scope)?;
        let all_before = self.collect(before.run(query, &unlimited)?)?;
        let before = before.without_first_days(&all_before, shift)?;
        let rows = self.run(query, parameters)?;
        let mut notes = rows.notes().to_vec();
        let is_covered = self.covers(window)? && before.num_rows() == all_before.num_rows();
        notes.extend((!is_covered).then_some(AnalysisNote::EarlierPeriodNotCovered));
        let (to, end) = (self.dataset.selection.window.to, self.dataset.covered().end);
        notes.extend(
            to.filter(|&to| to > end + COVERAGE_SLACK).map(|_| AnalysisNote::PeriodIncomplete),
        );
        let now = self.collect(rows)?;

        let is_key = |field: &&Arc<arrow::datatypes::Field>| {
            keys.contains(field.name()) || *field.data_type() == DataType::Utf8
        };
        let keys =
            Vec::from_iter(now.schema().fields().iter().filter(is_key).map(|it| it.name().clone()));
        let before = self.moved_forward(before, shift)?;
        let joined = join(&now, &before, &keys, &query.compares, !has_top)?;
        Ok(QueryRows::new(&self.engine, self.engine.sql.read_batch(joined)?)?.with_notes(notes))
    }

    /// The window that `period` stands for, if the scope's own has a start.
    pub(crate) fn earlier_window(&self, period: EarlierPeriod) -> Option<Window> {
        Some(self.earlier(period, None)?.0)
    }

    /// Whether the log has all jobs back to the start of `window`.
    pub(crate) fn covers(&self, window: Window) -> Result<bool> {
        let store = self.dataset.store.of_chosen_cluster(&self.dataset.selection)?;
        let complete_from = store.complete_from(Window { to: None, ..window })?;
        let first = complete_from.or(store.span().map(|(first, _)| first));
        Ok(first.zip(window.from).is_none_or(|(first, from)| first <= from + COVERAGE_SLACK))
    }

    /// The session's `rows`, without those whose period reaches into the first days of a dump. Any
    /// later period would seem to have grown from the few jobs that the log has of those.
    fn without_first_days(&self, rows: &RecordBatch, shift: Span) -> Result<RecordBatch> {
        let Some(complete_from) = self.dataset.complete_from()? else { return Ok(rows.clone()) };
        let times = rows.column_by_name(INTERVAL_TIME);
        let times = times.map(|times| times.as_primitive::<TimestampMicrosecondType>());
        let is_complete = |row| {
            let start =
                times.and_then(|times| at(times, row)).max(self.dataset.selection.window.from)?;
            let length = self.dataset.calendar.add(start, shift)? - start;
            Some(complete_from - start <= COVERAGE_SLACK.min(length / SLACKS_PER_PERIOD))
        };
        let kept = BooleanArray::from_iter((0..rows.num_rows()).map(is_complete));
        Ok(arrow::compute::filter_record_batch(rows, &kept)?)
    }

    /// The earlier window, and how far it lies back.
    fn earlier(&self, period: EarlierPeriod, interval: Option<Interval>) -> Option<(Window, Span)> {
        let (calendar, mut window) = (&self.dataset.calendar, self.dataset.selection.window);
        if interval.is_none() {
            window.from?;
            window.to = window.to.or(Some(self.dataset.covered().end));
        }
        let shift = match (period, interval) {
            (EarlierPeriod::YearEarlier, Some(Interval::Week)) => 52.weeks(),
            (EarlierPeriod::YearEarlier, _) => 1.year(),
            (EarlierPeriod::Previous, Some(interval)) => interval.length(),
            (EarlierPeriod::Previous, None) => calendar.length(window.from?, window.to?)?,
        };
        let back = |bound: Option<Micros>| {
            bound.map_or(Some(None), |it| calendar.add(it, -shift).map(Some))
        };
        Some((Window { from: back(window.from)?, to: back(window.to)? }, shift))
    }

    /// `rows` with each `interval_time` later by `shift`, and without those that then stand for no
    /// interval of the session: 29 February, or one past the end.
    fn moved_forward(&self, rows: RecordBatch, shift: Span) -> Result<RecordBatch> {
        let Ok(index) = rows.schema().index_of(INTERVAL_TIME) else { return Ok(rows) };
        let (calendar, end) = (&self.dataset.calendar, self.dataset.covered().end);
        let times = rows.column(index).as_primitive::<TimestampMicrosecondType>().iter();
        let moved = times.map(|time| {
            let moved = calendar.add(time?, shift)?;
            (moved < end && calendar.add(moved, -shift) == time).then_some(moved)
        });
        let moved =
            TimestampMicrosecondArray::from_iter(moved).with_data_type(calendar.time_type());
        let (kept, mut columns) = (arrow::compute::is_not_null(&moved)?, rows.columns().to_vec());
        columns[index] = Arc::new(moved);
        Ok(arrow::compute::filter_record_batch(
            &RecordBatch::try_new(rows.schema(), columns)?,
            &kept,
        )?)
    }

    /// All of `rows`, if they fit beside the copies that a join makes.
    fn collect(&self, rows: QueryRows) -> Result<RecordBatch> {
        let (schema, limit) = (rows.schema(), self.engine.context.memory_limit);
        let (mut batches, mut cells) = (Vec::new(), 0);
        for batch in rows {
            let batch = batches.push_mut(batch?);
            cells += batch.num_rows() * batch.num_columns();
            if cells > limit / 128 {
                let detail = "too many rows to set beside an earlier period's".to_owned();
                return Err(AnalysisError::MemoryLimit { limit_mib: limit >> 20, detail });
            }
        }
        Ok(arrow::compute::concat_batches(&schema, &batches)?)
    }
}

/// The rows of `now`, each with the `compared` columns of the row of `before` that has its `keys`.
/// With `keep_gone`, the other rows of `before` follow those of their interval.
fn join(
    now: &RecordBatch,
    before: &RecordBatch,
    keys: &[String],
    compared: &[String],
    keep_gone: bool,
) -> Result<RecordBatch> {
    let both = |name: &str| concat(&[&now[name], &before[name]]);
    let key_columns =
        keys.iter().map(|key| both(key)).collect::<std::result::Result<Vec<_>, _>>()?;
    let fields = key_columns.iter().map(|column| SortField::new(column.data_type().clone()));
    let encoded = RowConverter::new(fields.collect())?.convert_columns(&key_columns)?;
    let key = |row: usize| (!keys.is_empty()).then(|| encoded.row(row));
    let count = now.num_rows();
    let mut earlier: foldhash::HashMap<_, _> =
        (0..before.num_rows()).map(|row| (key(count + row), row)).collect();
    // A row of both batches together, and the row of `before` that goes with it.
    let mut pairs = Vec::from_iter((0..count).map(|row| (row, earlier.remove(&key(row)))));
    let mut gone = Vec::from_iter(earlier.into_values().filter(|_| keep_gone));
    gone.sort_unstable();
    pairs.extend(gone.into_iter().map(|row| (count + row, Some(row))));
    if let Some(index) = keys.iter().position(|key| key == INTERVAL_TIME) {
        let times = key_columns[index].as_primitive::<TimestampMicrosecondType>();
        pairs.sort_by_key(|&(row, _)| times.value(row));
    }
    let own = UInt32Array::from_iter_values(pairs.iter().map(|pair| pair.0 as u32));
    let others = UInt32Array::from_iter(pairs.iter().map(|pair| Some(pair.1? as u32)));

    let mut columns = Vec::<(String, ArrayRef)>::new();
    for field in now.schema().fields() {
        let name = field.name();
        let values = match keys.iter().position(|key| key == name) {
            Some(index) => Arc::clone(&key_columns[index]),
            None => concat(&[&now[name], &new_null_array(field.data_type(), before.num_rows())])?,
        };
        let values = take(&values, &own, None)?;
        columns.push((name.clone(), Arc::clone(&values)));
        if compared.contains(name) {
            let previous = take(&before[name], &others, None)?;
            columns.push((format!("previous_{name}"), Arc::clone(&previous)));
            // A change of a percentage, in percent, would be taken for points.
            if !name.ends_with("_pct") {
                columns.push((format!("{name}_change_pct"), change_pct(&values, &previous)?));
            }
        }
    }
    let columns = columns.into_iter().map(|(name, column)| (name, column, true));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

fn change_pct(now: &ArrayRef, before: &ArrayRef) -> Result<ArrayRef> {
    let [now, before] = [cast(now, &DataType::Float64)?, cast(before, &DataType::Float64)?];
    let pairs = now.as_primitive::<Float64Type>().iter().zip(before.as_primitive::<Float64Type>());
    let change = |(now, before): (Option<f64>, Option<f64>)| {
        Some(100.0 * (now? - before?) / before.filter(|&before| before != 0.0)?)
    };
    Ok(Arc::new(Float64Array::from_iter(pairs.map(change))))
}
