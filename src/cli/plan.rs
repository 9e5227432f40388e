//! `jobcast plan`.

use jobcast::study::{Findings, Plan, Point, StudyError, Target, Vary};

use super::bursting::BurstingFlags;
use super::findings::{self, Measuring};
use super::inputs::{self, Inputs};
use super::machine::Machine;
use super::{App, Failure, Result, account, units};

const EXAMPLES: &str = "\
A target bounds a figure: mean_, max_ or a percentile such as p95_ of wait_s, queue_wait_s or run_s;
mean_bounded_slowdown, utilization_pct, gpu_utilization_pct, makespan_s or jobs_per_hour. With gpu_
before it, it is of the jobs with GPUs, and with [QUEUE] after it, of one queue.

Examples:
  jobcast plan store --target 'p95_queue_wait_s <= 1h' --vary cores --step 64
  jobcast plan store --cluster slurm.conf --load 1.3 --vary nodes:gpu --replicas 5 \\
    --target 'gpu_p95_wait_s <= 4h' --target 'mean_wait_s[short] <= 5m' -o plan
  jobcast plan store --cluster slurm.conf --target 'p95_wait_s <= 8h' --vary load
  jobcast plan store --cluster site.toml --target 'p95_wait_s <= 1h' --vary nodes:cpu --node-price 0.9";

/// Find the least capacity, or the most load, that meets your targets
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// What must hold, such as 'p95_wait_s <= 1h'; give it once for each target
    #[arg(long, value_name = "EXPR", required = true)]
    target: Vec<Target>,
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
    measuring: Measuring,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    cloud: BurstingFlags,
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let (plan, output) = (self.plan(app)?, self.measuring.output(app)?);
        plan.validate(output.as_ref()).map_err(|error| match error {
            StudyError::Plan(_) => Failure::usage(error),
            error => error.into(),
        })?;
        let (store, read) = self.inputs.ingest(app, &self.names)?.open(&app.context)?;
        let found = plan.run(&app.context, &store, output.as_ref());
        found.iter().for_each(|found| findings::tell_trust(app, found));
        read.inspect(|read| account::caveats(app, read));
        let found = found?;
        account::selection(app, &store, &plan.replay.selection)?;
        findings::tell_assumptions(app, &found);

        let Some(answer) = &found.answer else { return Ok(()) };
        let mut rows = found.rows();
        if !self.points {
            tell_points(app, &found, &answer.targets);
            rows = rows.slice(answer.point, 1);
        }
        app.note(&answer.text);
        answer.caveats.iter().for_each(|caveat| app.note(caveat));
        let targets = self.target.into_iter().map(|target| target.figure);
        findings::show(app, &rows, &targets.chain(self.measuring.figures).collect::<Vec<_>>())?;
        findings::tell_written(app, output.as_ref());
        Ok(())
    }

    fn plan(&self, app: &App) -> Result<Plan> {
        let mut replay = self.machine.replay(app, &self.inputs)?;
        replay.figures.clone_from(&self.measuring.figures);
        let natural = if replay.cluster.is_some() { Vary::Nodes(None) } else { Vary::Cores };
        let mut plan = Plan::new(replay, self.vary.clone().unwrap_or(natural), self.target.clone());
        (plan.step, plan.replicas) = (self.step, self.measuring.replicas());
        plan.bursting = self.cloud.bursting(app)?;
        Ok(plan)
    }
}

/// The points that were tried, with what they came to.
fn tell_points(app: &App, found: &Findings, targets: &[Target]) {
    let line = |point: &Point| {
        let settings =
            found.axes.iter().filter_map(|axis| Some(format!("{axis} {}", point.setting(axis)?)));
        let readings = targets.iter().filter_map(|target| {
            let reading = point.reading(&target.figure.to_string())?;
            let [low, high] = [reading.low, reading.high].map(|value| target.show(value));
            let range = if low == high { low } else { format!("{low} to {high}") };
            Some(format!("{} {range}", target.figure))
        });
        let rejected = point.value("rejected").filter(|&jobs| jobs > 0.0);
        let rejected = rejected.map(|jobs| format!("{} rejected", units::number(jobs)));
        let cost = point.value("total_cost").map(|cost| format!("${}", units::number(cost)));
        let verdict = if point.meets == Some(true) { "meets " } else { "misses" };
        format!(
            "\n  {verdict}  {}",
            settings.chain(readings).chain(rejected).chain(cost).collect::<Vec<_>>().join(", ")
        )
    };
    let frontier =
        targets.first().map(|it| found.frontier(&it.figure.to_string())).unwrap_or_default();
    let (heading, lines): (_, String) = match frontier.is_empty() {
        true => ("the points tried", found.points.iter().map(line).collect()),
        false => (
            "the curve of cost against wait (--points has every mix)",
            frontier.iter().map(|&place| line(&found.points[place])).collect(),
        ),
    };
    app.note(format!("{heading}:{lines}"));
}
