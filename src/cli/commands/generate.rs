//! `jobcast generate`.

use std::str::FromStr;
use std::sync::Arc;

use jiff::tz::TimeZone;
use jobcast::job::{Micros, parse_instant};
use jobcast::logs::TextFormat;
use jobcast::report::Describe;
use jobcast::runtime::{Stage, Unit};
use jobcast::storage::Packer;
use jobcast::store::{Export, ExportFormat, Ingest, Store};
use jobcast::workload::{Generator, NodeShape, Workload, WorkloadTotals};
use parking_lot::Mutex;

use super::export::format_of_name;
use crate::cli::args::units;
use crate::cli::output::printer::RowBuilder;
use crate::cli::{App, CliError, Result};

const EXAMPLES: &str = "\
Unless the jobs go to standard output, their true totals are printed.

Examples:
  jobcast generate --jobs 1000000 -o jobs.csv
  jobcast generate --jobs 20000000 --cores 30000 --load 0.95 --to-format store -o store
  jobcast generate --cores 64000 --node-cores 64 --node-memory 256GiB --gpu-share 0.1 -o jobs.psv
  jobcast generate --to-format swf --seed 7 | jobcast simulate -";

/// Make up a realistic log: the same flags give the same jobs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct GenerateArgs {
    /// How many jobs
    #[arg(long, value_name = "N", default_value_t = Workload::default().jobs)]
    jobs: u64,
    /// Cores in the machine that they ran on
    #[arg(long, value_name = "N", default_value_t = Workload::default().cores)]
    cores: u32,
    /// The work submitted, as a share of what the machine can do; above 1 the queue keeps growing
    #[arg(long, default_value_t = Workload::default().load, value_parser = units::parse_positive)]
    load: f64,
    /// The seed of the random numbers
    #[arg(long, value_name = "N", default_value_t = Workload::default().seed)]
    seed: u64,
    /// When the first job is submitted
    #[arg(long, value_name = "TIME", default_value = "2024-01-01", value_parser = |text: &str| parse_instant(text, &TimeZone::UTC))]
    start: Micros,
    /// Cut the jobs to fit nodes of this many cores
    #[arg(long, value_name = "N")]
    node_cores: Option<u32>,
    /// The memory of those nodes [default: 4GiB for each core]
    #[arg(long, value_name = "SIZE", requires = "node_cores", value_parser = units::parse_mib)]
    node_memory: Option<f64>,
    /// The share of jobs that use GPUs, from 0 to 1; they are in the queue gpu [default: 0]
    #[arg(long, value_name = "SHARE", requires = "node_cores")]
    gpu_share: Option<f64>,
    /// The GPUs of a node that has any [default: 4]
    #[arg(long, value_name = "N", requires = "gpu_share")]
    node_gpus: Option<u32>,
    /// sacct, hcs-csv, swf, csv, jsonl, parquet or store [default: as the name of -o ends, where
    /// .csv is hcs-csv, or else sacct]
    #[arg(long, value_name = "FORMAT")]
    to_format: Option<GenerateOutput>,
    /// The file or store; an ending of .gz, .zst, .xz or .bz2 compresses [default: standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: String,
    /// Replace the file or store if it exists
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy)]
enum GenerateOutput {
    File(ExportFormat),
    Store,
}

impl FromStr for GenerateOutput {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        match name {
            "store" => Ok(Self::Store),
            _ => name.parse().map(Self::File).map_err(|error| format!("{error}, or store")),
        }
    }
}

impl GenerateArgs {
    pub fn run(self, app: &App) -> Result {
        let mut workload = Workload::default();
        (workload.jobs, workload.cores, workload.load) = (self.jobs, self.cores, self.load);
        (workload.seed, workload.start) = (self.seed, self.start);
        workload.nodes = self.node_cores.map(|cores| {
            let mut shape = NodeShape::new(cores);
            shape.mem_mib = self.node_memory.unwrap_or(shape.mem_mib);
            shape.gpus = self.node_gpus.unwrap_or(shape.gpus);
            shape.gpu_share = self.gpu_share.unwrap_or(shape.gpu_share);
            shape
        });
        let mut generator = workload.batches().map_err(CliError::usage)?;
        let totals = match self.target() {
            GenerateOutput::Store => self.write_store(app, generator)?,
            GenerateOutput::File(format) => {
                let mut out = Packer::new(&self.output, app.create(&self.output, self.force)?)?;
                app.context.progress.begin(Stage::Generating, Some(workload.jobs), Unit::Jobs);
                let cores = Some(workload.cores.into());
                let report = Export::new(format).batches(
                    &app.context,
                    &mut generator,
                    workload.start,
                    cores,
                    &mut out,
                )?;
                out.finish()?.finish()?;
                report.omitted.notes().iter().for_each(|note| app.warn(note.describe()));
                generator.totals()
            }
        };
        if self.output == "-" {
            return Ok(());
        }
        let row = RowBuilder::default()
            .count("jobs", totals.jobs)
            .real("run_s", Some(totals.run_s as f64))
            .real("wait_s", Some(totals.wait_s as f64))
            .real("core_s", Some(totals.core_s as f64));
        app.printer(None).show(row.finish())
    }

    fn target(&self) -> GenerateOutput {
        self.to_format.unwrap_or(GenerateOutput::File(match format_of_name(&self.output) {
            Some(ExportFormat::Text(TextFormat::Csv)) => ExportFormat::Text(TextFormat::HcsCsv),
            named => named.unwrap_or(ExportFormat::Text(TextFormat::Sacct)),
        }))
    }

    fn write_store(&self, app: &App, mut generator: Generator) -> Result<WorkloadTotals> {
        let root = app.folder(&self.output)?;
        if !self.force && Store::open(&root)?.is_some() {
            return Err(CliError::Work(
                format!("{root} is a store already; add --force to replace it").into(),
            ));
        }
        let totals = Arc::new(Mutex::new(WorkloadTotals::default()));
        let so_far = Arc::clone(&totals);
        let batches = std::iter::from_fn(move || {
            let batch = generator.next();
            *so_far.lock() = generator.totals();
            batch
        });
        let mut ingest = Ingest::default();
        (ingest.rebuild, ingest.force) = (true, self.force);
        ingest.write_batches(
            &app.context,
            &root,
            ("generated", Some(self.cores.into())),
            batches,
        )?;
        Ok(*totals.lock())
    }
}
