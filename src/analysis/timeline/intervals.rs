//! `timeline(interval, column...)`: what ran and what waited in each interval.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Field};

use super::call::TableCall;
use super::groups::GroupKeys;
use super::machine::{ROUNDING, WholeMachine};
use crate::analysis::calendar::{Calendar, Interval};
use crate::analysis::{CapacityTable, Result};
use crate::job::{Column, JobBatch, Micros, SECOND, at};
use crate::store::events::{EventBuffer, Gauge, JobTimes, UsageEvent, slot};

/// An event's series is twice its group's number, plus this if the job is waiting.
pub(super) const WAITING: u32 = 1;
/// The series of an event that changes no amount, and only marks when the first job arrived.
pub(super) const FIRST_ARRIVAL: u32 = u32::MAX;
pub(super) const BATCH_ROWS: usize = 8 << 10;
/// The series of a job that the filter leaves out is this, plus twice its cluster's number.
const LEFT_OUT: u32 = 1 << 31;

type FigureFn = fn(&GroupUsage) -> f64;

/// Each figure's name, the column without which it is null, and how it is computed.
pub(super) const FIGURES: [(&str, Column, FigureFn); 16] = [
    ("job_s", Column::Phase, |usage| usage.running.jobs.seconds()),
    ("peak_jobs", Column::Phase, |usage| usage.running.jobs.peak()),
    ("core_s", Column::Cores, |usage| usage.running.amounts[0].seconds()),
    ("peak_cores", Column::Cores, |usage| usage.running.amounts[0].peak()),
    ("mem_mib_s", Column::Mem, |usage| usage.running.amounts[1].seconds()),
    ("peak_mem_mib", Column::Mem, |usage| usage.running.amounts[1].peak()),
    ("gpu_s", Column::Gpus, |usage| usage.running.amounts[2].seconds()),
    ("peak_gpus", Column::Gpus, |usage| usage.running.amounts[2].peak()),
    ("over_capacity_s", Column::Cores, |usage| usage.over_capacity / SECOND as f64),
    ("waiting_s", Column::Phase, |usage| usage.backlogged / SECOND as f64),
    ("waiting_job_s", Column::Phase, |usage| usage.waiting.jobs.seconds()),
    ("peak_waiting_jobs", Column::Phase, |usage| usage.waiting.jobs.peak()),
    ("waiting_core_s", Column::Cores, |usage| usage.waiting.amounts[0].seconds()),
    ("peak_waiting_cores", Column::Cores, |usage| usage.waiting.amounts[0].peak()),
    ("idle_while_waiting_core_s", Column::Cores, |usage| usage.idle / SECOND as f64),
    ("machine_core_s", Column::Cores, |usage| usage.machine_core_s),
];

pub(super) fn fields(calendar: &Calendar) -> Vec<Field> {
    let times = ["interval_time", "from_time", "to_time"];
    let times = times.map(|name| Field::new(name, calendar.time_type(), false));
    times
        .into_iter()
        .chain(FIGURES.map(|(name, ..)| Field::new(name, DataType::Float64, true)))
        .collect()
}

pub(super) fn run(call: &TableCall, interval: Interval) -> Result<()> {
    let wants = |part: &str| call.reads_column_with(part);
    scan(call, interval, &wants, &mut |_| {}, &mut |rows| send(call, &rows))
}

/// Scans the store, and hands the timeline's rows to `sink`. `watch` sees every event.
///
/// `wants` is given a part of a figure's name, such as `gpu`, and says whether any such figure is
/// needed. The columns and events that only unwanted figures depend on are skipped.
pub(super) fn scan(
    call: &TableCall,
    interval: Interval,
    wants: &dyn Fn(&str) -> bool,
    watch: &mut dyn FnMut(&[UsageEvent<3>]),
    sink: &mut dyn FnMut(Vec<TimelineRow>) -> Result<()>,
) -> Result<()> {
    let dataset = call.dataset;
    let waits = wants("waiting");
    let amounts = [(Column::Cores, ""), (Column::Mem, "mem"), (Column::Gpus, "gpu")];
    let read = amounts.iter().filter(|(_, part)| wants(part)).map(|&(column, _)| column);
    let read = read.chain(JobTimes::WAITING_COLUMNS.into_iter().filter(|_| waits));
    let filtered = dataset.selection.filter.is_some();
    let by_cluster = Vec::from_iter(dataset.per_cluster.then(|| Column::Cluster.name().to_owned()));
    let clusters = GroupKeys::new(&by_cluster, dataset)?;
    let push_events = |batch: &RecordBatch, events: &mut EventBuffer<3>| {
        let job_times = JobTimes::new(batch, dataset.selection.window);
        let [cores, memory, gpus] = amounts.map(|(column, _)| batch.reals(column));
        let mut marked = false;
        let chosen = call.chosen(batch)?;
        let cluster_numbers = if filtered { clusters.of(batch)? } else { Vec::new() };
        for (row, group) in call.groups.of(batch)?.into_iter().enumerate() {
            let amounts = [cores, memory, gpus].map(|amounts| at(amounts, row).unwrap_or(0.0));
            let is_chosen = chosen(row);
            if let Some((held_during, share)) = job_times.running(row) {
                let series =
                    if is_chosen { 2 * group } else { LEFT_OUT + 2 * cluster_numbers[row] };
                events.hold(series, &held_during, amounts.map(|amount| amount * share))?;
                if !std::mem::replace(&mut marked, true) {
                    let time = job_times
                        .window
                        .clip(job_times.arrival.value(row), held_during.start)
                        .start;
                    events.push(UsageEvent {
                        time,
                        series: FIRST_ARRIVAL,
                        jobs: 0,
                        amounts: [0.0; 3],
                    })?;
                }
            }
            if waits
                && is_chosen
                && let Some((wait, jobs)) = job_times.waiting(row)
            {
                events.hold_each(2 * group + WAITING, &wait, jobs, amounts)?;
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
    let needs_capacity = wants("capacity") || wants("idle");
    let mut builder = TimelineBuilder {
        call,
        interval,
        capacities: needs_capacity.then(|| dataset.capacities()).transpose()?,
        complete_from: if wants("idle") { dataset.complete_from()? } else { None },
        usages: Vec::new(),
        measures_machines: filtered
            || (!call.groups.are_whole_clusters() && (needs_capacity || wants("machine"))),
        machines: Vec::new(),
        clusters: &clusters,
        cluster_machines: Vec::new(),
        active: Vec::new(),
        current: None,
        covered_from: 0,
        next_boundary: Micros::MIN,
        now: Micros::MIN,
        rows: Vec::new(),
        sink,
    };
    if let Some(from) = span.from {
        builder.advance(from)?;
        if call.groups.fields().next().is_none() {
            builder.activate(0)?;
        }
    }
    let all_jobs = dataset.all_jobs();
    call.machine_scan(&all_jobs, &read.collect::<Vec<_>>()).run(push_events, |events| {
        watch(events);
        builder.apply(events)
    })?;
    builder.finish(span.to)
}

/// Jobs, and the cores, memory and GPUs that they hold or wait for.
#[derive(Clone, Copy, Default)]
struct JobGauges {
    jobs: Gauge,
    amounts: [Gauge; 3],
}

impl JobGauges {
    #[inline]
    fn hold(&mut self, micros: f64) {
        self.jobs.hold(micros);
        self.amounts.iter_mut().for_each(|amount| amount.hold(micros));
    }

    /// The same levels, with the sums and peaks reset for a new interval.
    fn carried_over(&self) -> Self {
        let carry = |gauge: Gauge| Gauge { level: gauge.level, ..Gauge::default() };
        Self { jobs: carry(self.jobs), amounts: self.amounts.map(carry) }
    }
}

/// One group in the current interval. The sums are over microseconds.
#[derive(Clone, Default)]
pub(super) struct GroupUsage {
    active: bool,
    cluster: Option<String>,
    /// The cluster's cores. NaN if they are unknown, which makes the figures null.
    capacity: f64,
    /// The time up to which the sums have been accumulated.
    since: Micros,
    running: JobGauges,
    waiting: JobGauges,
    /// The time for which more cores were held than the cluster has.
    over_capacity: f64,
    /// The time for which any job was waiting.
    backlogged: f64,
    /// Free cores times the time for which they were free while a job was waiting.
    idle: f64,
    /// The core-seconds of all jobs of the cluster. It is set when the interval ends.
    machine_core_s: f64,
    /// The index of its cluster's [`WholeMachine`], unless the group has all of that cluster's jobs.
    machine: Option<usize>,
    /// That machine's `free` at `since`.
    free_before: f64,
    /// As `idle`, with the cores that no job of that machine held.
    machine_idle: f64,
}

impl GroupUsage {
    #[inline]
    fn accumulate_with(&mut self, machines: &mut [WholeMachine], time: Micros) {
        if let Some(index) = self.machine {
            let machine = &mut machines[index];
            machine.accumulate_until(time);
            let free = machine.free - std::mem::replace(&mut self.free_before, machine.free);
            if self.waiting.jobs.level > 0.0 {
                self.machine_idle += free;
            }
        }
        self.accumulate_until(time);
    }

    #[inline]
    fn accumulate_until(&mut self, time: Micros) {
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

/// The figures of one group in one interval.
#[derive(Clone, Debug)]
pub(super) struct TimelineRow {
    group: u32,
    /// The start of the interval, and the bounds of the part of it that is covered.
    pub times: [Micros; 3],
    pub figures: [f64; FIGURES.len()],
}

/// Turns events, in time order, into a row for each group and interval.
struct TimelineBuilder<'a> {
    call: &'a TableCall<'a>,
    interval: Interval,
    capacities: Option<&'a CapacityTable>,
    /// No core counts as idle before this, since the log lacks most of the jobs that held them.
    complete_from: Option<Micros>,
    usages: Vec<GroupUsage>,
    /// Whether a group may lack some of its cluster's jobs, so that `machines` are needed.
    measures_machines: bool,
    machines: Vec<WholeMachine>,
    /// Numbers the clusters of the jobs that the filter leaves out.
    clusters: &'a GroupKeys,
    /// For each of those numbers, its index in `machines`.
    cluster_machines: Vec<Option<usize>>,
    /// The groups that get a row in the current interval.
    active: Vec<u32>,
    current: Option<Range<Micros>>,
    /// Where the covered part of the current interval begins. Only in the first interval can that
    /// be later than its start.
    covered_from: Micros,
    /// When the interval ends, a capacity changes or `complete_from` comes, whichever is first.
    next_boundary: Micros,
    now: Micros,
    rows: Vec<TimelineRow>,
    sink: &'a mut dyn FnMut(Vec<TimelineRow>) -> Result<()>,
}

impl TimelineBuilder<'_> {
    fn apply(&mut self, events: &[UsageEvent<3>]) -> Result<()> {
        for event in events {
            if event.time > self.next_boundary {
                self.advance(event.time)?;
            }
            self.now = event.time;
            if event.series >= LEFT_OUT {
                if event.series != FIRST_ARRIVAL {
                    self.apply_left_out(event)?;
                }
                continue;
            }
            let group = event.series / 2;
            if !slot(&mut self.usages, group).active {
                self.activate(group)?;
            }
            let usage = &mut self.usages[group as usize];
            usage.accumulate_with(&mut self.machines, event.time);
            if let Some(index) = usage.machine.filter(|_| event.series % 2 != WAITING) {
                self.machines[index].change(event.time, event.jobs.into(), event.amounts[0]);
            }
            let gauges =
                if event.series % 2 == WAITING { &mut usage.waiting } else { &mut usage.running };
            gauges.jobs.level += f64::from(event.jobs);
            for (amount, change) in gauges.amounts.iter_mut().zip(event.amounts) {
                amount.level += change;
            }
        }
        self.call.check_cancelled()
    }

    fn apply_left_out(&mut self, event: &UsageEvent<3>) -> Result<()> {
        let number = (event.series - LEFT_OUT) / 2;
        let known = *slot(&mut self.cluster_machines, number);
        let index = match known {
            Some(index) => index,
            None => {
                let cluster = self.clusters.cluster(number)?;
                self.machine_of(cluster)
            }
        };
        self.cluster_machines[number as usize] = Some(index);
        self.machines[index].change(event.time, event.jobs.into(), event.amounts[0]);
        Ok(())
    }

    /// The index of a cluster's machine, with its sums brought up to now.
    fn machine_of(&mut self, cluster: Option<String>) -> usize {
        if let Some(index) = self.machines.iter().position(|machine| machine.cluster == cluster) {
            self.machines[index].accumulate_until(self.now);
            return index;
        }
        let capacity = self.capacity(cluster.as_deref(), self.now.min(self.next_boundary - 1));
        self.machines.push(WholeMachine {
            cluster,
            capacity,
            since: self.now,
            ..WholeMachine::default()
        });
        self.machines.len() - 1
    }

    fn accumulate_until(&mut self, time: Micros) {
        self.machines.iter_mut().for_each(|machine| machine.accumulate_until(time));
        for &group in &self.active {
            let usage = &mut self.usages[group as usize];
            usage.accumulate_with(&mut self.machines, time);
            if Some(time) <= self.complete_from {
                (usage.idle, usage.machine_idle) = (0.0, 0.0);
            }
        }
    }

    #[cold]
    fn activate(&mut self, group: u32) -> Result<()> {
        let cluster = self.call.groups.cluster(group)?;
        let capacity = self.capacity(cluster.as_deref(), self.now.min(self.next_boundary - 1));
        // Merged clusters are one machine, even where the groups keep them apart.
        let own = cluster.clone().filter(|_| self.call.dataset.per_cluster);
        let machine = self.measures_machines.then(|| self.machine_of(own));
        *slot(&mut self.usages, group) = GroupUsage {
            machine,
            free_before: machine.map_or(0.0, |index| self.machines[index].free),
            active: true,
            cluster,
            capacity,
            since: self.now,
            ..GroupUsage::default()
        };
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
        while self.next_boundary < time {
            self.call.check_cancelled()?;
            let now = if self.current.is_some() { self.next_boundary } else { time };
            self.accumulate_until(now);
            let current = match self.current.clone() {
                Some(current) if now < current.end => current,
                ended => {
                    if let Some(ended) = ended {
                        self.close(ended.start, now)?;
                    }
                    self.covered_from = now;
                    calendar.interval_containing(now, self.interval)
                }
            };
            let change = self.capacities.map_or(Micros::MAX, |sizes| sizes.next_change(now));
            let change =
                self.complete_from.filter(|&it| it > now).map_or(change, |it| it.min(change));
            (self.now, self.next_boundary, self.current) =
                (now, current.end.min(change), Some(current));
            for &group in &self.active {
                let group = group as usize;
                self.usages[group].capacity =
                    self.capacity(self.usages[group].cluster.as_deref(), now);
            }
            for index in 0..self.machines.len() {
                self.machines[index].capacity =
                    self.capacity(self.machines[index].cluster.as_deref(), now);
            }
        }
        Ok(())
    }

    /// Ends the current interval. A whole cluster has a row for every interval, and any other group
    /// only while it has jobs.
    fn close(&mut self, start: Micros, until: Micros) -> Result<()> {
        let whole_clusters = self.call.groups.are_whole_clusters();
        self.active.retain(|&group| {
            let usage = &mut self.usages[group as usize];
            if whole_clusters || usage.running.jobs.peak + usage.waiting.jobs.peak > 0.0 {
                usage.machine_core_s = usage.running.amounts[0].seconds();
                if let Some(machine) = usage.machine.map(|index| &self.machines[index]) {
                    usage.machine_core_s = machine.held / SECOND as f64;
                    (usage.over_capacity, usage.idle) = (machine.over_capacity, usage.machine_idle);
                }
                if usage.capacity.is_nan() {
                    (usage.over_capacity, usage.idle) = (f64::NAN, f64::NAN);
                }
                let figures = FIGURES.map(|(_, _, figure)| figure(usage));
                self.rows.push(TimelineRow {
                    group,
                    times: [start, self.covered_from, until],
                    figures,
                });
            }
            for gauges in [&mut usage.running, &mut usage.waiting] {
                // With no job left, any remaining amount is floating-point error.
                *gauges = if gauges.jobs.level == 0.0 {
                    JobGauges::default()
                } else {
                    gauges.carried_over()
                };
            }
            (usage.over_capacity, usage.backlogged, usage.idle) = (0.0, 0.0, 0.0);
            (usage.free_before, usage.machine_idle) = (0.0, 0.0);
            usage.active =
                whole_clusters || usage.running.jobs.level + usage.waiting.jobs.level > 0.0;
            usage.active
        });
        self.machines.iter_mut().for_each(WholeMachine::begin_interval);
        if self.rows.len() >= BATCH_ROWS { self.send() } else { Ok(()) }
    }

    fn finish(mut self, until: Option<Micros>) -> Result<()> {
        if self.current.is_none() {
            return Ok(());
        }
        let until = until.unwrap_or(self.now).max(self.now);
        self.advance(until)?;
        self.accumulate_until(until);
        self.close(self.current.as_ref().map_or(until, |current| current.start), until)?;
        self.send()
    }

    fn send(&mut self) -> Result<()> {
        (self.sink)(std::mem::take(&mut self.rows))
    }
}

pub(super) fn send(call: &TableCall, rows: &[TimelineRow]) -> Result<()> {
    let dataset = call.dataset;
    let times = (0..3).map(|index| -> ArrayRef {
        let times =
            TimestampMicrosecondArray::from_iter_values(rows.iter().map(|row| row.times[index]));
        Arc::new(times.with_timezone(Arc::clone(dataset.calendar.name())))
    });
    let figures = FIGURES.iter().enumerate().map(|(index, &(_, needs, _))| -> ArrayRef {
        let known = dataset.store.has(needs);
        let figures =
            rows.iter().map(|row| Some(row.figures[index]).filter(|x| known && !x.is_nan()));
        Arc::new(figures.collect::<Float64Array>())
    });
    let groups: Vec<_> = rows.iter().map(|row| row.group).collect();
    call.send(&groups, times.chain(figures).collect())
}
