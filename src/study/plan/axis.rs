//! What a plan varies, as whole steps along a line.

use std::str::FromStr;

use super::Target;
use super::search::Line;
use crate::cluster::Cluster;
use crate::job::words::{count, number};
use crate::sim::Scenario;
use crate::study::replay::Measure;
use crate::study::{Label, NodeCount, Replay, Result, StudyError};

/// More cores or GPUs than any job waits for.
const BOUNDLESS: f64 = 1e9;
/// The most nodes that are tried: this many, or sixteen times those that there are.
const AMPLE_NODES: usize = 4096;
const LOADS: (f64, f64) = (0.01, 100.0);

/// What a [`Plan`](super::Plan) may change. It is written `cores`, `gpus`, `nodes:KIND` or `load`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Vary {
    /// The cores of a pool.
    Cores,
    /// The GPUs of a pool.
    Gpus,
    /// The nodes of one kind, which need not be named if the cluster has no other.
    Nodes(Option<String>),
    /// How fast the jobs arrive.
    Load,
}

impl FromStr for Vary {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match (text, text.strip_prefix("nodes:")) {
            ("cores", _) => Ok(Self::Cores),
            ("gpus", _) => Ok(Self::Gpus),
            ("load", _) => Ok(Self::Load),
            ("nodes", _) | (_, Some(_)) => Ok(Self::Nodes(text.get(6..).map(str::to_owned))),
            _ => Err("expected cores, gpus, nodes:KIND or load"),
        }
    }
}

/// A [`Vary`] on one machine.
pub(super) struct Axis {
    pub vary: Vary,
    /// The kind of node, or nothing.
    pub kind: String,
    step: f64,
    pub line: Line,
    /// What there is now, if that is known.
    pub now: Option<f64>,
    /// Whether a step brings cores, and whether it brings GPUs.
    brings: (bool, bool),
}

impl Axis {
    /// `scenario` is that of `replay`, where the search starts.
    pub(super) fn new(
        vary: &Vary,
        step: Option<f64>,
        replay: &Replay,
        scenario: &Scenario,
    ) -> Result<Self> {
        let refuse = |why: String| Err(StudyError::Plan(why));
        let step = step.unwrap_or(if *vary == Vary::Load { 0.01 } else { 1.0 });
        let (mut kind, mut brings) = (String::new(), (*vary != Vary::Gpus, *vary != Vary::Cores));
        let (scarce, start, ample, now) = match (vary, &replay.cluster) {
            (Vary::Load, _) if !(0.001..=10.0).contains(&step) => {
                return refuse("a step of the load is from 0.001 to 10".to_owned());
            }
            (Vary::Load, _) => (LOADS.1, replay.what_if.load, (LOADS.0 / step).ceil() * step, None),
            _ if step.fract() != 0.0 || !(1.0..=1e6).contains(&step) => {
                return refuse(
                    "a step of capacity is a whole number from 1 to 1,000,000".to_owned(),
                );
            }
            (Vary::Cores, None) => (step, scenario.cores, BOUNDLESS, Some(scenario.cores)),
            (Vary::Gpus, None) => (step, scenario.gpus.unwrap_or(16.0), BOUNDLESS, scenario.gpus),
            (Vary::Nodes(_), None) => {
                return refuse("a pool has no nodes to vary; add --cluster".to_owned());
            }
            (_, Some(cluster)) if let Some(named) = named(vary, cluster) => {
                kind = named.to_owned();
                let (now, others) =
                    (cluster.count(&kind)?, scenario.cluster.as_ref().unwrap_or(cluster));
                let start = others.count(&kind).unwrap_or(0);
                brings.1 =
                    cluster.nodes.iter().any(|node| node.kind == kind && node.gpu_count() > 0.0);
                let room =
                    Cluster::MAX_NODES.saturating_sub(others.nodes.len().max(cluster.nodes.len()));
                let ample = (16 * start).max(AMPLE_NODES).min(room + start.min(now));
                let least = if others.totals().nodes > start { 0.0 } else { step };
                (least, start as f64, ample as f64, Some(now as f64))
            }
            (_, Some(cluster)) => {
                let kinds = cluster.kinds().join(", ");
                return refuse(format!(
                    "a cluster grows by nodes: vary nodes:KIND, with one of {kinds}"
                ));
            }
        };
        let place = |amount: f64| (amount / step + 1e-9) as u64;
        let (scarce, ample) = (place(scarce), place(ample).max(1));
        let start = place(start).clamp(scarce.min(ample), scarce.max(ample));
        Ok(Self {
            vary: vary.clone(),
            kind,
            step,
            line: Line { scarce, start, ample },
            now,
            brings,
        })
    }

    /// The name of its column.
    pub(super) fn name(&self) -> String {
        match self.vary {
            Vary::Cores => "cores".to_owned(),
            Vary::Gpus => "gpus".to_owned(),
            Vary::Nodes(_) => "nodes".to_owned(),
            Vary::Load => "load".to_owned(),
        }
    }

    pub(super) fn amount(&self, place: u64) -> f64 {
        (place as f64 * self.step * 1e6).round() / 1e6
    }

    pub(super) fn setting(&self, place: u64) -> (String, Label) {
        (self.name(), Label::Number(self.amount(place)))
    }

    /// The place next to `place` that has less room, if there is one.
    pub(super) fn scarcer(&self, place: u64) -> Option<u64> {
        let scarce = self.line.scarce;
        (place != scarce).then(|| if scarce < place { place - 1 } else { place + 1 })
    }

    /// `12 gpu nodes` or `1.25× the load`.
    pub(super) fn words(&self, place: u64) -> String {
        let amount = self.amount(place);
        match self.vary {
            Vary::Cores | Vary::Gpus if place == self.line.ample => {
                format!("any number of {}", self.name())
            }
            Vary::Cores => count(amount as u64, "core"),
            Vary::Gpus => count(amount as u64, "GPU"),
            Vary::Nodes(_) => count(amount as u64, &format!("{} node", self.kind)),
            Vary::Load => format!("{}× the load", number(amount)),
        }
    }

    pub(super) fn replay(&self, base: &Replay, place: u64) -> Replay {
        let (mut replay, amount) = (base.clone(), self.amount(place));
        match self.vary {
            Vary::Cores => replay.cores = Some(amount),
            Vary::Gpus => replay.gpus = Some(amount),
            Vary::Nodes(_) => {
                replay.node_counts.insert(self.kind.clone(), NodeCount::Exactly(amount as usize));
            }
            Vary::Load => replay.what_if.load = amount,
        }
        replay
    }

    /// Whether more room makes `target` easier to meet, or leaves it alone. A floor under the
    /// utilisation is one that it makes harder.
    pub(super) fn helps(&self, target: &Target) -> bool {
        let by_load = self.vary == Vary::Load;
        let falls = match target.figure.measure {
            Measure::Jobs | Measure::CoreHours | Measure::GpuHours => return true,
            Measure::Length(..) | Measure::Slowdown | Measure::Rejected => true,
            Measure::Utilization => self.brings.0,
            Measure::GpuUtilization => self.brings.1,
            Measure::Makespan => !by_load,
            Measure::JobsPerHour => by_load,
        };
        falls == target.upper
    }
}

/// The kind of node that `vary` means.
fn named<'a>(vary: &'a Vary, cluster: &'a Cluster) -> Option<&'a str> {
    match (vary, &cluster.kinds()[..]) {
        (Vary::Nodes(Some(kind)), _) => Some(kind),
        (Vary::Nodes(None), &[only]) => Some(only),
        _ => None,
    }
}
