//! The waiting jobs, as groups of like ones.
//!
//! Jobs of one shape and limit are interchangeable: if the first cannot start, neither can the
//! rest. So only the first of each group is in order, and is tested. A million jobs of an array cost
//! a pass what one does. The groups' sizes are columns, from which SIMD picks those worth a try.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Bound;

use fearless_simd::{Level, dispatch};
use foldhash::HashMap;

use super::ranking::{Rank, Ranking};
use crate::job::{Micros, SECOND};
use crate::sim::lanes::{self, LANES, Lanes, above};
use crate::sim::machine::nodes::{NodeJob, Nodes, Room, Shape, Ticket};
use crate::sim::units::NEVER;

/// The number of a group. It may be given to another once the group is empty.
pub(super) type GroupId = usize;

/// How a job joins the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Entry {
    Ordinary,
    /// Before every ordinary job.
    Urgent,
    /// In a group of its own, which this position names, so that it can be lengthened.
    Alone(u64),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Likeness {
    shape: Shape,
    expected: Micros,
    limit: Micros,
    entry: Entry,
}

#[derive(Clone, Copy)]
struct Member {
    position: u64,
    run: Micros,
    arrival: Micros,
    since: Micros,
    turn: u64,
}

struct Group {
    likeness: Likeness,
    base: f64,
    members: VecDeque<Member>,
}

/// Sixty-four groups' sizes.
struct Sizes {
    unit: [Lanes; 3],
    cores: Lanes,
    seconds: Lanes,
    units: Lanes,
    /// The class, and in the lowest bit whether it is flexible.
    sort: Lanes,
}

/// Bounds on the jobs that might start: no more than `cores` in all, no unit larger than `free`,
/// and none larger than `extra` unless it ends within the `window`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gap {
    pub cores: i64,
    pub free: [i32; 3],
    pub window: Micros,
    pub extra: [i32; 3],
}

impl Gap {
    /// For a job of any length, on any node.
    pub fn anywhere(room: &Room) -> Self {
        let free = room.ceiling().map(|amount| amount.max(0));
        Self { cores: room.cores(), free, window: NEVER, extra: free }
    }
}

pub(super) struct Line {
    pub ranking: Ranking,
    groups: Vec<Group>,
    /// That of each group's first member.
    ranks: Vec<Rank>,
    by_likeness: HashMap<Likeness, GroupId>,
    order: BTreeSet<(Rank, GroupId)>,
    sizes: Vec<Sizes>,
    /// The groups that have members. New ones take the lowest numbers, so that the columns stay short.
    live: Vec<u64>,
    /// No word of `live` before this has a vacancy.
    full_words: usize,
    /// The groups made since this was last cleared.
    pub fresh: Vec<GroupId>,
    jobs: usize,
    turns: u64,
    level: Level,
}

fn sort(shape: &Shape) -> i32 {
    (shape.class << 1 | u32::from(shape.flexible)) as i32
}

fn narrow(value: i64) -> i32 {
    value.min(i32::MAX.into()) as i32
}

impl Line {
    pub fn new(ranking: Ranking) -> Self {
        let (groups, ranks, by_likeness, order, sizes, live, fresh) = Default::default();
        let level = Level::new();
        Self {
            ranking,
            groups,
            ranks,
            by_likeness,
            order,
            sizes,
            live,
            full_words: 0,
            fresh,
            jobs: 0,
            turns: 0,
            level,
        }
    }

    pub fn len(&self) -> usize {
        self.jobs
    }

    /// How many jobs a group has.
    pub fn members(&self, id: GroupId) -> usize {
        self.groups[id].members.len()
    }

    /// The group that comes first, or next after a place.
    #[inline]
    pub fn next(&self, after: Option<(Rank, GroupId)>) -> Option<(Rank, GroupId)> {
        match after {
            None => self.order.first().copied(),
            place => self.after(place).next(),
        }
    }

    /// The groups in order, from the first or from after a place.
    #[inline]
    pub fn after(&self, place: Option<(Rank, GroupId)>) -> impl Iterator<Item = (Rank, GroupId)> {
        self.order
            .range((place.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded))
            .copied()
    }

    /// The group of `set` that comes first.
    #[inline]
    pub fn first_of(&self, set: &[u64]) -> Option<GroupId> {
        let mut first = lanes::members(set).next()?;
        let mut least = self.ranks[first];
        for (block, &word) in set.iter().enumerate() {
            for id in lanes::bits(block, word) {
                let rank = self.ranks[id];
                (first, least) =
                    std::hint::select_unpredictable(rank < least, (id, rank), (first, least));
            }
        }
        Some(first)
    }

    #[inline]
    pub fn job(&self, id: GroupId, index: usize) -> NodeJob {
        let Group { likeness: Likeness { shape, expected, limit, .. }, members, .. } =
            &self.groups[id];
        let Member { position, run, arrival, .. } = members[index];
        NodeJob {
            position,
            run,
            limit: *expected,
            demand: Ticket { shape: *shape, arrival, limit: *limit },
        }
    }

    #[inline]
    pub fn rank(&self, id: GroupId, index: usize) -> Rank {
        if index == 0 { self.ranks[id] } else { self.rank_in(&self.groups[id], index) }
    }

    fn rank_in(&self, group: &Group, index: usize) -> Rank {
        let Member { since, turn, .. } = group.members[index];
        let base = if group.likeness.entry == Entry::Urgent { f64::INFINITY } else { group.base };
        self.ranking.rank(base, since, turn)
    }

    pub fn push(&mut self, job: &NodeJob, entry: Entry, machine: &Nodes, now: Micros) -> GroupId {
        let Ticket { shape, arrival, limit } = job.demand;
        let likeness = Likeness { shape, expected: job.limit, limit, entry };
        let id = match self.by_likeness.get(&likeness) {
            Some(&id) => id,
            None => self.open(likeness, self.ranking.base(machine, job)),
        };
        let member =
            Member { position: job.position, run: job.run, arrival, since: now, turn: self.turns };
        (self.jobs, self.turns) = (self.jobs + 1, self.turns + 1);
        let group = &mut self.groups[id];
        if group.members.is_empty() || self.ranking.newest_first() {
            if !group.members.is_empty() {
                self.order.remove(&(self.ranks[id], id));
            }
            group.members.push_front(member);
            self.file(id);
        } else {
            group.members.push_back(member);
        }
        id
    }

    fn open(&mut self, likeness: Likeness, base: f64) -> GroupId {
        while self.live.get(self.full_words) == Some(&u64::MAX) {
            self.full_words += 1;
        }
        if self.full_words == self.live.len() {
            self.live.push(0);
            let [cores, seconds, units, sort] = [[0; LANES]; 4];
            self.sizes.push(Sizes { unit: [[0; LANES]; 3], cores, seconds, units, sort });
        }
        let id = self.full_words * LANES + self.live[self.full_words].trailing_ones() as usize;
        match self.groups.get_mut(id) {
            Some(group) => (group.likeness, group.base) = (likeness, base),
            None => {
                self.groups.push(Group { likeness, base, members: VecDeque::new() });
                self.ranks.push(Rank::default());
            }
        }
        lanes::insert(&mut self.live, id);
        self.describe(id);
        self.fresh.push(id);
        id
    }

    fn describe(&mut self, id: GroupId) {
        let (likeness, sizes) = (self.groups[id].likeness, &mut self.sizes[id / LANES]);
        for (column, amount) in sizes.unit.iter_mut().zip(likeness.shape.unit) {
            column[id % LANES] = amount;
        }
        sizes.cores[id % LANES] = narrow(likeness.shape.cores());
        sizes.units[id % LANES] = narrow(likeness.shape.units.into());
        sizes.sort[id % LANES] = sort(&likeness.shape);
        sizes.seconds[id % LANES] = narrow(likeness.expected / SECOND);
        self.by_likeness.insert(likeness, id);
    }

    /// Puts a group that is not in the order at the place of its first member.
    #[inline]
    fn file(&mut self, id: GroupId) {
        self.ranks[id] = self.rank_in(&self.groups[id], 0);
        self.order.insert((self.ranks[id], id));
    }

    /// Takes out a group's first job.
    pub fn pop(&mut self, id: GroupId) -> NodeJob {
        let (job, group) = (self.job(id, 0), &mut self.groups[id]);
        self.order.remove(&(self.ranks[id], id));
        group.members.pop_front();
        self.jobs -= 1;
        if group.members.is_empty() {
            group.members.shrink_to(LANES / 4);
            self.by_likeness.remove(&group.likeness);
            lanes::remove(&mut self.live, id);
            self.full_words = self.full_words.min(id / LANES);
            while self.live.len() > 1 && self.live.pop_if(|word| *word == 0).is_some() {
                self.sizes.pop();
            }
        } else {
            self.file(id);
        }
        job
    }

    /// Adds the limits of `other` to those of a job that is [alone](Entry::Alone).
    pub fn lengthen(&mut self, id: GroupId, other: &NodeJob, machine: &Nodes) {
        let group = &mut self.groups[id];
        self.by_likeness.remove(&group.likeness);
        self.order.remove(&(self.ranks[id], id));
        group.likeness.expected += other.limit;
        group.likeness.limit += other.demand.limit;
        self.groups[id].base = self.ranking.base(machine, &self.job(id, 0));
        self.describe(id);
        self.file(id);
    }

    /// Sorts the groups again, if their priorities are due to be worked out.
    #[inline]
    pub fn refresh(&mut self, machine: &Nodes, now: Micros) {
        if !self.ranking.refresh(machine, now) {
            return;
        }
        for id in lanes::members(&self.live) {
            self.groups[id].base = self.ranking.base(machine, &self.job(id, 0));
            self.ranks[id] = self.rank_in(&self.groups[id], 0);
        }
        self.order = lanes::members(&self.live).map(|id| (self.ranks[id], id)).collect();
    }

    /// Makes `set` all the groups.
    #[inline]
    pub fn all(&self, set: &mut Vec<u64>) {
        set.clear();
        set.extend_from_slice(&self.live);
    }

    /// Keeps in `set` the groups that are within a gap.
    #[inline]
    pub fn keep_within(&self, gap: &Gap, set: &mut [u64]) {
        let (cores, window) = (narrow(gap.cores), narrow(gap.window / SECOND));
        dispatch!(self.level, simd => for (sizes, word) in self.sizes.iter().zip(set) {
            if *word == 0 {
                continue;
            }
            let (mut over_free, mut over_extra) = (above(simd, &sizes.cores, cores), 0);
            for resource in 0..3 {
                over_free |= above(simd, &sizes.unit[resource], gap.free[resource]);
                over_extra |= above(simd, &sizes.unit[resource], gap.extra[resource]);
            }
            *word &= !(over_free | over_extra & above(simd, &sizes.seconds, window));
        });
    }

    /// Takes out of `set` a group that has found no place, as it would for any `length` or more. Room
    /// only shrinks within a pass, so those that are no smaller and no shorter go with it.
    #[inline]
    pub fn rule_out(&self, id: GroupId, length: Micros, machine: &Nodes, set: &mut [u64]) {
        let shape = &self.groups[id].likeness.shape;
        let (sort, units, seconds) =
            (sort(shape), narrow(shape.units.into()), (length + SECOND - 1) / SECOND);
        // Named amounts are split over the units, so more units need less of each node.
        let most_units = if machine.classes.of(shape).has_named() { units } else { i32::MAX };
        lanes::remove(set, id);
        dispatch!(self.level, simd => for (sizes, word) in self.sizes.iter().zip(set) {
            if *word == 0 {
                continue;
            }
            let mut larger = above(simd, &sizes.seconds, narrow(seconds - 1));
            for resource in 0..3 {
                larger &= above(simd, &sizes.unit[resource], shape.unit[resource] - 1);
            }
            if *word & larger != 0 {
                larger &= above(simd, &sizes.units, units - 1) & !above(simd, &sizes.units, most_units);
                *word &= !(larger & above(simd, &sizes.sort, sort - 1) & !above(simd, &sizes.sort, sort));
            }
        });
    }
}
