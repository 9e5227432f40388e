//! The log and the replays of one cluster, which a page sets side by side.

use super::chart::{Ink, Key};
use super::rows::{self, Row};
use super::{Result, words};
use crate::study::{Evidence, Subject};

pub(super) struct Machine<'a> {
    /// `None` unless there are several clusters. Jobs that name none are then a cluster too.
    pub split: Option<Option<String>>,
    /// The log first, if there is one. Never empty.
    pub series: Vec<Series<'a>>,
    /// The interval of its timelines.
    pub step: &'static str,
}

/// One store's part in the charts.
pub(super) struct Series<'a> {
    pub subject: &'a Subject,
    pub name: String,
    pub ink: Ink,
    /// Its row of the `summary` query.
    pub summary: Row,
}

impl<'a> Machine<'a> {
    /// Each cluster that has jobs, the busiest first.
    pub(super) fn all(evidence: &'a Evidence) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        for subject in evidence.schedules() {
            let rows = rows::of(&subject.answer("summary", &[])?)?.into_iter();
            let jobs =
                |row: &Row| ["jobs", "never_started", "live", "core_hours"].map(|n| row.amount(n));
            for summary in rows.filter(|row| jobs(row) != [0.0; 4]) {
                let cluster = summary.text("cluster").or(subject.only_cluster());
                found.push((cluster.map(str::to_owned), subject, summary));
            }
        }
        let apart = found.iter().any(|(_, _, summary)| summary.has_column("cluster"));
        let lone_replay = evidence.replays.len() == 1;
        let mut machines = Vec::<Self>::new();
        for (cluster, subject, summary) in found {
            let split = apart.then_some(cluster);
            let place = machines.iter().position(|machine| machine.split == split);
            let series = match place {
                Some(place) => &mut machines[place].series,
                None => {
                    let machine = Self { split, series: Vec::new(), step: evidence.step() };
                    &mut machines.push_mut(machine).series
                }
            };
            let name = match (subject.replay(), lone_replay) {
                (None, _) => "Observed".to_owned(),
                (Some(_), true) => "Simulated".to_owned(),
                (Some(_), false) => words::clip(subject.name(), 32),
            };
            // Blue always means observed.
            let rank = series.len()
                + usize::from(series.first().map_or(subject, |s| s.subject).replay().is_some());
            series.push(Series { subject, name, ink: Ink::of(rank), summary });
        }
        let hours = |machine: &Self| machine.first().summary.amount("core_hours");
        machines.sort_by(|a, b| hours(b).total_cmp(&hours(a)));
        Ok(machines)
    }

    /// The log, or else the first replay. Who ran what is the same in all, and is read from this.
    pub(super) fn first(&self) -> &Series<'a> {
        &self.series[0]
    }

    pub(super) fn replays(&self) -> usize {
        self.series.iter().filter(|series| series.subject.replay().is_some()).count()
    }

    pub(super) fn cluster(&self) -> Option<&str> {
        self.split.as_ref()?.as_deref()
    }

    /// This cluster's rows of a named query.
    pub(super) fn ask(
        &self,
        series: &Series,
        query: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Vec<Row>> {
        let mut rows = rows::of(&series.subject.answer(query, parameters)?)?;
        rows.retain(|row| !row.has_column("cluster") || row.text("cluster") == self.cluster());
        Ok(rows)
    }

    /// The same for a query over time.
    pub(super) fn timeline(&self, series: &Series, query: &str) -> Result<Vec<Row>> {
        self.ask(series, query, &[("interval", self.step)])
    }

    /// What each user ran under each account, and how it ended. Three sections share this pass.
    pub(super) fn footprint(&self) -> Result<Vec<Row>> {
        self.ask(self.first(), "footprint", &[("by", "user,account,state")])
    }

    pub(super) fn legend(&self, key: fn(String, Ink) -> Key) -> impl Iterator<Item = Key> {
        self.series.iter().map(move |series| key(series.name.clone(), series.ink))
    }
}
