//! `jobcast plan`.

use std::io::Write;

use jobcast::report::{Describe, REPORT_SIGNATURE, Report, ReportInputs};
use jobcast::storage::{Location, OutputFile, Signature};
use jobcast::study::{Plan, PlanTarget, Purchase, Replay, StudyError, SweepResults, Vary};

use crate::cli::args::bursting::BurstingArgs;
use crate::cli::args::inputs::InputArgs;
use crate::cli::args::measuring::MeasureArgs;
use crate::cli::args::purchase::PurchaseArgs;
use crate::cli::args::remote::RemoteArgs;
use crate::cli::args::scenario::ScenarioArgs;
use crate::cli::args::{inputs, units};
use crate::cli::output::{hints, ingest, plan, sweep};
use crate::cli::{App, CliError, Result};

const EXAMPLES: &str = "\
A target bounds a figure: mean_, max_ or a percentile such as p95_ of wait_s, queue_wait_s or run_s;
mean_bounded_slowdown, utilization_pct, gpu_utilization_pct, makespan_s or jobs_per_hour. With gpu_
before it, it is of the jobs with GPUs, and with [QUEUE] after it, of one queue.

Examples:
  jobcast plan store --cluster site/ --buy cpu=12000,gpu=90000 --budget 400000 \\
    --growth 25% --years 3 -o plan
  jobcast plan store --cluster site/ --buy cpu=12000,gpu=90000 --target 'p95_queue_wait_s <= 4h'
  jobcast plan store --target 'p95_queue_wait_s <= 1h' --vary cores --step 64
  jobcast plan store --cluster slurm.conf --load 1.3 --vary nodes:gpu --replicas 5 \\
    --target 'gpu_p95_wait_s <= 4h' --target 'mean_wait_s[short] <= 5m' -o plan
  jobcast plan store --cluster slurm.conf --target 'p95_wait_s <= 8h' --vary load
  jobcast plan store --cluster site.toml --target 'p95_wait_s <= 1h' --vary nodes:cpu --node-price 0.9";

/// Find what to buy with a budget, or the least capacity that meets your targets
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct PlanArgs {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// What must hold, such as 'p95_wait_s <= 1h'; give it once for each target
    #[arg(long, value_name = "EXPR", required_unless_present = "buy")]
    target: Vec<PlanTarget>,
    /// What may change: cores, gpus, nodes:KIND or load [default: nodes with --cluster, else cores]
    #[arg(long, value_name = "WHAT")]
    vary: Option<Vary>,
    /// What the answer is a multiple of [default: 1, or 0.01 of the load]
    #[arg(long, value_name = "N", value_parser = units::parse_positive)]
    step: Option<f64>,
    /// Print a row for every point that was tried, and not only for the answer
    #[arg(long)]
    points: bool,
    #[command(flatten)]
    measuring: MeasureArgs,
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    buying: PurchaseArgs,
    #[command(flatten)]
    cloud: BurstingArgs,
    #[command(flatten)]
    pub remote: RemoteArgs,
}

/// What the flags ask.
enum PlanQuestion {
    Capacity(Box<Plan>),
    Purchase(Box<Purchase>),
}

impl PlanArgs {
    pub fn run(mut self, app: &App) -> Result {
        self.inputs.recall(app, &self.names)?;
        self.inputs.recall_chosen_machine()?;
        // A plan for a number of cores or GPUs is for a pool, and has no use for the store's nodes.
        if !matches!(self.vary, Some(Vary::Nodes(_) | Vary::Load)) && self.buying.is_for_a_pool() {
            self.inputs.machine.take_if(|machine| machine.has_nodes());
        }
        let mut replay = self.scenario.replay(app, &self.inputs)?;
        replay.figures.clone_from(&self.measuring.figures);
        let (selection, output) = (replay.selection.clone(), self.measuring.output(app)?);
        let question = self.question(app, replay)?;
        let valid = match &question {
            PlanQuestion::Capacity(plan) => plan.validate(output.as_ref()),
            PlanQuestion::Purchase(purchase) => purchase.validate(output.as_ref()),
        };
        valid.map_err(|error| match error {
            StudyError::Plan(_) => CliError::usage(hints::message(&error)),
            error => error.into(),
        })?;
        let page = output.as_ref().map(claim_page).transpose()?.flatten();

        let (store, read) = self.inputs.read(app, &self.names)?;
        let results = match &question {
            PlanQuestion::Capacity(plan) => plan.run(&app.context, &store, output.as_ref()),
            PlanQuestion::Purchase(purchase) => purchase.run(&app.context, &store, output.as_ref()),
        };
        results.iter().for_each(|results| sweep::print_fidelity(app, results));
        read.inspect(|read| ingest::print_notes(app, read));
        let results = results?;
        page.as_ref().map(|page| write_page(page, &results)).transpose()?;
        ingest::print_left_out(app, &store, &selection)?;
        sweep::print_assumptions(app, &results);
        self.print_answer(app, &results)?;
        match page {
            Some(page) => app.note(format!("the page is {}", page.location())),
            None => sweep::print_output_location(app, output.as_ref()),
        }
        match results.purchase().is_some_and(|it| !it.is_cheapest) && !self.target.is_empty() {
            true => Err(CliError::Work("no purchase within the budget meets the targets".into())),
            false => Ok(()),
        }
    }

    fn question(&self, app: &App, replay: Replay) -> Result<PlanQuestion> {
        let bursting = self.cloud.bursting(app)?;
        if self.buying.is_given() {
            let mut purchase = self.buying.purchase(app, replay, self.inputs.timezone.as_ref())?;
            (purchase.targets, purchase.replicas) =
                (self.target.clone(), self.measuring.replicas());
            // A step that is not a whole number becomes 0, which is refused.
            purchase.step = self.step.map_or(1, |it| if it.fract() == 0.0 { it as u32 } else { 0 });
            purchase.executors = app.replay_executors();
            return Ok(PlanQuestion::Purchase(Box::new(purchase)));
        }
        let natural = if replay.cluster.is_some() { Vary::Nodes(None) } else { Vary::Cores };
        let mut plan = Plan::new(replay, self.vary.clone().unwrap_or(natural), self.target.clone());
        (plan.step, plan.replicas, plan.bursting) =
            (self.step, self.measuring.replicas(), bursting);
        plan.executors = app.replay_executors();
        Ok(PlanQuestion::Capacity(Box::new(plan)))
    }

    fn print_answer(&self, app: &App, results: &SweepResults) -> Result {
        let Some(answer) = &results.answer else { return Ok(()) };
        let mut rows = results.rows();
        if !self.points {
            plan::print_points(app, results, answer);
            rows = rows.slice(answer.point, 1);
        }
        results.purchase().inspect(|found| plan::print_purchase(app, results, answer, found));
        app.note(answer.describe());
        answer.years.iter().for_each(|years| app.note(years.describe()));
        answer.caveats.iter().for_each(|caveat| app.note(hints::sentence(caveat)));
        let targets = self.target.iter().map(|target| &target.figure);
        let asked = targets.chain(results.purchase().map(|found| &found.figure));
        sweep::show(app, &rows, &asked.chain(&self.measuring.figures).cloned().collect::<Vec<_>>())
    }
}

/// The page that goes beside the results, if `output` is a folder.
fn claim_page(output: &Location) -> Result<Option<OutputFile>> {
    let is_folder = SweepResults::file(output)?.location().url() != output.url();
    let claim =
        || OutputFile::claim(output.join("report.html"), Signature::TextMark(REPORT_SIGNATURE));
    Ok(is_folder.then(claim).transpose()?)
}

fn write_page(page: &OutputFile, results: &SweepResults) -> Result {
    let mut report = Report::default();
    let title = if results.purchase().is_some() { "Purchase plan" } else { "Capacity plan" };
    report.title = Some(title.to_owned());
    let mut upload = page.upload()?;
    upload.write_all(report.html(&ReportInputs::of_results(results))?.as_bytes())?;
    Ok(upload.finish()?)
}
