//! Runs a named query: gives its parameters their values, and says what it assumed.

use super::accounts::rate_functions;
use super::bind::{Bindings, ParameterValue};
use super::{AnalysisNote, Parameters, Query, QueryRows, Rates, Result, Session};
use crate::job::Column;

/// The column that tells the intervals of a result apart.
pub(super) const INTERVAL_TIME: &str = "interval_time";

impl Session {
    /// Runs a named query.
    pub fn run(&self, query: &Query, parameters: &Parameters) -> Result<QueryRows> {
        let dataset = &self.dataset;
        let mut values = query.values(parameters, &dataset.organization)?;
        let (mut needs, mut by) = (query.needs.clone(), Vec::new());
        for (name, value) in &mut values {
            match (*name, value) {
                (_, ParameterValue::Columns(chosen)) => {
                    for name in &*chosen {
                        needs.extend(Column::ALL.iter().filter(|column| column.name() == name));
                        let keys = || dataset.organization.keys_of(name);
                        if !keys().any(|key| dataset.store.has(key)) {
                            needs.extend(keys());
                        }
                    }
                    let cluster = dataset.per_cluster.then(|| Column::Cluster.name().to_owned());
                    for column in cluster.into_iter().chain(std::mem::take(chosen)) {
                        if !chosen.contains(&column) {
                            chosen.push(column);
                        }
                    }
                    by.extend_from_slice(chosen);
                }
                ("cores_per_node", ParameterValue::Number(unless_given @ None)) => {
                    let replay = dataset.store.manifest().scenario.as_ref();
                    *unless_given = replay.and_then(|replay| replay.cores_per_node);
                }
                // A price that the file leaves out is not charged, whatever its default.
                (name, ParameterValue::Rate(rate))
                    if dataset.rates.has_prices()
                        && Rates::is_price(name)
                        && !parameters.has(name) =>
                {
                    *rate = 0.0;
                }
                _ => {}
            }
        }
        let lacks_nodes = query.name() == "partitions" && dataset.cluster.is_none();
        // These have no `$complete_from`, because `node_use` leaves out the first days by itself.
        let complete_from = match query.name() {
            "occupation" | "node_occupation" => dataset.complete_from_in_window()?,
            _ => None,
        };
        let notes = [
            self.missing_data_note(&needs),
            lacks_nodes.then_some(AnalysisNote::NoCluster),
            complete_from.map(|complete_from| AnalysisNote::SparseStart { complete_from }),
        ];
        let notes = notes.into_iter().flatten();
        let notes = Vec::from_iter(notes.chain(self.energy_notes(&values, parameters)));
        Ok(self.execute(query.statement()?, &self.bindings(values, &by)?)?.with_notes(notes))
    }

    /// `by` are the columns that the query groups by.
    fn bindings(&self, values: Vec<(&str, ParameterValue)>, by: &[String]) -> Result<Bindings> {
        let mut bindings = Bindings::of(&self.dataset)?;
        let column_if = |name: &str, is: bool| {
            ParameterValue::Columns(Vec::from_iter(is.then(|| name.to_owned())))
        };
        let has_interval =
            values.iter().any(|it| matches!(it, ("interval", ParameterValue::Text(Some(_)))));
        bindings.set(INTERVAL_TIME, column_if(INTERVAL_TIME, has_interval));
        bindings.set("queue", column_if("queue", by.iter().any(|column| column == "queue")));
        let rate_columns = self.dataset.rates.keys().iter().filter(|key| !by.contains(key));
        bindings.set("rate_columns", ParameterValue::Columns(rate_columns.cloned().collect()));
        for (name, value) in values {
            match value {
                ParameterValue::Rate(rate)
                    if let Some(sql) = rate_functions::expression(&self.dataset, name, rate) =>
                {
                    bindings.set_sql(name, &sql)?;
                }
                value => bindings.set(name, value),
            }
        }
        Ok(bindings)
    }

    /// A note on the columns among `needs` that are null in every row.
    fn missing_data_note(&self, needs: &[Column]) -> Option<AnalysisNote> {
        let store = &self.dataset.store;
        if store.counts().total() == 0 {
            return Some(AnalysisNote::NoJobs);
        }
        let absent =
            Column::ALL.iter().filter(|&column| needs.contains(column) && !store.has(*column));
        let columns: Vec<_> = absent.map(|column| column.name().to_owned()).collect();
        (!columns.is_empty()).then_some(AnalysisNote::MissingColumns { columns })
    }

    /// What a query of energy, which is one that has the rate `pue`, rests on.
    fn energy_notes(
        &self,
        values: &[(&str, ParameterValue)],
        given: &Parameters,
    ) -> Vec<AnalysisNote> {
        let dataset = &self.dataset;
        if !values.iter().any(|value| matches!(value, ("pue", ParameterValue::Rate(_)))) {
            return Vec::new();
        }
        let defaults = values.iter().filter_map(|(name, value)| {
            let &ParameterValue::Rate(rate) = value else { return None };
            let is_used = match *name {
                "gpu_watts" => dataset.store.has(Column::Gpus),
                "mem_gib_watts" => dataset.store.has(Column::Mem),
                name => !Rates::is_price(name),
            };
            let is_default = !given.has(name) && !rate_functions::is_given_to_all(dataset, name);
            (is_used && is_default).then(|| ((*name).to_owned(), rate))
        });
        let any_measured = dataset.store.has(Column::Energy);
        let mut notes =
            vec![AnalysisNote::EnergyEstimated { any_measured, defaults: defaults.collect() }];
        if dataset.carbon.as_ref().is_some_and(|series| !series.covers(dataset.covered())) {
            notes.push(AnalysisNote::CarbonSeriesTooShort);
        }
        notes
    }
}
