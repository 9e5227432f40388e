//! `$energy_share`: the part of a job's measured energy that is the job's own.
//!
//! Slurm measures whole nodes, and gives each job on a node all that the node drew while the job ran.
//! Adding those figures up would count a node once for every job that shared it.

use std::sync::Arc;

use arrow::array::{AsArray, Float64Array};
use arrow::datatypes::DataType::{Boolean, Float64, Utf8View};
use arrow::datatypes::Float64Type;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF};

use crate::analysis::Result;
use crate::analysis::dataset::Dataset;
use crate::analysis::expression::cluster_filter;
use crate::analysis::functions::function;
use crate::cluster::Node;
use crate::job::{Column, HostList, at};
use crate::logs::Format;
use crate::store::{Context, Selection, Store, StoreError};

/// The function behind the parameter, which only the session that knows the nodes can call.
pub(in crate::analysis) const NAME: &str = "energy_share";

/// Gives the nodes of one of a store's clusters, whose jobs are the selection. Where two have the
/// same name, the later one counts. It is calibration's work, which this layer cannot import.
pub(crate) type NodeFinder =
    fn(&Context, &Store, Option<&str>, &Selection) -> std::result::Result<Vec<Node>, StoreError>;

/// The watts of each of a node's cores, of each of its GPUs, and of all of them together.
type WattsByNode = foldhash::HashMap<String, [f64; 3]>;
/// Each cluster has its own nodes, since two clusters may use the same names.
pub(in crate::analysis) type WattsByCluster = Vec<(Option<String>, WattsByNode)>;

/// The clusters whose energy was measured by node. Any log but Slurm's is taken to give each job's
/// own energy.
fn slurm_clusters(dataset: &Dataset) -> impl Iterator<Item = Option<&str>> {
    let is_slurm = |format: &str| matches!(format.parse(), Ok(Format::Sacct | Format::SlurmJson));
    let is_stated = dataset.cluster.as_ref().is_some_and(|cluster| cluster.runs_slurm);
    let clusters = dataset.store.clusters();
    let is_only = clusters.len() == 1;
    clusters.into_iter().filter(move |&cluster| {
        let mut logs = dataset.store.manifest().sources.iter().filter(|log| is_slurm(&log.format));
        is_stated
            || logs.any(|log| is_only || log.clusters.iter().any(|it| it.as_deref() == cluster))
    })
}

/// The SQL for `$energy_share`.
pub(in crate::analysis) fn expression(dataset: &Dataset) -> String {
    let has_columns = dataset.store.has(Column::Energy) && dataset.store.has(Column::NodeList);
    match has_columns && slurm_clusters(dataset).next().is_some() {
        true => format!("{NAME}(node_list, cores, gpus, \"exclusive\", \"cluster\")"),
        false => "CAST(1 AS DOUBLE)".to_owned(),
    }
}

/// Finds the sizes of the nodes, which must be done before the function runs. The log shows those
/// that the cluster lacks, so this reads the store, and must not be called on one of the runtime's
/// workers.
pub(in crate::analysis) fn prepare(dataset: &Dataset) -> Result<()> {
    if dataset.node_watts.get().is_some() {
        return Ok(());
    }
    let (store, mut all) = (&dataset.store, WattsByCluster::new());
    // A site that records no job's GPUs would otherwise have their energy go to nobody.
    let counts_gpus = store.has(Column::Gpus);
    for cluster in slurm_clusters(dataset) {
        // The jobs of every period, so that a job's share of its nodes is the same in each.
        let filter = (store.clusters().len() > 1).then(|| cluster_filter(cluster)).transpose()?;
        let jobs = Selection { filter, ..Selection::default() };
        let found = dataset.node_finder.map(|find| find(&dataset.context, store, cluster, &jobs));
        let found = found.transpose()?.unwrap_or_default();
        let stated = dataset.cluster.iter().flat_map(|cluster| &cluster.nodes);
        let watts = found.iter().chain(stated).map(|node| {
            let draw = node.power_draw();
            let per_gpu = if counts_gpus { draw.per_gpu } else { 0.0 };
            let whole = draw.per_core * node.cores + per_gpu * node.gpu_count();
            (node.name.clone(), [draw.per_core, per_gpu, whole])
        });
        all.push((cluster.map(str::to_owned), watts.collect()));
    }
    dataset.node_watts.get_or_init(|| all);
    Ok(())
}

/// `energy_share(node_list, cores, gpus, exclusive, cluster)`: the share of its nodes' cores and GPUs
/// that a job held, each weighted by its watts. It is 1 if a node is unknown.
pub(in crate::analysis) fn energy_share(dataset: Arc<Dataset>) -> ScalarUDF {
    function(NAME, vec![Utf8View, Float64, Float64, Boolean, Utf8View], Float64, move |args| {
        let args = ColumnarValue::values_to_arrays(args)?;
        let [cores, gpus] = [1, 2].map(|n| args[n].as_primitive::<Float64Type>());
        // What one core and one GPU are of the nodes in a list.
        let unit_shares = |cluster: Option<&str>, list: &str| {
            let (_, known) =
                dataset.node_watts.get()?.iter().find(|it| it.0.as_deref() == cluster)?;
            let hosts = list.parse::<HostList>().ok()?;
            let [per_core, per_gpu, all] = hosts.iter().try_fold([0.0; 3], |sums, host| {
                let watts = known.get(&host)?;
                Some([0, 1, 2].map(|n| sums[n] + watts[n]))
            })?;
            let whole = all * hosts.len() as f64;
            (whole > 0.0).then(|| [per_core / whole, per_gpu / whole])
        };
        let (clusters, mut seen) = (args[4].as_string_view(), foldhash::HashMap::default());
        let rows = args[0].as_string_view().iter().zip(args[3].as_boolean()).enumerate();
        let shares = rows.map(|(row, (list, exclusive))| {
            let list = list.filter(|_| exclusive != Some(true))?;
            let cluster = at(clusters, row);
            let [core, gpu] =
                (*seen.entry((cluster, list)).or_insert_with(|| unit_shares(cluster, list)))?;
            Some((core * at(cores, row)? + gpu * at(gpus, row).unwrap_or(0.0)).min(1.0))
        });
        Ok(Arc::new(Float64Array::from_iter_values(shares.map(|share| share.unwrap_or(1.0)))))
    })
}
