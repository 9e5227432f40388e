//! The rules of `docs/policies.md`, written as plainly as they can be and with no care for speed.
//!
//! It shares no code with the simulator, and adds up what is free afresh for every question. Amounts
//! are whole numbers, and jobs have no rules.

mod machine;
mod policies;

use jobcast::cluster::Cluster;
use jobcast::sim::{Backfill, Estimate, Order, Scenario};

use self::machine::Shares;
use super::site::Job;

/// Each job's start and nodes, unless it is rejected.
pub fn schedule(scenario: &Scenario, jobs: &[Job]) -> Vec<Option<(i64, Vec<usize>)>> {
    let mut oracle = Oracle {
        scenario,
        cluster: scenario.cluster.as_ref().unwrap(),
        jobs,
        now: i64::MIN,
        expected: Vec::new(),
        fates: vec![None; jobs.len()],
        queue: Vec::new(),
        running: Vec::new(),
        ended: Vec::new(),
        slots: Vec::new(),
        wake: None,
        last_cycle: None,
    };
    while let Some(now) = oracle.next_round() {
        oracle.round(now);
    }
    assert!(oracle.queue.is_empty(), "the oracle decides every job");
    oracle.fates
}

/// A job that runs, or is planned to.
#[derive(Clone, Debug)]
struct Slot {
    job: usize,
    shares: Shares,
    start: i64,
    /// When plans expect it to end.
    end: i64,
}

struct Oracle<'a> {
    scenario: &'a Scenario,
    cluster: &'a Cluster,
    jobs: &'a [Job],
    now: i64,
    /// How long each job that has arrived is expected to run.
    expected: Vec<i64>,
    fates: Vec<Option<(i64, Vec<usize>)>>,
    queue: Vec<usize>,
    /// In order of start.
    running: Vec<Slot>,
    /// In order of end, and then of start.
    ended: Vec<Slot>,
    /// Conservative's reservations, in the order in which they were made or last moved.
    slots: Vec<Slot>,
    wake: Option<i64>,
    last_cycle: Option<i64>,
}

impl Oracle<'_> {
    fn true_end(&self, slot: &Slot) -> i64 {
        let speeds = slot.shares.iter().map(|&(node, _)| self.cluster.nodes[node].speed);
        slot.start
            + (self.jobs[slot.job].run as f64 / speeds.fold(f64::MAX, f64::min)).round() as i64
    }

    fn next_round(&self) -> Option<i64> {
        let ends = self.running.iter().map(|slot| self.true_end(slot));
        let arrival = self.jobs.get(self.expected.len()).map(|job| job.arrival);
        ends.chain(arrival).chain(self.wake).chain(self.changes().filter(|&at| at > self.now)).min()
    }

    fn round(&mut self, now: i64) {
        let changed = now > self.now && self.changes().any(|at| at == now);
        self.now = now;
        let (ended, running): (Vec<_>, _) =
            self.running.iter().cloned().partition(|it| self.true_end(it) <= now);
        self.running = running;
        self.ended.extend(ended.iter().cloned());
        let waiting = self.queue.len();
        while self.jobs.get(self.expected.len()).is_some_and(|job| job.arrival <= now) {
            let job = self.expected.len();
            self.expected.push(self.estimate(&self.jobs[job]));
            self.queue.extend(self.can_ever_run(job).then_some(job));
        }
        let news = changed || !ended.is_empty() || self.queue.len() > waiting;
        if !news && self.wake != Some(now) {
            return;
        }

        let mut corrected = false;
        for slot in &mut self.running {
            let limit = slot.start + self.jobs[slot.job].limit;
            if self.scenario.scheduling.estimate == Estimate::History
                && slot.end <= now
                && slot.end < limit
            {
                (slot.end, corrected) = (limit, true);
            }
        }
        let mut queue = std::mem::take(&mut self.queue);
        queue.retain(|&job| self.can_ever_run(job));
        queue.sort_by_key(|&job| self.rank(job));
        self.slots.retain(|slot| queue.contains(&slot.job));
        self.queue = queue;
        match self.scenario.choices().1 {
            Backfill::None => drop(self.start_in_order()),
            Backfill::Easy => self.easy(),
            Backfill::Conservative => self.conservative(ended, changed || corrected),
            Backfill::Replan => self.replan(),
            Backfill::Slurm => self.slurm(news),
            Backfill::Withhold => self.withhold(),
            other => unreachable!("{other}"),
        }
    }

    fn estimate(&self, job: &Job) -> i64 {
        let own = self.ended.iter().rev().filter(|slot| self.jobs[slot.job].user == job.user);
        let runs: Vec<_> = own.take(2).map(|slot| self.true_end(slot) - slot.start).collect();
        match self.scenario.scheduling.estimate {
            Estimate::Exact => job.run,
            Estimate::History if !runs.is_empty() => {
                job.limit.min(runs.iter().sum::<i64>() / runs.len() as i64)
            }
            _ => job.limit,
        }
    }

    fn priority(&self, job: usize) -> i64 {
        let qos = &self.scenario.scheduling.priorities.qos;
        qos.get(&self.jobs[job].request.qos).map_or(0, |&priority| priority as i64)
    }

    fn rank(&self, job: usize) -> (i64, usize) {
        let per_hour = self.scenario.scheduling.priorities.per_hour as i64;
        let key = match self.scenario.choices().0 {
            Order::Newest => -(job as i64),
            Order::Shortest => self.expected[job],
            Order::Largest => -self.jobs[job].amounts[0] as i64,
            Order::Priority => {
                -(self.priority(job) * 3_600_000_000
                    + per_hour * (self.now - self.jobs[job].arrival))
            }
            _ => 0,
        };
        (key, job)
    }

    fn start(&mut self, job: usize, shares: Shares) {
        self.fates[job] = Some((self.now, shares.iter().map(|&(node, _)| node).collect()));
        self.queue.retain(|&other| other != job);
        self.running.push(Slot {
            job,
            shares,
            start: self.now,
            end: self.now + self.expected[job],
        });
        assert!(
            (0..self.cluster.nodes.len()).all(|node| self.free(node).iter().all(|&it| it >= 0))
        );
    }
}
