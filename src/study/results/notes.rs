//! What the points of a sweep or a plan assume, and how far to trust them.

use serde::{Deserialize, Serialize};

use crate::job::Micros;
use crate::sim::{PolicyKind, Rejection, Scenario};
use crate::study::{CostNote, Fidelity, PlanAmount, RejectedJobs, ReplayNote};

/// An assumption or a warning of a sweep or a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SweepNote {
    /// What the replay of every point assumes.
    Replay(ReplayNote),
    /// What the bill of every mix of owned nodes and the cloud assumes.
    Cost(CostNote),
    /// Each figure is a mean over replicas.
    Replicas {
        /// How many there are. All but the first have jitter.
        replicas: u32,
        /// The most by which a run is longer or shorter.
        jitter: Micros,
    },
    /// Each wait is the observed one times the change that a replay predicts, and each range covers
    /// the doubt about the model.
    Forecast,
    /// Some scenarios of a sweep reject jobs, which makes their waits look better.
    RejectedInScenarios {
        /// Why the jobs cannot run.
        reason: Rejection,
        /// How many scenarios reject jobs for that reason.
        scenarios: u64,
        /// The most jobs that any of them rejects for it.
        most_jobs: u64,
    },
    /// A plan rejects jobs even with the most capacity, or the least load, that it tries.
    AlwaysRejected {
        /// That end of its range.
        amount: PlanAmount,
        /// The jobs.
        rejected: RejectedJobs,
    },
    /// These jobs cannot run even with a plan's purchase.
    RejectedWithPurchase(RejectedJobs),
    /// This many jobs fit no owned node and no instance type.
    UnplacedInEveryMix(u64),
    /// A note that store format 1 kept as a sentence.
    Text(String),
}

/// How close a replay of the log, with no what-if, comes to the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BaselineCheck {
    /// What it ran on.
    pub machine: BaselineMachine,
    /// How close it came.
    pub fidelity: Fidelity,
}

impl BaselineCheck {
    pub(in crate::study) fn of(scenario: &Scenario, fidelity: Fidelity) -> Self {
        let (cores, policy) = (scenario.total_cores(), scenario.policy);
        Self { machine: BaselineMachine::Simulated { cores, policy }, fidelity }
    }
}

/// The machine of a [`BaselineCheck`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BaselineMachine {
    /// The machine that was simulated.
    Simulated {
        /// Its cores.
        cores: f64,
        /// Its policy.
        policy: PolicyKind,
    },
    /// A description that store format 1 kept as text.
    Text(String),
}
