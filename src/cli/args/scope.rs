//! The flags that tell a query how large the machine was, and what its use costs.

use std::sync::Arc;

use jiff::tz::TimeZone;
use jobcast::analysis::{Capacity, CapacityTable, CarbonSeries, EarlierPeriod, Rates, Scope};
use jobcast::report::Describe;
use jobcast::sim::Scenario;
use jobcast::study::{machine_of, read_cluster_files};

use super::inputs::InputArgs;
use super::units;
use crate::cli::{App, Result};

#[derive(clap::Args)]
pub struct CapacityArgs {
    /// Cores in the machine [default: those that the store remembers or the log's header states, or
    /// else its peak use]
    #[arg(long, value_name = "N", value_parser = units::parse_positive, help_heading = "The machine")]
    cores: Option<f64>,
    /// Memory in the whole machine, such as 64TiB
    #[arg(long, value_name = "SIZE", requires = "cores", value_parser = units::parse_mib, help_heading = "The machine")]
    memory: Option<f64>,
    /// GPUs in the whole machine
    #[arg(long, value_name = "N", requires = "cores", value_parser = units::parse_positive, help_heading = "The machine")]
    gpus: Option<f64>,
    /// Sizes by date or cluster: CSV with the columns from, cluster, cores, mem_mib and gpus
    #[arg(long, value_name = "FILE", conflicts_with = "cores", help_heading = "The machine")]
    capacity: Option<String>,
    /// The machine's nodes and partitions: slurm.conf, what scontrol or sacctmgr shows, TOML, or a
    /// folder of them; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "The machine")]
    cluster: Vec<String>,
    /// Count several clusters as one machine
    #[arg(long, help_heading = "The machine")]
    merge_clusters: bool,
    /// Prices and watts by queue, QOS or GPU model: CSV with any of queue, qos and gpu_type, and of
    /// core_hour, gpu_hour, billing_hour, core_watts and the other rates
    #[arg(long, value_name = "FILE", help_heading = "Charges and energy")]
    pub rates: Option<String>,
    /// Carbon intensity over time: CSV with a time, and co2_g_per_kwh
    #[arg(long, value_name = "FILE", help_heading = "Charges and energy")]
    carbon: Option<String>,
}

/// The values of `--against`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum AgainstArg {
    /// The period or interval just before
    Previous,
    /// The same one, a year earlier
    YearEarlier,
}

impl From<AgainstArg> for EarlierPeriod {
    fn from(value: AgainstArg) -> Self {
        match value {
            AgainstArg::Previous => Self::Previous,
            AgainstArg::YearEarlier => Self::YearEarlier,
        }
    }
}

impl CapacityArgs {
    pub fn scope(&self, app: &App, inputs: &InputArgs) -> Result<Scope> {
        let mut scope = Scope::default();
        let zone = inputs.timezone.clone().unwrap_or(TimeZone::UTC);
        if !self.cluster.is_empty() {
            let cluster = read_cluster_files(&app.context, &self.cluster, &zone)?;
            cluster.notes.iter().for_each(|note| app.note(note.describe()));
            scope.cluster = Some(Arc::new(cluster));
        }
        scope.timezone = inputs.timezone.clone();
        scope.organization = inputs.organization_on(scope.cluster.as_deref())?;
        scope.selection = inputs.selection_with(&scope.organization)?;
        scope.merge_clusters = self.merge_clusters;
        scope.capacity = self.cores.map(|cores| {
            let mut size = Capacity::new(cores, false);
            (size.mem_mib, size.gpus) = (self.memory, self.gpus);
            size
        });
        let nodes = scope.cluster.as_ref().map(|cluster| cluster.totals());
        scope.capacity = scope.capacity.or(nodes.filter(|it| it.cores > 0.0).map(|nodes| {
            let mut size = Capacity::new(nodes.cores, false);
            (size.mem_mib, size.gpus) =
                (nodes.mem_mib, Some(nodes.gpus).filter(|&gpus| gpus > 0.0));
            size
        }));
        let machine = scope.cluster.clone().and_then(|cluster| machine_of(&Scenario::on(cluster)));
        let changed = machine.filter(|machine| self.cores.is_none() && !machine.steps.is_empty());
        scope.capacity_table = changed.as_ref().map(CapacityTable::from);
        if let Some(file) = &self.capacity {
            let text = app.read_table(file)?.text;
            scope.capacity_table = Some(CapacityTable::parse(file, &text, &zone)?);
        }
        if let Some(file) = &self.rates {
            let text = app.read_table(file)?.text;
            scope.rates = Arc::new(Rates::parse(file, &text, &scope.organization)?);
        }
        if let Some(file) = &self.carbon {
            let text = app.read_table(file)?.text;
            scope.carbon = Some(Arc::new(CarbonSeries::parse(file, &text, &zone)?));
        }
        Ok(scope)
    }
}
