//! What is free, and where a job goes.

use jobcast::cluster::ClosureKind;
use jobcast::sim::Placement;

use super::{Oracle, Slot};

/// Cores, MiB, GPUs, scratch, and places for jobs.
pub type Amounts = [i64; 5];
/// Nodes, with the units on each.
pub type Shares = Vec<(usize, i64)>;

const PLACES: i64 = 1 << 20;

pub fn least(a: Amounts, b: Amounts) -> Amounts {
    std::array::from_fn(|at| a[at].min(b[at]))
}

impl Oracle<'_> {
    pub(super) fn capacity(&self, node: usize) -> Amounts {
        let node = &self.cluster.nodes[node];
        let scratch = node.resources.get("scratch").copied().unwrap_or(0.0);
        [node.cores, node.mem_mib.unwrap(), node.gpu_count(), scratch, PLACES as f64]
            .map(|it| it as i64)
    }

    /// A job's units, and the amounts of one.
    pub(super) fn units(&self, job: usize) -> (i64, Amounts) {
        let job = &self.jobs[job];
        let [cores, memory, gpus] = job.amounts.map(|amount| amount as i64);
        let units = match job.nodes {
            0 if self.cluster.nodes.len() == 1 => 1,
            0 if gpus > 0 => gpus,
            0 => cores.max(1),
            nodes => nodes.into(),
        };
        let scratch =
            job.request.resources.strip_prefix("scratch=").map_or(0, |it| it.parse().unwrap());
        let places = if job.request.exclusive { PLACES } else { 1 };
        (units, [cores / units, memory / units, gpus / units, scratch / units, places])
    }

    /// How many of a job's units fit in `room`.
    pub(super) fn units_in(&self, job: usize, room: Amounts) -> i64 {
        let unit = self.units(job).1;
        let fit =
            |&count: &i64| (0..4).all(|at| unit[at] * count <= room[at]) && unit[4] <= room[4];
        (1..=if self.jobs[job].nodes == 0 && self.units(job).0 > 1 { 9 } else { 1 })
            .take_while(fit)
            .count() as i64
    }

    /// What a node has left beside those slots.
    pub(super) fn beside<'s>(
        &self,
        node: usize,
        slots: impl IntoIterator<Item = &'s Slot>,
    ) -> Amounts {
        let (capacity, mut left) = (self.capacity(node), self.capacity(node));
        for slot in slots {
            let units: i64 = slot.shares.iter().filter(|it| it.0 == node).map(|it| it.1).sum();
            if units > 0 {
                let mut held = self.units(slot.job).1.map(|amount| amount * units);
                if self.jobs[slot.job].request.exclusive || self.cluster.nodes[node].exclusive {
                    held = capacity;
                } else if self.scenario.scheduling.whole_node_gpus && held[2] > 0 {
                    held[2] = capacity[2];
                }
                (0..5).for_each(|at| left[at] -= held[at]);
            }
        }
        left
    }

    pub(super) fn free(&self, node: usize) -> Amounts {
        self.beside(node, &self.running)
    }

    /// The least that a node has left at any time in a job's slot from `start`.
    pub(super) fn planned(&self, node: usize, plan: &[Slot], job: usize, start: i64) -> Amounts {
        let period = start..start + self.expected[job].max(1);
        let times = plan.iter().map(|slot| slot.start).filter(|time| period.contains(time));
        let covers = |slot: &Slot, time| (slot.start..slot.end.max(slot.start + 1)).contains(&time);
        let at = |time| self.beside(node, plan.iter().filter(|slot| covers(slot, time)));
        times.map(at).fold(at(start), least)
    }

    /// The instants at which nodes open or close.
    pub(super) fn changes(&self) -> impl Iterator<Item = i64> {
        let dated =
            self.cluster.closures.iter().flat_map(|closure| [Some(closure.from), closure.until]);
        dated
            .chain(self.cluster.nodes.iter().flat_map(|node| [node.arrives, node.retires]))
            .flatten()
    }

    fn suits(&self, job: usize, node: usize) -> bool {
        let (request, node) = (&self.jobs[job].request, &self.cluster.nodes[node]);
        node.partitions.as_ref().unwrap().contains(&request.queue)
            && (request.features.is_empty() || node.features.contains(&request.features))
            && node.retires.is_none_or(|retires| retires > self.now)
    }

    fn is_open(&self, job: usize, node: usize, start: i64) -> bool {
        let closes = self.cluster.closures.iter().any(|closure| {
            let known = closure.kind != ClosureKind::Outage || closure.from <= self.now;
            let own = closure.kind
                == ClosureKind::Reservation(self.jobs[job].request.reservation.clone());
            let overlaps =
                closure.from < start + self.expected[job].max(1) && start < closure.until.unwrap();
            closure.nodes.contains(&self.cluster.nodes[node].name) && known && overlaps && !own
        });
        self.suits(job, node)
            && !closes
            && self.cluster.nodes[node].arrives.is_none_or(|at| at <= start)
    }

    /// For each domain, its nodes that pass a test.
    fn domains(&self, test: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
        let nodes = || (0..self.cluster.nodes.len()).filter(|&node| test(node));
        let within = |domain: &Vec<String>| {
            nodes().filter(|&it| domain.contains(&self.cluster.nodes[it].name)).collect()
        };
        match self.cluster.domains.is_empty() {
            true => vec![nodes().collect()],
            false => self.cluster.domains.iter().map(within).collect(),
        }
    }

    /// The domains, each with its nodes that are open to a job at `start`.
    pub(super) fn open(&self, job: usize, start: i64) -> Vec<Vec<usize>> {
        self.domains(|node| self.is_open(job, node, start))
    }

    pub(super) fn can_ever_run(&self, job: usize) -> bool {
        let room = |nodes: &Vec<usize>| {
            nodes.iter().map(|&it| self.units_in(job, self.capacity(it))).sum::<i64>()
        };
        let domains = self.domains(|node| self.suits(job, node));
        !self.is_held_by(job, &[]) && domains.iter().any(|nodes| room(nodes) >= self.units(job).0)
    }

    pub(super) fn is_held(&self, job: usize) -> bool {
        self.is_held_by(job, &self.running)
    }

    fn is_held_by(&self, job: usize, running: &[Slot]) -> bool {
        let (rules, own) = (&self.scenario.scheduling, &self.jobs[job]);
        let all = || running.iter().map(|slot| &self.jobs[slot.job]).chain([own]);
        let jobs = all().filter(|job| job.user == own.user).count() as u64;
        let cores: f64 =
            all().filter(|job| job.account == own.account).map(|job| job.amounts[0]).sum();
        let seats = all().filter(|job| !job.request.licenses.is_empty()).count() as f64;
        rules.per_user.jobs.is_some_and(|most| jobs > most)
            || rules.per_account.cores.is_some_and(|most| cores > most)
            || self.cluster.licenses.values().any(|&most| seats > most)
    }

    /// A job's place at `start` in `room`. The `rule` judges nodes by what they have in `scored`.
    pub(super) fn place(
        &self,
        job: usize,
        start: i64,
        (rule, scored): (Placement, &dyn Fn(usize) -> Amounts),
        room: &dyn Fn(usize) -> Amounts,
    ) -> Option<Shares> {
        let (units, unit) = self.units(job);
        let score = |node: usize, count: i64| {
            let fits = |it: &&[f64; 3]| {
                (0..3).all(|at| it[at] as i64 <= scored(node)[at] - unit[at] * count)
            };
            match rule {
                Placement::Pack => scored(node)[0],
                Placement::Spread => -scored(node)[0],
                Placement::BestFit => {
                    self.scenario.scheduling.job_types.iter().filter(fits).count() as i64
                }
                _ => 0,
            }
        };
        self.open(job, start).into_iter().find_map(|nodes| {
            let mut rooms: Shares =
                nodes.into_iter().map(|it| (it, self.units_in(job, room(it)))).collect();
            let whole = rooms.iter().filter(|it| it.1 >= units).min_by_key(|it| score(it.0, units));
            if let Some(&(node, _)) = whole {
                return Some(vec![(node, units)]);
            }
            rooms.sort_by_key(|&(node, _)| score(node, 1));
            let mut left = units;
            for (_, count) in &mut rooms {
                *count = left.min(*count);
                left -= *count;
            }
            rooms.retain(|&(_, count)| count > 0);
            rooms.sort_unstable();
            (left == 0).then_some(rooms)
        })
    }

    /// A job's place now, by the scenario's rule, in what is both free and in `room`.
    pub(super) fn place_now(&self, job: usize, room: &dyn Fn(usize) -> Amounts) -> Option<Shares> {
        let rule =
            (self.scenario.choices().2, &(|node| self.free(node)) as &dyn Fn(usize) -> Amounts);
        self.place(job, self.now, rule, &|node| least(self.free(node), room(node)))
    }

    /// The times, from now on and in order, at which a plan may first have room for a job.
    pub(super) fn times(&self, plan: &[Slot]) -> Vec<i64> {
        let ends = plan.iter().flat_map(|slot| [slot.end, slot.start + 1]);
        let mut times: Vec<_> =
            ends.chain(self.changes()).chain([self.now]).filter(|&it| it >= self.now).collect();
        times.sort_unstable();
        times.dedup();
        times
    }

    /// A job's earliest slot in a plan.
    pub(super) fn earliest(&self, job: usize, plan: &[Slot]) -> Option<Slot> {
        self.times(plan).into_iter().find_map(|start| {
            let room = |node| self.planned(node, plan, job, start);
            let at_once = self.place_now(job, &room).filter(|_| start == self.now);
            let shares =
                at_once.or_else(|| self.place(job, start, (Placement::FirstFit, &room), &room))?;
            Some(Slot { job, shares, start, end: start + self.expected[job] })
        })
    }
}
