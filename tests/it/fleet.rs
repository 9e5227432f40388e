//! The elastic machine against its oracle, and against what any bill owes, on random workloads.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jobcast::cloud::{Chooser, Config, HOUR, Pool, PriceTable};
use jobcast::sim::{Arrivals, Billing, Decisions, Fleet, Host, Reuse, Rule, Servers, Simulator};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use crate::fleet_oracle::{self as oracle, Job, Outcome, Size};
use crate::schedules::seeded;

static CHOOSER: LazyLock<Chooser> = LazyLock::new(|| {
    let table = PriceTable::parse("prices", include_str!("../../test_files/cost/prices.toml"));
    Chooser::new(&table.unwrap(), &Config::default()).unwrap()
});

/// Times are a few microseconds, so that the oracle can take them one by one.
fn workloads(most: usize, shortest: i64) -> impl Strategy<Value = Vec<Job>> {
    let cores = select(vec![1, 1, 1, 1, 2, 2, 3, 4, 5, 40]);
    let memory = select(vec![0, 500, 500, 2048, 3000, 9000, 30_000]);
    let (gpus, hosts) = (select(vec![0, 0, 0, 0, 0, 1, 2]), select(vec![1, 1, 1, 1, 1, 2, 3, 5]));
    let job = (select(vec![0, 0, 0, 1, 2, 6]), shortest..25, hosts, (cores, memory, gpus));
    vec(job, 0..most).prop_map(|jobs| {
        let mut arrival = 0;
        let job = |(gap, run, hosts, need): (i64, _, _, (_, _, _))| {
            arrival += gap;
            Job { arrival, run, hosts, need: need.into() }
        };
        jobs.into_iter().map(job).collect()
    })
}

fn fleets() -> impl Strategy<Value = Fleet> {
    let kind =
        (0..4_u32, select(vec![4.0, 6.0, 48.0]), option::of(select(vec![8192.0, 4e4])), 0..3);
    let times = (0..4_i64, 0..8_i64, select(vec![0, 0, 1, 3]), select(vec![0, 15]), 0..20_i64);
    let servers = (vec(kind, 0..3), select(vec![0, 4, 30, 500]));
    (times, servers, option::of(0..12_u64)).prop_map(|(times, (kinds, burst_after), cap)| {
        let mut fleet = Fleet::new(&Config::default());
        (fleet.boot, fleet.idle, fleet.period, fleet.minimum_charge, fleet.spot_limit) = times;
        (fleet.burst_after, fleet.max_instances, fleet.extra_price) = (burst_after, cap, 0.25);
        for (count, cores, mem_mib, gpus) in kinds {
            let mut servers = Servers::new(count, cores);
            (servers.mem_mib, servers.gpus) = (mem_mib, f64::from(gpus));
            fleet.servers.push(servers);
        }
        fleet
    })
}

fn batch(jobs: &[Job]) -> Arrivals {
    let mut batch = Arrivals::default();
    for job in jobs {
        let [cores, memory, gpus] = job.need.map(|each| (each * job.hosts as i64) as f64);
        batch.arrival.push(job.arrival);
        batch.run.push(job.run);
        batch.limit.push(job.run);
        batch.cores.push(cores);
        batch.mem_mib.push(memory);
        batch.gpus.push(gpus);
        batch.nodes.push(job.hosts as u32);
    }
    batch
}

/// Feeds batches of `size`, and checks that no job is lost, and that the started ones are charged.
fn simulate(fleet: &Fleet, jobs: &[Job], size: usize) -> (Outcome, Billing) {
    let (mut simulator, mut decisions) =
        (Simulator::elastic(fleet, &CHOOSER).unwrap(), Decisions::default());
    jobs.chunks(size).for_each(|jobs| simulator.feed(&batch(jobs), &mut decisions).unwrap());
    while simulator.drain(&mut decisions) {}

    let mut charged: Vec<_> =
        decisions.billing.charges.iter().map(|it| (it.position, it.start)).collect();
    charged.sort_unstable();
    decisions.started.sort_unstable();
    assert_eq!(charged, decisions.started);
    let started = charged.iter().map(|&(position, start)| (position, Some(start)));
    let mut fates: Vec<_> =
        started.chain(decisions.rejected.iter().map(|it| (it.0, None))).collect();
    fates.sort_unstable();
    assert!(fates.iter().map(|fate| fate.0).eq(0..jobs.len() as u64));

    let mut outcome =
        Outcome { starts: fates.iter().map(|it| it.1).collect(), ..Outcome::default() };
    for lease in &decisions.billing.leases {
        let time = (lease.span.end - lease.span.start) * i64::from(lease.count);
        *outcome.billed.entry((lease.index, lease.pool)).or_default() += time;
        outcome.launched += u64::from(lease.count);
    }
    (outcome, decisions.billing)
}

/// In dollars an hour times microseconds.
fn bill(fleet: &Fleet, outcome: &Outcome) -> f64 {
    let price = |&(index, pool): &oracle::Market| CHOOSER.types()[index].price(pool).unwrap();
    outcome
        .billed
        .iter()
        .map(|(market, &time)| (price(market) + fleet.extra_price) * time as f64)
        .sum()
}

/// A job's first host stands for all of them, since only that one is named.
fn assert_nothing_overfull(fleet: &Fleet, jobs: &[Job], billing: &Billing) {
    let mut hosts = BTreeMap::<_, (Size, Vec<_>)>::new();
    for charge in &billing.charges {
        let job = jobs[charge.position as usize];
        let (is_server, room) = match charge.host {
            Host::Server(_) => (true, oracle::servers(fleet)[charge.number as usize]),
            Host::Instance(index, pool) => {
                assert!(pool == Pool::OnDemand || job.run < fleet.spot_limit);
                (false, oracle::capacity(&CHOOSER, index as usize))
            }
        };
        assert!(
            charge.start >= job.arrival && charge.cost >= -1e-15 && oracle::within(job.need, room)
        );
        let (_, stays) = hosts.entry((is_server, charge.number)).or_insert((room, Vec::new()));
        stays.push((charge.start..charge.start + job.run, job.need));
    }
    for (room, stays) in hosts.values() {
        for (stay, _) in stays {
            let there = || stays.iter().filter(|(other, _)| other.contains(&stay.start));
            assert!(oracle::within([0, 1, 2].map(|at| there().map(|it| it.1[at]).sum()), *room));
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn starts_and_bills_match_the_oracle(mut fleet in fleets(), jobs in workloads(60, 1), reuses: bool) {
        if reuses {
            // Which of several equally idle instances is reused would decide who is topped up.
            (fleet.reuse, fleet.minimum_charge) = (Reuse::Idle, 0);
        }
        prop_assert_eq!(simulate(&fleet, &jobs, 7).0, oracle::simulate(&fleet, &CHOOSER, &jobs));
    }

    #[test]
    fn shares_add_up_to_the_bill_and_nothing_is_overfull(
        mut fleet in fleets(),
        jobs in workloads(120, 0),
        reuse in select(vec![Reuse::Never, Reuse::Idle, Reuse::Pack, Reuse::Pack]),
        lifetime in select(vec![f64::INFINITY, 8.0]),
        window in option::of(0..60_i64),
    ) {
        (fleet.reuse, fleet.interruptions_per_hour) = (reuse, HOUR as f64 / lifetime);
        (fleet.window.from, fleet.window.to) = (window, window.map(|from| from + 40));
        let (outcome, billing) = simulate(&fleet, &jobs, 1000);
        let shares: f64 = billing.charges.iter().map(|charge| charge.cost * HOUR as f64).sum();
        prop_assert!((shares - bill(&fleet, &outcome)).abs() < 1e-6, "{shares} of {outcome:?}");
        for lease in &billing.leases {
            prop_assert!(lease.boot + lease.busy <= lease.span.end - lease.span.start);
        }
        prop_assert!(billing.peak_instances <= fleet.max_instances.unwrap_or(u64::MAX));
        assert_nothing_overfull(&fleet, &jobs, &billing);
        prop_assert_eq!(simulate(&fleet, &jobs, 1), (outcome, billing));
    }

    #[test]
    fn sharing_is_never_dearer(mut fleet in fleets(), jobs in workloads(120, 0)) {
        let unshared = bill(&fleet, &simulate(&fleet, &jobs, 50).0);
        for reuse in [Reuse::Idle, Reuse::Pack] {
            fleet.reuse = reuse;
            prop_assert!(bill(&fleet, &simulate(&fleet, &jobs, 50).0) <= unshared + 1e-6);
        }
    }
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn a_line_longer_than_the_lookahead_matches_the_oracle(mut jobs in workloads(400, 1)) {
        jobs.iter_mut().for_each(|job| job.arrival /= 16);
        let mut fleet = Fleet::new(&Config::default());
        (fleet.boot, fleet.idle, fleet.burst_after) = (1, 2, 40);
        fleet.servers = vec![Servers::new(24, 4.0)];
        fleet.servers[0].mem_mib = Some(32_768.0);
        prop_assert_eq!(simulate(&fleet, &jobs, 64).0, oracle::simulate(&fleet, &CHOOSER, &jobs));
    }
}

#[test]
fn interruptions_come_at_their_rate_and_follow_the_seed() {
    let jobs = vec![Job { arrival: 0, run: HOUR / 2, hosts: 1, need: [1, 0, 0] }; 4000];
    let mut fleet = Fleet::new(&Config::default());
    fleet.interruptions_per_hour = 2.0;
    let (outcome, billing) = simulate(&fleet, &jobs, 1000);
    for times in 1..=3 {
        let hit = billing.charges.iter().filter(|charge| charge.interruptions >= times).count();
        let expected = 4000.0 * (1.0 - (-1.0_f64).exp()).powi(times as i32);
        assert!((hit as f64 - expected).abs() < 100.0, "{hit} jobs were hit {times} times");
    }
    for charge in &billing.charges {
        let on_demand = matches!(charge.host, Host::Instance(_, Pool::OnDemand));
        assert_eq!(on_demand, charge.interruptions == 3);
    }
    fleet.seed = 1;
    assert_ne!(simulate(&fleet, &jobs, 1000).0, outcome);
}

#[test]
fn rules_and_absurd_settings_are_refused() {
    let mut fleet = Fleet::new(&Config::default());
    let mut ruled = batch(&[Job { arrival: 0, run: 1, hosts: 1, need: [1, 0, 0] }]);
    ruled.rules.push((0, Rule::Running));
    let fed = Simulator::elastic(&fleet, &CHOOSER).unwrap().feed(&ruled, &mut Decisions::default());
    assert!(fed.unwrap_err().to_string().contains("no rules"));
    fleet.servers = vec![Servers::new(u32::MAX, 1.0)];
    assert!(fleet.check().unwrap_err().to_string().contains("at most 1000000 servers"));
}
