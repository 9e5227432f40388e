//! `jobcast calibrate`.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use jobcast::calibrate::SiteFinding;
use jobcast::report::Describe;
use jobcast::study::Calibration;

use crate::cli::args::inputs::{self, InputArgs};
use crate::cli::args::scenario::{ReplayBuilder, Setting};
use crate::cli::args::units;
use crate::cli::output::{hints, ingest};
use crate::cli::{App, Result};

const EXAMPLES: &str = "\
`run`, `simulate`, `sweep` and `plan` do this themselves, unless they are given a --policy.

Examples:
  jobcast calibrate sacct.txt --cores 4096
  jobcast calibrate store --cluster slurm.conf
  jobcast calibrate trace.swf.gz -o site.toml    Correct the file, and give it back with --scenario";

/// Show what a log tells of its site: capacity, downtime, limits, holds and priorities
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CalibrateArgs {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// Write what was found to this scenario file
    #[arg(short, long, value_name = "FILE.toml")]
    output: Option<String>,
    /// Replace that file even if it is there, and so any corrections in it
    #[arg(long, requires = "output")]
    force: bool,
    /// Cores in the machine that the jobs ran on [default: the store's, the header's, or the peak use]
    #[arg(long, value_name = "N", alias = "log-cores", value_parser = units::parse_positive, help_heading = "The machine")]
    cores: Option<f64>,
    /// Its nodes and rules: TOML, slurm.conf, what scontrol or sacctmgr shows, or a folder of them; may
    /// be repeated
    #[arg(
        long,
        value_name = "PATH",
        alias = "log-cluster",
        conflicts_with = "cores",
        help_heading = "The machine"
    )]
    cluster: Vec<String>,
    /// Take the jobs of several clusters as those of one machine
    #[arg(long, help_heading = "The machine")]
    merge_clusters: bool,
    #[command(flatten)]
    inputs: InputArgs,
}

impl CalibrateArgs {
    pub fn run(mut self, app: &App) -> Result {
        self.inputs.recall(app, &self.names)?;
        self.inputs.recall_chosen_machine()?;
        let given = [
            ("log-cores", Vec::from_iter(self.cores.map(|it| it.to_string()))),
            ("log-cluster", self.cluster),
        ];
        let setting = |(flag, values): (&str, Vec<String>)| Setting {
            flag: flag.to_owned(),
            entry: None,
            is_list: values.len() > 1,
            values,
        };
        let settings: Vec<_> =
            given.into_iter().filter(|it| !it.1.is_empty()).map(setting).collect();
        let mut replay = ReplayBuilder::new(app, &self.inputs).replay(&settings)?;
        replay.merge_clusters = self.merge_clusters;
        let upload = self.output.as_ref().map(|name| app.create(name, self.force)).transpose()?;
        let (store, read) = self.inputs.read(app, &self.names)?;
        let calibration = Calibration::new(&app.context, &store, &replay);
        calibration.iter().for_each(|calibration| print_check(app, calibration));
        read.inspect(|read| ingest::print_notes(app, read));
        let calibration = calibration?;
        ingest::print_left_out(app, &store, &replay.selection)?;

        if let Some(mut upload) = upload {
            let findings = calibration.findings.iter().map(Describe::describe);
            let text =
                calibration.to_toml([calibration.check.describe()].into_iter().chain(findings));
            upload.write_all(text.as_bytes())?;
            upload.finish()?;
        }
        if calibration.findings.is_empty() && calibration.check.is_measured() {
            app.note("the log shows no rule beyond those that the cluster's files state");
        }
        // The scenario has the findings as its comments.
        if self.output.as_deref() == Some("-") {
            return Ok(());
        }
        show(app, &calibration.findings)?;
        if let Some(name) = self.output {
            app.note(format!(
                "the scenario is in {name}; correct it, and give it back with --scenario"
            ));
        }
        Ok(())
    }
}

fn print_check(app: &App, calibration: &Calibration) {
    let check = &calibration.check;
    let causes = check.lacking.iter().filter(|_| check.is_poor());
    let text = hints::with_causes(check.describe(), causes);
    if check.is_poor() || !check.is_measured() { app.warn(text) } else { app.note(text) }
}

/// One row for each finding.
fn show(app: &App, findings: &[SiteFinding]) -> Result {
    let column = |text: fn(&SiteFinding) -> String| {
        Arc::new(StringArray::from_iter_values(findings.iter().map(text))) as ArrayRef
    };
    let rows = RecordBatch::try_from_iter([
        ("topic", column(|it| it.topic().to_owned())),
        ("finding", column(Describe::describe)),
    ])?;
    app.printer(None).show(rows)
}
