//! The machines that are always there: owned servers and reserved instances.

use super::shelves::{self, Shelves};
use super::{Room, Shape, room};
use crate::cloud::Need;
use crate::sim::Servers;
use crate::sim::units::{Amounts, MAX_TOTAL};

/// Past this many freed servers, working out the largest gap costs more than it saves.
const FEW: usize = 16;

pub(super) struct Kind {
    count: u32,
    pub capacity: Room,
    pub price: f64,
}

pub(super) struct Rack {
    kinds: Vec<Kind>,
    /// Each server's kind, and what it has free.
    servers: Vec<(u32, Room)>,
    /// By free GPUs and cores, ranked by free memory.
    shelves: Shelves,
    /// The servers on which a job has ended in this round.
    freed: Vec<u32>,
}

impl Rack {
    pub fn new(all: &[Servers]) -> Self {
        let (kinds, servers, shelves, freed) = Default::default();
        let mut rack = Self { kinds, servers, shelves, freed };
        for (index, kind) in (0..).zip(all) {
            let memory = kind.mem_mib.unwrap_or(MAX_TOTAL);
            let capacity = room(Need::new(kind.cores.floor(), memory, kind.gpus));
            rack.kinds.push(Kind { count: kind.count, capacity, price: kind.price });
            rack.servers.extend((0..kind.count).map(|_| (index, capacity)));
        }
        (0..rack.servers.len() as u32).for_each(|server| rack.shelve(server));
        rack
    }

    /// How a job with these totals would lie on the empty servers, if it fits them. With no count of
    /// `nodes`, it takes as few as will hold it.
    #[inline]
    pub fn shape(&self, job: Need, nodes: u32) -> Option<Shape> {
        if self.servers.is_empty() {
            return None;
        }
        let over = |hosts: u32| {
            let share = f64::from(hosts);
            let each = Need::new(job.slots / share, job.mem_mib / share, job.gpus / share);
            let need = room(super::in_whole_cores(each));
            let fitting = self.kinds.iter().filter(|kind| need.within(kind.capacity));
            (fitting.map(|kind| kind.count).sum::<u32>() >= hosts).then_some(Shape { hosts, need })
        };
        if nodes > 0 {
            return over(nodes);
        }
        let total = room(job).0.map(i64::unsigned_abs);
        let fewest = |kind: &Kind| {
            let parts = (0..3).map(|at| total[at].div_ceil(kind.capacity.0[at].max(1) as u64));
            over(u32::try_from(parts.fold(1, u64::max)).ok()?)
        };
        self.kinds.iter().filter_map(fewest).min_by_key(|shape| shape.hosts)
    }

    /// Whether enough servers have room now.
    #[inline]
    pub fn fits(&self, Shape { hosts, need }: Shape) -> bool {
        let mut missing = hosts;
        self.shelves.covering(without_memory(need)).any(|heap| {
            missing -= shelves::count(heap, 0, need.0[1], missing);
            missing == 0
        })
    }

    /// Takes `need` from the server that has the fewest GPUs and cores to spare. That server is
    /// not offered again until it is [shelved](Self::shelve).
    #[inline]
    pub fn take(&mut self, need: Room) -> u32 {
        let mut tops = self.shelves.covering(without_memory(need)).map(|heap| heap[0]);
        let server = tops.find(|top| top.rank >= need.0[1]).expect("the job fits").id();
        drop(tops);
        self.shelves.remove(server);
        self.servers[server as usize].1 -= need;
        server
    }

    #[inline]
    pub fn shelve(&mut self, server: u32) {
        let free = self.servers[server as usize].1;
        if free.0[0] > 0 {
            self.shelves.put(server, without_memory(free), free.0[1]);
        }
    }

    #[inline]
    pub fn give_back(&mut self, server: u32, need: Room) {
        self.shelves.remove(server);
        self.servers[server as usize].1 += need;
        self.shelve(server);
        self.freed.push(server);
    }

    /// A server's kind, and that kind's place among them all.
    #[inline]
    pub fn kind(&self, server: u32) -> (u32, &Kind) {
        let index = self.servers[server as usize].0;
        (index, &self.kinds[index as usize])
    }

    /// A bound on the room of any server that has been freed, if one has. A job that did not fit
    /// before can fit now only if it is within this.
    #[inline]
    pub fn largest_gap(&self) -> Option<Room> {
        if self.freed.len() > FEW {
            return Some(Amounts([i64::MAX; 3]));
        }
        let free = self.freed.iter().map(|&server| self.servers[server as usize].1);
        free.reduce(|a, b| -(-a).min(-b))
    }

    #[inline]
    pub fn forget_freed(&mut self) {
        self.freed.clear();
    }
}

#[inline]
fn without_memory(room: Room) -> Room {
    Amounts([room.0[0], 0, room.0[2]])
}
