//! One pool of each resource: any job can use any part of it.

use super::timeline::Timeline;
use super::{Machine, Reservation};
use crate::job::Micros;
use crate::sim::slab::Slab;
use crate::sim::units::{Amounts, Hold, PoolJob, fixed};
use crate::sim::{Arrivals, Decisions, Rejection};

/// The `place` of a job that is on the timeline.
const LISTED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Tenant<const D: usize> {
    hold: Hold<D>,
    /// Its index in `unlisted`, or [`LISTED`].
    place: u32,
}

pub(in crate::sim) struct Pool<const D: usize> {
    counted: [bool; 3],
    total: Amounts<D>,
    free: Amounts<D>,
    tenants: Slab<Tenant<D>>,
    timeline: Timeline<D>,
    /// The running jobs that started since the last reservation. Most end before the next one, and
    /// so never cost a place on the timeline.
    unlisted: Vec<u32>,
}

impl<const D: usize> Pool<D> {
    /// A pool of the resources that have a total.
    pub fn new(totals: [Option<i64>; D]) -> Self {
        let counted = [0, 1, 2].map(|at| totals.get(at).is_some_and(Option::is_some));
        let total = Amounts(totals.map(|total| total.unwrap_or(0)));
        let (tenants, timeline) = (Slab::default(), Timeline::new());
        Self { counted, total, free: total, tenants, timeline, unlisted: Vec::new() }
    }

    /// All that is free now. It is negative while the machine is overfull.
    #[inline]
    pub fn free(&self) -> Amounts<D> {
        self.free
    }

    /// When a request that does not fit now is expected to. An overdue job is expected to end `now`.
    pub fn reserve(&mut self, demand: Amounts<D>, now: Micros) -> Reservation<D> {
        for id in self.unlisted.drain(..) {
            let Tenant { hold, place } = &mut self.tenants[id];
            *place = LISTED;
            self.timeline.add(hold.expected_end, hold.demand);
        }
        self.timeline.make_up(self.free - demand, now)
    }
}

impl<const D: usize> Machine for Pool<D> {
    type Demand = Amounts<D>;
    type Allocation = u32;
    type Ended = Hold<D>;

    fn counts(&self) -> [bool; 3] {
        self.counted
    }

    #[inline]
    fn read(&mut self, _: &Arrivals, amounts: [&[f64]; 3]) -> impl FnMut(usize) -> Amounts<D> {
        move |row| {
            Amounts(std::array::from_fn(|at| amounts[at].get(row).map_or(0, |&it| fixed(it))))
        }
    }

    #[inline]
    fn rejection(&mut self, job: &PoolJob<D>) -> Option<Rejection> {
        let resource = (0..D).find(|&resource| job.demand.0[resource] > self.total.0[resource])?;
        Some([Rejection::Cores, Rejection::Memory, Rejection::Gpus][resource])
    }

    #[inline]
    fn fits(&mut self, job: &PoolJob<D>) -> bool {
        job.demand.within(self.free)
    }

    #[inline]
    fn allocate(&mut self, job: &PoolJob<D>, now: Micros, _: &mut Decisions) -> (u32, Micros) {
        let hold = job.hold(now);
        self.free -= hold.demand;
        let id = self.tenants.insert(Tenant { hold, place: self.unlisted.len() as u32 });
        self.unlisted.push(id);
        (id, job.run)
    }

    #[inline]
    fn release(&mut self, id: u32) -> Hold<D> {
        let Tenant { hold, place } = self.tenants.remove(id);
        self.free += hold.demand;
        if place == LISTED {
            self.timeline.add(hold.expected_end, -hold.demand);
        } else {
            let last = self.unlisted[self.unlisted.len() - 1];
            self.tenants[last].place = place;
            self.unlisted.swap_remove(place as usize);
        }
        hold
    }
}
