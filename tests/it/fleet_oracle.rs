//! The rules of `docs/elastic.md` but for packing and interruptions, written as plainly as they can
//! be: one tick at a time, one instance at a time, and a scan for every search.

use std::collections::BTreeMap;

use jobcast::cloud::{Chooser, Pool};
use jobcast::sim::{Fleet, Reuse};

/// Cores, MiB and GPUs.
pub type Size = [i64; 3];
/// A type's place in the chooser's list, and a pool.
pub type Market = (usize, Pool);

const LOOKAHEAD: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub arrival: i64,
    pub run: i64,
    pub hosts: usize,
    /// For each host.
    pub need: Size,
}

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// `None` for a job that can never run.
    pub starts: Vec<Option<i64>>,
    /// The time billed, over all instances.
    pub billed: BTreeMap<Market, i64>,
    pub launched: u64,
}

struct Instance {
    market: Market,
    launched: i64,
    /// When its job ends, or ended.
    free_at: i64,
}

struct World<'a> {
    fleet: &'a Fleet,
    chooser: &'a Chooser,
    jobs: &'a [Job],
    now: i64,
    servers: Vec<Size>,
    /// The job and the server of each host that is held.
    held: Vec<(usize, usize)>,
    instances: Vec<Instance>,
    outcome: Outcome,
}

pub fn within(need: Size, room: Size) -> bool {
    (0..3).all(|at| need[at] <= room[at])
}

pub fn capacity(chooser: &Chooser, index: usize) -> Size {
    let has = chooser.capacity(index);
    [has.slots, has.mem_mib, has.gpus].map(|amount| amount as i64)
}

pub fn servers(fleet: &Fleet) -> Vec<Size> {
    let each = fleet.servers.iter().flat_map(|kind| vec![kind; kind.count as usize]);
    each.map(|it| [it.cores, it.mem_mib.unwrap_or(1e12), it.gpus].map(|x| x as i64)).collect()
}

impl World<'_> {
    fn market(&self, job: usize) -> Option<Market> {
        let Job { need, run, hosts, .. } = self.jobs[job];
        let cheapest = |pool| {
            let types = self.chooser.types().iter().enumerate();
            let fitting = types.filter(|&(index, kind)| {
                within(need, capacity(self.chooser, index)) && (kind.gpus > 0.0) == (need[2] > 0)
            });
            let priced = fitting.filter_map(|(index, kind)| Some((kind.price(pool)?, index)));
            priced.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, index)| (index, pool))
        };
        let spot = cheapest(Pool::Spot).filter(|_| run < self.fleet.spot_limit);
        let allowed = self.fleet.max_instances.is_none_or(|most| hosts as u64 <= most);
        spot.or(cheapest(Pool::OnDemand)).filter(|_| allowed)
    }

    /// The servers that have room for a host of the job, the tightest first.
    fn with_room(&self, job: usize, held: &[(usize, usize)]) -> Vec<usize> {
        let mut free = self.servers.clone();
        for &(other, server) in held {
            (0..3).for_each(|at| free[server][at] -= self.jobs[other].need[at]);
        }
        let mut found: Vec<_> =
            (0..free.len()).filter(|&it| within(self.jobs[job].need, free[it])).collect();
        found.sort_by_key(|&it| (free[it][2], free[it][0], -free[it][1]));
        found
    }

    fn fill_servers(&mut self, line: &mut Vec<usize>) {
        let mut at = 0;
        while at < line.len().min(LOOKAHEAD) {
            let (job, room) = (line[at], self.with_room(line[at], &self.held));
            if let Some(taken) = room.get(..self.jobs[job].hosts) {
                self.held.extend(taken.iter().map(|&server| (job, server)));
                self.outcome.starts[line.remove(at)] = Some(self.now);
            } else {
                at += 1;
            }
        }
    }

    fn rent(&mut self, job: usize, may_launch: bool) -> bool {
        let (Job { hosts, run, .. }, market, now) =
            (self.jobs[job], self.market(job).unwrap(), self.now);
        let usable = |it: &Instance| it.market == market && it.free_at <= now;
        let mut idle: Vec<_> =
            (0..self.instances.len()).filter(|&it| usable(&self.instances[it])).collect();
        idle.sort_by_key(|&it| -self.instances[it].free_at);
        idle.truncate(if self.fleet.reuse == Reuse::Never { 0 } else { hosts });
        let (new, cap) = (hosts - idle.len(), self.fleet.max_instances.unwrap_or(u64::MAX));
        if new > 0 && !(may_launch && (self.instances.len() + new) as u64 <= cap) {
            return false;
        }
        let start = if new > 0 { now + self.fleet.boot } else { now };
        idle.into_iter().for_each(|it| self.instances[it].free_at = start + run);
        self.instances.extend((0..new).map(|_| Instance {
            market,
            launched: now,
            free_at: start + run,
        }));
        self.outcome.launched += new as u64;
        self.outcome.starts[job] = Some(start);
        true
    }

    fn launch(&mut self, due: &mut Vec<usize>) {
        while !due.is_empty() && self.rent(due[0], true) {
            due.remove(0);
        }
    }

    fn clear_away(&mut self) {
        let (now, starts) = (self.now, &self.outcome.starts);
        self.held.retain(|&(job, _)| starts[job].unwrap() + self.jobs[job].run > now);
        for gone in self.instances.extract_if(.., |it| it.free_at + self.fleet.idle <= now) {
            let life = (now - gone.launched).max(self.fleet.minimum_charge);
            *self.outcome.billed.entry(gone.market).or_default() += life;
        }
    }
}

/// Every job must run for at least one tick, and arrive at 0 or later.
pub fn simulate(fleet: &Fleet, chooser: &Chooser, jobs: &[Job]) -> Outcome {
    let outcome = Outcome { starts: vec![None; jobs.len()], ..Outcome::default() };
    let (servers, held, instances) = (servers(fleet), Vec::new(), Vec::new());
    let mut world = World { fleet, chooser, jobs, now: 0, servers, held, instances, outcome };
    let [mut captive, mut patient, mut pending, mut due] = [(); 4].map(|()| Vec::new());
    let mut timer = None;
    loop {
        let (now, mut leaving) = (world.now, Vec::new());
        world.clear_away();
        for job in (0..jobs.len()).filter(|&job| jobs[job].arrival == now) {
            match (world.with_room(job, &[]).len() >= jobs[job].hosts, world.market(job)) {
                (true, Some(_)) => patient.push(job),
                (true, None) => captive.push(job),
                (false, Some(_)) => leaving.push(job),
                (false, None) => {}
            }
        }
        world.fill_servers(&mut captive);
        world.fill_servers(&mut patient);
        while patient.first().is_some_and(|&job| jobs[job].arrival + fleet.burst_after <= now) {
            leaving.push(patient.remove(0));
            world.fill_servers(&mut patient);
        }

        world.launch(&mut due);
        leaving.sort_unstable();
        for job in leaving {
            if fleet.period == 0 {
                due.push(job);
                world.launch(&mut due);
            } else if !(due.is_empty() && world.rent(job, false)) {
                timer.get_or_insert(now + fleet.period);
                pending.push(job);
            }
        }
        if timer == Some(now) {
            timer = (!pending.is_empty()).then_some(now + fleet.period);
            due.append(&mut pending);
            world.launch(&mut due);
        }

        let waiting = captive.len() + patient.len() + pending.len() + due.len();
        if waiting == 0 && world.instances.is_empty() && jobs.iter().all(|job| job.arrival <= now) {
            return world.outcome;
        }
        world.now += 1;
    }
}
