//! A policy put together from an order, a kind of backfilling and, in the machine, a placement.

mod backfill;
mod bundles;
mod line;
mod ranking;

pub(super) use backfill::Outlook;

use self::backfill::Backfiller;
use self::bundles::Bundles;
use self::line::{Entry, GroupId, Line};
use self::ranking::Ranking;
use super::{Event, Scheduler};
use crate::job::Micros;
use crate::sim::engine::Round;
use crate::sim::machine::Machine;
use crate::sim::machine::nodes::{Anywhere, NodeJob, Nodes};
use crate::sim::{Rejection, Scenario, Sharing};

pub(in crate::sim) struct Composed {
    line: Line,
    bundles: Bundles,
    backfiller: Box<dyn Backfiller>,
    /// Jobs wait here for the pass, since ranking them needs the machine.
    arrived: Vec<(NodeJob, Entry)>,
    news: News,
}

/// What has happened since the last pass.
#[derive(Clone, Copy, Default)]
struct News {
    /// Anything at all, so that this pass is not only the one that the policy asked for.
    any: bool,
    /// Nodes have opened or closed.
    closures: bool,
}

/// What backfilling works with in one pass.
struct Desk<'a, 'r> {
    line: &'a mut Line,
    bundles: &'a mut Bundles,
    round: &'a mut Round<'r, Nodes>,
    now: Micros,
    news: News,
}

impl Composed {
    pub fn new(scenario: &Scenario, machine: &Nodes) -> Self {
        Self {
            line: Line::new(Ranking::new(scenario)),
            bundles: Bundles::new(scenario.scheduling.sharing),
            backfiller: backfill::of(scenario, &machine.layout),
            arrived: Vec::new(),
            news: News::default(),
        }
    }
}

impl Scheduler<Nodes> for Composed {
    #[inline]
    fn notice(&mut self, event: Event<Nodes>) {
        self.news.any = true;
        match event {
            Event::Arrived(job) => self.arrived.push((job, Entry::Ordinary)),
            Event::Interrupted(job) => self.arrived.push((job, Entry::Urgent)),
            Event::Changed => self.news.closures = true,
            Event::Started | Event::Ended(_) => {}
        }
    }

    #[inline]
    fn waiting(&self) -> usize {
        self.arrived.len() + self.line.len() + self.bundles.len() + self.backfiller.holds()
    }

    fn schedule(&mut self, round: &mut Round<'_, Nodes>) -> Option<Micros> {
        let (now, mut news) = (round.now(), std::mem::take(&mut self.news));
        round.machine().tenants.correct_guesses(now);
        self.line.refresh(round.machine(), now);
        for (job, entry) in self.arrived.drain(..) {
            // One that waited for another attempt may find that its nodes have retired meanwhile.
            let may_be_stranded = job.demand.arrival < now && !round.machine().closures.is_empty();
            news.closures |= may_be_stranded && round.machine().rejection(&job).is_some();
            let shares = self.bundles.sharing != Sharing::Never && entry == Entry::Ordinary;
            if shares && !round.is_tied(&job) {
                self.bundles.join(&job, &mut self.line, round.machine(), now);
            } else {
                self.line.push(&job, entry, round.machine(), now);
            }
        }
        let mut desk = Desk { line: &mut self.line, bundles: &mut self.bundles, round, now, news };
        if news.closures {
            desk.reject_stranded();
        }
        let wake = self.backfiller.pass(&mut desk);
        self.line.fresh.clear();
        wake
    }
}

impl Desk<'_, '_> {
    #[inline]
    fn machine(&mut self) -> &mut Nodes {
        self.round.machine()
    }

    /// Takes a group's first job out of the line.
    #[inline]
    fn take(&mut self, id: GroupId) -> NodeJob {
        let job = self.line.pop(id);
        self.bundles.close(id, &job.demand.shape);
        job
    }

    /// Starts a job that has been taken, at the place that the machine last found.
    #[inline]
    fn start(&mut self, job: &NodeJob) {
        self.round.machine().riders = self.bundles.riders(job);
        self.round.start(job);
    }

    #[inline]
    fn start_first(&mut self, id: GroupId) {
        let job = self.take(id);
        self.start(&job);
    }

    fn reject(&mut self, job: &NodeJob, why: Rejection) {
        for job in std::iter::once(*job).chain(self.bundles.riders(job)) {
            self.machine().forget(&job);
            self.round.reject(&job, why);
        }
    }

    /// Starts jobs in order for as long as they fit, passing over those that a quota or a licence
    /// holds. Returns the group of the first that does not fit.
    #[inline]
    fn start_in_order(&mut self) -> Option<GroupId> {
        let mut passed = None;
        loop {
            let (rank, id) = self.line.next(passed)?;
            let job = self.line.job(id, 0);
            if self.machine().is_held(&job.demand.shape) {
                passed = Some((rank, id));
            } else if self.machine().place(&job, &Anywhere) {
                self.start_first(id);
            } else {
                return Some(id);
            }
        }
    }

    /// Rejects the jobs whose nodes have gone for good.
    fn reject_stranded(&mut self) {
        let mut passed = None;
        while let Some((rank, id)) = self.line.next(passed) {
            let job = self.line.job(id, 0);
            match self.machine().rejection(&job) {
                Some(why) => {
                    self.take(id);
                    self.reject(&job, why);
                }
                None => passed = Some((rank, id)),
            }
        }
    }
}
