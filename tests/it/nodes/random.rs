//! Seeded random sites, on which the simulator must give the oracle's schedule.

use jobcast::cluster::{Closure, ClosureKind, Cluster, SlurmSettings};
use jobcast::job::SECOND;
use jobcast::sim::{Backfill, Estimate, Order, Placement, Rule, Scenario};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::oracle;
use super::site::{Job, Start, cluster, simulate, starts};

/// The ranges are small, so that ties are common.
struct Draw(ChaCha8Rng);

impl Draw {
    fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    fn one_in(&mut self, cases: usize) -> bool {
        self.below(cases) == 0
    }

    fn seconds(&mut self, bound: usize) -> i64 {
        self.below(bound) as i64 * SECOND
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).unwrap().clone()
    }

    fn cluster(&mut self, nodes: usize) -> Cluster {
        let kinds = [[4.0, 8.0, 0.0], [4.0, 8.0, 0.0], [6.0, 6.0, 0.0], [4.0, 16.0, 2.0]];
        let mut cluster = cluster(&(0..nodes).map(|_| self.pick(&kinds)).collect::<Vec<_>>());
        let [exclusive, speeds, lives] = [4, 4, 6].map(|cases| self.one_in(cases));
        for node in &mut cluster.nodes {
            let partitions = self.pick(&[&["a"][..], &["a"], &["a", "b"], &["b"]]);
            node.partitions = Some(partitions.iter().map(|&name| name.to_owned()).collect());
            node.features.extend(self.one_in(2).then(|| "fast".to_owned()));
            node.resources.insert("scratch".to_owned(), self.below(4) as f64);
            node.exclusive = exclusive && self.one_in(3);
            node.speed = if speeds { self.pick(&[1.0, 0.5]) } else { 1.0 };
            node.arrives = (lives && self.one_in(4)).then(|| self.seconds(20));
            node.retires = (lives && self.one_in(4)).then(|| 20 * SECOND + self.seconds(40));
        }
        let names: Vec<_> = cluster.nodes.iter().map(|node| node.name.clone()).collect();
        for _ in 0..self.pick(&[0, 0, 0, 1, 3]) {
            let kinds = [
                ClosureKind::Outage,
                ClosureKind::Maintenance,
                ClosureKind::Reservation("r".into()),
            ];
            let (kind, from) = (self.pick(&kinds), self.seconds(50));
            let nodes = names[self.below(nodes)..].to_vec();
            cluster.closures.push(Closure::new(
                kind,
                nodes,
                from,
                Some(from + SECOND + self.seconds(15)),
            ));
        }
        if self.one_in(6) {
            cluster.domains = names.chunks(nodes.div_ceil(2)).map(<[_]>::to_vec).collect();
        }
        cluster.licenses.extend(self.one_in(5).then(|| ("solver".to_owned(), 2.0)));
        let mut slurm = SlurmSettings::default();
        (slurm.bf_interval, slurm.bf_resolution) =
            (SECOND + self.seconds(3), SECOND + self.seconds(3));
        (slurm.bf_window, slurm.bf_max_job_test) =
            (self.pick(&[8, 60]) * SECOND, self.pick(&[4, 500]));
        cluster.slurm = Some(slurm);
        cluster
    }

    fn scenario(&mut self, nodes: usize, backfill: Backfill) -> Scenario {
        let mut scenario = Scenario::on(self.cluster(nodes));
        let rules = &mut scenario.scheduling;
        let orders =
            [Order::Newest, Order::Shortest, Order::Largest, Order::Priority, Order::Priority];
        rules.order = Some(if self.one_in(2) { Order::Arrival } else { self.pick(&orders) });
        (rules.backfill, rules.placement) = (Some(backfill), Some(self.pick(Placement::ALL)));
        rules.estimate =
            self.pick(&[Estimate::Limit, Estimate::Limit, Estimate::Exact, Estimate::History]);
        if backfill == Backfill::Slurm && rules.estimate == Estimate::History {
            rules.estimate = Estimate::Limit; // A mean of two runs is not a whole second.
        }
        rules.priorities.qos.insert("high".to_owned(), 3.0);
        rules.priorities.per_hour = self.pick(&[0.0, 1000.0]);
        rules.per_user.jobs = self.one_in(6).then_some(nodes as u64 / 2 + 1);
        rules.per_account.cores = self.one_in(6).then_some(nodes as f64 * 2.0);
        rules.whole_node_gpus = self.one_in(5);
        rules.job_types = vec![[1.0, 1.0, 0.0], [2.0, 4.0, 0.0], [1.0, 2.0, 1.0]];
        scenario.explain = self.one_in(2);
        scenario
    }

    fn jobs(&mut self, count: usize, nodes: usize, flexible: bool) -> Vec<Job> {
        let (mut jobs, mut arrival, punctual) = (Vec::<Job>::new(), 0, self.one_in(2));
        while jobs.len() < count {
            arrival += if self.one_in(nodes.div_ceil(3) + 1) { self.seconds(4) } else { 0 };
            let units = if self.one_in(3) { 1 + self.below(nodes.div_ceil(2) + 1) } else { 1 };
            let mut unit = [
                self.pick(&[0, 1, 1, 2, 3, 4, 4]),
                self.below(7),
                self.pick(&[0, 0, 0, 0, 0, 1, 2]),
            ];
            let is_flexible = flexible && self.one_in(4);
            if is_flexible {
                (unit[0], unit[2]) = (1, unit[2].min(1));
            }
            let (run, other) = (self.seconds(12), self.seconds(12));
            let mut job = Job {
                arrival,
                run,
                limit: self.pick(&[
                    run,
                    run + other,
                    12 * SECOND,
                    if punctual { run } else { other },
                ]),
                amounts: unit.map(|amount| (amount * units) as f64),
                nodes: if is_flexible { 0 } else { units as u32 },
                user: self.pick(&["u1", "u2", "u3"]),
                account: self.pick(&["x", "y"]),
                ..Job::default()
            };
            let mut sometimes = |word: String| if self.one_in(6) { word } else { String::new() };
            let request = &mut job.request;
            [request.qos, request.features, request.licenses, request.reservation] =
                ["high", "fast", "solver:1", "r"].map(|word| sometimes(word.to_owned()));
            request.resources = sometimes(format!("scratch={units}"));
            (request.queue, request.exclusive) =
                (self.pick(&["a", "a", "b"]).to_owned(), self.one_in(10));
            jobs.extend(vec![job; self.pick(&[1, 1, 1, 3])]);
        }
        jobs
    }
}

/// What any policy owes, checked from the input alone.
fn assert_feasible(scenario: &Scenario, started: &[(&Job, &Start)]) {
    let nodes = &scenario.cluster.as_ref().unwrap().nodes;
    for &(job, start) in started {
        assert!(
            start.at >= job.arrival && (job.nodes == 0 || start.nodes.len() == job.nodes as usize)
        );
        assert!(
            !scenario.explain || start.detail.waited.iter().sum::<i64>() == start.at - job.arrival
        );
        assert!(start.detail.waited.iter().all(|&waited| waited >= 0));
        for &node in start.nodes.iter().filter(|_| start.detail.run > 0 && job.rules.is_empty()) {
            let is_there = |it: &Start| {
                it.nodes.contains(&node) && (it.at..it.at + it.detail.run).contains(&start.at)
            };
            let there: Vec<_> = started
                .iter()
                .filter(|it| is_there(it.1) && it.0.rules.is_empty())
                .map(|it| it.0)
                .collect();
            let size = [nodes[node].cores, nodes[node].mem_mib.unwrap(), nodes[node].gpu_count()];
            for (resource, size) in size.into_iter().enumerate() {
                let shares = there
                    .iter()
                    .filter(|it| it.nodes > 0)
                    .map(|it| it.amounts[resource] / f64::from(it.nodes));
                assert!(shares.sum::<f64>() <= size, "n{node} is overfull at {}", start.at);
            }
            assert!(
                there.len() == 1
                    || !(nodes[node].exclusive || there.iter().any(|it| it.request.exclusive))
            );
        }
    }
}

fn assert_matches_oracle(
    backfill: Backfill,
    seeds: u64,
    nodes: std::ops::Range<usize>,
    jobs: usize,
) {
    for seed in 0..seeds {
        let mut draw = Draw(ChaCha8Rng::seed_from_u64(seed));
        let nodes = nodes.start + draw.below(nodes.len());
        let scenario = draw.scenario(nodes, backfill);
        let jobs = draw.jobs(jobs, nodes, backfill != Backfill::Slurm);
        let fates = simulate(&scenario, &jobs, usize::MAX);
        let started =
            jobs.iter().zip(&fates).filter_map(|(job, fate)| Some((job, fate.as_ref().ok()?)));
        assert_feasible(&scenario, &started.collect::<Vec<_>>());

        let expected = oracle::schedule(&scenario, &jobs);
        for fates in [fates, simulate(&scenario, &jobs, 3)] {
            let found: Vec<_> =
                fates.into_iter().map(|it| it.ok().map(|it| (it.at, it.nodes))).collect();
            assert_eq!(found, expected, "{backfill} with seed {seed}");
        }
    }
}

#[test]
fn strict_order_matches_the_oracle() {
    assert_matches_oracle(Backfill::None, 200, 1..7, 40);
}

#[test]
fn easy_matches_the_oracle() {
    assert_matches_oracle(Backfill::Easy, 600, 1..7, 40);
    assert_matches_oracle(Backfill::Easy, 4, 65..140, 250);
}

#[test]
fn conservative_matches_the_oracle() {
    assert_matches_oracle(Backfill::Conservative, 200, 1..6, 25);
}

#[test]
fn replanning_matches_the_oracle() {
    assert_matches_oracle(Backfill::Replan, 200, 1..6, 25);
}

#[test]
fn withholding_matches_the_oracle() {
    assert_matches_oracle(Backfill::Withhold, 200, 1..7, 40);
}

#[test]
fn slurm_matches_the_oracle() {
    assert_matches_oracle(Backfill::Slurm, 200, 2..7, 30);
    assert_matches_oracle(Backfill::Slurm, 2, 65..80, 120);
}

#[test]
fn nodes_of_one_core_behave_as_a_pool() {
    let backfills = [Backfill::None, Backfill::Easy, Backfill::Easy];
    for (seed, backfill) in (0..150).zip(backfills.into_iter().cycle()) {
        let mut draw = Draw(ChaCha8Rng::seed_from_u64(seed));
        let plain = |job: Job| {
            let (cores, is_flexible) = (1 + draw.below(8) as u32, draw.one_in(2));
            let nodes = if is_flexible { 0 } else { cores };
            Job { amounts: [cores.into(), 0.0, 0.0], nodes, request: Default::default(), ..job }
        };
        let jobs = Draw(ChaCha8Rng::seed_from_u64(seed)).jobs(60, 4, false);
        let jobs: Vec<_> = jobs.into_iter().map(plain).collect();
        let [pool, nodes] = [Scenario::new(12.0), Scenario::on(cluster(&[[1.0, 0.0, 0.0]; 12]))]
            .map(|mut scenario| {
                scenario.scheduling.backfill = Some(backfill);
                starts(&scenario, &jobs)
            });
        assert_eq!(nodes, pool, "{backfill} with seed {seed}");
    }
}

#[test]
fn no_job_is_lost_with_rules_a_depth_or_shared_allocations() {
    for (seed, &backfill) in (0..900).zip(Backfill::ALL.iter().cycle()) {
        let mut draw = Draw(ChaCha8Rng::seed_from_u64(seed));
        let mut scenario = draw.scenario(4, backfill);
        scenario.backfill_depth = draw.one_in(3).then(|| draw.below(6));
        scenario.scheduling.sharing = draw.pick(jobcast::sim::Sharing::ALL);
        scenario.scheduling.order = Some(draw.pick(Order::ALL));
        let (mut jobs, warm) = (draw.jobs(40, 4, true), draw.below(8));
        for position in 0..jobs.len() {
            if position < warm {
                jobs[position].rules.push(Rule::Running);
            } else if position > 0 && draw.one_in(5) {
                let leader = draw.below(position);
                jobs[leader].rules.push(Rule::MayContinue);
                jobs[position]
                    .rules
                    .push(draw.pick(&[Rule::After, Rule::Continues])(leader as u64));
            }
        }
        let fates = simulate(&scenario, &jobs, 7);
        let started =
            jobs.iter().zip(&fates).skip(warm).filter_map(|it| Some((it.0, it.1.as_ref().ok()?)));
        assert_feasible(&scenario, &started.collect::<Vec<_>>());
        for (job, fate) in jobs.iter().zip(&fates) {
            let (Some(&(Rule::After(leader) | Rule::Continues(leader))), Ok(start)) =
                (job.rules.first(), fate)
            else {
                continue;
            };
            let end = fates[leader as usize].as_ref().map_or(0, |it| it.at + it.detail.run);
            assert!(end <= start.at, "{backfill} with seed {seed}");
        }
    }
}
