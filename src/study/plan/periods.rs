//! The quarters of a log. A plan is made again on each, to show how much its answer depends on
//! which period happened to be dumped.

use super::axis::PlanAxis;
use super::capacity::CapacitySearch;
use super::settings::Plan;
use crate::job::{Micros, SECOND, Window};
use crate::store::{Context, Store};
use crate::study::runner::ScenarioRunner;
use crate::study::{PlanAnswer, PlanCaveat, Replay, Result};

const PERIODS: i64 = 4;
/// With fewer jobs in a log, the figures of its quarters say little.
const MIN_JOBS: u64 = 400;

/// The start and the end of each quarter of the jobs of `base`, with `base` for only that.
pub(super) fn of(store: &Store, base: &Replay) -> Result<Vec<((Micros, Micros), Replay)>> {
    let span = store.of_chosen_cluster(&base.selection)?.submission_span(base.selection.window)?;
    let Some((first, last)) = span.filter(|_| store.counts().total() >= MIN_JOBS) else {
        return Ok(Vec::new());
    };
    let edge = |n: i64| match n {
        PERIODS => last + 1,
        _ => first + (last - first) / PERIODS * n / SECOND * SECOND,
    };
    let period = |(from, to)| {
        let mut replay = base.clone();
        replay.selection.window = Window { from: Some(from), to: Some(to) };
        ((from, to), replay)
    };
    let edges = (0..PERIODS).map(|n| (edge(n), edge(n + 1)));
    Ok(edges.filter(|(from, to)| from < to).map(period).collect())
}

impl Plan {
    /// Searches again on each quarter of the log, from the `amount` of `answer`, and widens the
    /// answer's range to take in what they need.
    pub(super) fn add_periods(
        &self,
        context: &Context,
        (store, base): (&Store, &Replay),
        (axis, amount): (&PlanAxis, f64),
        answer: &mut PlanAnswer,
    ) -> Result<()> {
        let (axis, mut found, mut unmet) = (axis.starting_at(amount), Vec::new(), 0);
        for (_, period) in of(store, base)? {
            let runner = ScenarioRunner::new(context, store, &period, self.replicas)?;
            let search = CapacitySearch::new(self, &period, &axis, runner)?;
            let has_jobs = search.has_jobs();
            let hardest = search.hardest_meeting()?;
            unmet += u64::from(has_jobs && hardest.is_none());
            found.extend(hardest);
        }
        answer.caveats.extend((unmet > 0).then_some(PlanCaveat::UnmetPeriods(unmet)));
        let Some((&low, &high)) = found.iter().min().zip(found.iter().max()) else { return Ok(()) };
        let own = [Some(amount), answer.best_case].into_iter().flatten();
        let own = (own.clone().reduce(f64::min), own.reduce(f64::max));
        let (least, most) = answer.range.unwrap_or(own);
        answer.range = Some((
            least.map(|it| it.min(axis.amount(low))),
            most.map(|it| it.max(axis.amount(high))),
        ));
        let [least, most] = [low, high].map(|position| axis.plan_amount(position));
        answer.caveats.insert(1, PlanCaveat::Periods { least, most });
        Ok(())
    }
}
