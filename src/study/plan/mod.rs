//! The least capacity, or the most load, that meets some targets.
//!
//! What is varied becomes an `axis` of whole steps. The `search` along it asks a `survey` of the
//! places tried so far, which also puts the answer into words. With `bursting`, the search is for
//! the cheapest `mix` instead.

mod axis;
mod bursting;
mod mix;
mod search;
mod survey;
mod target;

pub use axis::Vary;
pub use bursting::Bursting;
pub use target::Target;

use self::axis::Axis;
use self::mix::Mixes;
use self::survey::Survey;
use super::trials::Trials;
use super::{Findings, Replay, Replicas, Result, Sizing, StudyError};
use crate::storage::Location;
use crate::store::{Context, Store};

/// No plan is complete without it.
const UNSEEN_DEMAND: &str = "a log omits the work that nobody submitted because the waits were too \
    long, so shorter waits may draw more work than this";

/// A question of capacity.
///
/// The answer meets every target, and one step less does not. It rejects no job that more room
/// would let run.
///
/// ```
/// use jobcast::store::{Context, Ingest};
/// use jobcast::study::{Plan, Replay, Vary};
///
/// let context = Context::default();
/// let (store, _) = Ingest::new(["test_files/sacct.psv"]).open(&context)?;
/// let plan = Plan::new(Replay::default(), Vary::Cores, vec!["p95_wait_s <= 30s".parse()?]);
/// let findings = plan.run(&context, &store, None)?;
/// let answer = &findings.points[findings.answer.unwrap().point];
/// assert!(answer.value("p95_wait_s") <= Some(30.0));
/// # Ok::<(), jobcast::study::StudyError>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Plan {
    /// The site as it is, with any what-if that the answer must allow for.
    pub replay: Replay,
    /// What may change.
    pub vary: Vary,
    /// What must hold, in every replica.
    pub targets: Vec<Target>,
    /// What the answer is a multiple of. By default 1, or 0.01 of the load.
    pub step: Option<f64>,
    /// How often each place is simulated.
    pub replicas: Replicas,
    /// The cloud, if jobs may go there.
    pub bursting: Option<Bursting>,
}

impl Plan {
    /// A plan in single steps, with no replicas.
    pub fn new(replay: Replay, vary: Vary, targets: Vec<Target>) -> Self {
        Self { replay, vary, targets, step: None, replicas: Replicas::default(), bursting: None }
    }

    /// Refuses what is wrong whatever the jobs are, so that a log need not be read first.
    pub fn validate(&self, output: Option<&Location>) -> Result<()> {
        self.replicas.check()?;
        self.replay.validate(None)?;
        output.map(Findings::file).transpose()?;
        let scenario = self.replay.task(|| Ok((1.0, Sizing::Peak)))?.0.scenario;
        let axis = Axis::new(&self.vary, self.step, &self.replay, &scenario)?;
        self.bursting.iter().try_for_each(|it| it.validate(self, &axis, &scenario))?;
        let why = match self.targets.iter().any(|target| axis.helps(target)) {
            _ if self.targets.is_empty() => "it has no target",
            false if self.vary == Vary::Load => "no target limits the load; add one on waits",
            _ => return Ok(()),
        };
        Err(StudyError::Plan(why.to_owned()))
    }

    /// How an answer begins: with the what-if that it holds for, without which it would mislead.
    fn premise(&self) -> String {
        let mut what_if = self.replay.what_if;
        if self.vary == Vary::Load {
            what_if.load = 1.0;
        }
        what_if.changes().map(|changes| format!("if {changes}, ")).unwrap_or_default()
    }

    /// Searches for the answer. With an `output`, the findings are [written](Findings::write) there.
    ///
    /// # Errors
    /// [`StudyError::Unmet`] says why, if the targets cannot be met.
    pub fn run(
        &self,
        context: &Context,
        store: &Store,
        output: Option<&Location>,
    ) -> Result<Findings> {
        self.validate(output)?;
        let mut base = self.replay.clone();
        base.figures.extend(self.targets.iter().map(|target| target.figure.clone()));
        let mut trials = Trials::new(context, store, &base, self.replicas)?;
        let (task, sizing) = trials.task(&base)?;
        let axis = Axis::new(&self.vary, self.step, &base, &task.scenario)?;
        let findings = match &self.bursting {
            None => Survey::new(self, &base, &axis, trials)?.answer(sizing)?,
            Some(bursting) => {
                let mixes = Mixes::new(context, store, (self, bursting), &axis, &task.scenario)?;
                trials.run(&[])?;
                Findings { trust: trials.trust, ..mixes.answer()? }
            }
        };
        output.map(|output| findings.write(output)).transpose()?;
        Ok(findings)
    }
}
