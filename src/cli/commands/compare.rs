//! `jobcast compare`.

use std::collections::HashMap;

use jobcast::analysis::{Comparison, JobClasses, RunPair};
use jobcast::store::Store;
use jobcast::study::ReplayReport;

use crate::cli::args::inputs::InputArgs;
use crate::cli::args::units;
use crate::cli::output::ingest;
use crate::cli::output::printer::OutputFormat;
use crate::cli::output::results::{DestinationArgs, query_error};
use crate::cli::output::table::TableStyle;
use crate::cli::{App, CliError, Result};

const EXAMPLES: &str = "\
Jobs pair by id, array index and occurrence, or by the columns of --on. A ratio is the other run's
value over the baseline's, and a throughput above 1 beats the baseline.

Examples:
  jobcast compare out/observed out/simulated          How faithful is the replay?
  jobcast compare fcfs easy --by user                 Who gains, and who loses?
  jobcast compare mon tue --on name,array_index       Reruns, whose job ids differ
  jobcast compare --pairs runs.csv --drop-failed      Many sequences, pooled by policy";

/// Set runs of the same jobs side by side, job by job
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CompareArgs {
    /// The baseline: a log, a folder or a store
    #[arg(value_name = "BASE", required_unless_present = "pairs", requires = "others")]
    base: Option<String>,
    /// The runs to measure against it
    #[arg(value_name = "OTHER")]
    others: Vec<String>,
    /// Many sequences: CSV with the columns sequence, policy, base and other, whose paths start
    /// from the file's folder
    #[arg(long, value_name = "FILE", conflicts_with = "base")]
    pairs: Option<String>,
    /// Pair jobs by these columns, and count the attempts of a job as one
    #[arg(long, alias = "pair-by", value_name = "COLUMNS", value_delimiter = ',')]
    on: Vec<String>,
    /// With --pairs, give a row for each pair, and not for each policy
    #[arg(long, conflicts_with = "base")]
    each: bool,
    /// A job that runs for longer than its baseline divided by this is a violation
    #[arg(long, default_value_t = Comparison::default().alpha, value_parser = units::parse_positive)]
    alpha: f64,
    /// Give a row for each queue, user, account, group, qos, size or column of --org, in the baseline
    #[arg(long, value_name = "COLUMNS")]
    by: Option<String>,
    /// Give a row for each job
    #[arg(long, conflicts_with_all = ["pairs", "by", "classes", "drop_failed"])]
    jobs: bool,
    /// For the heavy ratio: CSV with the columns name, class (heavy or light) and reference_s
    #[arg(long, value_name = "FILE")]
    classes: Option<String>,
    /// Leave out a sequence in which any job ran for less than this, or whose runs differ in
    /// their number of jobs [without a value: 20]
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true, default_missing_value = "20", value_parser = units::parse_positive)]
    drop_failed: Option<f64>,
    /// Give one row for several clusters
    #[arg(long)]
    merge_clusters: bool,
    #[command(flatten)]
    destination: DestinationArgs,
    #[command(flatten)]
    inputs: InputArgs,
}

impl CompareArgs {
    pub fn run(mut self, app: &App) -> Result {
        let named = self.named_pairs(app)?;
        self.inputs.recall(app, named.iter().flat_map(|pair| [&pair.base, &pair.other]))?;
        if self.jobs && self.others.len() > 1 {
            return Err(CliError::usage("--jobs takes one run beside the baseline"));
        }
        let mut comparison = Comparison::default();
        (comparison.alpha, comparison.min_run_s) = (self.alpha, self.drop_failed);
        comparison.on = self.on.iter().map(|name| name.trim().to_lowercase()).collect();
        comparison.scope.selection = self.inputs.selection()?;
        comparison.scope.organization = self.inputs.organization()?;
        comparison.scope.timezone = self.inputs.timezone.clone();
        comparison.scope.merge_clusters = self.merge_clusters;
        if let Some(file) = &self.classes {
            comparison.classes = JobClasses::parse(file, &app.read_table(file)?.text)?;
        }
        let mut results =
            self.destination.open(app, self.inputs.timezone.as_ref(), TableStyle::Readable)?;

        let mut stores = HashMap::<String, Store>::new();
        let mut open = |name: String| -> Result<Store> {
            if !stores.contains_key(&name) {
                let store = self.inputs.open(app, std::slice::from_ref(&name))?;
                if let Some(share) =
                    ReplayReport::of(&store).and_then(|it| it.figures.rejected_work_pct)
                {
                    let share = units::number(share);
                    app.warn(format!(
                        "{name} rejected {share}% of the work, and its waits leave that out"
                    ));
                }
                stores.insert(name.clone(), store);
            }
            Ok(stores[&name].clone())
        };
        let mut pairs = Vec::new();
        for pair in named {
            pairs.push(RunPair::new(
                &pair.sequence,
                open(pair.base)?,
                &pair.policy,
                open(pair.other)?,
            ));
        }
        let rows = match &self.by {
            None if self.jobs => comparison.jobs(&app.context, &pairs[0]),
            None if self.pairs.is_some() && !self.each => comparison.pooled(&app.context, &pairs),
            by => comparison.totals(&app.context, &pairs, by.as_deref().unwrap_or_default()),
        };
        let rows = rows.map_err(query_error)?;
        let has_column = |name: &str| rows.schema().index_of(name).is_ok();
        let has_violations = has_column("violations");
        if self.classes.is_some() && !has_column("heavy_ratio") {
            app.warn(
                "--classes changes nothing here: only the row of a whole pair has a heavy ratio",
            );
        }
        let is_by_org = comparison.scope.organization.columns().any(has_column);
        results.write(rows)?;
        if has_violations && app.format == OutputFormat::Table {
            app.note(format!(
                "violations are the jobs that ran more than {}% longer than in the baseline; --alpha sets that",
                units::number((1000.0 / self.alpha - 1000.0).round() / 10.0)
            ));
        }
        if is_by_org || !self.inputs.org.is_empty() {
            ingest::print_unmatched(app, &app.session(&pairs[0].base, &comparison.scope)?)?;
        }
        results.finish()
    }

    fn named_pairs(&self, app: &App) -> Result<Vec<RunPair<String>>> {
        let Some(file) = &self.pairs else {
            let base = self.base.clone().unwrap_or_default();
            let pair = |other: &String| RunPair::new(&base, base.clone(), other, other.clone());
            return Ok(self.others.iter().map(pair).collect());
        };
        let mut pairs = RunPair::parse_list(file, &app.read_table(file)?.text)?;
        let folder = file.rfind('/').map_or("", |last| &file[..=last]);
        for name in pairs.iter_mut().flat_map(|pair| [&mut pair.base, &mut pair.other]) {
            if !name.starts_with('/') && !name.contains("://") {
                name.insert_str(0, folder);
            }
        }
        Ok(pairs)
    }
}
