//! What one mix of owned nodes and the cloud costs, and how long its jobs wait.

use super::axis::Axis;
use super::{Plan, Vary};
use crate::job::{Micros, Window};
use crate::sim::{Scenario, Servers};
use crate::storage::ScratchFolder;
use crate::store::{Context, Selection, Store};
use crate::study::{Cost, CostModel, CostReport, Elastic, Replay, Result, StudyError};

/// The figures of a mix that a target may bound.
const BOUNDED: [&str; 5] =
    ["mean_wait_s", "p95_wait_s", "mean_queue_wait_s", "p95_queue_wait_s", "utilization_pct"];

/// Lets a [`Plan`] send jobs to the cloud, which makes its answer the cheapest mix of the two.
///
/// The plan varies a cluster's nodes of one kind, or a pool's cores in nodes of its
/// [`step`](Plan::step). Its jobs run as in the [elastic](Elastic) model, not under its policy.
#[derive(Clone)]
#[non_exhaustive]
pub struct Bursting {
    /// The cloud. If its model is the elastic one, that one's servers are there in every mix.
    pub cost: Cost,
    /// Dollars an hour for each of the nodes that are varied, used or not.
    pub node_price: f64,
    /// The waits to try before a job goes to the cloud. By default, several around the targets.
    pub burst_after: Vec<Micros>,
}

/// The figures of one replica of a mix, by name.
pub(super) type Named = Vec<(String, Option<f64>)>;

impl Bursting {
    /// Owned nodes at `node_price` dollars an hour, beside the cloud of `cost`.
    pub fn new(cost: Cost, node_price: f64) -> Self {
        Self { cost, node_price, burst_after: Vec::new() }
    }

    pub(super) fn validate(&self, plan: &Plan, axis: &Axis, scenario: &Scenario) -> Result<()> {
        let mut figures = plan.targets.iter().map(|it| &it.figure).chain(&plan.replay.figures);
        let why = match plan.vary {
            Vary::Load | Vary::Gpus => "a mix with the cloud varies cores or nodes:KIND".to_owned(),
            Vary::Cores if plan.step.is_none() => {
                "give the cores of one owned node with --step, or its kind with --cluster"
                    .to_owned()
            }
            Vary::Cores if scenario.mem_mib.or(scenario.gpus).is_some() => {
                "the memory and GPUs of owned nodes come from --cluster".to_owned()
            }
            _ if let Some(other) =
                figures.find(|it| !BOUNDED.contains(&it.to_string().as_str())) =>
            {
                format!("a mix with the cloud has no {other}: choose from {}", BOUNDED.join(", "))
            }
            _ => {
                let (owned, waits) =
                    (Owned::new(self, plan, axis, scenario), self.burst_after.iter());
                return waits
                    .chain(&[0])
                    .try_for_each(|&wait| owned.cost(self, 1, wait).validate(None));
            }
        };
        Err(StudyError::Plan(why))
    }
}

/// The owned nodes, as the elastic model has them.
pub(super) struct Owned {
    /// One step along the axis.
    pub step: Servers,
    /// The cluster's other kinds, which cost nothing, since every mix has them.
    pub others: Vec<Servers>,
}

impl Owned {
    pub(super) fn new(bursting: &Bursting, plan: &Plan, axis: &Axis, scenario: &Scenario) -> Self {
        let mut owned = Self { step: Servers::new(1, axis.amount(1)), others: Vec::new() };
        let logged = plan.replay.cluster.iter().flat_map(|cluster| &cluster.nodes);
        let like = |node: &crate::cluster::Node, count| Servers {
            mem_mib: node.mem_mib,
            gpus: node.gpu_count(),
            ..Servers::new(count, node.cores)
        };
        if let Some(node) = logged.rev().find(|node| node.kind == axis.kind) {
            owned.step = like(node, axis.amount(1) as u32);
        }
        let nodes = scenario.cluster.iter().flat_map(|cluster| &cluster.nodes);
        for node in nodes.filter(|node| node.state.is_up() && node.kind != axis.kind) {
            match owned.others.iter_mut().find(|kind| like(node, kind.count) == **kind) {
                Some(kind) => kind.count += 1,
                None => owned.others.push(like(node, 1)),
            }
        }
        owned.step.price = bursting.node_price;
        owned
    }

    /// The cores of the nodes that `steps` come to.
    pub(super) fn cores(&self, steps: u64) -> f64 {
        f64::from(self.step.count) * self.step.cores * steps as f64
    }

    fn cost(&self, bursting: &Bursting, steps: u64, burst_after: Micros) -> Cost {
        let mut cost = bursting.cost.clone();
        let mut cluster = match &cost.model {
            CostModel::Elastic(cluster) => cluster.clone(),
            _ => Elastic::default(),
        };
        let count = u32::try_from(steps * u64::from(self.step.count)).unwrap_or(u32::MAX);
        cluster.owned.extend(self.others.iter().cloned());
        cluster.owned.extend((count > 0).then(|| Servers { count, ..self.step.clone() }));
        cost.model = CostModel::Elastic(Elastic { burst_after, ..cluster });
        cost
    }
}

/// The jobs of one replica.
pub(super) struct Demand {
    pub store: Store,
    pub selection: Selection,
    _scratch: Option<ScratchFolder>,
}

impl Demand {
    /// Under a what-if, the jobs are those of a replay in which none waits.
    pub(super) fn new(context: &Context, store: &Store, replay: &Replay) -> Result<Self> {
        let Replay { what_if, selection, merge_clusters, .. } = replay.clone();
        if what_if.is_the_log() && what_if.jitter == 0 {
            return Ok(Self { store: store.clone(), selection, _scratch: None });
        }
        let scratch = ScratchFolder::new(&context.temp_dir).map_err(|it| context.temp_error(it))?;
        let root = context.storage.locate(&scratch.path().join("jobs").to_string_lossy())?;
        let changed =
            Replay { cores: Some(1e12), what_if, selection, merge_clusters, ..Replay::default() };
        let store = changed.run(context, store, Some(&root))?.store.expect("it had an output");
        let window =
            store.manifest().scenario.as_ref().map(|it| Window { from: it.from, to: it.to });
        let selection = Selection { window: window.unwrap_or_default(), filter: None };
        Ok(Self { store, selection, _scratch: Some(scratch) })
    }

    pub(super) fn price(
        &self,
        context: &Context,
        (bursting, owned): (&Bursting, &Owned),
        (steps, burst_after): (u64, Micros),
    ) -> Result<CostReport> {
        let cost =
            Cost { selection: self.selection.clone(), ..owned.cost(bursting, steps, burst_after) };
        cost.run(context, &self.store, None)
    }
}

pub(super) fn figures(report: &CostReport) -> Named {
    let (figures, jobs) = (report.elastic.clone().unwrap_or_default(), report.jobs.priced as f64);
    let named = [
        ("jobs", Some(jobs)),
        ("rejected", Some(report.jobs.unplaced as f64)),
        ("total_cost", Some(report.total_cost)),
        ("owned_cost", Some(report.total_cost - report.cloud_cost())),
        ("cloud_cost", Some(report.cloud_cost())),
        ("yearly_cost", report.yearly_cost()),
        ("cloud_jobs_pct", (jobs > 0.0).then(|| 100.0 - 100.0 * figures.owned_jobs as f64 / jobs)),
        (BOUNDED[0], figures.simulated.mean_s),
        (BOUNDED[1], figures.simulated.p95_s),
        (BOUNDED[2], figures.simulated.mean_queue_s),
        (BOUNDED[3], figures.simulated.p95_queue_s),
        (BOUNDED[4], figures.owned_utilization_pct),
    ];
    named.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
