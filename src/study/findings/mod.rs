//! What a sweep or a plan found: the points that it tried, and all that is needed to read them.

mod file;
mod rows;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Fidelity, Target};
use crate::job::words::number;

/// The outcome of a [`Sweep`](super::Sweep) or a [`Plan`](super::Plan).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Findings {
    /// The settings in which the points differ. A plan has one, and a mix with the cloud has two:
    /// the owned nodes, and `burst_after_s`.
    pub axes: Vec<String>,
    /// A sweep's scenarios in the order given, or those that a plan tried, along its axes.
    pub points: Vec<Point>,
    /// How many times each was simulated. With more than one, each [`Reading`] has a range.
    pub replicas: u32,
    /// How far a replay of the log as it is can be trusted, unless none could be made.
    pub trust: Option<Trust>,
    /// What all points assume, each as a sentence without its capital and full stop.
    pub assumptions: Vec<String>,
    /// What may mislead, such as jobs that could not run, written likewise.
    pub warnings: Vec<String>,
    /// A plan's answer. A sweep has none.
    pub answer: Option<Answer>,
}

/// One scenario, and how its jobs fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// Its place on each axis, and then its `policy` and `cores` unless those are axes.
    pub settings: Vec<(String, Label)>,
    /// By the names of their columns. One that no job has the times for has no reading.
    pub figures: Vec<(String, Option<Reading>)>,
    /// In a plan, whether it meets the targets in every replica, and runs all jobs that can be run.
    pub meets: Option<bool>,
    /// The store of its jobs, below the folder of the findings, if one was written.
    pub result: Option<String>,
}

/// The value of a setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Label {
    /// An amount.
    Number(f64),
    /// A name, or an amount with its unit.
    Text(String),
}

/// A figure over the replicas of one scenario. With one replica, the three are equal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reading {
    /// Their mean.
    pub value: f64,
    /// The least of them.
    pub low: f64,
    /// The greatest.
    pub high: f64,
}

/// The verdict on a replay of the log with no what-if. It displays in plain words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trust {
    /// What it ran on, such as `100 cores under easy`.
    pub machine: String,
    /// How close it came.
    pub fidelity: Fidelity,
}

/// What a plan recommends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// Its place in [`Findings::points`].
    pub point: usize,
    /// What it meets.
    pub targets: Vec<Target>,
    /// The answer in plain words, without its capital and full stop.
    pub text: String,
    /// What to bear in mind before acting on it, written likewise.
    pub caveats: Vec<String>,
    /// With replicas, the place on the axis at which the luckiest of them meets the targets.
    pub luckiest: Option<f64>,
}

impl Findings {
    /// The other points whose range of `figure` overlaps that of the point at `place`, so that the
    /// difference may be chance. Without replicas there are none.
    pub fn ties(&self, place: usize, figure: &str) -> Vec<usize> {
        let own = self.points[place].reading(figure).filter(|_| self.replicas > 1);
        let overlaps = |&other: &usize| {
            let pair = own.zip(self.points[other].reading(figure));
            other != place && pair.is_some_and(|(a, b)| a.low <= b.high && b.low <= a.high)
        };
        (0..self.points.len()).filter(|_| own.is_some()).filter(overlaps).collect()
    }

    /// The curve of cost against `figure`: the points that no other beats in both, cheapest first.
    /// It is empty unless the points have a `total_cost`.
    pub fn frontier(&self, figure: &str) -> Vec<usize> {
        let least = |name| self.points.iter().filter_map(|it| it.value(name)).reduce(f64::min);
        let fewest_rejected = least("rejected");
        let place = |(place, point): (usize, &Point)| {
            let runs_all = point.value("rejected") == fewest_rejected;
            runs_all.then_some((point.value("total_cost")?, point.value(figure)?, place))
        };
        let mut points: Vec<_> = self.points.iter().enumerate().filter_map(place).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut best = f64::INFINITY;
        points.retain(|&(_, value, _)| {
            let better = value < best;
            best = best.min(value);
            better
        });
        points.into_iter().map(|(.., place)| place).collect()
    }
}

impl Point {
    /// A point whose figures are those of `replicas`, which all have the same names.
    pub(super) fn new(
        settings: Vec<(String, Label)>,
        replicas: &[Vec<(String, Option<f64>)>],
    ) -> Self {
        let names = replicas.first().into_iter().flatten().enumerate();
        let reading = |at: usize| Reading::of(replicas.iter().filter_map(|it| it.get(at)?.1));
        let figures = names.map(|(at, (name, _))| (name.clone(), reading(at))).collect();
        Self { settings, figures, ..Self::default() }
    }

    /// The value of one of its settings.
    pub fn setting(&self, name: &str) -> Option<&Label> {
        self.settings.iter().find(|setting| setting.0 == name).map(|setting| &setting.1)
    }

    /// One of its figures.
    pub fn reading(&self, figure: &str) -> Option<Reading> {
        self.figures.iter().find(|named| named.0 == figure)?.1
    }

    /// The mean of that over its replicas.
    pub fn value(&self, figure: &str) -> Option<f64> {
        self.reading(figure).map(|reading| reading.value)
    }
}

impl Reading {
    fn of(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let (low, high) = (values.clone().reduce(f64::min)?, values.clone().reduce(f64::max)?);
        let mean = values.clone().sum::<f64>() / values.count() as f64;
        Some(Self { value: mean.max(low).min(high), low, high })
    }
}

impl Label {
    /// The amount, if it is one.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Number(number) => Some(number),
            Self::Text(_) => None,
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(amount) => f.write_str(&number(*amount)),
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl fmt::Display for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "as a check, the log was replayed on {}; {}", self.machine, self.fidelity)
    }
}
