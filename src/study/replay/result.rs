//! Joins a replay's decisions to the wide rows that they are about.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow::compute::filter_record_batch;

use super::role::{Fate, Jobs};
use crate::job::{self, Column, JobBatch, Micros, Phase, state};
use crate::store::Extra;
use crate::study::Result;

/// The rows of the simulated store. Those that were not replayed are left out.
pub(super) fn join(batches: &[RecordBatch], fates: &[Vec<Fate>]) -> Result<Vec<RecordBatch>> {
    let mut joined = Vec::new();
    for (batch, fates) in batches.iter().zip(fates) {
        let replayed: Vec<bool> = fates.iter().map(|&fate| fate != Fate::NotReplayed).collect();
        let batch = filter_record_batch(batch, &BooleanArray::from(replayed))?;
        let fates: Vec<Fate> =
            fates.iter().copied().filter(|&fate| fate != Fate::NotReplayed).collect();
        if !fates.is_empty() {
            joined.push(rewrite(&batch, &fates)?);
        }
    }
    Ok(joined)
}

fn rewrite(batch: &RecordBatch, fates: &[Fate]) -> Result<RecordBatch> {
    let (jobs, rows) = (Jobs::of(batch), fates.len());
    let observed = batch.column(Column::StartTime as usize);
    let times = |time: &dyn Fn(usize, Fate) -> Option<Micros>| -> ArrayRef {
        let times: TimestampMicrosecondArray =
            (0..).zip(fates).map(|(row, &fate)| time(row, fate)).collect();
        Arc::new(times.with_data_type(observed.data_type().clone()))
    };
    // A live job that the replay would start only after the dump was taken is still pending.
    let start = |row, fate| match fate {
        Fate::Started(start) if jobs.live_until(row).is_none_or(|until| start <= until) => {
            Some(start)
        }
        _ => None,
    };
    let end = |row, fate| match fate {
        Fate::Started(start) => jobs.live_until(row).is_none().then(|| jobs.end(row, start)),
        _ => Some(jobs.arrivals[row]),
    };

    let mut columns = batch.columns().to_vec();
    let mut reasons = job::nulls(&arrow::datatypes::DataType::Utf8, rows);
    let starts = times(&start);
    if starts.null_count() > 0 {
        let why = |fate| match fate {
            Fate::Rejected(why) => Some(why.reason()),
            _ => None,
        };
        let replace = |column, word: &dyn Fn(usize, Fate) -> Option<&'static str>| -> ArrayRef {
            let words = batch.texts(column).iter().zip((0..).zip(fates));
            Arc::new(
                words.map(|(old, (row, &fate))| word(row, fate).or(old)).collect::<StringArray>(),
            )
        };
        columns[Column::Phase as usize] =
            replace(Column::Phase, &|_, fate| why(fate).map(|_| Phase::NeverStarted.as_str()));
        columns[Column::State as usize] = replace(Column::State, &|row, fate| {
            why(fate).map(|_| state::REJECTED).or(starts.is_null(row).then_some(state::PENDING))
        });
        columns[Column::AsOfTime as usize] =
            times(&|row, fate| jobs.live_until(row).filter(|_| why(fate).is_none()));
        reasons = Arc::new(fates.iter().map(|&fate| why(fate)).collect::<StringArray>());
    }
    columns[Column::StartTime as usize] = starts;
    columns[Column::EndTime as usize] = times(&end);
    if jobs.cores.null_count() > 0 {
        let cores = jobs.rows().map(|row| jobs.size(row));
        columns[Column::Cores as usize] =
            Arc::new(arrow::array::Float64Array::from_iter_values(cores));
    }
    // A pool has no nodes, and a replay suspends nothing.
    for column in [Column::NodeList, Column::Suspended] {
        columns[column as usize] = job::nulls(columns[column as usize].data_type(), rows);
    }
    columns.extend([Arc::clone(observed), reasons]);
    Ok(RecordBatch::try_new(Extra::schema(), columns)?)
}
