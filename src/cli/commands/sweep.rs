//! `jobcast sweep`.

use jobcast::sim::WhatIf;
use jobcast::study::{Label, StudyError, Sweep};

use crate::cli::args::inputs::{self, InputArgs};
use crate::cli::args::measuring::MeasureArgs;
use crate::cli::args::remote::RemoteArgs;
use crate::cli::args::scenario::{ReplayBuilder, ScenarioArgs, Setting, unused_settings};
use crate::cli::output::{ingest, sweep};
use crate::cli::{App, CliError, Result};

const EXAMPLES: &str = "\
Any flag of `simulate` that takes one value takes a list here, and every combination is simulated.

Examples:
  jobcast sweep store --cores 20000,24000,28000 --policy fcfs,easy
  jobcast sweep store --cluster slurm.conf --nodes gpu=+0,+8,+16 --load 1,1.2 --replicas 5 -o sweep
  jobcast sweep store --scenario today.toml,next-year.toml --results -o sweep";

/// Replay the jobs in every combination of sizes, policies, loads or scenario files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct SweepArgs {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    #[command(flatten)]
    measuring: MeasureArgs,
    /// Also write each scenario's jobs, as the store results/N in the folder of -o
    #[arg(long, requires = "output")]
    results: bool,
    #[command(flatten)]
    scenario: ScenarioArgs<true>,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    pub remote: RemoteArgs,
}

impl SweepArgs {
    pub fn run(mut self, app: &App) -> Result {
        self.inputs.recall(app, &self.names)?;
        self.inputs.recall_chosen_machine()?;
        let (sweep, output) = (self.sweep(app)?, self.measuring.output(app)?);
        sweep.validate(output.as_ref())?;
        let (store, read) = self.inputs.read(app, &self.names)?;
        let results = sweep.run(&app.context, &store, output.as_ref());
        results.iter().for_each(|results| sweep::print_fidelity(app, results));
        read.inspect(|read| ingest::print_notes(app, read));
        let results = results?;
        ingest::print_left_out(app, &store, &sweep.base.selection)?;
        sweep::print_assumptions(app, &results);
        sweep::show(app, &results.rows(), &self.measuring.figures)?;
        sweep::print_output_location(app, output.as_ref());
        Ok(())
    }

    fn sweep(&self, app: &App) -> Result<Sweep> {
        let settings = &self.scenario.settings;
        let axes = Vec::from_iter(settings.iter().filter(|setting| setting.is_swept()));
        if axes.iter().filter(|axis| axis.flag == "cluster").count() > 1 {
            return Err(CliError::usage("only one --cluster can list alternatives"));
        }
        let count =
            axes.iter().fold(1_usize, |count, axis| count.saturating_mul(axis.values.len()));
        if count > Sweep::MAX_RUNS {
            return Err(CliError::usage(StudyError::TooManyRuns {
                runs: count,
                limit: Sweep::MAX_RUNS,
            }));
        }
        let one = |axis: &Setting, at: usize| Setting {
            values: vec![axis.values[at].clone()],
            ..axis.clone()
        };
        let mut builder = ReplayBuilder::new(app, &self.inputs);

        // The site as it is has none of the settings that are swept, but it has a machine.
        let base = Vec::from_iter(settings.iter().filter_map(|setting| match &*setting.flag {
            _ if !setting.is_swept() => Some(setting.clone()),
            "scenario" | "cluster" => Some(one(setting, 0)),
            _ => None,
        }));
        let mut sweep = Sweep::new(builder.replay(&base)?);
        (sweep.replicas, sweep.results) = (self.measuring.replicas(), self.results);
        sweep.executors = app.replay_executors();
        let mut unused = Vec::new();
        for number in 0..count {
            let (mut stride, mut chosen) = (count, Vec::new());
            for axis in &axes {
                stride /= axis.values.len();
                chosen.push(one(axis, number / stride % axis.values.len()));
            }
            // Each value stands where its list did, since a later cluster file changes an earlier one.
            let mut values = chosen.iter();
            let in_order = settings.iter().filter_map(|setting| {
                if setting.is_swept() { values.next() } else { Some(setting) }.cloned()
            });
            let mut replay = builder.replay(&Vec::from_iter(in_order))?;
            replay.figures.clone_from(&self.measuring.figures);
            unused.push(unused_settings(&replay));
            sweep.add(
                axes.iter().zip(&chosen).map(|(axis, one)| label(axis, one)).collect(),
                replay,
            );
        }
        // Warn only of settings that no scenario uses.
        let everywhere = |warning: &&String| unused.iter().all(|own| own.contains(warning));
        unused[0].iter().filter(everywhere).for_each(|warning| app.warn(warning));
        Ok(sweep)
    }
}

/// The column of `axis`, and the value that `chosen` has in it.
fn label(axis: &Setting, chosen: &Setting) -> (String, Label) {
    let flag = axis.flag.replace('-', "_");
    let entry = axis.entry.as_ref().filter(|entry| *entry != WhatIf::ALL_QUEUES);
    let name = entry.map_or(flag.clone(), |entry| format!("{flag}[{entry}]"));
    // `24` and `+8` are not on one scale.
    let signed = axis.values.iter().filter(|value| value.starts_with(['+', '-'])).count();
    let mixed = axis.flag == "nodes" && (1..axis.values.len()).contains(&signed);
    let name = if axis.flag == "nodes" && signed == axis.values.len() {
        format!("added_{name}")
    } else {
        name
    };
    let text = &chosen.values[0];
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && !mixed);
    (name, number.map_or_else(|| Label::Text(text.clone()), Label::Number))
}
