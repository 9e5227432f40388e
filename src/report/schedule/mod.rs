//! The schedule as a picture: nodes and their cores against time, or a heat map of the nodes.

mod blocks;
mod gather;
mod heat;
mod rows;

use std::ops::Range;

use askama::Template;
use jiff::tz::TimeZone;

use self::gather::{Gathered, Node};
use super::chart::{Axis, Key, Plot, Share};
use super::html::VERSION;
use super::machine::{Machine, Series};
use super::{MARK, ReportError, Result, rows as answers, words};
use crate::job::{Column, Micros, SECOND, Window};
use crate::study::Evidence;

/// A window that nobody chose has about so many jobs on nodes, which takes a moment to read.
const JOBS_ON_NODES: f64 = 100_000.0;
/// And so many on a machine with no nodes, where a heat map would say nothing.
const JOBS_IN_POOL: f64 = 400.0;
/// The pixels that a node's name needs above and below.
const LABEL_PX: f64 = 15.0;

/// How to draw the schedule.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Schedule {
    /// The period. By default, all of a small log, and the time of a large one's longest queue.
    pub window: Window,
    /// The cores of a node. By default, the most that each held at once.
    pub cores_per_node: Option<f64>,
}

pub(super) struct Picture {
    pub plot: Plot,
    pub legend: Vec<Key>,
    pub caption: String,
}

/// What a picture may take up, in pixels unless said otherwise.
struct Canvas {
    zone: TimeZone,
    cores_per_node: Option<f64>,
    machine_cores: Option<f64>,
    width: usize,
    height: usize,
    pool_height: usize,
    heat_rows: usize,
    blocks: usize,
    bytes: usize,
}

#[derive(Template)]
#[template(path = "picture.svg", whitespace = "minimize")]
struct Alone<'a> {
    mark: &'a str,
    version: &'a str,
    title: String,
    width: usize,
    height: usize,
    /// Each key, and where it begins.
    legend: Vec<(usize, Key)>,
    plot: Plot,
    caption: Vec<&'a str>,
}

impl Schedule {
    /// The picture as a file of its own: of the log, or else of the first replay.
    pub fn svg(&self, evidence: &Evidence) -> Result<String> {
        let refuse = |why: &str| ReportError::NoSchedule { why: why.to_owned() };
        let machines = Machine::all(evidence)?;
        let machine = match &machines[..] {
            [] => return Err(refuse("no job ran")),
            [only] => only,
            _ => return Err(refuse("choose one cluster with --where, or give --merge-clusters")),
        };
        let (series, empty) = (machine.first(), || refuse("no job ran in that period"));
        let canvas = Canvas {
            width: 1400,
            height: 8000,
            pool_height: 800,
            heat_rows: 300,
            blocks: 50_000,
            bytes: 4_500_000,
            ..self.canvas(series, 0)
        };
        // A period that was chosen for the figures is the picture's too.
        let chosen = !series.subject.window().is_unbounded();
        let window = self.window(machine, chosen)?.ok_or_else(empty)?;
        let found = gather::gather(series.subject, machine.cluster(), window, canvas.blocks)?;
        let Picture { plot, legend, caption } = draw(&found, &canvas, true).ok_or_else(empty)?;
        let starts = legend
            .iter()
            .scan(24, |x, key| Some(std::mem::replace(x, *x + 40 + 7 * key.name.chars().count())));
        let starts: Vec<_> = starts.filter(|_| legend.len() > 1).collect();
        let caption: Vec<_> = caption.split_inclusive(". ").collect();
        let picture = Alone {
            mark: MARK,
            version: VERSION,
            title: format!("The schedule of {}", words::name(series.subject.name())),
            width: canvas.width,
            height: plot.height + 180 + 17 * caption.len(),
            legend: starts.into_iter().zip(legend).collect(),
            plot,
            caption,
        };
        Ok(picture.render()?)
    }

    /// The picture of `series` for a page, in about `bytes`, if there is one worth showing.
    pub(super) fn picture(
        &self,
        machine: &Machine,
        series: &Series,
        window: Range<Micros>,
        bytes: usize,
    ) -> Result<Option<Picture>> {
        let canvas = self.canvas(series, bytes);
        let found = gather::gather(series.subject, machine.cluster(), window, canvas.blocks)?;
        Ok(draw(&found, &canvas, !found.pooled || !self.window.is_unbounded()))
    }

    fn canvas(&self, series: &Series, bytes: usize) -> Canvas {
        Canvas {
            zone: series.subject.zone(),
            cores_per_node: self.cores_per_node,
            machine_cores: series.summary.number("capacity_cores"),
            width: 900,
            height: 640,
            pool_height: 260,
            heat_rows: 110,
            blocks: 12_000,
            bytes,
        }
    }

    /// The period to draw. With `whole`, a long log is not cut down to a part of it.
    pub(super) fn window(&self, machine: &Machine, whole: bool) -> Result<Option<Range<Micros>>> {
        let Series { summary, subject, .. } = machine.first();
        let Some((from, to)) = summary.time("from_time").zip(summary.time("to_time")) else {
            return Ok(None);
        };
        let wanted = if subject.has(Column::NodeList) { JOBS_ON_NODES } else { JOBS_IN_POOL };
        let share = wanted / summary.amount("jobs");
        if whole || !self.window.is_unbounded() || share >= 1.0 {
            let window = self.window.from.unwrap_or(from)..self.window.to.unwrap_or(to);
            let window = subject.window().clip(window.start, window.end);
            return Ok(Some(window).filter(|window| !window.is_empty()));
        }
        let backlog = machine.timeline(machine.first(), "backlog")?;
        let peak = answers::greatest(&backlog, "mean_waiting_jobs");
        let middle = peak.and_then(|row| row.time("interval_time")).unwrap_or(from.midpoint(to));
        let seconds = to.abs_diff(from) as f64 * share / SECOND as f64;
        let (unit, ..) = words::unit_of(seconds);
        let (length, unit) = ((seconds / unit).ceil().max(1.0) * unit, unit as Micros * SECOND);
        let length = length as Micros * SECOND;
        let start = (middle - length / 2 / unit * unit).min(to - length).max(from);
        Ok(Some(start..to.min(start + length)).filter(|window| !window.is_empty()))
    }
}

impl Canvas {
    /// The cores of `node`, if they are known.
    fn cores(&self, found: &Gathered, node: &Node) -> Option<f64> {
        if found.pooled { self.machine_cores } else { node.cores.or(self.cores_per_node) }
    }

    fn knows_sizes(&self, found: &Gathered) -> bool {
        found.nodes.iter().all(|node| self.cores(found, node).is_some())
    }

    fn time_axis(&self, found: &Gathered) -> Axis {
        Axis::time(found.window.start, found.window.end, &self.zone)
    }
}

/// Blocks if they fit, and otherwise a heat map if `or_heat`.
fn draw(found: &Gathered, canvas: &Canvas, or_heat: bool) -> Option<Picture> {
    if found.jobs == 0 {
        return None;
    }
    let mut order: Vec<_> = (0..found.nodes.len()).collect();
    order.sort_by_cached_key(|&node| natural(&found.nodes[node].name));
    let heat = || or_heat.then(|| heat::draw(found, &order, canvas));
    let mut picture = blocks::draw(found, &order, canvas).or_else(heat)?;
    if found.unplaced > 0 {
        let jobs = words::count(found.unplaced as f64, "job");
        picture.caption += &format!(" Not drawn: {jobs} whose nodes are not known.");
    }
    Some(picture)
}

/// A key by which `n2` comes before `n10`.
fn natural(name: &str) -> Vec<(usize, &[u8])> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run)).collect()
}

/// A label for as many of the bands as have room for one. Bands count from the top.
fn node_labels<'a>(
    bands: impl Iterator<Item = ([f64; 2], &'a str)>,
    height: usize,
) -> Vec<(Share, String)> {
    let mut labels = Vec::<(Share, String)>::new();
    for ([top, bottom], name) in bands {
        let at = Share(top.midpoint(bottom)).down();
        if labels.last().is_none_or(|(last, _)| (last.0 - at.0) * height as f64 >= LABEL_PX) {
            labels.push((at, words::clip(name, 16)));
        }
    }
    labels
}

#[cfg(test)]
mod tests {
    #[test]
    fn nodes_are_in_the_order_of_their_numbers() {
        let mut names = ["n10", "gpu1", "n2", "n2-1", "n1"];
        names.sort_by_key(|name| super::natural(name));
        assert_eq!(names, ["gpu1", "n1", "n2", "n2-1", "n10"]);
    }
}
