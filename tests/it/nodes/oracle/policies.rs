//! One pass of each kind of backfilling.

use jobcast::job::SECOND;
use jobcast::sim::Placement;

use super::machine::Amounts;
use super::{Oracle, Slot};

const ALL: Amounts = [i64::MAX; 5];

fn all_if(allowed: bool) -> Amounts {
    if allowed { ALL } else { [-1; 5] }
}

impl Oracle<'_> {
    /// Starts a job if nothing holds it and it has a place in `room`.
    fn try_start(&mut self, job: usize, room: &dyn Fn(&Self, usize) -> Amounts) -> bool {
        let shares = self.place_now(job, &|node| room(self, node)).filter(|_| !self.is_held(job));
        shares.map(|shares| self.start(job, shares)).is_some()
    }

    /// Returns the first job that nothing holds and that does not fit.
    pub(super) fn start_in_order(&mut self) -> Option<usize> {
        self.queue
            .clone()
            .into_iter()
            .find(|&job| !self.is_held(job) && !self.try_start(job, &|_, _| ALL))
    }

    pub(super) fn easy(&mut self) {
        let Some(head) = self.start_in_order() else { return };
        let staying = |oracle: &Self, time| {
            oracle.running.iter().filter(|it| it.end > time).cloned().collect::<Vec<_>>()
        };
        let reserved = self.times(&self.running).into_iter().find_map(|start| {
            let room = |node| self.beside(node, &staying(self, start));
            let (mut left, mut shares) = (self.units(head).0, Vec::new());
            let enough = |nodes: &Vec<usize>| {
                nodes.iter().map(|&it| self.units_in(head, room(it))).sum::<i64>() >= left
            };
            let nodes = self.open(head, start).into_iter().find(enough)?;
            let ready = |node| self.units_in(head, self.free(node));
            let coming =
                nodes.iter().map(|&node| (node, self.units_in(head, room(node)) - ready(node)));
            for (node, units) in coming.chain(nodes.iter().map(|&node| (node, ready(node)))) {
                shares.extend((units.min(left) > 0).then_some((node, units.min(left))));
                left -= units.min(left);
            }
            Some(Slot { job: head, shares, start, end: start })
        });
        for job in self.queue.clone() {
            self.try_start(job, &|oracle, node| match &reserved {
                Some(head) if oracle.now + oracle.expected[job] > head.start => {
                    oracle.beside(node, staying(oracle, head.start).iter().chain([head]))
                }
                _ => ALL,
            });
        }
    }

    pub(super) fn replan(&mut self) {
        let mut reserved = Vec::new();
        for job in self.queue.clone() {
            let plan = [&self.running[..], &reserved].concat();
            if !self.try_start(job, &|oracle, node| oracle.planned(node, &plan, job, oracle.now)) {
                reserved.extend(self.earliest(job, &plan).filter(|_| !self.is_held(job)));
            }
        }
    }

    /// Gives a job its earliest slot, if it has none or that is earlier than its own.
    fn book(&mut self, job: usize, ending: &[Slot]) {
        let own = self.slots.iter().position(|slot| slot.job == job);
        let others = self.slots.iter().filter(|slot| slot.job != job);
        let plan: Vec<_> = self.running.iter().chain(ending).chain(others).cloned().collect();
        let before = own.map_or(i64::MAX, |own| self.slots[own].start);
        if let Some(slot) = self.earliest(job, &plan).filter(|slot| slot.start < before) {
            self.slots.retain(|slot| slot.job != job);
            self.slots.push(slot);
        }
    }

    fn compress(&mut self, ending: &[Slot]) {
        for job in self.queue.clone() {
            if self.slots.iter().any(|slot| slot.job == job) {
                self.book(job, ending);
            }
        }
    }

    pub(super) fn conservative(&mut self, mut ending: Vec<Slot>, broken: bool) {
        if broken || self.slots.iter().any(|slot| slot.start < self.now) {
            ending.clear();
            let mut due = std::mem::take(&mut self.slots);
            due.sort_by_key(|slot| slot.start);
            due.into_iter().for_each(|slot| self.book(slot.job, &[]));
        }
        for job in self.queue.clone() {
            if !self.is_held(job) && self.slots.iter().all(|slot| slot.job != job) {
                self.book(job, &ending);
            }
        }
        (1..=ending.len()).for_each(|ended| self.compress(&ending[ended..]));
        loop {
            let (mut cancelled, now) = (false, self.now);
            for Slot { job, shares, .. } in
                self.slots.clone().into_iter().filter(|it| it.start == now)
            {
                if self.is_held(job) {
                    cancelled = true;
                } else if shares
                    .iter()
                    .all(|&(node, units)| self.units_in(job, self.free(node)) >= units)
                {
                    self.start(job, shares);
                } else {
                    continue;
                }
                self.slots.retain(|slot| slot.job != job);
            }
            if !cancelled {
                break;
            }
            self.compress(&[]);
        }
        let is_stuck = self.slots.iter().any(|slot| slot.start == self.now);
        let next = self.slots.iter().map(|slot| slot.start).filter(|&start| start > self.now).min();
        self.wake =
            next.map(|start| if is_stuck { start.max(self.now + 60 * SECOND) } else { start });
    }

    pub(super) fn withhold(&mut self) {
        let mut withheld = Vec::new();
        for job in self.queue.clone() {
            if self.is_held(job)
                || self.try_start(job, &|_, node| all_if(!withheld.contains(&node)))
            {
                continue;
            }
            let staying =
                || self.running.iter().filter(|slot| self.priority(slot.job) >= self.priority(job));
            let reach = |node| {
                if withheld.contains(&node) { all_if(false) } else { self.beside(node, staying()) }
            };
            let shares = self.place(job, self.now, (Placement::BestFit, &reach), &reach);
            withheld.extend(shares.into_iter().flatten().map(|(node, _)| node));
        }
    }

    pub(super) fn slurm(&mut self, news: bool) {
        let mut shut = Vec::new();
        for job in self.queue.clone() {
            if !self.is_held(job) && !self.try_start(job, &|_, node| all_if(!shut.contains(&node)))
            {
                let queue = &self.jobs[job].request.queue;
                let nodes = self.cluster.nodes.iter().enumerate();
                shut.extend(
                    nodes
                        .filter(|it| it.1.partitions.as_ref().unwrap().contains(queue))
                        .map(|it| it.0),
                );
            }
        }
        let interval = self.cluster.slurm.as_ref().unwrap().bf_interval;
        let next = (self.now / interval + 1) * interval;
        if news && self.wake.is_none() {
            let is_now = self.now % interval == 0 && self.last_cycle != Some(self.now);
            self.wake = Some(if is_now { self.now } else { next });
        }
        if self.wake == Some(self.now) {
            let waiting = self.queue.len();
            self.backfill_cycle();
            (self.last_cycle, self.wake) =
                (Some(self.now), (self.queue.len() < waiting).then_some(next));
        }
        self.wake.take_if(|_| self.queue.is_empty());
    }

    /// Every job here names its nodes, and every time is a whole second.
    fn backfill_cycle(&mut self) {
        let settings = self.cluster.slurm.as_ref().unwrap();
        let mut reserved = vec![(i64::MAX, i64::MIN); self.cluster.nodes.len()];
        let mut visits = 0;
        for job in self.queue.clone() {
            if self.is_held(job) || visits == settings.bf_max_job_test {
                continue;
            }
            visits += 1;
            let length = self.expected[job].max(SECOND);
            let is_clear = |node: usize, start| {
                start + length <= reserved[node].0 || start >= reserved[node].1
            };
            if self.try_start(job, &|oracle, node| all_if(oracle.now + length <= reserved[node].0))
            {
                continue;
            }
            let mut times = (self.now..=self.now + settings.bf_window).step_by(SECOND as usize);
            let found = times.find_map(|start| {
                let staying = || self.running.iter().filter(|it| it.end.max(it.start + 1) > start);
                let room = |node| {
                    if is_clear(node, start) { self.beside(node, staying()) } else { all_if(false) }
                };
                Some((start, self.place(job, start, (Placement::FirstFit, &room), &room)?))
            });
            let Some((start, shares)) = found else { continue };
            let down = |time| time - time % settings.bf_resolution;
            for (node, _) in shares {
                let (first, last) = reserved[node];
                let end = down(start + length + settings.bf_resolution - 1);
                reserved[node] = (first.min(down(start)), last.max(end));
            }
        }
    }
}
