//! The instances that are alive: what runs on them, and who pays for each moment of them.
//!
//! The hosts of one job are kept as one [`Group`], so that a wide job costs no more work than a
//! narrow one. A group is split when only some of its instances are reused.

use std::collections::VecDeque;
use std::ops::Range;

use super::accounts::Accounts;
use super::shelves::Shelves;
use super::{Room, Shape, room};
use crate::cloud::{Chooser, HOUR, Pool};
use crate::job::{Micros, Window};
use crate::sim::slab::Slab;
use crate::sim::units::{Amounts, NEVER};
use crate::sim::{Billing, Fleet, Lease};

/// A type in a pool, as twice the type's index plus the pool's number.
pub(super) type Market = u32;

#[inline]
pub(super) fn market(index: usize, pool: Pool) -> Market {
    2 * index as u32 + pool as u32
}

#[inline]
pub(super) fn pool(market: Market) -> Pool {
    Pool::ALL[market as usize % 2]
}

struct Stock {
    capacity: Room,
    /// Dollars a microsecond.
    price: f64,
    /// Groups with no job, the longest idle first, and the instances in them.
    idle: VecDeque<u32>,
    idle_instances: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Group {
    pub market: Market,
    pub count: u32,
    /// The number of its first instance.
    pub number: u64,
    launched: Micros,
    /// The time up to which it has been paid for. While it boots, that is when it will be ready.
    pub paid_to: Micros,
    /// When the last of its jobs is due to end.
    free_at: Micros,
    /// When AWS takes one of its instances back.
    pub doom: Micros,
    used: Room,
    /// What a unit of each resource has cost so far, on one instance.
    accrued: [f64; 3],
    boot: Micros,
    busy: Micros,
    /// The account that pays for its idle time.
    last: u32,
    pub takes_guests: bool,
}

pub(super) struct Instances {
    stocks: Vec<Stock>,
    pub groups: Slab<Group>,
    /// For each pool, the busy instances that can take a guest, ranked by `free_at`.
    spare: [Shelves; 2],
    /// When a group in that market is due to be terminated, unless it has been reused. In order.
    expiries: VecDeque<(Micros, Market)>,
    pub alive: u64,
    launched: u64,
    idle: Micros,
    minimum_charge: Micros,
    window: Window,
}

/// The length of the part of `span` that is billed.
#[inline]
pub(super) fn billed(window: Window, span: Range<Micros>) -> Micros {
    let inside = window.clip(span.start, span.end);
    inside.end - inside.start
}

impl Group {
    /// What a job with this need would have paid for each instance, had it been there all along.
    #[inline]
    fn tab(&self, need: Room) -> f64 {
        (0..3).map(|at| need.0[at] as f64 * self.accrued[at]).sum()
    }

    /// Charges the time up to `now` to its jobs, by their shares of whatever is scarcest.
    #[inline]
    fn accrue(&mut self, stock: &Stock, window: Window, now: Micros) {
        if now <= self.paid_to {
            return;
        }
        let time = billed(window, self.paid_to..now);
        let fill = |at: usize| self.used.0[at] as f64 / stock.capacity.0[at].max(1) as f64;
        let scarce = (1..3).fold(0, |most, at| if fill(at) > fill(most) { at } else { most });
        self.accrued[scarce] += stock.price * time as f64 / self.used.0[scarce] as f64;
        (self.paid_to, self.busy) = (now, self.busy + time);
    }
}

impl Instances {
    pub fn new(fleet: &Fleet, chooser: &Chooser) -> Self {
        let markets = chooser.types().iter().enumerate().flat_map(|(index, kind)| {
            Pool::ALL.map(|pool| Stock {
                capacity: room(chooser.capacity(index)),
                price: (kind.price(pool).unwrap_or(0.0) + fleet.extra_price) / HOUR as f64,
                idle: VecDeque::new(),
                idle_instances: 0,
            })
        });
        Self {
            stocks: markets.collect(),
            groups: Slab::default(),
            spare: Default::default(),
            expiries: VecDeque::new(),
            alive: 0,
            launched: 0,
            idle: fleet.idle,
            minimum_charge: fleet.minimum_charge,
            window: fleet.window,
        }
    }

    #[inline]
    pub fn idle_in(&self, market: Market) -> u64 {
        self.stocks[market as usize].idle_instances
    }

    /// The first and the last time at which an idle instance may be due to go.
    #[inline]
    pub fn expiries(&self) -> Option<(Micros, Micros)> {
        Some((self.expiries.front()?.0, self.expiries.back()?.0))
    }

    /// The busy instance whose bill a job would lengthen least, if that costs no more than its run
    /// would in its `own` market. Of each size of gap, only the one that is busy longest is tried.
    pub fn find_host(&self, own: Market, need: Room, now: Micros, run: Micros) -> Option<u32> {
        let price = self.stocks[own as usize].price;
        let (mut least, mut found) = (run as f64 * price, None);
        // A job that is too long for spot must not land on it.
        let shelves = self.spare[..=pool(own) as usize].iter();
        for top in shelves.flat_map(|spare| spare.covering(size_class(need))).map(|heap| heap[0]) {
            if (now + run - top.rank) as f64 * price > least {
                continue;
            }
            let group = &self.groups[top.id()];
            let stock = &self.stocks[group.market as usize];
            let added = (group.paid_to.max(now) + run - group.free_at).max(0) as f64 * stock.price;
            let same_gpus = need.0[2] == 0 || group.market / 2 == own / 2;
            if added <= least && same_gpus && need.within(stock.capacity - group.used) {
                (least, found) = (added, Some(top.id()));
                if added == 0.0 {
                    break;
                }
            }
        }
        found
    }

    #[inline]
    pub fn launch(&mut self, market: Market, count: u32, now: Micros) -> u32 {
        let number = self.launched;
        self.launched += u64::from(count);
        self.alive += u64::from(count);
        self.groups.insert(Group {
            market,
            count,
            number,
            launched: now,
            paid_to: now,
            free_at: now,
            doom: NEVER,
            used: Room::ZERO,
            accrued: [0.0; 3],
            boot: 0,
            busy: 0,
            last: 0,
            takes_guests: false,
        })
    }

    /// Takes up to `most` of the instances that became idle last, if there are any.
    pub fn reuse(&mut self, market: Market, most: u32, now: Micros, to: Payers) -> Option<u32> {
        let stock = &mut self.stocks[market as usize];
        let (mut id, price) = (*stock.idle.back()?, stock.price);
        stock.idle_instances -= u64::from(most.min(self.groups[id].count));
        if self.groups[id].count <= most {
            stock.idle.pop_back();
        } else {
            id = self.split(id, most, to.0);
        }
        let group = &mut self.groups[id];
        let idle = billed(self.window, group.paid_to..now) as f64;
        to.0.settle(group.last, idle * price * f64::from(group.count), to.1);
        (group.paid_to, group.accrued) = (now, [0.0; 3]);
        Some(id)
    }

    /// Keeps a group that has no job waiting until `ready`, and returns what that costs.
    #[inline]
    pub fn boot(&mut self, id: u32, ready: Micros) -> f64 {
        let group = &mut self.groups[id];
        let time = billed(self.window, group.paid_to..ready);
        (group.paid_to, group.boot) = (ready, group.boot + time);
        time as f64 * self.stocks[group.market as usize].price * f64::from(group.count)
    }

    /// Puts a job on each instance of a group. Returns the mark to give back when it leaves.
    #[inline]
    pub fn enter(&mut self, id: u32, shape: Shape, now: Micros, end: Micros) -> f64 {
        let group = &mut self.groups[id];
        group.accrue(&self.stocks[group.market as usize], self.window, now);
        group.used += shape.need;
        group.free_at = group.free_at.max(end);
        let mark = group.tab(shape.need);
        self.refile(id);
        mark
    }

    /// Takes the job of `account` off a group, and charges it for its stay.
    #[inline]
    pub fn leave(&mut self, id: u32, stay: (u32, Room, f64), now: Micros, to: Payers) {
        let ((account, need, mark), (accounts, billing)) = (stay, to);
        let group = &mut self.groups[id];
        group.accrue(&self.stocks[group.market as usize], self.window, now);
        accounts.charge(account).cost += (group.tab(need) - mark) * f64::from(group.count);
        group.used -= need;
        self.refile(id);
        let group = &mut self.groups[id];
        if group.used != Room::ZERO {
            return;
        }
        (group.free_at, group.last) = (now, account);
        accounts.claim(account);
        if group.doom <= now {
            if group.count == 1 {
                return self.terminate(id, now, (accounts, billing));
            }
            let taken = self.split(id, 1, accounts);
            self.terminate(taken, now, (accounts, billing));
        }
        let Group { market, count, .. } = self.groups[id];
        let stock = &mut self.stocks[market as usize];
        stock.idle.push_back(id);
        stock.idle_instances += u64::from(count);
        self.expiries.push_back((now + self.idle, market));
    }

    /// Terminates the instances whose idle time is over.
    #[inline]
    pub fn expire(&mut self, now: Micros, (accounts, billing): Payers) {
        while let Some((due, market)) = self.expiries.pop_front_if(|(due, _)| *due <= now) {
            let (stock, groups) = (&mut self.stocks[market as usize], &self.groups);
            if let Some(id) = stock.idle.pop_front_if(|id| groups[*id].free_at + self.idle <= due) {
                stock.idle_instances -= u64::from(groups[id].count);
                self.terminate(id, due, (accounts, billing));
            }
        }
    }

    #[inline]
    fn terminate(&mut self, id: u32, at: Micros, (accounts, billing): Payers) {
        let Group { market, count, launched, paid_to, boot, busy, last, .. } =
            self.groups.remove(id);
        self.alive -= u64::from(count);
        let end = at.max(launched + self.minimum_charge);
        let idle = billed(self.window, paid_to..end) as f64;
        accounts.settle(
            last,
            idle * self.stocks[market as usize].price * f64::from(count),
            billing,
        );
        let span = self.window.clip(launched, end);
        if !span.is_empty() || self.window.contains(launched) {
            let (index, pool) = (market as usize / 2, pool(market));
            billing.leases.push(Lease { index, pool, count, span, boot, busy });
        }
    }

    /// Makes a new group of `count` instances of one that has no job.
    fn split(&mut self, id: u32, count: u32, accounts: &mut Accounts) -> u32 {
        let group = &mut self.groups[id];
        group.count -= count;
        accounts.claim(group.last);
        let part = Group { count, number: group.number + u64::from(group.count), ..*group };
        self.groups.insert(part)
    }

    #[inline]
    fn refile(&mut self, id: u32) {
        let group = &self.groups[id];
        if group.takes_guests {
            let spare = &mut self.spare[pool(group.market) as usize];
            let free = self.stocks[group.market as usize].capacity - group.used;
            spare.remove(id);
            if free.0[0] > 0 && group.used != Room::ZERO {
                spare.put(id, size_class(free), group.free_at);
            }
        }
    }
}

/// Where costs go: to the jobs' accounts, and from those into the result.
pub(super) type Payers<'a> = (&'a mut Accounts, &'a mut Billing);

/// Each amount rounded down to a power of two, which keeps the shelves few.
#[inline]
fn size_class(room: Room) -> Room {
    Amounts(room.0.map(|amount| (amount / 1000).checked_ilog2().map_or(0, |power| 1 << power)))
}
