//! `jobcast nodes`.

mod job;
mod rows;

use std::io::{self, Write};

use jobcast::calibrate::draft_cluster;
use jobcast::cluster::{Cluster, Shape};
use jobcast::report::Describe;

use crate::cli::args::inputs::InputArgs;
use crate::cli::args::inventory::InventoryArgs;
use crate::cli::args::units;
use crate::cli::output::printer::{OutputFormat, RowBuilder};
use crate::cli::{App, CliError, Result};

const EXAMPLES: &str = "\
Examples:
  jobcast nodes --cluster slurm.conf                   Every node, and why any is left out
  scontrol show nodes | jobcast nodes --cluster - --toml -o site.toml
  jobcast nodes --infer sacct.txt -o site.toml         Draft a cluster file from a log
  jobcast nodes --cluster site.toml --partition gpu --chunk-size 25% --chunks
  jobcast nodes --cluster site.toml --nodes 17 --jobs 10       Which jobs share an allocation?
  jobcast nodes --cluster slurm.conf --tasks 100 --launch -- ./solver big.in";

/// List a cluster's nodes, filter and chunk them, or draft them from a log
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct NodesArgs {
    /// Draft the cluster from the node lists of these logs or stores, and print it as TOML
    #[arg(long, value_name = "INPUT", num_args = 1.., conflicts_with = "cluster")]
    infer: Vec<String>,
    /// Give a row for each kind of usable node, and not for each node
    #[arg(long, group = "view")]
    kinds: bool,
    /// Give a row for each chunk
    #[arg(long, group = "view")]
    chunks: bool,
    /// Give a row for each allocation of the jobs [the default if a job is described]
    #[arg(long, group = "view")]
    allocations: bool,
    /// Give a row for each variable of the job, with its meaning and an example
    #[arg(long, group = "view")]
    variables: bool,
    /// Print the line that would start COMMAND on the job's nodes; nothing is run
    #[arg(long, group = "view")]
    launch: bool,
    /// Print the cluster as TOML; with filters or chunks, as a replay would have it
    #[arg(long, group = "view")]
    toml: bool,
    /// Write that TOML to a file
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["kinds", "chunks", "allocations", "variables", "launch"])]
    output: Option<String>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// With --launch, the program and its arguments
    #[arg(last = true, requires = "launch")]
    command: Vec<String>,
    #[command(flatten)]
    inventory: InventoryArgs,
    #[command(flatten)]
    job: job::NodeJobArgs,
    #[command(flatten)]
    inputs: InputArgs,
}

impl NodesArgs {
    pub fn run(mut self, app: &App) -> Result {
        self.inputs.recall(app, &self.infer)?;
        let shape = self.inventory.shape(Shape::default())?;
        let Some(cluster) = self.cluster(app)? else {
            return match self.variables {
                true => app
                    .printer(None)
                    .show(rows::variables(&self.job.unplaced(&shape)?.variables())?),
                false => Err(CliError::usage("name the nodes with --cluster FILE or --infer LOG")),
            };
        };
        let filtered = cluster.filter_nodes(&shape)?;
        cluster.notes.iter().chain(&filtered.notes()).for_each(|note| app.note(note.describe()));
        let allocate = || self.job.allocate(app, &cluster, &filtered, &shape);
        let placement = || self.job.placement(&cluster, &filtered, &shape, &allocate()?[0]);
        let printer = app.printer(None);
        if self.kinds {
            printer.show(rows::kinds(&cluster, &filtered)?)
        } else if self.chunks {
            printer.show(rows::chunks(&cluster, &filtered)?)
        } else if self.variables {
            printer.show(rows::variables(&placement()?.variables())?)
        } else if self.launch {
            let line = placement()?.launch(&self.command);
            match app.format {
                OutputFormat::Table => Ok(writeln!(io::stdout(), "{line}")?),
                _ => printer.show(RowBuilder::default().text("launch", &line).finish()),
            }
        } else if self.toml || self.output.is_some() {
            self.write_toml(app, cluster, &shape)
        } else if self.allocations || self.job.is_given() {
            printer.show(rows::allocations(&cluster, &allocate()?)?)
        } else if !self.infer.is_empty() && app.format == OutputFormat::Table {
            self.write_toml(app, cluster, &shape)
        } else {
            printer.show(rows::inventory(&cluster, &filtered)?)
        }
    }

    fn cluster(&self, app: &App) -> Result<Option<Cluster>> {
        if self.infer.is_empty() {
            return self.inventory.read(app, self.inputs.timezone.as_ref());
        }
        let (selection, store) = (self.inputs.selection()?, self.inputs.open(app, &self.infer)?);
        Ok(Some(draft_cluster(&app.context, &store, &selection)?))
    }

    fn write_toml(&self, app: &App, cluster: Cluster, shape: &Shape) -> Result {
        let cluster = if *shape == Shape::default() { cluster } else { cluster.shaped(shape)? };
        let unmodelled = cluster.slurm.iter().flat_map(|slurm| &slurm.not_modelled);
        let notes = cluster.notes.iter().map(Describe::describe);
        let notes = notes.chain(unmodelled.map(|setting| format!("not modelled: {setting}")));
        let header: String = notes.map(|note| format!("# {}\n", units::printable(&note))).collect();
        let text = [header, cluster.to_toml()].join("\n");
        let text = text.trim_start().as_bytes();
        match self.output.as_deref() {
            None | Some("-") => Ok(io::stdout().write_all(text)?),
            Some(name) => {
                let mut file = app.create(name, self.force)?;
                file.write_all(text)?;
                Ok(file.finish()?)
            }
        }
    }
}
