//! Prints the results of `sweep` and `plan`.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use jobcast::report::Describe;
use jobcast::storage::Location;
use jobcast::study::{Figure, SweepResults};

use super::printer::OutputFormat;
use super::{hints, replay};
use crate::cli::{App, Result};

/// How far to trust the results. This is printed before any other note.
pub fn print_fidelity(app: &App, results: &SweepResults) {
    match &results.baseline {
        Some(check) => replay::print_with_causes(app, check.describe(), &check.fidelity),
        None => {
            app.note("the log's own machine is unknown, so no replay could be checked against it")
        }
    }
}

pub fn print_assumptions(app: &App, results: &SweepResults) {
    results.warnings.iter().for_each(|warning| app.warn(hints::sentence(warning)));
    results.assumptions.iter().for_each(|assumption| app.note(hints::sentence(assumption)));
}

/// Prints `rows`. A table has room for few ranges, so it has those of the mean wait and of `asked`,
/// and it leaves out the waits from arrival where they only repeat those from submission.
pub fn show(app: &App, rows: &RecordBatch, asked: &[Figure]) -> Result {
    let asked: Vec<_> = asked.iter().map(ToString::to_string).collect();
    let is_asked = |name: &str| asked.iter().any(|it| it == name);
    let rejected =
        rows.column_by_name("rejected").and_then(|it| it.as_primitive_opt::<UInt64Type>());
    let rejects = rejected.is_some_and(|counts| counts.iter().any(|jobs| jobs > Some(0)));
    let is_shown = |name: &str| match name.strip_prefix("low_").or(name.strip_prefix("high_")) {
        Some(figure) => figure == "mean_wait_s" || is_asked(figure),
        None if name == "rejected_work_pct" => rejects,
        None if is_asked(name) || !name.ends_with("_queue_wait_s") => name != "tied_on_p95_wait",
        None => rows.column_by_name(name) != rows.column_by_name(&name.replace("_queue", "")),
    };
    let schema = rows.schema();
    let kept = |&at: &usize| app.format != OutputFormat::Table || is_shown(schema.field(at).name());
    app.printer(None)
        .show(rows.project(&(0..rows.num_columns()).filter(kept).collect::<Vec<_>>())?)?;
    if app.format == OutputFormat::Table && schema.index_of("estimated_node_kwh").is_ok() {
        app.note(hints::NODE_KWH);
    }
    Ok(())
}

pub fn print_output_location(app: &App, output: Option<&Location>) {
    if let Some(output) = output {
        app.note(format!("the results are in {output}; `jobcast report {output}` draws them"));
    }
}
