//! Waits by queue and by size, the log beside its replays.

use super::mix::{size_name, sized};
use crate::job::Column;
use crate::report::chart::{Cell, Figure, Key, Table};
use crate::report::machine::{Machine, Series};
use crate::report::page::Section;
use crate::report::rows::{self, Row};
use crate::report::{Result, words};

/// The groups in one table.
const GROUPS: usize = 16;
/// A group with a smaller share of the jobs is too small to be called the worst.
const NOTABLE: f64 = 0.01;

pub(in crate::report) fn section(machine: &Machine) -> Result<Section> {
    let mut section = Section::new("Waits");
    if machine.series.iter().all(|series| series.summary.amount("mean_wait_s") == 0.0) {
        return Ok(section);
    }
    let name = |row: &Row| match row.has_column("queue") {
        true => row.text("queue").map_or("none".to_owned(), words::name),
        false => size_name(row.number("size_class")),
    };
    for (column, by, heading) in
        [(Column::Queue, "queue", "Queue"), (Column::Cores, "size", "Cores")]
    {
        if !machine.first().subject.has(column) {
            continue;
        }
        let answers =
            machine.series.iter().map(|series| machine.ask(series, "wait", &[("by", by)]));
        let answers = answers.collect::<Result<Vec<_>>>()?;
        let mut groups: Vec<_> = answers[0].iter().collect();
        let (all, jobs) = (groups.len(), rows::total(&answers[0], "jobs"));
        let notable = answers[0].iter().filter(|row| row.amount("jobs") >= NOTABLE * jobs);
        if let Some(worst) = rows::greatest(notable, "mean_wait_s").filter(|_| all > 1) {
            let (name, wait) = (name(worst), worst.shown("mean_wait_s", words::duration));
            let which = match column {
                Column::Queue => format!("Of the busier queues, jobs in “{name}”"),
                _ => format!("Of the common sizes, jobs of {}", sized(worst.number("size_class"))),
            };
            section.lead.push(format!("{which} waited longest: {wait} on average."));
        }
        if column == Column::Queue {
            groups.sort_by(|a, b| b.amount("jobs").total_cmp(&a.amount("jobs")));
            groups.truncate(GROUPS);
        }

        let mut table = Table::new([heading, "Jobs", "Mean wait", "95% within"]);
        for group in groups.iter().copied() {
            let key = |row: &Row| (row.text("queue").map(str::to_owned), row.number("size_class"));
            let lines =
                machine.series.iter().zip(&answers).enumerate().map(|(place, (series, rows))| {
                    let Some(row) = rows.iter().find(|row| key(row) == key(group)) else {
                        return ["0", words::UNKNOWN, words::UNKNOWN]
                            .map(|s| s.to_owned().into())
                            .into();
                    };
                    let repeated = place > 0 && row.number("jobs") == group.number("jobs");
                    let jobs =
                        if repeated { String::new() } else { row.shown("jobs", words::number) };
                    let most = row.shown("p95_wait_s", words::duration);
                    vec![
                        jobs.into(),
                        bar(series, row, &format!("{heading}: {}", name(row))),
                        most.into(),
                    ]
                });
            table.group(name(group), lines.collect());
        }
        if all > 0 {
            let figure = Figure::new(format!("By {by}"), table).legend(machine.legend(Key::block));
            let cut =
                (all > groups.len()).then(|| format!("The {GROUPS} busiest of {all} queues."));
            section.figures.push(figure.caption(cut.unwrap_or_default()).narrow());
        }
    }
    section.lead.push("A wait runs from submission to start.".to_owned());
    Ok(section)
}

/// The mean wait of `row`, with its other figures on hover.
pub(super) fn bar(series: &Series, row: &Row, group: &str) -> Cell {
    let figures = [
        ("Mean", "mean_wait_s"),
        ("Half within", "p50_wait_s"),
        ("95% within", "p95_wait_s"),
        ("Longest", "max_wait_s"),
    ];
    let lines = figures.iter().filter_map(|(name, column)| {
        Some(format!("\n{name} {}", words::duration(row.number(column)?)))
    });
    let jobs = words::count(row.amount("jobs"), "job");
    let tip = format!("{group}\n{}, {jobs}{}", series.name, lines.collect::<String>());
    Cell::bar(row.shown("mean_wait_s", words::duration), row.amount("mean_wait_s"), series.ink, tip)
}
