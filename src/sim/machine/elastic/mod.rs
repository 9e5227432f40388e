//! An elastic cluster: servers that are always there, and instances that come and go.
//!
//! Its policy asks for a place in one of three ways, and the machine remembers the answer for
//! `allocate`. No search looks at more than one host of each size.

mod accounts;
mod instances;
mod servers;
mod shelves;

use std::hint::black_box;

use foldhash::HashMap;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::Exp1;

use self::accounts::Accounts;
use self::instances::{Instances, Market, billed, market, pool};
use self::servers::Rack;
use super::Machine;
use crate::cloud::{Chooser, HOUR, Need, Pool};
use crate::job::{Micros, SECOND};
use crate::sim::slab::Slab;
use crate::sim::units::{Amounts, Job, MAX_RUN, NEVER, fixed};
use crate::sim::{Arrivals, Billing, Charge, Decisions, Fleet, Host, Rejection, Reuse};

/// A job that has been interrupted this often goes on demand, so that every job ends.
const SPOT_ATTEMPTS: u32 = 3;
/// The most attempts of one round whose records are fetched ahead: few enough to stay in the cache.
const MOST_FETCHED: usize = 256;
const NONE: u32 = u32::MAX;

/// The cores, memory and GPUs of one host.
pub(in crate::sim) type Room = Amounts<3>;
pub(in crate::sim) type ElasticJob = Job<Order>;

/// How many hosts a job takes, and how much of each. With no hosts, it does not fit.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Shape {
    pub hosts: u32,
    pub need: Room,
}

const NO_FIT: Shape = Shape { hosts: 0, need: Room::ZERO };

/// What a job asks of an elastic cluster.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Order {
    pub arrival: Micros,
    pub on_servers: Shape,
    pub in_cloud: Shape,
    /// What it would launch, and what it would launch on demand.
    markets: [Market; 2],
    /// Once it has been interrupted, its account.
    account: u32,
}

/// One attempt of a job.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Stay {
    account: u32,
    /// The head of its list of berths.
    berths: u32,
    interrupted: bool,
}

/// A job on one server, or on one group of instances.
#[derive(Clone, Copy)]
struct Berth {
    host: u32,
    need: Room,
    /// For instances, their tab when it came.
    mark: f64,
    next: u32,
}

#[derive(Clone, Copy)]
enum Found {
    Servers,
    Guest(u32),
    /// Idle instances as far as they go, and new ones for the rest.
    Own,
}

pub(in crate::sim) struct Elastic {
    fleet: Fleet,
    chooser: Chooser,
    rack: Rack,
    instances: Instances,
    accounts: Accounts,
    berths: Slab<Berth>,
    /// The jobs whose attempt will be interrupted, by account.
    doomed: HashMap<u32, ElasticJob>,
    random: ChaCha8Rng,
    found: Found,
}

#[inline]
fn room(need: Need) -> Room {
    Amounts([need.slots, need.mem_mib, need.gpus].map(fixed))
}

/// A job holds at least one core of each host, and no part of one.
#[inline]
fn in_whole_cores(need: Need) -> Need {
    Need::new(need.rounded_up().slots.max(1.0), need.mem_mib, need.gpus)
}

impl Elastic {
    pub fn new(fleet: &Fleet, chooser: &Chooser) -> Self {
        Self {
            fleet: fleet.clone(),
            chooser: chooser.clone(),
            rack: Rack::new(&fleet.servers),
            instances: Instances::new(fleet, chooser),
            accounts: Accounts::default(),
            berths: Slab::default(),
            doomed: HashMap::default(),
            random: ChaCha8Rng::seed_from_u64(fleet.seed),
            found: Found::Own,
        }
    }

    /// Whether the servers have room for the job now.
    #[inline]
    pub fn fits_servers(&mut self, job: &ElasticJob) -> bool {
        self.found = Found::Servers;
        self.rack.fits(job.demand.on_servers)
    }

    /// Whether the job can have instances that are there already.
    #[inline]
    pub fn fits_running(&mut self, job: &ElasticJob, now: Micros) -> bool {
        let (Shape { hosts, need }, own) = (job.demand.in_cloud, job.demand.markets[0]);
        let packs = self.fleet.reuse == Reuse::Pack && hosts == 1;
        let host = packs.then(|| self.instances.find_host(own, need, now, job.run)).flatten();
        self.found = host.map_or(Found::Own, Found::Guest);
        host.is_some() || self.to_launch(job) == 0
    }

    /// A bound on the room of the servers that jobs have left in this round, if there are any.
    #[inline]
    pub fn largest_gap(&self) -> Option<Room> {
        self.rack.largest_gap()
    }

    /// The first and the last time at which an idle instance may be due to go.
    #[inline]
    pub fn expiries(&self) -> Option<(Micros, Micros)> {
        self.instances.expiries()
    }

    /// Begins a round: clears away the attempts that have `ended` and the instances whose time is
    /// up. The jobs that were interrupted are added to `requeued`.
    #[inline]
    pub fn tidy(
        &mut self,
        ended: &[Stay],
        now: Micros,
        billing: &mut Billing,
        requeued: &mut Vec<ElasticJob>,
    ) {
        self.rack.forget_freed();
        self.fetch(&ended[..ended.len().min(MOST_FETCHED)]);
        for &stay in ended {
            self.vacate(stay, now, billing);
            if !stay.interrupted {
                self.accounts.settle(stay.account, 0.0, billing);
            } else if let Some(mut job) = self.doomed.remove(&stay.account) {
                let interruptions = &mut self.accounts.charge(stay.account).interruptions;
                *interruptions += 1;
                if *interruptions >= SPOT_ATTEMPTS {
                    job.demand.markets[0] = job.demand.markets[1];
                }
                job.demand.account = stay.account;
                requeued.push(job);
            }
        }
        self.instances.expire(now, (&mut self.accounts, billing));
    }

    /// Reads what [`vacate`](Self::vacate) will. With many instances alive each read misses the
    /// cache, and in these short loops the misses overlap.
    #[inline]
    fn fetch(&mut self, stays: &[Stay]) {
        for stay in stays {
            black_box((*self.accounts.charge(stay.account), self.berths[stay.berths]));
        }
        for stay in stays {
            if let Host::Instance(..) = self.accounts.charge(stay.account).host {
                black_box(self.instances.groups[self.berths[stay.berths].host]);
            }
        }
    }

    #[inline]
    fn vacate(&mut self, Stay { account, mut berths, .. }: Stay, now: Micros, bill: &mut Billing) {
        let Charge { start, host: first, .. } = *self.accounts.charge(account);
        while berths != NONE {
            let Berth { host, need, mark, next } = self.berths.remove(berths);
            berths = next;
            if let Host::Instance(..) = first {
                self.instances.leave(host, (account, need, mark), now, (&mut self.accounts, bill));
                continue;
            }
            self.rack.give_back(host, need);
            let (index, kind) = self.rack.kind(host);
            let held = billed(self.fleet.window, start..now) as f64 * need.0[0] as f64;
            self.accounts.charge(account).cost +=
                kind.price * held / (kind.capacity.0[0] as f64 * HOUR as f64);
            bill.server_core_s.resize(self.fleet.servers.len(), 0.0);
            bill.server_core_s[index as usize] += held / (1000 * SECOND) as f64;
            bill.servers_used_until = Some(now);
        }
    }

    #[inline]
    fn to_launch(&self, job: &ElasticJob) -> u64 {
        let reused = self.fleet.reuse != Reuse::Never;
        let idle = if reused { self.instances.idle_in(job.demand.markets[0]) } else { 0 };
        u64::from(job.demand.in_cloud.hosts).saturating_sub(idle)
    }

    /// Returns the head of the job's berths.
    fn take_servers(&mut self, Shape { hosts, need }: Shape) -> u32 {
        let first = (0..hosts).fold(NONE, |next, _| {
            self.berths.insert(Berth { host: self.rack.take(need), need, mark: 0.0, next })
        });
        let mut berth = first;
        while berth != NONE {
            self.rack.shelve(self.berths[berth].host);
            berth = self.berths[berth].next;
        }
        first
    }

    /// Gives a job instances of its own, on which it starts at `start`. Returns the head of its
    /// berths, when the first of them is taken back, and the cost of waiting for the start.
    #[inline]
    fn rent(
        &mut self,
        job: &ElasticJob,
        (now, start): (Micros, Micros),
        billing: &mut Billing,
    ) -> (u32, Micros, f64) {
        let (shape, own) = (job.demand.in_cloud, job.demand.markets[0]);
        let (mut next, mut first_doom, mut cost, mut missing) = (NONE, NEVER, 0.0, shape.hosts);
        while missing > 0 {
            let idle = (self.fleet.reuse != Reuse::Never)
                .then(|| self.instances.reuse(own, missing, now, (&mut self.accounts, billing)));
            let host = idle.flatten().unwrap_or_else(|| self.instances.launch(own, missing, now));
            let group = &mut self.instances.groups[host];
            let rate = self.fleet.interruptions_per_hour * f64::from(group.count);
            if pool(own) == Pool::Spot && rate > 0.0 {
                let life = self.random.sample::<f64, _>(Exp1) / rate * HOUR as f64;
                group.doom = start + (life as Micros).clamp(1, MAX_RUN);
            }
            group.takes_guests = self.fleet.reuse == Reuse::Pack && shape.hosts == 1;
            (missing, first_doom) = (missing - group.count, first_doom.min(group.doom));
            cost += self.instances.boot(host, start);
            let mark = self.instances.enter(host, shape, now, start + job.run);
            next = self.berths.insert(Berth { host, need: shape.need, mark, next });
        }
        billing.peak_instances = billing.peak_instances.max(self.instances.alive);
        (next, first_doom, cost)
    }

    /// The kind and the number of the host of a berth.
    #[inline]
    fn describe(&self, berth: u32) -> (Host, u64) {
        let host = self.berths[berth].host;
        if let Found::Servers = self.found {
            return (Host::Server(self.rack.kind(host).0), host.into());
        }
        let group = &self.instances.groups[host];
        (Host::Instance(group.market / 2, pool(group.market)), group.number)
    }
}

impl Machine for Elastic {
    type Demand = Order;
    type Allocation = Stay;
    type Ended = Stay;

    const RESTARTS: bool = true;

    fn counts(&self) -> [bool; 3] {
        [true; 3]
    }

    fn read(&mut self, batch: &Arrivals, amounts: [&[f64]; 3]) -> impl FnMut(usize) -> Order {
        move |row| {
            let [cores, memory, gpus] = amounts.map(|it| it.get(row).copied().unwrap_or(0.0));
            let (job, nodes) = (Need::new(cores, memory, gpus), batch.nodes.get(row).copied());
            let (hosts, each) = self.chooser.spread(job, nodes.map(i64::from));
            let each = in_whole_cores(each);
            let cheapest =
                |pool| self.chooser.cheapest(each, pool).map(|it| market(it.index, it.pool));
            let spot = batch.run[row] < self.fleet.spot_limit;
            let own = cheapest(if spot { Pool::Spot } else { Pool::OnDemand });
            let at_risk = spot && self.fleet.interruptions_per_hour > 0.0;
            let safe = if at_risk { cheapest(Pool::OnDemand) } else { own };
            let allowed = self.fleet.max_instances.is_none_or(|most| u64::from(hosts) <= most);
            Order {
                arrival: batch.arrival[row],
                on_servers: self.rack.shape(job, nodes.unwrap_or(0)).unwrap_or(NO_FIT),
                in_cloud: own
                    .filter(|_| allowed)
                    .map_or(NO_FIT, |_| Shape { hosts, need: room(each) }),
                markets: [own, safe].map(|market| market.unwrap_or(NONE)),
                account: NONE,
            }
        }
    }

    #[inline]
    fn rejection(&mut self, job: &ElasticJob) -> Option<Rejection> {
        let Order { on_servers, in_cloud, markets, .. } = job.demand;
        let why = if markets[0] == NONE { Rejection::InstanceType } else { Rejection::InstanceCap };
        (on_servers.hosts == 0 && in_cloud.hosts == 0).then_some(why)
    }

    /// Whether the cap leaves room for the instances that the job would launch.
    #[inline]
    fn fits(&mut self, job: &ElasticJob) -> bool {
        self.found = Found::Own;
        self.fleet
            .max_instances
            .is_none_or(|most| self.instances.alive + self.to_launch(job) <= most)
    }

    #[inline]
    fn allocate(&mut self, job: &ElasticJob, now: Micros, out: &mut Decisions) -> (Stay, Micros) {
        let Order { on_servers, in_cloud, account, .. } = job.demand;
        let (hosts, start, (berths, doom, cost)) = match self.found {
            Found::Servers => (on_servers.hosts, now, (self.take_servers(on_servers), NEVER, 0.0)),
            Found::Guest(host) => {
                let group = &self.instances.groups[host];
                let (start, doom) = (group.paid_to.max(now), group.doom);
                let mark = self.instances.enter(host, in_cloud, now, start + job.run);
                let berth = Berth { host, need: in_cloud.need, mark, next: NONE };
                (1, start, (self.berths.insert(berth), doom, 0.0))
            }
            Found::Own => {
                let start = if self.to_launch(job) > 0 { now + self.fleet.boot } else { now };
                (in_cloud.hosts, start, self.rent(job, (now, start), &mut out.billing))
            }
        };
        let ((host, number), position) = (self.describe(berths), job.position);
        let charge = Charge { position, start, host, number, hosts, interruptions: 0, cost };
        let account = if account == NONE {
            self.accounts.open(charge)
        } else {
            let earlier = self.accounts.charge(account);
            let (interruptions, cost) = (earlier.interruptions, earlier.cost + cost);
            *earlier = Charge { interruptions, cost, ..charge };
            account
        };
        // The interruption was drawn in advance, so it is known already which attempt is the last.
        let interrupted = doom < start + job.run;
        if interrupted {
            self.doomed.insert(account, *job);
        } else {
            out.started.push((position, start));
        }
        (Stay { account, berths, interrupted }, doom.min(start + job.run) - now)
    }

    /// Clearing up adds to the bill, so it is left to [`tidy`](Self::tidy), in the next pass.
    #[inline]
    fn release(&mut self, stay: Stay) -> Stay {
        stay
    }
}
