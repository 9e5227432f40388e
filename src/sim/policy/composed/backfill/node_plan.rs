//! Slurm's plan: a waiting job reserves whole nodes, from when the running jobs there have left it
//! room.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use foldhash::HashMap;

use super::book::{Book, FAR, Wanted};
use super::cycle::Plan;
use super::profile::Profile;
use crate::cluster::SlurmSettings;
use crate::job::{Micros, SECOND};
use crate::sim::lanes::{self, LANES, Lanes, above, bits};
use crate::sim::machine::nodes::{Layout, Need, NodeJob, Nodes, Shape};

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
    /// What was found for jobs of this unit, in the cycle of that number.
    found: (u64, Vec<Found>),
}

/// So many nodes were not to be had for that length before `start`. A cycle only takes room away,
/// so neither are more, or for longer.
struct Found {
    nodes: u32,
    length: i32,
    start: i32,
}

pub(super) struct NodePlan {
    layout: Arc<Layout>,
    running: Profile,
    /// Counts the changes to the running jobs, and holds the count at each node's last.
    changes: i32,
    changed: Vec<Lanes>,
    /// By unit, class, and the count of units where that bears on a unit.
    ready: HashMap<(u128, u32), Ready>,
    /// How flexible jobs are laid over nodes.
    laid_out: HashMap<Shape, Need>,
    book: Book,
    cycles: u64,
    level: Level,
    /// The instant of second 0.
    epoch: Option<Micros>,
    resolution: i32,
    window: Micros,
}

impl NodePlan {
    pub fn new(layout: &Arc<Layout>, settings: &SlurmSettings) -> Self {
        Self {
            layout: Arc::clone(layout),
            running: Profile::new(layout, false),
            changes: 0,
            changed: vec![[0; LANES]; layout.up.len()],
            ready: HashMap::default(),
            laid_out: HashMap::default(),
            book: Book::new(layout.up.len()),
            cycles: 0,
            level: Level::new(),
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
        if self.book.is_blank() && self.epoch.take_if(is_spent).is_some() {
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
        machine.place(job, &self.book.until(end))
    }

    fn reserve(&mut self, job: &NodeJob, machine: &mut Nodes, now: Micros) {
        let (need, length) = (self.need(&job.demand.shape, machine), length(job));
        let epoch = self.epoch.unwrap_or(now);
        let shape = &job.demand.shape;
        let is_split = shape.flexible || machine.classes.of(shape).has_named();
        let unit = shape
            .unit
            .iter()
            .fold(shape.class.into(), |key, &it| key << 32 | u128::from(it as u32));
        let key = (unit, if is_split { shape.units } else { 0 });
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
                found: Default::default(),
            }
        });
        let (cycle, found) = &mut ready.found;
        if std::mem::replace(cycle, self.cycles) != self.cycles {
            found.clear();
        }
        let smaller = found.iter().filter(|it| it.nodes <= need.units && it.length <= length);
        let floor = smaller.map(|it| it.start).max().unwrap_or(0);
        if floor == FAR {
            return;
        }
        if ready.changes < self.changes {
            dispatch!(self.level, simd => for (block, changed) in self.changed.iter().enumerate() {
                for node in bits(block, above(simd, changed, ready.changes) & ready.able[block]) {
                    ready.times[block][node % LANES] = seconds(self.running.ready(node, &need), epoch);
                }
            });
            ready.changes = self.changes;
        }

        let (book, nodes) = (&mut self.book, need.units);
        let wanted = Wanted { ready: &ready.times, able: &ready.able, nodes, length };
        let seek = |area: &[u64], from, before| {
            let from = seconds(from, epoch).max(floor);
            let start = book.earliest(&wanted, area, from, seconds(before, epoch))?;
            Some(epoch + Micros::from(start) * SECOND)
        };
        let window = self.window.min(Micros::from(SPAN) * SECOND);
        let place = machine.earliest(job, now + window + 1, seek);
        let start = place.as_ref().map_or(FAR, |&(start, _)| seconds(start, epoch));
        // For one node, a floor saves nothing unless it rules the job out.
        if start > floor && (nodes > 1 || start == FAR) {
            found.push(Found { nodes, length, start });
        }
        let Some((_, area)) = place else { return };
        if !self.layout.domains.is_empty() {
            book.sweep(&wanted, &area, start);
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
        self.cycles += 1;
        self.book.clear();
    }
}
