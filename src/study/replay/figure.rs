//! The name of one figure of a replay, such as `p95_wait_s[short]`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::job::Column;
use crate::study::StudyError;

/// What can be measured of a replay: of all its jobs, of those with GPUs, or of one queue's.
///
/// ```
/// # use jobcast::study::Figure;
/// for name in ["mean_wait_s", "p99_queue_wait_s[short]", "gpu_max_wait_s", "gpu_utilization_pct"] {
///     assert_eq!(name.parse::<Figure>()?.to_string(), name);
/// }
/// # Ok::<(), jobcast::study::StudyError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Figure {
    pub(crate) measure: Measure,
    pub(super) of: Subset,
}

/// Some of the jobs. By default, all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Subset {
    pub queue: Option<String>,
    pub with_gpus: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Jobs,
    Rejected,
    Length(Statistic, Length),
    Slowdown,
    Utilization,
    GpuUtilization,
    CoreHours,
    GpuHours,
    Makespan,
    JobsPerHour,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Statistic {
    Mean,
    /// From 1 to 100.
    Percentile(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    Wait,
    QueueWait,
    Run,
}

const NAMED: [(&str, Measure); 9] = [
    ("jobs", Measure::Jobs),
    ("rejected", Measure::Rejected),
    ("mean_bounded_slowdown", Measure::Slowdown),
    ("utilization_pct", Measure::Utilization),
    ("gpu_utilization_pct", Measure::GpuUtilization),
    ("core_hours", Measure::CoreHours),
    ("gpu_hours", Measure::GpuHours),
    ("makespan_s", Measure::Makespan),
    ("jobs_per_hour", Measure::JobsPerHour),
];
const LENGTHS: [(&str, Length); 3] =
    [("wait_s", Length::Wait), ("queue_wait_s", Length::QueueWait), ("run_s", Length::Run)];

impl Figure {
    /// Whether it is a length of time, in seconds.
    pub fn is_duration(&self) -> bool {
        matches!(self.measure, Measure::Length(..) | Measure::Makespan)
    }

    /// The columns that it needs beyond a job's times and cores.
    pub(super) fn columns(&self) -> impl Iterator<Item = Column> + use<> {
        let gpus = self.of.with_gpus || self.measure == Measure::GpuHours;
        let queue = self.of.queue.as_ref().map(|_| Column::Queue);
        queue.into_iter().chain(gpus.then_some(Column::Gpus))
    }
}

impl Measure {
    fn parse(name: &str) -> Option<Self> {
        if let Some(&(_, measure)) = NAMED.iter().find(|named| named.0 == name) {
            return Some(measure);
        }
        let (statistic, length) = name.split_once('_')?;
        let statistic = match statistic {
            "mean" => Statistic::Mean,
            "max" => Statistic::Percentile(100),
            _ => {
                let percent = statistic.strip_prefix('p')?.parse().ok();
                Statistic::Percentile(percent.filter(|percent| (1..100).contains(percent))?)
            }
        };
        Some(Self::Length(statistic, LENGTHS.iter().find(|named| named.0 == length)?.1))
    }
}

impl FromStr for Figure {
    type Err = StudyError;

    fn from_str(text: &str) -> Result<Self, StudyError> {
        let (name, queue) = match text.trim().strip_suffix(']').and_then(|it| it.split_once('[')) {
            Some((name, queue)) => (name.trim(), Some(queue.trim().to_owned())),
            None => (text.trim(), None),
        };
        let of_all = Measure::parse(name).map(|measure| (measure, false));
        let found = of_all.or_else(|| Some((Measure::parse(name.strip_prefix("gpu_")?)?, true)));
        let (measure, with_gpus) =
            found.ok_or_else(|| StudyError::UnknownFigure { name: text.trim().to_owned() })?;
        Ok(Self { measure, of: Subset { queue, with_gpus } })
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.of.with_gpus { "gpu_" } else { "" })?;
        if let Measure::Length(statistic, length) = self.measure {
            match statistic {
                Statistic::Mean => f.write_str("mean_")?,
                Statistic::Percentile(100) => f.write_str("max_")?,
                Statistic::Percentile(percent) => write!(f, "p{percent}_")?,
            }
            LENGTHS.iter().filter(|it| it.1 == length).try_for_each(|it| f.write_str(it.0))?;
        }
        NAMED.iter().filter(|it| it.1 == self.measure).try_for_each(|it| f.write_str(it.0))?;
        self.of.queue.iter().try_for_each(|queue| write!(f, "[{queue}]"))
    }
}

impl TryFrom<String> for Figure {
    type Error = StudyError;

    fn try_from(name: String) -> Result<Self, StudyError> {
        name.parse()
    }
}

impl From<Figure> for String {
    fn from(figure: Figure) -> Self {
        figure.to_string()
    }
}
