//! Slurm's plan: a waiting job reserves whole nodes, from when the running jobs there have left it
//! room.
//!
//! Of a node's reservations only the first start and the last end are kept, so a later job is
//! reserved before them or after them, never between. That makes the plan two columns, in seconds,
//! and a reservation one SIMD sweep.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use foldhash::HashMap;

use super::cycle::Plan;
use super::profile::Profile;
use crate::cluster::SlurmSettings;
use crate::job::{Micros, SECOND};
use crate::sim::lanes::{self, LANES, Lanes, above, bits};
use crate::sim::machine::nodes::{Layout, Leave, Need, NodeJob, Nodes, Shape};

/// Later than any time in the plan: 34 years from its epoch.
const FAR: i32 = 1 << 30;
/// The epoch is moved before the clock or a count gets this far, and longer limits count as this.
const SPAN: i32 = 1 << 27;
/// The most units whose ready times, and shapes whose layouts, are kept.
const KEPT: usize = 512;

/// When each node has room for a unit, as of so many changes to the running jobs.
struct Ready {
    times: Vec<Lanes>,
    /// The nodes that are large enough. The others never have room.
    able: Vec<u64>,
    changes: i32,
}

pub(super) struct NodePlan {
    layout: Arc<Layout>,
    running: Profile,
    /// Counts the changes to the running jobs, and holds the count at each node's last.
    changes: i32,
    changed: Vec<Lanes>,
    /// By unit, class, and the count of units where that bears on a unit.
    ready: HashMap<([i32; 3], u32, u32), Ready>,
    /// How flexible jobs are laid over nodes.
    laid_out: HashMap<Shape, Need>,
    book: Book,
    /// The instant of second 0.
    epoch: Option<Micros>,
    resolution: i32,
    window: Micros,
}

/// The reservations.
struct Book {
    first: Vec<Lanes>,
    last: Vec<Lanes>,
    is_blank: bool,
    /// Each node's earliest start in the last sweep.
    starts: Vec<Lanes>,
    level: Level,
}

impl NodePlan {
    pub fn new(layout: &Arc<Layout>, settings: &SlurmSettings) -> Self {
        let column = |value| vec![[value; LANES]; layout.up.len()];
        let (first, last, starts) = (column(FAR), column(0), column(FAR));
        Self {
            layout: Arc::clone(layout),
            running: Profile::new(layout, false),
            changes: 0,
            changed: column(0),
            ready: HashMap::default(),
            laid_out: HashMap::default(),
            book: Book { first, last, is_blank: true, starts, level: Level::new() },
            epoch: None,
            resolution: (settings.bf_resolution / SECOND).clamp(1, SPAN.into()) as i32,
            window: settings.bf_window,
        }
    }

    /// The request on as few nodes as will do, if it does not say how many.
    fn need(&mut self, shape: &Shape, machine: &Nodes) -> Need {
        let need = machine.need(shape);
        if !need.flexible {
            return need;
        }
        if self.laid_out.len() == KEPT {
            self.laid_out.clear();
        }
        *self.laid_out.entry(*shape).or_insert_with(|| {
            let nodes = lanes::members(&machine.classes.of(shape).places.nodes);
            let mut rooms: Vec<_> = nodes.map(|it| self.layout.capacity.units(it, &need)).collect();
            rooms.retain(|&room| room > 0);
            rooms.sort_unstable_by(|a, b| b.cmp(a));
            let fewest =
                (1..).zip(&rooms).find(|&(nodes, &room)| need.units.div_ceil(nodes) <= room);
            // One that needs unlike nodes together waits for all of them.
            let all = Need { units: rooms.len() as u32, flexible: false, ..need };
            fewest.map_or(all, |(nodes, _)| need.over(nodes))
        })
    }
}

/// An instant as seconds since `epoch`, rounded up.
#[inline]
fn seconds(time: Micros, epoch: Micros) -> i32 {
    (time.saturating_sub(epoch).saturating_add(SECOND - 1) / SECOND).clamp(0, FAR.into()) as i32
}

fn length(job: &NodeJob) -> i32 {
    seconds(job.limit, 0).clamp(1, SPAN)
}

impl Plan for NodePlan {
    fn follow(&mut self, machine: &mut Nodes, now: Micros) {
        let is_spent =
            |&mut epoch: &mut Micros| seconds(now, epoch) >= SPAN || self.changes >= SPAN;
        if self.book.is_blank && self.epoch.take_if(is_spent).is_some() {
            self.ready.clear();
            self.changed.fill([0; LANES]);
            self.changes = 0;
        }
        self.epoch.get_or_insert(now - now.rem_euclid(Micros::from(self.resolution) * SECOND));
        for &change in machine.tenants.journal() {
            self.running.follow(change, machine, now);
            self.changes += 1;
            for share in &machine.tenants[change.tenant].shares {
                self.changed.as_flattened_mut()[share.node as usize] = self.changes;
            }
        }
        machine.tenants.clear_journal();
    }

    fn place_now(&mut self, job: &NodeJob, machine: &mut Nodes, now: Micros) -> bool {
        let end = seconds(now, self.epoch.unwrap_or(now)) + length(job);
        machine.place(job, &Until { book: &self.book, end })
    }

    fn reserve(&mut self, job: &NodeJob, machine: &mut Nodes, now: Micros) {
        let (need, length) = (self.need(&job.demand.shape, machine), length(job));
        let epoch = self.epoch.unwrap_or(now);
        let shape = &job.demand.shape;
        let is_split = shape.flexible || machine.classes.of(shape).has_named();
        let key = (shape.unit, shape.class, if is_split { shape.units } else { 0 });
        if self.ready.len() == KEPT && !self.ready.contains_key(&key) {
            self.ready.clear();
        }
        let ready = self.ready.entry(key).or_insert_with(|| {
            let nodes = machine.classes.of(shape).places.nodes.iter().enumerate();
            let able =
                nodes.map(|(block, nodes)| nodes & self.layout.capacity.fitting(block, &need));
            Ready {
                times: vec![[FAR; LANES]; self.changed.len()],
                able: able.collect(),
                changes: -1,
            }
        });
        if ready.changes < self.changes {
            dispatch!(self.book.level, simd => for (block, changed) in self.changed.iter().enumerate() {
                for node in bits(block, above(simd, changed, ready.changes) & ready.able[block]) {
                    ready.times[block][node % LANES] = seconds(self.running.ready(node, &need), epoch);
                }
            });
            ready.changes = self.changes;
        }

        let (book, nodes) = (&mut self.book, need.units as usize);
        let seek = |area: &[u64], from, before| {
            let start = book.earliest(
                ready,
                area,
                nodes,
                length,
                seconds(from, epoch),
                seconds(before, epoch),
            )?;
            Some(epoch + Micros::from(start) * SECOND)
        };
        let window = self.window.min(Micros::from(SPAN) * SECOND);
        let Some((start, area)) = machine.earliest(job, now + window + 1, seek) else { return };
        let start = seconds(start, epoch);
        if !self.layout.domains.is_empty() {
            book.sweep(ready, &area, length, start);
        }
        let round_down = |time: i32| time - time % self.resolution;
        book.enter(
            nodes,
            start,
            round_down(start),
            round_down(start + length + self.resolution - 1),
        );
    }

    fn discard(&mut self, _: Micros) {
        if !std::mem::replace(&mut self.book.is_blank, true) {
            self.book.first.fill([FAR; LANES]);
            self.book.last.fill([0; LANES]);
        }
    }
}

impl Book {
    /// The earliest second in [from, before) at which so many `nodes` can all start.
    fn earliest(
        &mut self,
        ready: &Ready,
        area: &[u64],
        nodes: usize,
        length: i32,
        mut from: i32,
        before: i32,
    ) -> Option<i32> {
        while from < before {
            let soonest = self.sweep(ready, area, length, from);
            if nodes == 1 {
                return (soonest < before).then_some(soonest);
            }
            // By then some of the sooner ones may be too near a reservation, so it is tried again.
            match self.nth_start(nodes, soonest, before) {
                start if start == from => return Some(start),
                start => from = start,
            }
        }
        None
    }

    /// The second in [low, high] by which the last sweep let so many `nodes` start, or else `high`.
    fn nth_start(&self, nodes: usize, mut low: i32, mut high: i32) -> i32 {
        dispatch!(self.level, simd => {
            // The answer is often the first second, so that is tried first.
            let mut middle = low;
            while low < high {
                let mut able = 0;
                for starts in &self.starts {
                    able += above(simd, starts, middle).count_zeros() as usize;
                }
                (low, high) = if able >= nodes { (low, middle) } else { (middle + 1, high) };
                middle = low.midpoint(high);
            }
            high
        })
    }

    /// Works out each node's earliest start from `from` on, and returns the least.
    fn sweep(&mut self, ready: &Ready, area: &[u64], length: i32, from: i32) -> i32 {
        dispatch!(self.level, _ => {
            let mut soonest = [FAR; LANES];
            for (block, starts) in self.starts.iter_mut().enumerate() {
                if area[block] & ready.able[block] == 0 {
                    *starts = [FAR; LANES];
                    continue;
                }
                let (times, first, last) = (&ready.times[block], &self.first[block], &self.last[block]);
                let mut found = [0; LANES];
                for lane in 0..LANES {
                    let start = times[lane].max(from);
                    let after = start.max(last[lane]);
                    found[lane] = if start + length <= first[lane] { start } else { after };
                }
                *starts = found;
                if ready.able[block] & !area[block] != 0 {
                    bits(0, !area[block]).for_each(|lane| starts[lane] = FAR);
                }
                for lane in 0..LANES {
                    soonest[lane] = soonest[lane].min(starts[lane]);
                }
            }
            soonest.into_iter().fold(FAR, i32::min)
        })
    }

    /// Reserves over [from, until) the first so many `nodes` that the last sweep let start by `start`.
    fn enter(&mut self, mut nodes: usize, start: i32, from: i32, until: i32) {
        let (first, last) = (self.first.as_flattened_mut(), self.last.as_flattened_mut());
        dispatch!(self.level, simd => for (block, starts) in self.starts.iter().enumerate() {
            for node in bits(block, !above(simd, starts, start)).take(nodes) {
                (first[node], last[node]) = (first[node].min(from), last[node].max(until));
                nodes -= 1;
            }
            if nodes == 0 {
                break;
            }
        });
        self.is_blank = false;
    }
}

/// Leave to use the nodes that are not reserved before `end`.
struct Until<'a> {
    book: &'a Book,
    end: i32,
}

impl Leave for Until<'_> {
    #[inline]
    fn nodes(&self, block: usize, nodes: u64, _: &Need) -> u64 {
        nodes
            & dispatch!(self.book.level, simd => above(simd, &self.book.first[block], self.end - 1))
    }

    fn units(&self, _: usize, _: &Need) -> u32 {
        u32::MAX
    }
}
