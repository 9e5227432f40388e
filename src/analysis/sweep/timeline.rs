//! `timeline(interval, column...)`: what ran and what waited in each interval.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Field};

use super::table::Call;
use super::{Gauge, Stays, Step, Steps, slot};
use crate::analysis::calendar::{Calendar, Interval};
use crate::analysis::{CapacityTable, Result};
use crate::job::{Column, JobBatch, Micros, SECOND, at};

/// A step's series is its group's number, doubled, plus this for a job that waits.
pub(super) const WAITING: u32 = 1;
/// The series of a step that only shows when the first job arrived.
pub(super) const MARK: u32 = u32::MAX;
const BATCH_ROWS: usize = 8 << 10;
/// A share of capacity that adding fractions may leave behind.
const ROUNDING: f64 = 1e-9;

type Figure = fn(&Track) -> f64;

/// Each figure, and the column without which it is null.
pub(super) const FIGURES: [(&str, Column, Figure); 15] = [
    ("job_s", Column::Phase, |track| track.running.jobs.seconds()),
    ("peak_jobs", Column::Phase, |track| track.running.jobs.peak()),
    ("core_s", Column::Cores, |track| track.running.amounts[0].seconds()),
    ("peak_cores", Column::Cores, |track| track.running.amounts[0].peak()),
    ("mem_mib_s", Column::Mem, |track| track.running.amounts[1].seconds()),
    ("peak_mem_mib", Column::Mem, |track| track.running.amounts[1].peak()),
    ("gpu_s", Column::Gpus, |track| track.running.amounts[2].seconds()),
    ("peak_gpus", Column::Gpus, |track| track.running.amounts[2].peak()),
    ("over_capacity_s", Column::Cores, |track| track.over_capacity / SECOND as f64),
    ("waiting_s", Column::Phase, |track| track.backlogged / SECOND as f64),
    ("waiting_job_s", Column::Phase, |track| track.waiting.jobs.seconds()),
    ("peak_waiting_jobs", Column::Phase, |track| track.waiting.jobs.peak()),
    ("waiting_core_s", Column::Cores, |track| track.waiting.amounts[0].seconds()),
    ("peak_waiting_cores", Column::Cores, |track| track.waiting.amounts[0].peak()),
    ("idle_while_waiting_core_s", Column::Cores, |track| track.idle / SECOND as f64),
];

pub(super) fn fields(calendar: &Calendar) -> Vec<Field> {
    let times = ["interval_time", "from_time", "to_time"];
    let times = times.map(|name| Field::new(name, calendar.time_type(), false));
    times
        .into_iter()
        .chain(FIGURES.map(|(name, ..)| Field::new(name, DataType::Float64, true)))
        .collect()
}

pub(super) fn run(call: &Call, interval: Interval) -> Result<()> {
    let shared = call.dataset.shared_timeline.get();
    if let Some(rows) = shared.map(|shared| shared.rows(call, interval)).transpose()?.flatten() {
        return rows.chunks(BATCH_ROWS).try_for_each(|rows| send(call, rows));
    }
    pass(call, interval, &|word| call.wants(word), &mut |_| {}, &mut |rows| send(call, &rows))
}

/// Reads the store for the figures that `wants` has a word of. `watch` sees every step.
pub(super) fn pass(
    call: &Call,
    interval: Interval,
    wants: &dyn Fn(&str) -> bool,
    watch: &mut dyn FnMut(&[Step<3>]),
    sink: &mut dyn FnMut(Vec<Row>) -> Result<()>,
) -> Result<()> {
    let dataset = call.dataset;
    let waits = wants("waiting");
    let amounts = [(Column::Cores, ""), (Column::Mem, "mem"), (Column::Gpus, "gpu")];
    let read = amounts.iter().filter(|(_, word)| wants(word)).map(|&(column, _)| column);
    let plot = |batch: &RecordBatch, steps: &mut Steps<3>| {
        let stays = Stays::new(batch, dataset.selection.window);
        let [cores, memory, gpus] = amounts.map(|(column, _)| batch.reals(column));
        let mut marked = false;
        for (row, group) in call.groups.of(batch)?.into_iter().enumerate() {
            let amounts = [cores, memory, gpus].map(|amounts| at(amounts, row).unwrap_or(0.0));
            if let Some((stay, share)) = stays.running(row) {
                steps.hold(2 * group, &stay, amounts.map(|amount| amount * share))?;
                if !std::mem::replace(&mut marked, true) {
                    let time = stays.window.clip(stays.arrival.value(row), stay.start).start;
                    steps.push(Step { time, series: MARK, jobs: 0, amounts: [0.0; 3] })?;
                }
            }
            if waits && let Some(wait) = stays.waiting(row) {
                steps.hold(2 * group + WAITING, &wait, amounts)?;
            }
        }
        Ok(())
    };

    let span = dataset.span();
    if let Some((first, last)) = dataset.store.span()
        && !dataset.selection.window.overlaps(first, last)
    {
        return Ok(());
    }
    let sized = wants("capacity") || wants("idle");
    let mut walker = Walker {
        call,
        interval,
        capacities: sized.then(|| dataset.capacities()).transpose()?,
        tracks: Vec::new(),
        active: Vec::new(),
        current: None,
        covered_from: 0,
        horizon: Micros::MIN,
        now: Micros::MIN,
        rows: Vec::new(),
        sink,
    };
    if let Some(from) = span.from {
        walker.advance(from)?;
        if call.groups.fields().next().is_none() {
            walker.activate(0)?;
        }
    }
    call.sweep(&read.collect::<Vec<_>>()).run(plot, |steps| {
        watch(steps);
        walker.walk(steps)
    })?;
    walker.finish(span.to)
}

/// Jobs, and the cores, memory and GPUs that they hold or wait for.
#[derive(Clone, Copy, Default)]
struct Load {
    jobs: Gauge,
    amounts: [Gauge; 3],
}

impl Load {
    #[inline]
    fn hold(&mut self, micros: f64) {
        self.jobs.hold(micros);
        self.amounts.iter_mut().for_each(|amount| amount.hold(micros));
    }

    /// The same levels, with nothing held so far.
    fn carried_over(&self) -> Self {
        let carry = |gauge: Gauge| Gauge { level: gauge.level, ..Gauge::default() };
        Self { jobs: carry(self.jobs), amounts: self.amounts.map(carry) }
    }
}

/// One group in the current interval. The sums are over microseconds.
#[derive(Clone, Default)]
pub(super) struct Track {
    active: bool,
    cluster: Option<String>,
    /// The cluster's cores. Not a number if they are unknown, which makes the figures null.
    capacity: f64,
    /// The sums reach this far.
    since: Micros,
    running: Load,
    waiting: Load,
    over_capacity: f64,
    backlogged: f64,
    idle: f64,
}

impl Track {
    #[inline]
    fn hold_until(&mut self, time: Micros) {
        if time <= self.since {
            return;
        }
        let micros = (time - std::mem::replace(&mut self.since, time)) as f64;
        self.running.hold(micros);
        let free = self.capacity - self.running.amounts[0].level;
        if free < -ROUNDING * self.capacity {
            self.over_capacity += micros;
        }
        if self.waiting.jobs.level > 0.0 {
            self.waiting.hold(micros);
            self.backlogged += micros;
            self.idle += free.max(0.0) * micros;
        }
    }
}

#[derive(Clone)]
pub(super) struct Row {
    group: u32,
    /// The start of the interval, and the bounds of the part of it that is covered.
    pub times: [Micros; 3],
    pub figures: [f64; FIGURES.len()],
}

struct Walker<'a> {
    call: &'a Call<'a>,
    interval: Interval,
    capacities: Option<&'a CapacityTable>,
    tracks: Vec<Track>,
    /// The groups that get a row in the current interval.
    active: Vec<u32>,
    current: Option<Range<Micros>>,
    /// Later than the interval's start, in the first one.
    covered_from: Micros,
    /// When the interval ends or a capacity changes, whichever is first.
    horizon: Micros,
    now: Micros,
    rows: Vec<Row>,
    sink: &'a mut dyn FnMut(Vec<Row>) -> Result<()>,
}

impl Walker<'_> {
    fn walk(&mut self, steps: &[Step<3>]) -> Result<()> {
        for step in steps {
            if step.time > self.horizon {
                self.advance(step.time)?;
            }
            self.now = step.time;
            if step.series == MARK {
                continue;
            }
            let group = step.series / 2;
            if !slot(&mut self.tracks, group).active {
                self.activate(group)?;
            }
            let track = &mut self.tracks[group as usize];
            track.hold_until(step.time);
            let load =
                if step.series % 2 == WAITING { &mut track.waiting } else { &mut track.running };
            load.jobs.level += f64::from(step.jobs);
            for (amount, change) in load.amounts.iter_mut().zip(step.amounts) {
                amount.level += change;
            }
        }
        self.call.check()
    }

    #[cold]
    fn activate(&mut self, group: u32) -> Result<()> {
        let cluster = self.call.groups.cluster(group)?;
        let capacity = self.capacity(cluster.as_deref(), self.now.min(self.horizon - 1));
        *slot(&mut self.tracks, group) =
            Track { active: true, cluster, capacity, since: self.now, ..Track::default() };
        self.active.push(group);
        Ok(())
    }

    fn capacity(&self, cluster: Option<&str>, instant: Micros) -> f64 {
        let size = self.capacities.and_then(|sizes| sizes.at(cluster, instant));
        size.map_or(f64::NAN, |size| size.cores)
    }

    /// Closes the intervals that end before `time`. One that ends just then stays open, so that
    /// the end of the last job does not begin another.
    #[cold]
    fn advance(&mut self, time: Micros) -> Result<()> {
        let calendar = &self.call.dataset.calendar;
        while self.horizon < time {
            self.call.check()?;
            let now = if self.current.is_some() { self.horizon } else { time };
            self.active.iter().for_each(|&group| self.tracks[group as usize].hold_until(now));
            let current = match self.current.clone() {
                Some(current) if now < current.end => current,
                ended => {
                    if let Some(ended) = ended {
                        self.close(ended.start, now)?;
                    }
                    self.covered_from = now;
                    calendar.around(now, self.interval)
                }
            };
            let change = self.capacities.map_or(Micros::MAX, |sizes| sizes.next_change(now));
            (self.now, self.horizon, self.current) = (now, current.end.min(change), Some(current));
            for &group in &self.active {
                let group = group as usize;
                self.tracks[group].capacity =
                    self.capacity(self.tracks[group].cluster.as_deref(), now);
            }
        }
        Ok(())
    }

    /// A machine has a row for every interval, and any other group only while it has jobs.
    fn close(&mut self, start: Micros, until: Micros) -> Result<()> {
        let machines = self.call.groups.are_machines();
        self.active.retain(|&group| {
            let track = &mut self.tracks[group as usize];
            if machines || track.running.jobs.peak + track.waiting.jobs.peak > 0.0 {
                if track.capacity.is_nan() {
                    (track.over_capacity, track.idle) = (f64::NAN, f64::NAN);
                }
                let figures = FIGURES.map(|(_, _, figure)| figure(track));
                self.rows.push(Row { group, times: [start, self.covered_from, until], figures });
            }
            for load in [&mut track.running, &mut track.waiting] {
                // With no job left, any amount is what rounding has left behind.
                *load = if load.jobs.level == 0.0 { Load::default() } else { load.carried_over() };
            }
            (track.over_capacity, track.backlogged, track.idle) = (0.0, 0.0, 0.0);
            track.active = machines || track.running.jobs.level + track.waiting.jobs.level > 0.0;
            track.active
        });
        if self.rows.len() >= BATCH_ROWS { self.send() } else { Ok(()) }
    }

    fn finish(mut self, until: Option<Micros>) -> Result<()> {
        if self.current.is_none() {
            return Ok(());
        }
        let until = until.unwrap_or(self.now).max(self.now);
        self.advance(until)?;
        self.active.iter().for_each(|&group| self.tracks[group as usize].hold_until(until));
        self.close(self.current.as_ref().map_or(until, |current| current.start), until)?;
        self.send()
    }

    fn send(&mut self) -> Result<()> {
        (self.sink)(std::mem::take(&mut self.rows))
    }
}

fn send(call: &Call, rows: &[Row]) -> Result<()> {
    let dataset = call.dataset;
    let times = (0..3).map(|place| -> ArrayRef {
        let times =
            TimestampMicrosecondArray::from_iter_values(rows.iter().map(|row| row.times[place]));
        Arc::new(times.with_timezone(Arc::clone(dataset.calendar.name())))
    });
    let figures = FIGURES.iter().enumerate().map(|(place, &(_, needs, _))| -> ArrayRef {
        let known = dataset.store.has(needs);
        let figures =
            rows.iter().map(|row| Some(row.figures[place]).filter(|x| known && !x.is_nan()));
        Arc::new(figures.collect::<Float64Array>())
    });
    let groups: Vec<_> = rows.iter().map(|row| row.group).collect();
    call.send(&groups, times.chain(figures).collect())
}
