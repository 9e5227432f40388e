//! The job mix: which sizes and lengths the jobs have, and which take the core-hours.

use crate::job::Column;
use crate::report::chart::{Cell, Figure, Ink, Table};
use crate::report::machine::Machine;
use crate::report::page::Section;
use crate::report::rows::{self, Row};
use crate::report::{Result, words};

/// The rows that share a size or a length.
struct Class {
    /// Its upper bound.
    key: Option<f64>,
    jobs: f64,
    core_hours: f64,
}

pub(in crate::report) fn section(machine: &Machine) -> Result<Section> {
    let mut section = Section::new("Job mix");
    let first = machine.first();
    let cells = machine.ask(first, "job_mix", &[])?;
    let (jobs, hours) = (rows::total(&cells, "jobs"), rows::total(&cells, "core_hours"));
    if jobs == 0.0 {
        return Ok(section);
    }
    let bar = |name: &str, part: f64, whole: f64, noun: &str, ink| {
        let share = rows::share(part, whole);
        let tip = format!("{name}\n{} {noun}", words::large(part));
        Cell::bar(words::or_unknown(share, words::percent), share.unwrap_or(0.0), ink, tip)
    };
    let table = |heading: &str, classes: &[Class], name: &dyn Fn(Option<f64>) -> String| {
        let headings = [heading, "Share of jobs", "Share of core-hours"];
        let mut table = Table::new(headings.into_iter().take(if hours > 0.0 { 3 } else { 2 }));
        for class in classes {
            let name = name(class.key);
            let tip = format!("{heading}: {name}");
            let mut cells = vec![bar(&tip, class.jobs, jobs, "jobs", Ink::Other)];
            cells.extend(
                (hours > 0.0).then(|| bar(&tip, class.core_hours, hours, "core-hours", first.ink)),
            );
            table.row(name, cells);
        }
        table
    };

    if first.subject.has(Column::Cores) {
        let sizes = classes(&cells, "size_class");
        let top = |of: fn(&Class) -> f64| sizes.iter().max_by(|a, b| of(a).total_cmp(&of(b)));
        if let Some((common, heavy)) = top(|size| size.jobs).zip(top(|size| size.core_hours)) {
            let share = |part, whole| words::or_unknown(rows::share(part, whole), words::percent);
            let (size, share_of_jobs) = (sized(common.key), share(common.jobs, jobs));
            section
                .lead
                .push(format!("The most common size is {size}: {share_of_jobs} of the jobs."));
            let (size, share) = (sized(heavy.key), share(heavy.core_hours, hours));
            let most = format!("Jobs of {size} take the most core-hours: {share}.");
            section.lead.extend((hours > 0.0).then_some(most));
        }
        section.figures.push(Figure::new("By size", table("Cores", &sizes, &size_name)).narrow());
    }
    let lengths = classes(&cells, "up_to_s");
    let name = |key: Option<f64>| {
        key.map_or("over 3 days".to_owned(), |most| format!("up to {}", words::duration(most)))
    };
    section.figures.push(Figure::new("By run time", table("Run time", &lengths, &name)).narrow());
    Ok(section)
}

/// The sums for each value of `column`, in rising order and with the unbounded one last.
fn classes(cells: &[Row], column: &str) -> Vec<Class> {
    let key = |row: &Row| row.number(column).unwrap_or(f64::MAX);
    let mut cells = cells.to_vec();
    cells.sort_by(|a, b| key(a).total_cmp(&key(b)));
    let class = |alike: &[Row]| Class {
        key: alike[0].number(column),
        jobs: rows::total(alike, "jobs"),
        core_hours: rows::total(alike, "core_hours"),
    };
    cells.chunk_by(|a, b| key(a) == key(b)).map(class).collect()
}

/// `1`, `2` or `5–8`: the cores of the jobs in a size class.
pub(super) fn size_name(class: Option<f64>) -> String {
    match class {
        None => "unknown".to_owned(),
        Some(most @ ..=2.0) => words::number(most),
        Some(most) => format!("{}–{}", words::number(most / 2.0 + 1.0), words::number(most)),
    }
}

/// The same, with its noun.
pub(super) fn sized(class: Option<f64>) -> String {
    format!("{} {}", size_name(class), if class == Some(1.0) { "core" } else { "cores" })
}
