//! The flags that tell a query how large the machine was.

use jiff::tz::TimeZone;
use jobcast::analysis::{Capacity, CapacityTable, Scope};

use super::inputs::Inputs;
use super::{App, Result, units};

#[derive(clap::Args)]
pub struct Size {
    /// Cores in the machine [default: those in the log's header, or else its peak use]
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
    /// Count several clusters as one machine
    #[arg(long, help_heading = "The machine")]
    merge_clusters: bool,
}

impl Size {
    pub fn scope(&self, app: &App, inputs: &Inputs) -> Result<Scope> {
        let mut scope = Scope::default();
        (scope.selection, scope.timezone) = (inputs.selection()?, inputs.timezone.clone());
        scope.merge_clusters = self.merge_clusters;
        scope.capacity = self.cores.map(|cores| {
            let mut size = Capacity::new(cores, false);
            (size.mem_mib, size.gpus) = (self.memory, self.gpus);
            size
        });
        if let Some(file) = &self.capacity {
            let text = app.context.storage.locate(file)?.read_text()?;
            let zone = inputs.timezone.as_ref().unwrap_or(&TimeZone::UTC).clone();
            scope.capacity_table = Some(CapacityTable::parse(file, &text, &zone)?);
        }
        Ok(scope)
    }
}
