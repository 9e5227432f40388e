//! Utilisation and backlog over time, the log beside its replays.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use crate::job::{Micros, SECOND};
use crate::report::chart::{LegendEntry, PageFigure, Plot, PlotAxis, PlotStep};
use crate::report::cluster::ClusterView;
use crate::report::page::PageSection;
use crate::report::rows::{self, QueryRow};
use crate::report::{Result, words};

/// The intervals of a timeline.
pub(super) struct TimelineIntervals {
    pub step: &'static str,
    pub zone: TimeZone,
    pub from: Micros,
    pub to: Micros,
}

/// The rows of one query for each series of a machine.
struct TimelineRows<'a> {
    cluster: &'a ClusterView<'a>,
    intervals: &'a TimelineIntervals,
    rows: Vec<Vec<QueryRow>>,
}

pub(in crate::report) fn section(cluster: &ClusterView) -> Result<PageSection> {
    let mut section = PageSection::new("Utilisation and backlog");
    let bound =
        |column| cluster.series.iter().filter_map(move |series| series.summary.time(column));
    let Some((from, to)) = bound("from_time").min().zip(bound("to_time").max()) else {
        return Ok(section);
    };
    // Under a filter the rows run on to the end of the log, but the charts end with the chosen jobs.
    let intervals =
        &TimelineIntervals { step: cluster.step, zone: cluster.first().dataset.zone(), from, to };
    let timelines = |query| -> Result<_> {
        let rows = cluster.series.iter().map(|series| -> Result<_> {
            let mut rows = cluster.timeline(series, query)?;
            if series.leaves_jobs_out() {
                rows.retain(|row| row.time("interval_time") <= Some(to));
            }
            Ok(rows)
        });
        Ok(TimelineRows { cluster, intervals, rows: rows.collect::<Result<_>>()? })
    };
    let (used, backlog) = (timelines("utilization")?, timelines("backlog")?);
    let mean = format!("mean of each {}", intervals.noun());

    let complete = intervals.complete(&used.rows[0]);
    let column = cluster.first().utilization_column();
    if let Some(row) = rows::greatest(complete, column) {
        let (when, share) = (intervals.during(row), row.formatted(column, words::percent));
        section.lead.push(format!("The machine was fullest {when}, with {share} in use."));
    }
    if let Some(row) = rows::greatest(&backlog.rows[0], "peak_waiting_jobs") {
        let jobs = words::count(row.amount("peak_waiting_jobs"), "job");
        let when = intervals.during(row);
        let queue =
            if cluster.first().leaves_jobs_out() { "These jobs' queue" } else { "The queue" };
        section.lead.push(format!("{queue} was longest {when}, with {jobs} waiting."));
    }
    section.lead.extend(idle_sentence(cluster)?);

    if cluster.first().leaves_jobs_out() && used.max("machine_utilization_pct") > 0.0 {
        let column = "machine_utilization_pct";
        let y = PlotAxis::percent(format!("Share of the machine, {mean}"), used.max(column));
        let plot = used.plot(y, column, |row| row.formatted(column, words::percent));
        section.figures.push(used.figure("Cores in use by all jobs", plot));
    }
    if used.max("mean_cores") > 0.0 {
        section.figures.push(utilization(&used, &mean));
    }
    if used.max("mean_gpus") > 0.0 {
        let y = PlotAxis::amount(format!("GPUs, {mean}"), used.max("mean_gpus"));
        let tip = |row: &QueryRow| mean_and_peak(row, "mean_gpus", "peak_gpus", "GPU");
        section.figures.push(used.figure("GPUs in use", used.plot(y, "mean_gpus", tip)));
    }
    if backlog.max("mean_waiting_jobs") > 0.0 {
        let y = PlotAxis::amount(format!("Jobs, {mean}"), backlog.max("mean_waiting_jobs"));
        let tip = |row: &QueryRow| {
            let cores = row.number("mean_waiting_cores").map(|cores| words::count(cores, "core"));
            let cores = cores.map(|cores| format!(", asking for {cores}")).unwrap_or_default();
            mean_and_peak(row, "mean_waiting_jobs", "peak_waiting_jobs", "job") + &cores
        };
        let figure = backlog.figure("Jobs waiting", backlog.plot(y, "mean_waiting_jobs", tip));
        let has_unstarted_jobs =
            cluster.series.len() > 1 && cluster.first().summary.amount("never_started") > 0.0;
        let caption =
            "The log's queue includes jobs that never started, which a replay leaves out.";
        section.figures.push(figure.caption(if has_unstarted_jobs { caption } else { "" }));
    }
    Ok(section)
}

/// In percent if every series has the same capacity. Otherwise in cores, with a line at each
/// capacity.
fn utilization(used: &TimelineRows, mean: &str) -> PageFigure {
    let mut sizes: Vec<_> =
        used.cluster.series.iter().map(|series| series.summary.amount("capacity_cores")).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.dedup_by(|a, b| (*a - *b).abs() < 1e-6);
    let tip = |row: &QueryRow| {
        let cores = mean_and_peak(row, "mean_cores", "peak_cores", "core");
        format!("{}, {cores}", row.formatted("utilization_pct", words::percent))
    };
    let mut plot = match sizes[..] {
        [size] if size > 0.0 => {
            let inferred = used.cluster.first().summary.flag("capacity_inferred");
            let of = if inferred { "the peak of " } else { "" };
            let title = format!("Share of {of}{}, {mean}", words::count(size, "core"));
            used.plot(PlotAxis::percent(title, used.max("utilization_pct")), "utilization_pct", tip)
        }
        _ => {
            let max = sizes.iter().copied().fold(used.max("mean_cores"), f64::max);
            let mut plot =
                used.plot(PlotAxis::amount(format!("Cores, {mean}"), max), "mean_cores", tip);
            for &size in sizes.iter().filter(|&&size| size > 0.0) {
                plot.reference_line(size, words::count(size, "core"));
            }
            plot
        }
    };
    let incomplete_from = used.rows[0].iter().rev().take_while(|row| row.flag("incomplete")).last();
    let incomplete_from = incomplete_from.and_then(|row| row.time("interval_time"));
    incomplete_from.inspect(|&from| plot.shade_span(from as f64, used.intervals.to as f64));
    let caption = "Grey marks the end of the log, where use may look lower than it was: jobs that \
                   were still running are not in it.";
    let chosen = used.cluster.first().leaves_jobs_out();
    let title = if chosen { "Cores in use by these jobs" } else { "Cores in use" };
    used.figure(title, plot).caption(incomplete_from.map_or("", |_| caption))
}

/// How much of the machine stood idle while jobs waited, if that is worth saying.
fn idle_sentence(cluster: &ClusterView) -> Result<Option<String>> {
    let (first, rows) = (cluster.first(), cluster.timeline(cluster.first(), "idle")?);
    let summary = &first.summary;
    let dump_span = first.dataset.complete_from.and(first.dataset.complete_span());
    let (size, job) = match summary.number("utilization_pct") {
        // The share then leaves out some of the chosen jobs' hours.
        Some(_) if let Some((from, to)) = dump_span.filter(|_| first.leaves_jobs_out()) => {
            let hours = (to - from) as f64 / (3600 * SECOND) as f64;
            (summary.amount("capacity_cores") * hours, "one of these jobs")
        }
        // The makespan is then that of the chosen jobs, and not the machine's.
        Some(share) if first.leaves_jobs_out() && share > 0.0 => {
            (100.0 * summary.amount("core_hours") / share, "one of these jobs")
        }
        _ => (summary.amount("capacity_cores") * summary.amount("makespan_s") / 3600.0, "a job"),
    };
    let share = rows::share(rows::total(&rows, "idle_core_hours"), size);
    Ok(share.filter(|share| (0.5..=100.0).contains(share)).map(|share| {
        format!("{} of all core-hours stood idle while {job} was waiting.", words::percent(share))
    }))
}

fn mean_and_peak(row: &QueryRow, mean: &str, peak: &str, noun: &str) -> String {
    format!(
        "{} (peak {})",
        words::count(row.amount(mean), noun),
        row.formatted(peak, words::number)
    )
}

impl TimelineRows<'_> {
    fn max(&self, column: &str) -> f64 {
        self.rows.iter().flatten().map(|row| row.amount(column)).fold(0.0, f64::max)
    }

    fn plot(&self, y: PlotAxis, column: &str, tip: impl Fn(&QueryRow) -> String) -> Plot {
        let mut plot = Plot::new(self.intervals.axis(), y);
        let mut tips = BTreeMap::new();
        for (index, (series, rows)) in self.cluster.series.iter().zip(&self.rows).enumerate() {
            let steps = self.intervals.steps(rows, |row| row.amount(column));
            for (row, step) in rows.iter().zip(&steps) {
                let new = || (*step, self.intervals.name_of(row));
                let (extent, text) = tips.entry(row.time("interval_time")).or_insert_with(new);
                extent.to = extent.to.max(step.to);
                *text += &format!("\n{}: {}", series.name, tip(row));
            }
            plot.steps(&steps, series.color, index == 0);
        }
        for (step, tip) in tips.into_values() {
            plot.tooltip(step.from, step.to, words::capital(&tip));
        }
        plot
    }

    fn figure(&self, title: &str, plot: Plot) -> PageFigure {
        PageFigure::new(title, plot).legend(self.cluster.legend(LegendEntry::line))
    }
}

impl TimelineIntervals {
    pub(super) fn axis(&self) -> PlotAxis {
        PlotAxis::time(self.from, self.to, &self.zone)
    }

    /// One step for each of `rows`, which must have no gaps.
    pub(super) fn steps(
        &self,
        rows: &[QueryRow],
        value: impl Fn(&QueryRow) -> f64,
    ) -> Vec<PlotStep> {
        let start = |row: &QueryRow| row.time("interval_time").unwrap_or(self.from);
        let step = |(index, row)| {
            let usual = start(row).saturating_add(self.seconds() * SECOND);
            let end = rows.get(index + 1).map_or(usual, start);
            PlotStep { from: start(row) as f64, to: end as f64, value: value(row) }
        };
        rows.iter().enumerate().map(step).collect()
    }

    /// `rows` without the first and the last, which the log may cover only in part.
    fn complete<'a>(&self, rows: &'a [QueryRow]) -> &'a [QueryRow] {
        if let [_, middle @ .., _] = rows { middle } else { &[] }
    }

    /// The approximate length of an interval.
    fn seconds(&self) -> i64 {
        let minutes = self.step.strip_suffix("min").and_then(|count| count.parse().ok());
        60 * match self.step {
            "hour" => 60,
            "day" => 1440,
            "week" => 7 * 1440,
            "month" => 31 * 1440,
            "year" => 366 * 1440,
            _ => minutes.unwrap_or(1),
        }
    }

    pub(super) fn noun(&self) -> String {
        self.step.strip_suffix("min").map_or(self.step.to_owned(), |n| format!("{n} minutes"))
    }

    pub(super) fn name(&self, start: Micros) -> String {
        let pattern = match self.step {
            "day" => "%a %-d %b %Y",
            "week" => "the week of %-d %b %Y",
            "month" => "%B %Y",
            "year" => "%Y",
            _ => "%H:%M on %-d %b",
        };
        words::time(start, &self.zone, pattern)
    }

    fn name_of(&self, row: &QueryRow) -> String {
        self.name(row.time("interval_time").unwrap_or(self.from))
    }

    fn during(&self, row: &QueryRow) -> String {
        let word = match self.step {
            "day" => "on",
            "week" | "month" | "year" => "in",
            _ => "at about",
        };
        format!("{word} {}", self.name_of(row))
    }
}
