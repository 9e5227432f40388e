//! How much of the real waiting more hardware could remove, and the waits over time.

use super::timelines::TimelineIntervals;
use crate::job::{Micros, SECOND};
use crate::report::chart::{
    FigureTable, LegendEntry, PageFigure, Plot, PlotAxis, PlotStep, TableCell,
};
use crate::report::cluster::ClusterView;
use crate::report::page::PageSection;
use crate::report::rows::{self, QueryRow};
use crate::report::{Result, words};
use crate::study::Fidelity;

const DAY: Micros = 86_400 * SECOND;
/// Each cause of an observed wait, and its heading.
const CAUSES: [(&str, &str); 5] = [
    ("capacity", "Capacity"),
    ("limit", "A limit on a user, an account or an array"),
    ("dependency", "Another job, which had to end first"),
    ("hold", "A hold, or a rule that was not found"),
    ("downtime", "Downtime"),
];

/// Opens `section` with the causes of the log's waits.
pub(super) fn add_causes(cluster: &ClusterView, section: &mut PageSection) -> Result<()> {
    let log = cluster.first();
    if log.dataset.replay().is_some() {
        return Ok(());
    }
    let samples = log.dataset.sample_windows();
    let mut rows = Vec::new();
    for &window in &samples {
        rows.extend(rows::of(&log.dataset.answer_within(window, "wait_causes")?)?);
    }
    rows.retain(|row| !row.has_column("cluster") || row.text("cluster") == cluster.name());
    if samples.is_empty() {
        rows = cluster.query(log, "wait_causes", &[])?;
    }
    let all_hours = rows::total(&rows, "wait_hours");
    let share = |cause: &str| {
        let own = rows.iter().filter(|row| row.text("cause") == Some(cause));
        rows::share(rows::total(own, "wait_hours"), all_hours)
    };
    let Some(capacity) = share("capacity") else { return Ok(()) };
    section.lead.push(format!(
        "More hardware could remove at most {} of the waiting.{}",
        words::percent(capacity),
        if capacity < 99.5 {
            " The rest was for limits, dependencies, holds or downtime."
        } else {
            ""
        }
    ));

    let mut table = FigureTable::new(["Cause", "Share of all waiting"]);
    for (cause, heading) in CAUSES {
        if let Some(share) = share(cause).filter(|&share| share > 0.0) {
            let (text, tip) =
                (words::percent(share), format!("{heading}\n{}", words::percent(share)));
            table.group(heading, vec![vec![TableCell::bar(text, share, log.color, tip)]]);
        }
    }
    let source = if samples.is_empty() { "the log" } else { "periods spread over the log" };
    let caption = format!("Inferred from {source}. Capacity is what nothing else explains.");
    section.figures.push(PageFigure::new("What jobs really waited for", table).caption(caption));
    Ok(())
}

/// The mean wait in each week, or in each day or hour of a log that has few weeks.
pub(super) fn over_time(cluster: &ClusterView) -> Result<Option<PageFigure>> {
    let bound =
        |column| cluster.series.iter().filter_map(move |series| series.summary.time(column));
    let Some((from, to)) = bound("from_time").min().zip(bound("to_time").max()) else {
        return Ok(None);
    };
    let step = match (to - from) / DAY {
        ..4 => "hour",
        4..28 => "day",
        28..6300 => "week",
        _ => "year",
    };
    let intervals = TimelineIntervals { step, zone: cluster.first().dataset.zone(), from, to };
    let each =
        cluster.series.iter().map(|series| cluster.query(series, "trend", &[("interval", step)]));
    let each = each.map(|rows| Ok(rows::since(rows?, from))).collect::<Result<Vec<_>>>()?;
    if each[0].len() < 2 {
        return Ok(None);
    }
    let mean = |row: &QueryRow| row.amount("mean_wait_s");
    let longest = each.iter().flatten().map(mean).fold(0.0, f64::max);
    let mut plot = Plot::new(intervals.axis(), PlotAxis::duration("Mean wait", &[longest]));
    let mut tips = std::collections::BTreeMap::new();
    for (index, (series, rows)) in cluster.series.iter().zip(&each).enumerate() {
        // No job starts in some intervals, and the line must not pass them at the level of the last.
        let steps = rows.chunks(1).flat_map(|row| intervals.steps(row, mean));
        let mut line = Vec::<PlotStep>::new();
        for (row, step) in rows.iter().zip(steps) {
            line.extend(line.last().filter(|last| last.to < step.from).map(|last| PlotStep {
                from: last.to,
                to: step.from,
                value: 0.0,
            }));
            line.push(step);
            let start = row.time("interval_time").unwrap_or(from);
            let (_, tip) =
                tips.entry(start).or_insert_with(|| (step, words::capital(&intervals.name(start))));
            *tip += &format!("\n{}: {}", series.name, words::duration(mean(row)));
        }
        plot.steps(&line, series.color, index == 0);
    }
    tips.into_values().for_each(|(step, tip)| plot.tooltip(step.from, step.to, tip));
    let mut replays = cluster.series.iter().filter_map(|series| series.dataset.replay());
    let caption = match replays.any(|replay| matches!(replay.fidelity, Fidelity::Calibrated(_))) {
        true => {
            "Of the jobs that started then. A calibrated replay is fitted to these waits, so that it follows them is no proof of its what-ifs."
        }
        false => "Of the jobs that started then.",
    };
    let figure = PageFigure::new(format!("Mean wait by {step}"), plot);
    Ok(Some(figure.legend(cluster.legend(LegendEntry::line)).caption(caption)))
}
