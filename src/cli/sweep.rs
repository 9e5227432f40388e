//! `jobcast sweep`.

use jobcast::study::{Label, StudyError, Sweep};

use super::findings::{self, Measuring};
use super::inputs::{self, Inputs};
use super::machine::{self, Machine, Resolver, Setting};
use super::remote::Remote;
use super::{App, Failure, Result, account};

const EXAMPLES: &str = "\
Any flag of `simulate` that takes one value takes a list here, and every combination is simulated.

Examples:
  jobcast sweep store --cores 20000,24000,28000 --policy fcfs,easy
  jobcast sweep store --cluster slurm.conf --nodes gpu=+0,+8,+16 --load 1,1.2 --replicas 5 -o sweep
  jobcast sweep store --scenario today.toml,next-year.toml --results -o sweep";

/// Replay the jobs in every combination of sizes, policies, loads or scenario files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    #[command(flatten)]
    measuring: Measuring,
    /// Also write each scenario's jobs, as the store results/N in the folder of -o
    #[arg(long, requires = "output")]
    results: bool,
    #[command(flatten)]
    machine: Machine<true>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub remote: Remote,
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let (sweep, output) = (self.sweep(app)?, self.measuring.output(app)?);
        sweep.validate(output.as_ref())?;
        if self.results && self.remote.url.is_some() {
            app.note("--results are simulated again and written by this machine, not the cluster");
        }
        let (store, read) = self.inputs.ingest(app, &self.names)?.open(&app.context)?;
        let found = sweep.run(&app.context, &store, output.as_ref());
        found.iter().for_each(|found| findings::tell_trust(app, found));
        read.inspect(|read| account::caveats(app, read));
        let found = found?;
        account::selection(app, &store, &sweep.base.selection)?;
        findings::tell_assumptions(app, &found);
        findings::show(app, &found.rows(), &self.measuring.figures)?;
        findings::tell_written(app, output.as_ref());
        Ok(())
    }

    fn sweep(&self, app: &App) -> Result<Sweep> {
        let (axes, fixed): (Vec<_>, Vec<_>) =
            self.machine.settings.iter().cloned().partition(Setting::is_swept);
        let count =
            axes.iter().fold(1_usize, |count, axis| count.saturating_mul(axis.values.len()));
        if count > Sweep::MAX_RUNS {
            return Err(Failure::usage(StudyError::TooManyRuns { runs: count }));
        }
        let one = |axis: &Setting, at: usize| Setting {
            values: vec![axis.values[at].clone()],
            ..axis.clone()
        };
        let mut resolver = Resolver::new(app, &self.inputs);

        // The site as it is has none of the settings that are swept, but it has a machine.
        let files =
            axes.iter().filter(|axis| ["scenario", "cluster"].contains(&axis.flag.as_str()));
        let base: Vec<_> = fixed.iter().cloned().chain(files.map(|axis| one(axis, 0))).collect();
        let mut sweep = Sweep::new(resolver.replay(&base)?);
        (sweep.replicas, sweep.results) = (self.measuring.replicas(), self.results);
        let mut unheeded = Vec::new();
        for number in 0..count {
            let (mut stride, mut chosen) = (count, Vec::new());
            for axis in &axes {
                stride /= axis.values.len();
                chosen.push(one(axis, number / stride % axis.values.len()));
            }
            let mut replay = resolver.replay(&[&fixed[..], &chosen].concat())?;
            replay.figures.clone_from(&self.measuring.figures);
            unheeded.push(machine::unheeded(&replay));
            sweep.add(
                axes.iter().zip(&chosen).map(|(axis, one)| label(axis, one)).collect(),
                replay,
            );
        }
        // A setting that one scenario heeds is there for a reason.
        let everywhere = |warning: &&String| unheeded.iter().all(|own| own.contains(warning));
        unheeded[0].iter().filter(everywhere).for_each(|warning| app.warn(warning));
        Ok(sweep)
    }
}

/// The column of `axis`, and the value that `chosen` has in it.
fn label(axis: &Setting, chosen: &Setting) -> (String, Label) {
    let flag = axis.flag.replace('-', "_");
    let name = axis.entry.as_ref().map_or(flag.clone(), |entry| format!("{flag}[{entry}]"));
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
