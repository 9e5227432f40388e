//! Which rows a command looks at.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use serde::{Deserialize, Serialize};

use super::errand::shares;
use super::{Answered, Errand, Handler, Site, StoreAddress};
use super::{Context, Part, Result, Store, StoreError};
use crate::job::{Column, JobBatch, Micros, Window, at};

/// The most parts in which one errand counts rows.
const PARTS_COUNTED: u64 = 1024;

pub(super) const HANDLERS: &[Handler] = &[Handler::of::<CountLeftOut>()];

/// A condition on rows of the job table, such as the SQL of `--where`. It displays as its text.
pub trait RowFilter: fmt::Display + Send + Sync {
    /// The columns that it reads. The others may be null in the batches that it is given.
    fn columns(&self) -> &[Column];
    /// Which rows pass. A null counts as false.
    fn test(&self, batch: &RecordBatch) -> Result<BooleanArray>;
    /// Text from which an executor can make it again. Only a filter made from SQL has any.
    #[doc(hidden)]
    fn recipe(&self) -> Option<String> {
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

/// A [`Selection`], as an errand carries it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SelectionRecipe {
    window: Window,
    filter: Option<String>,
}

impl SelectionRecipe {
    pub(crate) fn make(&self, site: &Site) -> Result<Selection> {
        let filter = self.filter.as_deref().map(site.filter).transpose()?;
        Ok(Selection { window: self.window, filter })
    }
}

/// The rows of a batch that a [`Selection`] keeps, and how many it left out for each reason.
pub(crate) struct Selected {
    pub rows: RecordBatch,
    pub outside: u64,
    pub filtered: u64,
}

impl Selection {
    /// Whether it keeps every row.
    pub fn is_everything(&self) -> bool {
        self.window.is_unbounded() && self.filter.is_none()
    }

    pub(crate) fn recipe(&self) -> Result<SelectionRecipe> {
        let recipe = |filter: &Arc<dyn RowFilter>| {
            let (what, instead) = (format!("the filter {filter}"), "write it in SQL");
            filter.recipe().ok_or(StoreError::NotRemote { what, instead })
        };
        let filter = self.filter.as_ref().map(recipe).transpose()?;
        Ok(SelectionRecipe { window: self.window, filter })
    }

    pub(crate) fn apply(&self, batch: RecordBatch) -> Result<Selected> {
        let all = batch.num_rows();
        let mut rows = batch;
        if !self.window.is_unbounded() {
            rows = filter_record_batch(&rows, &self.overlapping(&rows))?;
        }
        let inside = rows.num_rows();
        if let Some(filter) = &self.filter {
            rows = filter_record_batch(&rows, &filter.test(&rows)?)?;
        }
        let (outside, filtered) = (all - inside, inside - rows.num_rows());
        Ok(Selected { rows, outside: outside as u64, filtered: filtered as u64 })
    }

    fn overlapping(&self, batch: &RecordBatch) -> BooleanArray {
        let [arrival, submit, end, as_of] =
            [Column::ArrivalTime, Column::SubmitTime, Column::EndTime, Column::AsOfTime]
                .map(|column| batch.times(column));
        let overlaps = |row| {
            let first = at(submit, row).unwrap_or(arrival.value(row));
            self.window.overlaps(first, at(end, row).or(at(as_of, row)).unwrap_or(Micros::MAX))
        };
        (0..batch.num_rows()).map(overlaps).collect::<Vec<_>>().into()
    }

    /// Whether any row of `part` can be inside the window.
    pub(crate) fn may_keep(&self, part: &Part) -> bool {
        self.window.overlaps(part.earliest, part.latest)
    }

    /// `columns`, and those that the selection itself needs.
    pub(crate) fn with_own<'a>(&self, columns: &'a [Column]) -> Cow<'a, [Column]> {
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

    /// How many rows lie outside the window of `selection`, and how many more its filter drops.
    pub fn left_out(&self, context: &Context, selection: &Selection) -> Result<(u64, u64)> {
        let (window, mut outside, mut doubtful) = (selection.window, 0, Vec::new());
        for (index, part) in self.parts().iter().enumerate() {
            let inside = window.contains(part.earliest) && window.contains(part.latest);
            if !selection.may_keep(part) {
                outside += part.file.rows;
            } else if !inside || selection.filter.is_some() {
                doubtful.push(index);
            }
        }
        let counts = match context.dispatch() {
            None => self.count_left_out(context, selection, &doubtful)?,
            Some(dispatch) => {
                let recipe = selection.recipe()?;
                let count = |parts| CountLeftOut {
                    store: self.address(),
                    selection: recipe.clone(),
                    parts,
                };
                let shares = shares(doubtful, PARTS_COUNTED, |_| 1);
                dispatch.run("Counting", shares.into_iter().map(count))?.concat()
            }
        };
        Ok(counts.into_iter().fold((outside, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1)))
    }

    /// What [`left_out`](Self::left_out) gives, for each of the parts with these indices.
    fn count_left_out(
        &self,
        context: &Context,
        selection: &Selection,
        parts: &[usize],
    ) -> Result<Vec<(u64, u64)>> {
        context.map(context.workers(32 << 20), parts.iter(), |&index| {
            let mut batches = self.read(&self.parts()[index], &selection.with_own(&[]));
            batches.try_fold((0, 0), |(outside, filtered), batch| {
                let selected = selection.apply(batch?)?;
                Ok((outside + selected.outside, filtered + selected.filtered))
            })
        })
    }

    /// The rows of one part that `selection` keeps. They are the same whatever `columns` is.
    pub(crate) fn select_from<'a>(
        &self,
        part: &Part,
        selection: &'a Selection,
        columns: &[Column],
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<'a> {
        let batches =
            selection.may_keep(part).then(|| self.read(part, &selection.with_own(columns)));
        batches.into_iter().flatten().map(|batch| Ok(selection.apply(batch?)?.rows))
    }
}

#[derive(Serialize, Deserialize)]
struct CountLeftOut {
    store: StoreAddress,
    selection: SelectionRecipe,
    parts: Vec<usize>,
}

impl Errand for CountLeftOut {
    const KIND: &str = "count";
    type Answer = Vec<(u64, u64)>;

    fn run(self, site: &Site) -> Answered<Self::Answer> {
        let (store, selection) = (self.store.open(site.context)?, self.selection.make(site)?);
        Ok(store.count_left_out(site.context, &selection, &self.parts)?)
    }
}
