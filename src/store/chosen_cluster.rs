//! The one cluster that a selection chooses from a store of several.
//!
//! Each cluster has a machine and a span of time of its own, so a study of one must give what it
//! would give on a store of that cluster alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{filter_record_batch, max};

use super::{Result, Selection, Store, part};
use crate::job::{Column, JobBatch, Micros};

/// What the manifest of a store of one cluster would say of that cluster's rows.
#[derive(Debug)]
pub(super) struct ChosenCluster {
    pub name: Option<String>,
    pub rows: u64,
    /// As [`Store::span`] gives it.
    pub span: (Micros, Micros),
    pub last_arrival: Micros,
}

/// The selections that a store has been asked about, each with the clusters of its rows.
#[derive(Default)]
pub(super) struct ClusterChoices {
    selections: Vec<(Selection, BTreeSet<Option<String>>)>,
    stores: Vec<Store>,
}

impl Store {
    /// The clusters of the rows that `selection` keeps. If the store has several, the first call
    /// reads their column.
    pub(crate) fn chosen_clusters(
        &self,
        selection: &Selection,
    ) -> Result<BTreeSet<Option<String>>> {
        let all = self.clusters();
        if all.len() < 2 || selection.is_everything() {
            return Ok(all.into_iter().map(|name| name.map(str::to_owned)).collect());
        }
        if let Some(known) = self.choices.lock().selections.iter().find(|it| it.0.is(selection)) {
            return Ok(known.1.clone());
        }
        let mut chosen = BTreeSet::new();
        for batch in self.select(selection, &[Column::Cluster]) {
            chosen.extend(part::clusters(&batch?));
        }
        self.choices.lock().selections.push((selection.clone(), chosen.clone()));
        Ok(chosen)
    }

    /// The same rows. If `selection` keeps those of only one of several clusters, then
    /// [`machine`](Self::machine), [`stated_cores`](Self::stated_cores) and [`span`](Self::span) are that
    /// cluster's.
    pub fn of_chosen_cluster(&self, selection: &Selection) -> Result<Self> {
        let mut chosen = self.chosen_clusters(selection)?;
        let name = chosen.pop_first().filter(|_| chosen.is_empty() && self.clusters().len() > 1);
        let Some(name) = name else { return Ok(self.clone()) };
        let is_own = |store: &&Self| store.chosen.as_ref().is_some_and(|it| it.name == name);
        if let Some(known) = self.choices.lock().stores.iter().find(is_own) {
            return Ok(known.clone());
        }
        let (span, last_arrival) = ((Micros::MAX, Micros::MIN), Micros::MIN);
        let mut cluster = ChosenCluster { name, rows: 0, span, last_arrival };
        let times = [Column::SubmitTime, Column::StartTime, Column::EndTime, Column::AsOfTime];
        for batch in self.scan_cluster(&cluster.name.clone(), &times) {
            let (batch, (first, last)) = (batch?, cluster.span);
            let Some(last_arrival) = max(batch.times(Column::ArrivalTime)) else { continue };
            cluster.span.0 = part::earliest(&batch).map_or(first, |it| it.min(first));
            cluster.span.1 = part::latest(&batch).map_or(last, |it| it.max(last));
            (cluster.rows, cluster.last_arrival) =
                (cluster.rows + batch.num_rows() as u64, last_arrival);
        }
        cluster.span.1 = cluster.span.1.max(cluster.span.0);
        let store = Self {
            chosen: Some(Arc::new(cluster)),
            choices: Arc::default(),
            complete_from: Arc::default(),
            ..self.clone()
        };
        self.choices.lock().stores.push(store.clone());
        Ok(store)
    }

    /// As [`scan`](Self::scan), but only the rows of the cluster `name`.
    pub(super) fn scan_cluster<'a>(
        &'a self,
        name: &'a Option<String>,
        columns: &[Column],
    ) -> impl Iterator<Item = Result<RecordBatch>> + use<'a> {
        let columns = [columns, &[Column::Cluster]].concat();
        let parts = self.parts().iter().filter(|part| part.clusters.contains(name));
        parts.flat_map(move |part| self.read(part, &columns)).map(|batch| {
            let batch = batch?;
            let names = batch.texts(Column::Cluster).iter();
            let own = BooleanArray::from_iter(names.map(|it| Some(it == name.as_deref())));
            Ok(filter_record_batch(&batch, &own)?)
        })
    }
}

impl std::fmt::Debug for ClusterChoices {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.selections.iter().map(|it| &it.1)).finish()
    }
}
