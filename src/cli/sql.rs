//! `jobcast sql`.

use std::io;

use jobcast::analysis::Session;

use super::inputs::{self, Inputs};
use super::output::Style;
use super::remote::Remote;
use super::results::{Destination, blame, parse_assignment};
use super::scope::Size;
use super::{App, Failure, Result, account, shell};

const EXAMPLES: &str = "\
The tables are records (every attempt), jobs (those that ran, with wait_s, run_s and core_s), ledger
(what each record adds to the period of --from and --to) and rejects. With no statement, a shell opens.

Examples:
  jobcast sql sacct.txt -c 'select queue, percentile(wait_s, 95) from jobs group by queue'
  jobcast sql store -f monthly.sql -o monthly.parquet
  jobcast sql --table a=out/observed --table b=out/simulated \\
    -c 'select avg(b.wait_s - a.wait_s) from a join b using (job_id)'";

/// Ask anything of the jobs in SQL, or open a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "INPUT", required_unless_present = "tables", help = inputs::HELP)]
    names: Vec<String>,
    /// The statements to run
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    command: Option<String>,
    /// A file with the statements to run; - is standard input
    #[arg(short, long, value_name = "FILE", conflicts_with = "command")]
    file: Option<String>,
    /// Another input, whose jobs are the table NAME, beside NAME.records and the like
    #[arg(long = "table", value_name = "NAME=INPUT", value_parser = parse_assignment)]
    tables: Vec<(String, String)>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    size: Size,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub remote: Remote,
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let mut names = self.names.iter().chain(self.tables.iter().map(|(_, input)| input));
        let typed = self.command.is_none() && self.file.as_deref().is_none_or(|file| file == "-");
        if typed && names.any(|name| name == "-") {
            return Err(Failure::usage(
                "standard input has the log, so give the SQL with -c or -f",
            ));
        }
        let script = match self.file.as_deref() {
            Some("-") => Some(io::read_to_string(io::stdin())?),
            Some(file) => Some(app.context.storage.locate(file)?.read_text()?),
            None => self.command.clone(),
        };
        if script.is_none() && self.destination.is_file() {
            return Err(Failure::usage("-o needs a statement, from -c or -f"));
        }
        let mut results =
            self.destination.open(app, self.inputs.timezone.as_ref(), Style::Exact)?;
        let session = self.session(app)?;
        let Some(script) = script else { return shell::run(app, &session, &mut results) };
        let mut statements = session.script(&script)?.peekable();
        if statements.peek().is_none() {
            return Err(Failure::usage("there is no statement in the SQL"));
        }
        for rows in statements {
            results.write(rows?)?;
        }
        results.finish()
    }

    /// With no `INPUT`, the first table stands in for it.
    fn session(&self, app: &App) -> Result<Session> {
        let scope = self.size.scope(app, &self.inputs)?;
        let mut stores = Vec::new();
        if !self.names.is_empty() {
            stores.push((None, self.inputs.open(app, &self.names)?));
        }
        for (name, input) in &self.tables {
            stores.push((Some(name), self.inputs.open(app, std::slice::from_ref(input))?));
        }
        let mut session = app.session(&stores[0].1, &scope)?;
        account::selection(app, &stores[0].1, &scope.selection)?;
        for (name, store) in &stores {
            if let Some(name) = name {
                session.attach(name, store).map_err(blame)?;
            }
        }
        Ok(session)
    }
}
