//! The flags that `sweep` and `plan` share: what to measure, how often, and where to write it.

use jobcast::job::Micros;
use jobcast::storage::Location;
use jobcast::study::{Figure, Replicas};

use super::units;
use crate::cli::{App, Result};

#[derive(clap::Args)]
pub struct MeasureArgs {
    /// Write the rows to a .parquet file, or to findings.parquet in a folder, for `jobcast report`
    #[arg(short, long, value_name = "PATH")]
    output: Option<String>,
    /// Further figures to measure, such as p99_wait_s, gpu_mean_wait_s or 'max_wait_s[short]'
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub figures: Vec<Figure>,
    /// Simulate each scenario this many times with jittered run times, and give ranges
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    replicas: u32,
    /// How much longer or shorter a run can be in a replica [default: 1s]
    #[arg(long, value_name = "DURATION", requires = "replicas", value_parser = units::parse_length)]
    jitter: Option<Micros>,
    /// The seed of that jitter [default: 0]
    #[arg(long, value_name = "N", requires = "replicas")]
    jitter_seed: Option<u64>,
}

impl MeasureArgs {
    pub fn output(&self, app: &App) -> Result<Option<Location>> {
        self.output.as_deref().map(|name| app.folder(name)).transpose()
    }

    pub fn replicas(&self) -> Replicas {
        let mut replicas = Replicas::default();
        replicas.count = self.replicas;
        replicas.jitter = self.jitter.unwrap_or(replicas.jitter);
        replicas.seed = self.jitter_seed.unwrap_or(replicas.seed);
        replicas
    }
}
