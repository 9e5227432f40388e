//! One pool of each resource: any job can use any part of it.

use super::timeline::Timeline;
use super::{Machine, Reservation};
use crate::job::Micros;
use crate::sim::Rejection;
use crate::sim::slab::Slab;
use crate::sim::units::{Amounts, Hold};

/// The `place` of a job that is on the timeline.
const LISTED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Tenant<const D: usize> {
    hold: Hold<D>,
    /// Its index in `unlisted`, or [`LISTED`].
    place: u32,
}

pub(in crate::sim) struct Pool<const D: usize> {
    total: Amounts<D>,
    free: Amounts<D>,
    tenants: Slab<Tenant<D>>,
    timeline: Timeline<D>,
    /// The running jobs that started since the last reservation. Most end before the next one, and
    /// so never cost a place on the timeline.
    unlisted: Vec<u32>,
}

impl<const D: usize> Pool<D> {
    pub fn new(total: Amounts<D>) -> Self {
        let (tenants, timeline) = (Slab::default(), Timeline::new());
        Self { total, free: total, tenants, timeline, unlisted: Vec::new() }
    }
}

impl<const D: usize> Machine<D> for Pool<D> {
    type Allocation = u32;

    #[inline]
    fn rejection(&self, demand: Amounts<D>) -> Option<Rejection> {
        let resource = (0..D).find(|&resource| demand.0[resource] > self.total.0[resource])?;
        Some([Rejection::Cores, Rejection::Memory, Rejection::Gpus][resource])
    }

    #[inline]
    fn free(&self) -> Amounts<D> {
        self.free
    }

    #[inline]
    fn fits(&self, demand: Amounts<D>) -> bool {
        demand.within(self.free)
    }

    #[inline]
    fn allocate(&mut self, hold: Hold<D>) -> u32 {
        self.free -= hold.demand;
        let id = self.tenants.insert(Tenant { hold, place: self.unlisted.len() as u32 });
        self.unlisted.push(id);
        id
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

    fn reserve(&mut self, demand: Amounts<D>, now: Micros) -> Reservation<D> {
        for id in self.unlisted.drain(..) {
            let Tenant { hold, place } = &mut self.tenants[id];
            *place = LISTED;
            self.timeline.add(hold.expected_end, hold.demand);
        }
        self.timeline.make_up(self.free - demand, now)
    }
}
