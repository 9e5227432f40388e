//! `jobcast analyze`.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use jobcast::analysis::{Library, Parameter, Parameters, Query, Session};
use jobcast::job::Column;
use jobcast::store::Store;

use super::inputs::{self, Inputs};
use super::output::{Format, Style};
use super::remote::Remote;
use super::results::{Destination, Results, blame, parse_assignment};
use super::scope::Size;
use super::units::printable;
use super::{App, Result, account};

const EXAMPLES: &str = "\
Examples:
  jobcast analyze sacct.txt                           An overview
  jobcast analyze --list                              The queries and their parameters
  jobcast analyze store -q wait --set by=user
  jobcast analyze store -q utilization --set interval=hour --cores 4096 -o hourly.csv
  jobcast analyze store -q chargeback --set core_hour=0.02 --from 2024-03-01 --to 2024-04-01";

/// Run a named query: waits, utilisation, backlog, usage, efficiency and more
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "INPUT", required_unless_present_any = ["list", "show"], help = inputs::HELP)]
    names: Vec<String>,
    /// The query to run [default: summary, which in a table comes with an overview]
    #[arg(short, long, value_name = "NAME")]
    query: Option<String>,
    /// Give a parameter of the query a value
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_assignment)]
    set: Vec<(String, String)>,
    /// List the queries and their parameters
    #[arg(long, conflicts_with_all = ["query", "set", "output"])]
    list: bool,
    /// Print the SQL of a query
    #[arg(long, value_name = "NAME", conflicts_with_all = ["list", "query", "set", "output"])]
    show: Option<String>,
    /// A folder with queries of your own, as NAME.sql
    #[arg(long, value_name = "DIR")]
    queries: Vec<String>,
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
        let mut library = Library::builtin();
        for folder in &self.queries {
            library = library.with_folder(&app.context.storage.locate(folder)?)?;
        }
        if self.list {
            return list(app, &library);
        }
        if let Some(name) = &self.show {
            return Ok(io::stdout().write_all(library.get(name).map_err(blame)?.sql().as_bytes())?);
        }
        let query = library.get(self.query.as_deref().unwrap_or("summary")).map_err(blame)?;
        let parameters =
            self.set.iter().fold(Parameters::default(), |all, (name, value)| all.with(name, value));
        query.check(&parameters).map_err(blame)?;
        let scope = self.size.scope(app, &self.inputs)?;
        let mut results = self.destination.open(app, scope.timezone.as_ref(), Style::Readable)?;

        let store = self.inputs.open(app, &self.names)?;
        account::selection(app, &store, &scope.selection)?;
        let session = app.session(&store, &scope)?;
        results.write(session.run(query, &parameters)?)?;
        let for_people = app.format == Format::Table && !self.destination.is_file();
        if for_people && self.query.is_none() && self.set.is_empty() {
            overview(&session, &store, &mut results)?;
            app.note("`jobcast analyze --list` shows what else can be asked");
        }
        results.finish()
    }
}

/// What follows the summary, as far as the log has the columns for it.
fn overview(session: &Session, store: &Store, results: &mut Results) -> Result {
    let library = Library::builtin();
    let sections = [
        ("Waits by queue", Column::Queue, "wait", Parameters::default()),
        ("The largest users", Column::UserName, "usage", Parameters::default().with("top", 5)),
    ];
    for (title, column, name, parameters) in sections {
        if store.has(column) {
            writeln!(io::stdout(), "\n{title}")?;
            results.write(session.run(library.get(name)?, &parameters)?)?;
        }
    }
    Ok(())
}

fn list(app: &App, library: &Library) -> Result {
    let usage = |parameter: &Parameter| {
        format!("{}={}", parameter.name, parameter.default.as_deref().unwrap_or_default())
    };
    if app.format == Format::Table {
        let mut out = io::stdout().lock();
        for query in library.iter() {
            writeln!(out, "{}", printable(&format!("{}: {}", query.name(), query.description())))?;
            for parameter in query.parameters() {
                let Parameter { kind, help, .. } = parameter;
                writeln!(
                    out,
                    "{}",
                    printable(&format!("    {:18} {help} [{kind}]", usage(parameter)))
                )?;
            }
        }
        return Ok(());
    }
    let column = |cell: &dyn Fn(&Query) -> String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(library.iter().map(cell).collect::<Vec<_>>()))
    };
    let parameters = |query: &Query| Vec::from_iter(query.parameters().iter().map(usage)).join(" ");
    app.printer(None).show(RecordBatch::try_from_iter([
        ("name", column(&|query| query.name().to_owned())),
        ("description", column(&|query| query.description().to_owned())),
        ("parameters", column(&parameters)),
    ])?)
}
