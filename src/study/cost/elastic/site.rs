//! The nodes that are always there: a site's own, and reserved instances.
//!
//! The jobs are first replayed on these, under the site's own scheduler. Those that leave it for the
//! cloud are marked in the result, and only they go on to the elastic cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::fleet::build_fleet;
use crate::cloud::{Chooser, CloudError, CommitmentKind, HOUR, InstanceType};
use crate::cluster::{Cluster, ClusterError, Gpus, Node};
use crate::job::{Column, HostList, JobBatch, Micros};
use crate::runtime::{Stage, Unit};
use crate::sim::{BurstRule, Scenario, SimError};
use crate::storage::ScratchFolder;
use crate::store::{Context, Store};
use crate::study::cost::reader::CostJobReader;
use crate::study::cost::settings::{Cost, Elastic, OwnedSite};
use crate::study::{PlanProblem, Replay, Result};

/// How a kind of node is paid for.
#[derive(Clone, Debug, Default)]
pub(super) struct NodeTariff {
    /// Dollars an hour for one node.
    pub price: f64,
    /// Its instance type, if it is a reserved instance.
    pub reserved: Option<String>,
}

pub(in crate::study::cost) struct PermanentNodes {
    /// All of them, with the rule by which jobs leave them.
    pub scenario: Scenario,
    /// Those that are up. A pool is one node.
    nodes: Vec<(Node, NodeTariff)>,
    numbers: HashMap<String, usize>,
}

impl PermanentNodes {
    /// `None` if `elastic` has none. With a `store`, reserved instances take those of its jobs
    /// whose GPUs are no better than theirs.
    pub(in crate::study::cost) fn of(
        (cost, elastic): (&Cost, &Elastic),
        chooser: &Chooser,
        store: Option<&Store>,
    ) -> Result<Option<Self>> {
        let added = added_nodes((cost, elastic), chooser, store)?;
        let (mut scenario, prices) = match &elastic.site {
            Some(site) => (site.scenario.resized()?.into_owned(), &site.prices),
            None if added.is_empty() => return Ok(None),
            None => (Scenario::on(Cluster::default()), &BTreeMap::new()),
        };
        let tariff = |kind: &str| {
            let price = prices.get(kind).or(prices.get(OwnedSite::ALL_KINDS));
            NodeTariff { price: price.copied().unwrap_or(0.0), reserved: None }
        };
        let mut nodes: Vec<_> = match &mut scenario.cluster {
            None if !added.is_empty() => return Err(PlanProblem::OwnedNodesNeedCluster.into()),
            None => vec![(Node::new("", scenario.cores.unwrap_or(0.0)), tariff(""))],
            Some(cluster) => {
                let mut named = prices.keys().filter(|kind| *kind != OwnedSite::ALL_KINDS);
                named.try_for_each(|kind| cluster.count(kind).map(drop))?;
                let up = cluster.nodes.iter().filter(|node| node.state.is_up());
                let own = up.map(|node| (node.clone(), tariff(&node.kind))).collect();
                if !added.is_empty() {
                    let cluster = Arc::make_mut(cluster);
                    let names = added.iter().map(|it| it.0.name.clone()).collect();
                    cluster.domains.extend((!cluster.domains.is_empty()).then_some(names));
                    cluster.nodes.extend(added.iter().map(|it| it.0.clone()));
                }
                own
            }
        };
        nodes.extend(added);
        if let Some((_, it)) = nodes.iter().find(|it| !(0.0..=1e12).contains(&it.1.price)) {
            let why = format!("a node's price must be from 0 to 1e12, and is {}", it.price);
            return Err(SimError::Setting(why).into());
        }
        let fleet = build_fleet(elastic, cost);
        scenario.burst = Some(BurstRule {
            after: elastic.burst_after,
            launch: fleet.boot + fleet.period,
            speed: cost.config.speed,
            max_instances: fleet.max_instances,
            cloud: (Arc::clone(&cost.prices), cost.config.clone()).try_into()?,
        });
        let numbers = nodes.iter().map(|it| it.0.name.clone()).zip(0..).collect();
        Ok(Some(Self { scenario, nodes, numbers }))
    }

    /// Replays the jobs of `reader` on them. The result lasts as long as the folder.
    pub(super) fn replay(
        &self,
        context: &Context,
        reader: &CostJobReader,
    ) -> Result<(ScratchFolder, Store)> {
        let scratch = ScratchFolder::new(&context.temp_dir).map_err(|it| context.temp_error(it))?;
        let root = context.storage.locate(&scratch.path().join("jobs").to_string_lossy())?;
        let scenario = Scenario { merge_clusters: true, ..self.scenario.clone() };
        let replay = Replay { selection: reader.selection.clone(), ..Replay::new(scenario) };
        let store = replay.run(context, reader.store, Some(&root))?.store;
        context.progress.begin(
            Stage::Pricing,
            store.as_ref().map(|it| it.counts().total()),
            Unit::Jobs,
        );
        Ok((scratch, store.expect("it had an output")))
    }

    /// The number of the first of the nodes in a job's `node_list`, which a pool leaves null.
    pub(super) fn first_of(&self, node_list: Option<&str>) -> usize {
        let hosts = node_list.and_then(|list| list.parse::<HostList>().ok());
        let first = hosts.and_then(|hosts| self.numbers.get(&hosts.iter().next()?.to_string()));
        first.copied().unwrap_or(0)
    }

    pub(super) fn tariff(&self, number: usize) -> &NodeTariff {
        &self.nodes[number].1
    }

    pub(super) fn has_free_nodes(&self) -> bool {
        self.nodes.iter().any(|it| it.1.price == 0.0)
    }

    /// What one core of a node costs for a microsecond.
    pub(super) fn core_price(&self, number: usize) -> f64 {
        self.tariff(number).price / self.nodes[number].0.cores / HOUR as f64
    }

    /// How many owned nodes or reserved instances there are, and the dollars and the core time that
    /// they come to while they are there in `span`.
    pub(super) fn paid(&self, reserved: bool, span: &Range<Micros>) -> (u64, f64, f64) {
        let own = self.nodes.iter().filter(|it| it.1.reserved.is_some() == reserved);
        own.fold((0, 0.0, 0.0), |(count, dollars, core_time), (node, tariff)| {
            let time = node.time_there(span) as f64;
            (count + 1, dollars + tariff.price * time / HOUR as f64, core_time + node.cores * time)
        })
    }
}

/// The nodes that no cluster describes: the servers of `elastic`, and then the reserved instances.
fn added_nodes(
    (cost, elastic): (&Cost, &Elastic),
    chooser: &Chooser,
    store: Option<&Store>,
) -> Result<Vec<(Node, NodeTariff)>> {
    let mut kinds = Vec::new();
    for (number, servers) in (1..).zip(&elastic.owned) {
        let gpus = Vec::from_iter((servers.gpus > 0.0).then(|| Gpus::new(None, servers.gpus)));
        let (kind, mem_mib) = (format!("owned{number}"), servers.mem_mib);
        let node = Node { kind, mem_mib, gpus, ..Node::new("", servers.cores) };
        kinds.push((servers.count, node, NodeTariff { price: servers.price, reserved: None }));
    }
    for (number, (name, &count)) in (1..).zip(&cost.config.cluster.reserved) {
        let (instance, rate) = reserved_rate(cost, chooser, name)?;
        let mut node = Node::new("", instance.slots(cost.config.threads_per_core));
        (node.kind, node.speed) = (format!("reserved{number}"), cost.config.speed);
        node.mem_mib = Some(instance.memory_mib);
        node.gpus.extend(
            (instance.gpus > 0.0).then(|| Gpus::new(instance.gpu_model.clone(), instance.gpus)),
        );
        if let Some((model, store)) = instance.gpu_model.as_ref().zip(store) {
            let served = chooser.classes_served_by(model);
            let is_served =
                |it: &String| served.get(chooser.gpu_class(it).0.0 as usize) != Some(&false);
            node.accepts_gpus = gpu_types(store)?.into_iter().filter(is_served).collect();
        }
        let (price, reserved) = (rate + elastic.extra_price, Some(name.clone()));
        kinds.push((count, node, NodeTariff { price, reserved }));
    }
    if kinds.iter().map(|it| it.0 as usize).sum::<usize>() > Cluster::MAX_NODES {
        return Err(ClusterError::TooManyNodes.into());
    }
    let nodes = kinds.iter().flat_map(|(count, node, tariff)| {
        (1..=*count).map(move |n| {
            (Node { name: format!("{}-{n}", node.kind), ..node.clone() }, tariff.clone())
        })
    });
    Ok(nodes.collect())
}

fn reserved_rate<'a>(
    cost: &'a Cost,
    chooser: &Chooser,
    name: &str,
) -> Result<(&'a InstanceType, f64)> {
    let ((region, types), term) =
        (cost.prices.region(Some(chooser.region()))?, cost.config.ec2_term);
    let cannot_reserve = |lack: &str| {
        let table = &chooser.provenance().name;
        CloudError::Setting(format!("cannot reserve {name:?}: {table} has {lack} in {region}"))
    };
    let instance = types.iter().find(|instance| instance.name == name);
    let instance = instance.ok_or_else(|| cannot_reserve("no such type"))?;
    // AWS gives a Reserved Instance and an EC2 Instance Savings Plan the same rate.
    let rates = [CommitmentKind::Reserved, CommitmentKind::Ec2].map(|it| instance.rate(it, term));
    let rate =
        rates[0].or(rates[1]).ok_or_else(|| cannot_reserve(&format!("no {term} rate for it")))?;
    Ok((instance, rate.price))
}

/// The models of GPU that the jobs of `store` name.
fn gpu_types(store: &Store) -> Result<BTreeSet<String>> {
    let mut models = BTreeSet::new();
    for batch in store.scan(&[Column::GpuType]) {
        let batch = batch?;
        let named = BTreeSet::from_iter(batch.texts(Column::GpuType).iter().flatten());
        models.extend(named.into_iter().map(str::to_owned));
    }
    Ok(models)
}
