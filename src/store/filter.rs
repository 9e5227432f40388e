//! Which rows a command looks at.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;

use super::source::SourceSelection;
use super::{Part, Result, Store};
use crate::job::{Column, JobBatch, Micros, Window, at};

/// A condition on rows of the job table, such as an SQL expression. It displays as its text.
pub trait RowFilter: fmt::Display + Send + Sync {
    /// The columns that it reads. The others may be null in the batches that it is given.
    fn columns(&self) -> &[Column];
    /// Which rows pass. A null counts as false.
    fn test(&self, batch: &RecordBatch) -> Result<BooleanArray>;
    /// Whether a row of `part` may pass, going by the manifest. If none can, the part is not read.
    #[doc(hidden)]
    #[expect(private_interfaces, reason = "only this crate's filters can skip parts")]
    fn may_pass(&self, _part: &Part) -> bool {
        true
    }
    /// Its serialized form, from which an executor can rebuild it. Only an SQL filter has one.
    #[doc(hidden)]
    fn serialized(&self) -> Option<String> {
        None
    }
}

/// The rows that overlap a window and pass a filter. By default, all.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Keeps jobs that were waiting or running at some time in it.
    pub window: Window,
    /// Keeps the rows that pass.
    pub filter: Option<Arc<dyn RowFilter>>,
}

/// The rows of a batch that a [`Selection`] keeps, and how many it left out for each reason.
pub(crate) struct SelectedRows {
    pub rows: RecordBatch,
    pub outside: u64,
    pub filtered: u64,
}

impl Selection {
    /// Whether it keeps every row.
    pub fn is_everything(&self) -> bool {
        self.window.is_unbounded() && self.filter.is_none()
    }

    /// Whether it is a clone of `other`. Two filters with the same text may keep different rows.
    pub(super) fn is(&self, other: &Self) -> bool {
        let address = |it: &Self| it.filter.as_ref().map(|filter| Arc::as_ptr(filter).cast::<()>());
        (self.window, address(self)) == (other.window, address(other))
    }

    /// What the manifest records of it: nothing, if it keeps every row.
    pub(super) fn to_stored(&self) -> Option<SourceSelection> {
        let Window { from, to } = self.window;
        let filter = self.filter.as_ref().map(ToString::to_string);
        (!self.is_everything()).then_some(SourceSelection { from, to, filter })
    }

    pub(crate) fn apply(&self, batch: RecordBatch) -> Result<SelectedRows> {
        if self.is_everything() {
            return Ok(SelectedRows { rows: batch, outside: 0, filtered: 0 });
        }
        let (kept, outside) = self.test(&batch)?;
        let rows = filter_record_batch(&batch, &BooleanArray::new(kept, None))?;
        let filtered = (batch.num_rows() - rows.num_rows()) as u64 - outside;
        Ok(SelectedRows { rows, outside, filtered })
    }

    /// Which rows of `batch` it keeps, and how many lie outside the window.
    pub(super) fn test(&self, batch: &RecordBatch) -> Result<(BooleanBuffer, u64)> {
        let mut kept = match self.window.is_unbounded() {
            true => BooleanBuffer::new_set(batch.num_rows()),
            false => self.overlapping(batch),
        };
        let outside = (batch.num_rows() - kept.count_set_bits()) as u64;
        if let Some(filter) = &self.filter {
            let (passes, known) = filter.test(batch)?.into_parts();
            kept = known.iter().fold(&kept & &passes, |kept, known| &kept & known.inner());
        }
        Ok((kept, outside))
    }

    fn overlapping(&self, batch: &RecordBatch) -> BooleanBuffer {
        let [arrival, submit, end, as_of] =
            [Column::ArrivalTime, Column::SubmitTime, Column::EndTime, Column::AsOfTime]
                .map(|column| batch.times(column));
        let overlaps = |row| {
            let first = at(submit, row).unwrap_or(arrival.value(row));
            self.window.overlaps(first, at(end, row).or(at(as_of, row)).unwrap_or(Micros::MAX))
        };
        BooleanBuffer::collect_bool(batch.num_rows(), overlaps)
    }

    /// Whether any row of `part` can be inside the window.
    pub(crate) fn may_keep(&self, part: &Part) -> bool {
        self.window.overlaps(part.earliest, part.latest)
    }

    /// Whether any row of `part` can pass the filter.
    pub(crate) fn may_pass(&self, part: &Part) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.may_pass(part))
    }

    /// `columns`, and those that the selection itself needs.
    pub(crate) fn required_columns<'a>(&self, columns: &'a [Column]) -> Cow<'a, [Column]> {
        let mut columns = Cow::Borrowed(columns);
        if !self.window.is_unbounded() {
            columns.to_mut().extend([Column::SubmitTime, Column::EndTime, Column::AsOfTime]);
        }
        if let Some(filter) = &self.filter {
            columns.to_mut().extend(filter.columns());
        }
        columns
    }
}

impl Store {
    /// The rows that `selection` keeps, in order, as [`scan`](Self::scan) gives them.
    pub fn select<'a>(
        &'a self,
        selection: &'a Selection,
        columns: &'a [Column],
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send + 'a {
        self.parts().iter().flat_map(move |part| self.select_from(part, selection, columns))
    }

    /// The rows of one part that `selection` keeps. They are the same whatever `columns` is.
    pub(crate) fn select_from<'a>(
        &self,
        part: &Part,
        selection: &'a Selection,
        columns: &[Column],
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<'a> {
        let batches = (selection.may_keep(part) && selection.may_pass(part))
            .then(|| self.read(part, &selection.required_columns(columns)));
        batches.into_iter().flatten().map(|batch| Ok(selection.apply(batch?)?.rows))
    }
}
