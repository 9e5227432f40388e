//! Jobs and clusters for the tests, and the simulator run on them.

use jobcast::cluster::{Cluster, Gpus, Node};
use jobcast::job::SECOND;
use jobcast::sim::{Arrivals, Decisions, Detail, Rejection, Request, Rule, Scenario, Simulator};

/// A job, with its times in microseconds.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub arrival: i64,
    pub run: i64,
    pub limit: i64,
    /// The cores, MiB and GPUs of the whole job.
    pub amounts: [f64; 3],
    /// 0 if any number will do.
    pub nodes: u32,
    pub request: Request,
    pub user: &'static str,
    pub account: &'static str,
    pub rules: Vec<Rule>,
}

/// A job on one node that runs to its limit, with its times in seconds.
pub fn job(arrival: i64, run: i64, cores: f64) -> Job {
    let (arrival, run) = (arrival * SECOND, run * SECOND);
    Job { arrival, run, limit: run, amounts: [cores, 0.0, 0.0], nodes: 1, ..Job::default() }
}

impl Job {
    pub fn asking(mut self, change: impl FnOnce(&mut Request)) -> Self {
        change(&mut self.request);
        self
    }
}

/// A cluster whose nodes have these cores, MiB and GPUs. They are called n0, n1 and so on.
pub fn cluster(sizes: &[[f64; 3]]) -> Cluster {
    let mut cluster = Cluster::default();
    for (place, &[cores, mem_mib, gpus]) in sizes.iter().enumerate() {
        let mut node = Node::new(format!("n{place}"), cores);
        node.mem_mib = (mem_mib > 0.0).then_some(mem_mib);
        node.gpus.extend((gpus > 0.0).then(|| Gpus::new(None, gpus)));
        cluster.nodes.push(node);
    }
    cluster
}

#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub at: i64,
    pub nodes: Vec<usize>,
    pub detail: Detail,
}

/// The fate of each job, fed in batches of `size`. Every job must be decided exactly once.
pub fn simulate(scenario: &Scenario, jobs: &[Job], size: usize) -> Vec<Result<Start, Rejection>> {
    let mut scenario = scenario.clone();
    scenario.list_nodes = true;
    let (mut simulator, mut decisions) = (Simulator::new(&scenario).unwrap(), Decisions::default());
    for jobs in jobs.chunks(size) {
        simulator.feed(&batch(jobs), &mut decisions).unwrap();
    }
    while simulator.drain(&mut decisions) {}

    let mut fates = vec![None; jobs.len()];
    for (row, &(position, at)) in decisions.started.iter().enumerate() {
        let detail = decisions.details.get(row).cloned().unwrap_or_default();
        let runs = decisions.nodes[detail.nodes.clone()].iter().cloned();
        let nodes = runs.flatten().map(|node| node as usize).collect();
        assert!(fates[position as usize].replace(Ok(Start { at, nodes, detail })).is_none());
    }
    for &(position, why) in &decisions.rejected {
        assert!(fates[position as usize].replace(Err(why)).is_none());
    }
    fates.into_iter().map(|fate| fate.expect("no job is lost")).collect()
}

/// Each job's start in seconds, and its nodes.
pub fn schedule(scenario: &Scenario, jobs: &[Job]) -> Vec<(i64, Vec<usize>)> {
    let starts = simulate(scenario, jobs, 2).into_iter().map(Result::unwrap);
    starts.map(|start| (start.at / SECOND, start.nodes)).collect()
}

/// Each job's start in seconds.
pub fn starts(scenario: &Scenario, jobs: &[Job]) -> Vec<i64> {
    schedule(scenario, jobs).into_iter().map(|(start, _)| start).collect()
}

fn batch(jobs: &[Job]) -> Arrivals {
    let mut batch = Arrivals::default();
    for (row, job) in jobs.iter().enumerate() {
        batch.arrival.push(job.arrival);
        batch.run.push(job.run);
        batch.limit.push(job.limit);
        batch.cores.push(job.amounts[0]);
        batch.mem_mib.push(job.amounts[1]);
        batch.gpus.push(job.amounts[2]);
        batch.nodes.push(job.nodes);
        batch.requests.values.push(job.request.clone());
        batch.users.values.push(job.user.to_owned());
        batch.accounts.values.push(job.account.to_owned());
        for keys in [&mut batch.requests.keys, &mut batch.users.keys, &mut batch.accounts.keys] {
            keys.push(row as u32);
        }
        batch.rules.extend(job.rules.iter().map(|&rule| (row, rule)));
    }
    batch
}
