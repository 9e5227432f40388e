//! The command line: one file for each command, which turns flags into library calls.
//!
//! Results go to standard output, and everything else to standard error.

mod account;
mod analyze;
mod app;
mod bill;
mod bursting;
mod compare;
mod completions;
mod cost;
mod elastic;
mod error;
mod executor;
mod export;
mod findings;
mod generate;
mod hcs;
mod ingest;
mod inputs;
mod inventory;
mod job_analyzer;
mod machine;
mod model_compute_cluster;
mod nodes;
mod output;
mod plan;
mod prices;
mod pricing;
mod progress;
mod remote;
mod report;
mod results;
mod run;
mod scheduler;
mod scope;
mod shell;
mod signals;
mod simulate;
mod sql;
mod sweep;
mod units;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use app::{App, Settings};
use error::{Failure, Result};

const EXAMPLES: &str = "\
Examples:
  jobcast run sacct.txt -o out                 Waits, run times and utilisation, beside a replay
  jobcast ingest s3://logs/raw/ -o store       Add what is new in an archive to a store
  jobcast sql store -c 'select count(*) from jobs'
  jobcast simulate store --cores 20000         What if the machine had 20,000 cores?

Exit status: 0 on success, 1 if the work failed, 2 for a wrong command line.";

/// Analyse and replay the job logs of Slurm, LSF, PBS and other batch schedulers
#[derive(Parser)]
#[command(name = "jobcast", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Ingest(ingest::Args),
    Analyze(analyze::Args),
    Sql(sql::Args),
    Simulate(simulate::Args),
    Sweep(sweep::Args),
    Plan(plan::Args),
    Compare(compare::Args),
    Nodes(nodes::Args),
    Cost(cost::Args),
    Prices(prices::Args),
    JobAnalyzer(job_analyzer::Args),
    ModelComputeCluster(model_compute_cluster::Args),
    Report(report::Args),
    Export(export::Args),
    Generate(generate::Args),
    Scheduler(scheduler::Args),
    Executor(executor::Args),
    Completions(completions::Args),
}

impl Command {
    /// The URL of `--remote`.
    fn remote(&self) -> Option<&str> {
        match self {
            Self::Ingest(ingest::Args { remote, .. })
            | Self::Analyze(analyze::Args { remote, .. })
            | Self::Sql(sql::Args { remote, .. })
            | Self::Sweep(sweep::Args { remote, .. }) => remote.url.as_deref(),
            _ => None,
        }
    }
}

pub fn main() -> ExitCode {
    let Cli { command, settings } = Cli::parse();
    let mut app = App::new(settings);
    signals::watch(&app.context);
    if let Some(Err(failure)) = command.remote().map(|url| app.connect(url)) {
        return app.finish(Err(failure));
    }
    let outcome = match command {
        Command::Run(args) => args.run(&app),
        Command::Ingest(args) => args.run(&app),
        Command::Analyze(args) => args.run(&app),
        Command::Sql(args) => args.run(&app),
        Command::Simulate(args) => args.run(&app),
        Command::Sweep(args) => args.run(&app),
        Command::Plan(args) => args.run(&app),
        Command::Compare(args) => args.run(&app),
        Command::Nodes(args) => args.run(&app),
        Command::Cost(args) => args.run(&app),
        Command::Prices(args) => args.run(&app),
        Command::JobAnalyzer(args) => args.run(&app),
        Command::ModelComputeCluster(args) => args.run(&app),
        Command::Report(args) => args.run(&app),
        Command::Export(args) => args.run(&app),
        Command::Generate(args) => args.run(&app),
        Command::Scheduler(args) => args.run(&app),
        Command::Executor(args) => args.run(&app),
        Command::Completions(args) => args.run(),
    };
    app.finish(outcome)
}
