//! Uberun's three policies, which choose how many nodes a job is spread over and so how long it runs.
//!
//! `profile` says what to try, `plans` turns that into requests, `spreader` places them, and `ranks`
//! is the queue. `docs/uberun.md` has the rules.

mod plans;
mod profile;
mod ranks;
mod spreader;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::plans::Plans;
pub use self::profile::Profiles;
use self::ranks::{Ranks, Turn};
use self::spreader::{Spreader, Wish, as_logged};
use super::{Event, Scheduler};
use crate::job::Micros;
use crate::sim::engine::{Engine, Replay, Round};
use crate::sim::machine::Machine;
use crate::sim::machine::nodes::Nodes;
use crate::sim::{PolicyKind, Scenario, Sharing, SimError};

/// The names of the node resources that `spread-n-share` shares out.
const CACHE_WAYS: &str = "cache_ways";
const BANDWIDTH: &str = "bandwidth";

/// The settings of Uberun's policies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Uberun {
    /// What is known of the programs.
    pub profiles: Arc<Profiles>,
    /// The share of its speed that a job must keep when it is given less cache: above 0, up to 1.
    pub alpha: f64,
}

impl Default for Uberun {
    fn default() -> Self {
        Self { profiles: Arc::default(), alpha: 0.9 }
    }
}

/// The engine for a scenario whose policy is one of Uberun's.
pub(in crate::sim) fn engine(scenario: &Scenario) -> Result<Box<dyn Replay>, SimError> {
    scenario.check()?;
    check(scenario)?;
    let plans = Plans::new(scenario.policy, &scenario.scheduling.uberun);
    let machine = Spreader::new(Nodes::new(scenario)?, plans);
    Ok(Box::new(Engine::new(machine, Queue(Ranks::new()), scenario.backfill_depth)))
}

fn check(scenario: &Scenario) -> Result<(), SimError> {
    let (rules, spreads) = (&scenario.scheduling, scenario.policy == PolicyKind::SpreadNShare);
    let mut nodes = scenario.cluster.iter().flat_map(|cluster| &cluster.nodes);
    let equipped =
        nodes.any(|node| [CACHE_WAYS, BANDWIDTH].iter().all(|&it| node.resources.contains_key(it)));
    let chosen = rules.order.is_some() || rules.backfill.is_some() || rules.placement.is_some();
    let problem = if scenario.cluster.is_none() {
        "needs nodes; give a cluster"
    } else if chosen || rules.sharing != Sharing::Never {
        "has its own order and placement, and neither backfills nor shares allocations"
    } else if !(rules.uberun.alpha > 0.0 && rules.uberun.alpha <= 1.0) {
        "needs an alpha above 0 and at most 1"
    } else if spreads && rules.uberun.profiles.0.is_empty() {
        "needs the programs' profiles; give them with --profile"
    } else if spreads && !equipped {
        "needs nodes with resources = { cache_ways = 20, bandwidth = 120 }, or the like"
    } else {
        return Ok(());
    };
    Err(SimError::setting(format!("{} {problem}", scenario.policy)))
}

struct Queue(Ranks<Wish>);

impl Scheduler<Spreader> for Queue {
    fn notice(&mut self, event: Event<Spreader>) {
        if let Event::Arrived(job) | Event::Interrupted(job) = event {
            self.0.push(job.position, job.demand.ticket.arrival, job);
        }
    }

    fn waiting(&self) -> usize {
        self.0.len()
    }

    fn schedule(&mut self, round: &mut Round<'_, Spreader>) -> Option<Micros> {
        self.0.pass(round.now(), |job| {
            if round.machine().fits(job) {
                round.start(job);
                return Turn::Started;
            }
            let Some(why) = round.machine().rejection(job) else { return Turn::Blocked };
            round.machine().nodes.forget(&as_logged(job));
            round.reject(job, why);
            Turn::Rejected
        });
        round.machine().nodes.tenants.clear_journal();
        None
    }
}
