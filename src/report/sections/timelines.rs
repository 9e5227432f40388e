//! Utilisation and backlog over time, the log beside its replays.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use crate::job::{Micros, SECOND};
use crate::report::chart::{Axis, Figure, Key, Plot, Step};
use crate::report::machine::Machine;
use crate::report::page::Section;
use crate::report::rows::{self, Row};
use crate::report::{Result, words};

/// The intervals of a timeline.
pub(super) struct Intervals {
    pub step: &'static str,
    pub zone: TimeZone,
    pub from: Micros,
    pub to: Micros,
}

/// The rows of one query for each series of a machine.
struct Timelines<'a> {
    machine: &'a Machine<'a>,
    intervals: &'a Intervals,
    rows: Vec<Vec<Row>>,
}

pub(in crate::report) fn section(machine: &Machine) -> Result<Section> {
    let mut section = Section::new("Utilisation and backlog");
    let bound =
        |column| machine.series.iter().filter_map(move |series| series.summary.time(column));
    let Some((from, to)) = bound("from_time").min().zip(bound("to_time").max()) else {
        return Ok(section);
    };
    let intervals =
        &Intervals { step: machine.step, zone: machine.first().subject.zone(), from, to };
    let timelines = |query| -> Result<_> {
        let rows = machine.series.iter().map(|series| machine.timeline(series, query));
        Ok(Timelines { machine, intervals, rows: rows.collect::<Result<_>>()? })
    };
    let (used, backlog) = (timelines("utilization")?, timelines("backlog")?);
    let mean = format!("mean of each {}", intervals.noun());

    let whole = intervals.whole(&used.rows[0]);
    if let Some(row) = rows::greatest(whole, "utilization_pct") {
        let (when, share) = (intervals.during(row), row.shown("utilization_pct", words::percent));
        section.lead.push(format!("The machine was fullest {when}, with {share} in use."));
    }
    if let Some(row) = rows::greatest(&backlog.rows[0], "peak_waiting_jobs") {
        let jobs = words::count(row.amount("peak_waiting_jobs"), "job");
        let when = intervals.during(row);
        section.lead.push(format!("The queue was longest {when}, with {jobs} waiting."));
    }
    section.lead.extend(idle(machine)?);

    if used.most("mean_cores") > 0.0 {
        section.figures.push(utilization(&used, &mean));
    }
    if used.most("mean_gpus") > 0.0 {
        let y = Axis::amount(format!("GPUs, {mean}"), used.most("mean_gpus"));
        let tip = |row: &Row| peaked(row, "mean_gpus", "peak_gpus", "GPU");
        section.figures.push(used.figure("GPUs in use", used.plot(y, "mean_gpus", tip)));
    }
    if backlog.most("mean_waiting_jobs") > 0.0 {
        let y = Axis::amount(format!("Jobs, {mean}"), backlog.most("mean_waiting_jobs"));
        let tip = |row: &Row| {
            let cores = row.number("mean_waiting_cores").map(|cores| words::count(cores, "core"));
            let cores = cores.map(|cores| format!(", asking for {cores}")).unwrap_or_default();
            peaked(row, "mean_waiting_jobs", "peak_waiting_jobs", "job") + &cores
        };
        let figure = backlog.figure("Jobs waiting", backlog.plot(y, "mean_waiting_jobs", tip));
        let unrun =
            machine.series.len() > 1 && machine.first().summary.amount("never_started") > 0.0;
        let caption =
            "The log's queue includes jobs that never started, which a replay leaves out.";
        section.figures.push(figure.caption(if unrun { caption } else { "" }));
    }
    Ok(section)
}

/// Shares if all machines are of one size. Otherwise cores, with a rule at each size.
fn utilization(used: &Timelines, mean: &str) -> Figure {
    let mut sizes: Vec<_> =
        used.machine.series.iter().map(|series| series.summary.amount("capacity_cores")).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.dedup_by(|a, b| (*a - *b).abs() < 1e-6);
    let tip = |row: &Row| {
        let cores = peaked(row, "mean_cores", "peak_cores", "core");
        format!("{}, {cores}", row.shown("utilization_pct", words::percent))
    };
    let mut plot = match sizes[..] {
        [size] if size > 0.0 => {
            let inferred = used.machine.first().summary.flag("capacity_inferred");
            let of = if inferred { "the peak of " } else { "" };
            let title = format!("Share of {of}{}, {mean}", words::count(size, "core"));
            used.plot(Axis::percent(title, used.most("utilization_pct")), "utilization_pct", tip)
        }
        _ => {
            let most = sizes.iter().copied().fold(used.most("mean_cores"), f64::max);
            let mut plot =
                used.plot(Axis::amount(format!("Cores, {mean}"), most), "mean_cores", tip);
            for &size in sizes.iter().filter(|&&size| size > 0.0) {
                plot.rule(size, words::count(size, "core"));
            }
            plot
        }
    };
    let sag = used.rows[0].iter().find(|row| row.flag("incomplete"));
    let sag = sag.and_then(|row| row.time("interval_time"));
    sag.inspect(|&from| plot.shade(from as f64, used.intervals.to as f64));
    let caption = "Grey marks the end of the log, where use may look lower than it was: jobs that \
                   were still running are not in it.";
    used.figure("Cores in use", plot).caption(sag.map_or("", |_| caption))
}

/// Whether waiting jobs found the machine full.
fn idle(machine: &Machine) -> Result<Option<String>> {
    let (first, rows) = (machine.first(), machine.timeline(machine.first(), "idle")?);
    let size = first.summary.amount("capacity_cores") * first.summary.amount("makespan_s") / 3600.0;
    let share = rows::share(rows::total(&rows, "idle_core_hours"), size);
    Ok(share.filter(|share| (0.5..=100.0).contains(share)).map(|share| {
        format!("{} of all core-hours stood idle while a job was waiting.", words::percent(share))
    }))
}

fn peaked(row: &Row, mean: &str, peak: &str, noun: &str) -> String {
    format!("{} (peak {})", words::count(row.amount(mean), noun), row.shown(peak, words::number))
}

impl Timelines<'_> {
    fn most(&self, column: &str) -> f64 {
        self.rows.iter().flatten().map(|row| row.amount(column)).fold(0.0, f64::max)
    }

    fn plot(&self, y: Axis, column: &str, tip: impl Fn(&Row) -> String) -> Plot {
        let mut plot = Plot::new(self.intervals.axis(), y);
        let mut tips = BTreeMap::new();
        for (place, (series, rows)) in self.machine.series.iter().zip(&self.rows).enumerate() {
            let steps = self.intervals.steps(rows, |row| row.amount(column));
            for (row, step) in rows.iter().zip(&steps) {
                let new = || (*step, self.intervals.name_of(row));
                let (extent, text) = tips.entry(row.time("interval_time")).or_insert_with(new);
                extent.to = extent.to.max(step.to);
                *text += &format!("\n{}: {}", series.name, tip(row));
            }
            plot.steps(&steps, series.ink, place == 0);
        }
        for (step, tip) in tips.into_values() {
            plot.probe(step.from, step.to, words::capital(&tip));
        }
        plot
    }

    fn figure(&self, title: &str, plot: Plot) -> Figure {
        Figure::new(title, plot).legend(self.machine.legend(Key::line))
    }
}

impl Intervals {
    pub(super) fn axis(&self) -> Axis {
        Axis::time(self.from, self.to, &self.zone)
    }

    /// One step for each of `rows`, which leave no interval out.
    pub(super) fn steps(&self, rows: &[Row], value: impl Fn(&Row) -> f64) -> Vec<Step> {
        let start = |row: &Row| row.time("interval_time").unwrap_or(self.from);
        let step = |(place, row)| {
            let usual = start(row).saturating_add(self.seconds() * SECOND);
            let end = rows.get(place + 1).map_or(usual, start);
            Step { from: start(row) as f64, to: end as f64, value: value(row) }
        };
        rows.iter().enumerate().map(step).collect()
    }

    /// `rows` without the two at the ends, which the log may cover only in part, if others remain.
    fn whole<'a>(&self, rows: &'a [Row]) -> &'a [Row] {
        if let [_, middle @ .., _] = rows { middle } else { &[] }
    }

    /// About how long one is.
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

    fn name_of(&self, row: &Row) -> String {
        self.name(row.time("interval_time").unwrap_or(self.from))
    }

    fn during(&self, row: &Row) -> String {
        let word = match self.step {
            "day" => "on",
            "week" | "month" | "year" => "in",
            _ => "at about",
        };
        format!("{word} {}", self.name_of(row))
    }
}
