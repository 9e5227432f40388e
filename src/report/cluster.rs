//! The log and the replays of one cluster, which a page sets side by side.

use std::collections::BTreeMap;

use super::accounts::{Statement, StatementPart};
use super::chart::{ChartColor, LegendEntry};
use super::dataset::ReportDataset;
use super::rows::QueryRow;
use super::{ReportInputs, Result, rows, words};
use crate::job::{Micros, SECOND};

/// One cluster's share of each dataset.
pub(super) struct ClusterView<'a> {
    /// The cluster's name, if the queries split their rows by cluster. `Some(None)` stands for the
    /// jobs that name no cluster.
    pub split_name: Option<Option<String>>,
    /// The log first, if there is one. Never empty.
    pub series: Vec<ClusterSeries<'a>>,
    /// The interval of its timelines.
    pub step: &'static str,
}

/// The log or one replay, as the charts name and colour it.
pub(super) struct ClusterSeries<'a> {
    pub dataset: &'a ReportDataset,
    pub name: String,
    pub color: ChartColor,
    /// Its row of the `summary` query.
    pub summary: QueryRow,
}

impl ClusterSeries<'_> {
    /// Whether a filter leaves out jobs that held cores on its machine.
    pub(super) fn leaves_jobs_out(&self) -> bool {
        self.summary.number("machine_utilization_pct").is_some()
    }

    /// The column of its summary that says how full the machine was.
    pub(super) fn utilization_column(&self) -> &'static str {
        if self.leaves_jobs_out() { "machine_utilization_pct" } else { "utilization_pct" }
    }
}

impl<'a> ClusterView<'a> {
    /// Each cluster that has jobs, the busiest first.
    pub(super) fn all(inputs: &'a ReportInputs) -> Result<Vec<Self>> {
        let mut summaries = Vec::new();
        for dataset in inputs.schedules() {
            let rows = rows::of(&dataset.answer("summary", &[])?)?.into_iter();
            let jobs = |row: &QueryRow| {
                ["jobs", "never_started", "live", "core_hours"].map(|n| row.amount(n))
            };
            for summary in rows.filter(|row| jobs(row) != [0.0; 4]) {
                let cluster = summary.text("cluster").or(dataset.only_cluster());
                summaries.push((cluster.map(str::to_owned), dataset, summary));
            }
        }
        let split_by_cluster =
            summaries.iter().any(|(_, _, summary)| summary.has_column("cluster"));
        let single_replay = inputs.replays.len() == 1;
        let mut clusters = Vec::<Self>::new();
        for (cluster, dataset, summary) in summaries {
            let split_name = split_by_cluster.then_some(cluster);
            let index = clusters.iter().position(|cluster| cluster.split_name == split_name);
            let series = match index {
                Some(index) => &mut clusters[index].series,
                None => {
                    let cluster = Self { split_name, series: Vec::new(), step: inputs.step() };
                    &mut clusters.push_mut(cluster).series
                }
            };
            let name = match (dataset.replay(), single_replay) {
                (None, _) => "Observed".to_owned(),
                (Some(_), true) => "Simulated".to_owned(),
                (Some(_), false) => words::clip(dataset.name(), 32),
            };
            // Blue always means observed.
            let rank = series.len()
                + usize::from(series.first().map_or(dataset, |s| s.dataset).replay().is_some());
            series.push(ClusterSeries { dataset, name, color: ChartColor::of(rank), summary });
        }
        let hours = |cluster: &Self| cluster.first().summary.amount("core_hours");
        clusters.sort_by(|a, b| hours(b).total_cmp(&hours(a)));
        Ok(clusters)
    }

    /// The log, or else the first replay. Users and job sizes are the same in every series, so they
    /// are read from this one.
    pub(super) fn first(&self) -> &ClusterSeries<'a> {
        &self.series[0]
    }

    pub(super) fn replays(&self) -> usize {
        self.series.iter().filter(|series| series.dataset.replay().is_some()).count()
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.split_name.as_ref()?.as_deref()
    }

    /// This cluster's rows of a named query.
    pub(super) fn query(
        &self,
        series: &ClusterSeries,
        query: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Vec<QueryRow>> {
        let mut rows = rows::of(&series.dataset.answer(query, parameters)?)?;
        rows.retain(|row| !row.has_column("cluster") || row.text("cluster") == self.name());
        Ok(rows)
    }

    /// This cluster's rows of a query that takes an interval.
    pub(super) fn timeline(&self, series: &ClusterSeries, query: &str) -> Result<Vec<QueryRow>> {
        let rows = self.query(series, query, &[("interval", self.step)])?;
        Ok(rows::since(rows, series.summary.time("from_time").unwrap_or(Micros::MIN)))
    }

    /// This cluster's rows of `statement`.
    pub(super) fn part_of<'s>(&self, statement: &'s Statement) -> StatementPart<'s> {
        statement
            .part(|line| !line.row.has_column("cluster") || line.row.text("cluster") == self.name())
    }

    /// How full the machine was in each `interval`, by its start.
    pub(super) fn utilization_by(&self, interval: &str) -> Result<BTreeMap<Micros, f64>> {
        let rows = self.query(self.first(), "utilization", &[("interval", interval)])?;
        let from = self.first().dataset.complete_from;
        let is_early = |row: &&QueryRow| row.flag("incomplete") && row.time("interval_time") < from;
        let column = self.first().utilization_column();
        let share = |row: &QueryRow| row.time("interval_time").zip(row.number(column));
        Ok(rows.iter().skip_while(is_early).filter_map(share).collect())
    }

    /// How full the machine was in the two periods that `part` compares.
    pub(super) fn utilization_compared(&self, part: &StatementPart) -> Result<[Option<f64>; 2]> {
        let (first, pair) = (self.first(), part.compared());
        Ok(match (part.statement.earlier, pair) {
            // Each period would have a peak of its own.
            (Some(_), _) if first.summary.flag("capacity_inferred") => [None; 2],
            (Some(window), _) => {
                let before = rows::of(&first.dataset.within(window)?.answer("summary", &[])?)?;
                let is_own = |row: &&QueryRow| {
                    !row.has_column("cluster") || row.text("cluster") == self.name()
                };
                [Some(&first.summary), before.iter().find(is_own)].map(|row| {
                    row?.number("machine_utilization_pct").or(row?.number("utilization_pct"))
                })
            }
            (None, Some(pair)) => {
                let is_year = pair.periods[0].end - pair.periods[0].start > 32 * 86_400 * SECOND;
                let shares = self.utilization_by(if is_year { "year" } else { "month" })?;
                pair.periods.map(|period| shares.get(&period.start).copied())
            }
            (None, None) => [None; 2],
        })
    }

    pub(super) fn legend(
        &self,
        entry: fn(String, ChartColor) -> LegendEntry,
    ) -> impl Iterator<Item = LegendEntry> {
        self.series.iter().map(move |series| entry(series.name.clone(), series.color))
    }
}
