//! Numbers for the groups, nodes and licences that a sweep follows, shared by its threads.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Field;
use arrow::row::{RowConverter, SortField};

use crate::analysis::calendar::Calendar;
use crate::analysis::formula::Formula;
use crate::analysis::{AnalysisError, Result};
use crate::job::{Column, at};

/// What a sweep keeps for each series, about, wherever it keeps it.
const SERIES_BYTES: usize = 2 << 10;

/// Gives each distinct key a number, from 0.
#[derive(Debug)]
pub(super) struct Numbering<K> {
    numbers: foldhash::HashMap<K, u32>,
    keys: Vec<K>,
    memory_limit: usize,
}

impl<K: Clone + Eq + Hash> Numbering<K> {
    pub(super) fn shared(memory_limit: usize) -> Mutex<Self> {
        Mutex::new(Self { numbers: Default::default(), keys: Vec::new(), memory_limit })
    }

    pub(super) fn number<Q>(&mut self, key: &Q) -> Result<u32>
    where
        K: Borrow<Q>,
        Q: Eq + Hash + ToOwned<Owned = K> + ?Sized,
    {
        if let Some(&number) = self.numbers.get(key) {
            return Ok(number);
        }
        let count = self.keys.len();
        if count * SERIES_BYTES > self.memory_limit {
            let detail = format!("more than {count} groups would have to be followed over time");
            return Err(AnalysisError::Memory { limit_mib: self.memory_limit >> 20, detail });
        }
        self.keys.push(key.to_owned());
        self.numbers.insert(key.to_owned(), count as u32);
        Ok(count as u32)
    }

    pub(super) fn keys(&self) -> &[K] {
        &self.keys
    }
}

/// A numbering is whole after any panic, which ends the sweep anyway.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The distinct values of some columns. With no columns, every row is in group 0.
#[derive(Debug)]
pub(super) struct Groups {
    keys: Vec<Formula>,
    converter: RowConverter,
    seen: Mutex<Numbering<Vec<u8>>>,
}

impl Groups {
    /// `names` are columns of `jobs`.
    pub(super) fn new(names: &[String], calendar: &Calendar, memory_limit: usize) -> Result<Self> {
        let keys =
            names.iter().map(|name| Formula::new(name, calendar)).collect::<Result<Vec<_>>>()?;
        let fields = keys.iter().map(|key| SortField::new(key.data_type.clone()));
        let converter = RowConverter::new(fields.collect())?;
        Ok(Self { keys, converter, seen: Numbering::shared(memory_limit) })
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Field> {
        self.keys.iter().map(|key| Field::new(key.to_string(), key.data_type.clone(), true))
    }

    pub(super) fn columns(&self) -> Vec<Column> {
        self.keys.iter().flat_map(|key| &key.columns).copied().collect()
    }

    /// Whether each group is a whole cluster, or all of them.
    pub(super) fn are_machines(&self) -> bool {
        self.keys.iter().all(|key| key.to_string() == Column::Cluster.name())
    }

    /// The group of each row.
    pub(super) fn of(&self, batch: &RecordBatch) -> Result<Vec<u32>> {
        if self.keys.is_empty() {
            return Ok(vec![0; batch.num_rows()]);
        }
        let keys = self.keys.iter().map(|key| key.evaluate(batch)).collect::<Result<Vec<_>>>()?;
        let rows = self.converter.convert_columns(&keys)?;
        let mut seen = lock(&self.seen);
        rows.iter().map(|row| seen.number(row.data())).collect()
    }

    /// The keys of `groups`, as one array for each of [`fields`](Self::fields).
    pub(super) fn keys(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        if self.keys.is_empty() {
            return Ok(Vec::new());
        }
        let (seen, parser) = (lock(&self.seen), self.converter.parser());
        let rows = groups.iter().map(|&group| parser.parse(&seen.keys()[group as usize]));
        Ok(self.converter.convert_rows(rows)?)
    }

    /// The cluster that a group is in, if that is one of the keys.
    pub(super) fn cluster(&self, group: u32) -> Result<Option<String>> {
        let place = self.keys.iter().position(|key| key.to_string() == Column::Cluster.name());
        let Some(place) = place else { return Ok(None) };
        Ok(at(self.keys(&[group])?[place].as_string::<i32>(), 0).map(str::to_owned))
    }
}
