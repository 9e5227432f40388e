//! One file for each part of the page: its queries, its sentences and its figures.

pub(super) mod causes;
pub(super) mod cost;
pub(super) mod findings;
pub(super) mod mix;
pub(super) mod opening;
pub(super) mod timelines;
pub(super) mod usage;
pub(super) mod waits;

use super::chart::{Figure, Table};
use super::machine::Machine;
use super::page::Section;
use super::schedule::{Picture, Schedule};
use super::{Result, words};
use crate::job::Column;

/// The log's picture and those of two replays are as many as anyone compares.
const PICTURES: usize = 3;

/// The schedule of the log, and of replays that can be set beside it, in about `bytes` together.
pub(super) fn schedule(machine: &Machine, schedule: &Schedule, bytes: usize) -> Result<Section> {
    let mut section = Section::new("The schedule");
    let Some(window) = schedule.window(machine, false)? else { return Ok(section) };
    let first = machine.first();
    let on_nodes = first.subject.has(Column::NodeList);
    let alike =
        machine.series.iter().filter(|series| !on_nodes || series.subject.has(Column::NodeList));
    let alike: Vec<_> = alike.take(PICTURES).collect();
    for series in &alike {
        let picture = schedule.picture(machine, series, window.clone(), bytes / alike.len())?;
        if let Some(Picture { plot, legend, caption }) = picture {
            section.figures.push(Figure::new(&series.name, plot).legend(legend).caption(caption));
        }
    }
    let period = words::period(window.start, window.end, &first.subject.zone());
    let whole = first.summary.time("from_time").zip(first.summary.time("to_time"));
    let picked = schedule.window.is_unbounded() && whole != Some((window.start, window.end));
    let waited = first.summary.amount("mean_wait_s") > 0.0;
    let why = if picked && waited { ", around the time of the longest queue" } else { "" };
    section.lead.push(format!("What ran where from {period}{why}."));
    Ok(section)
}

/// The headline figures of several replays, which the opening has no room for.
pub(super) fn side_by_side(machine: &Machine) -> Section {
    let mut section = Section::new("Scenarios side by side");
    if machine.replays() < 2 {
        return section;
    }
    let headings = ["", "Policy", "Cores", "Jobs", "Utilisation", "Mean wait", "95% within"];
    let mut table = Table::new(headings);
    for series in &machine.series {
        let policy = series.subject.replay().map(|replay| replay.scenario.policy.to_string());
        let cells = vec![
            policy.unwrap_or_else(|| words::UNKNOWN.to_owned()).into(),
            series.summary.shown("capacity_cores", words::number).into(),
            series.summary.shown("jobs", words::number).into(),
            series.summary.shown("utilization_pct", words::percent).into(),
            waits::bar(series, &series.summary, "All jobs"),
            series.summary.shown("p95_wait_s", words::duration).into(),
        ];
        table.row(&series.name, cells);
    }
    section.figures.push(Figure::new("Each replay's machine and waits", table));
    section
}
