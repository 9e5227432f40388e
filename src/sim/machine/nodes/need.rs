//! What a job asks of each node.

use crate::job::Micros;
use crate::sim::units::Job;

pub(in crate::sim) const CORES: usize = 0;
pub(in crate::sim) const MEMORY: usize = 1;
pub(in crate::sim) const GPUS: usize = 2;
/// Room for tenants. Each job takes one slot of a node and an exclusive job takes them all, so
/// exclusivity needs no test of its own.
pub(in crate::sim) const SLOTS: usize = 3;
/// The first of the named resources.
pub(in crate::sim) const NAMED: usize = 4;
/// The most resources that a machine counts.
pub(in crate::sim) const WIDTH: usize = 16;
/// The most that a node has of anything, in that resource's quantum, and the slots that it has.
pub(super) const FULL: i32 = 1 << 28;

/// Of each resource, in the [`Layout`](super::Layout)'s quanta.
pub(in crate::sim) type Amounts = [i32; WIDTH];

/// A job on nodes.
pub(in crate::sim) type NodeJob = Job<Ticket>;

/// A job's request, and the times that plans and orders need beside it.
#[derive(Clone, Copy, Debug)]
pub(in crate::sim) struct Ticket {
    pub shape: Shape,
    pub arrival: Micros,
    /// Its time limit, whatever plans expect.
    pub limit: Micros,
}

/// A request in brief. Jobs of one shape fit the same places and meet the same limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::sim) struct Shape {
    /// The cores, memory and GPUs of one unit.
    pub unit: [i32; 3],
    pub units: u32,
    /// Whether a node may take several units. Otherwise each is on a node of its own.
    pub flexible: bool,
    /// Its place among the machine's classes.
    pub class: u32,
    pub user: u32,
    pub account: u32,
}

impl Shape {
    /// All its cores.
    #[inline]
    pub fn cores(&self) -> i64 {
        i64::from(self.unit[CORES]) * i64::from(self.units)
    }
}

/// A request in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::sim) struct Need {
    pub unit: Amounts,
    pub units: u32,
    pub flexible: bool,
    /// A bit for each resource that can keep it off a node.
    pub tested: u16,
}

/// Some of a job's units, and the node that they are on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::sim) struct Share {
    pub node: u32,
    pub units: u32,
}

impl Need {
    #[inline]
    pub fn is_exclusive(&self) -> bool {
        self.unit[SLOTS] == FULL
    }

    /// The resources that can keep it off a node.
    #[inline(always)]
    pub fn resources(&self) -> impl Iterator<Item = usize> + use<> {
        crate::sim::lanes::bits(0, self.tested.into())
    }

    /// What so many units take of one node.
    #[inline]
    pub fn times(&self, units: u32) -> Amounts {
        let mut amounts = self.unit;
        if units != 1 {
            let times = |amount: i32| (i64::from(amount) * i64::from(units)).min(i32::MAX.into());
            amounts = amounts.map(|amount| times(amount) as i32);
            amounts[SLOTS] = self.unit[SLOTS];
        }
        amounts
    }

    /// The same request as `nodes` equal parts, each on a node of its own.
    pub fn over(&self, nodes: u32) -> Self {
        Self {
            unit: self.times(self.units.div_ceil(nodes)),
            units: nodes,
            flexible: false,
            ..*self
        }
    }

    /// How many units fit on a node that has `free` of each resource.
    #[inline(always)]
    pub fn units_in(&self, free: impl Fn(usize) -> i32) -> u32 {
        let mut units = if self.flexible { self.units } else { 1 };
        for resource in self.resources() {
            let (free, unit) = (free(resource), self.unit[resource]);
            if free < unit {
                return 0;
            }
            if self.flexible && resource != SLOTS && unit > 0 {
                units = units.min((free / unit) as u32);
            }
        }
        units
    }

    /// The same request on nodes that must also hold a unit of `other`.
    #[inline]
    pub fn beside(&self, other: &Self) -> Self {
        let unit = std::array::from_fn(|at| self.unit[at].saturating_add(other.unit[at]));
        Self { unit, ..*self }
    }
}
