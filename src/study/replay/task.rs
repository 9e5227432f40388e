//! One scenario, as a piece of work that depends on no other.

use serde::{Deserialize, Serialize};

use super::{Figure, WhatIf};
use crate::job::Column;
use crate::sim::{Scenario, Simulator};
use crate::study::Result;

/// All that one replay needs beside its jobs. It can be saved, or sent to another machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// The machine and the policy.
    pub scenario: Scenario,
    /// How the jobs differ from the log's.
    pub what_if: WhatIf,
    /// What to measure into [`Figures::further`](super::Figures::further).
    pub figures: Vec<Figure>,
    /// Whether to measure the observed waits too, and how close the replay comes to them.
    pub compares: bool,
}

impl Task {
    /// A replay of the jobs as they are, for the headline figures alone.
    pub fn new(scenario: Scenario) -> Self {
        Self { scenario, what_if: WhatIf::default(), figures: Vec::new(), compares: false }
    }

    /// Refuses what is wrong whatever the jobs are.
    pub(crate) fn check(&self) -> Result<()> {
        Simulator::new(&self.scenario)?;
        self.what_if.check()
    }

    /// The columns that its figures need, beyond those that its scenario does.
    pub(super) fn columns(&self) -> impl Iterator<Item = Column> {
        self.figures.iter().flat_map(Figure::columns)
    }
}
