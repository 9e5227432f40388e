//! `jobcast nodes`.

mod rows;

use jobcast::cluster::Shape;

use super::inventory::Inventory;
use super::{App, Failure, Result};

const EXAMPLES: &str = "\
Examples:
  jobcast nodes --cluster slurm.conf                       Every node, and why any is left out
  jobcast nodes --cluster site.toml --partition gpu --chunk-size 16";

/// List a cluster's nodes, with those that filters leave out and the chunks of the rest
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    inventory: Inventory,
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let shape = self.inventory.shape(Shape::default())?;
        let cluster = self.inventory.read(app, None)?;
        let cluster =
            cluster.ok_or_else(|| Failure::usage("name the nodes with --cluster FILE"))?;
        let survey = cluster.survey(&shape)?;
        cluster.notes.iter().chain(&survey.notes()).for_each(|note| app.note(note));
        app.printer(None).show(rows::inventory(&cluster, &survey)?)
    }
}
