//! Chooses the period of a picture and its kind, and makes it for a page or as an SVG file.

use std::ops::Range;

use askama::Template;

use super::canvas::{PictureCanvas, SchedulePicture};
use super::gather::{self, ScheduleData};
use super::{blocks, heat};
use crate::job::{Column, Micros, SECOND, Window};
use crate::report::chart::{LegendEntry, Plot};
use crate::report::cluster::{ClusterSeries, ClusterView};
use crate::report::html::with_filter;
use crate::report::signature::{REPORT_SIGNATURE, VERSION};
use crate::report::{ReportError, ReportInputs, Result, rows, words};

/// About how many jobs the default period holds if the log names nodes.
/// That many are quick to read.
const DEFAULT_JOBS_WITH_NODES: f64 = 100_000.0;
/// The same if it names no nodes. A heat map would say nothing then, so each job must be drawn.
const DEFAULT_JOBS_WITHOUT_NODES: f64 = 400.0;

/// How to draw the schedule.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ScheduleOptions {
    /// The period. By default, all of a small log, or the time around a large log's longest queue.
    pub window: Window,
    /// The cores of a node. By default, the most that each held at once.
    pub cores_per_node: Option<f64>,
}

/// A picture as a file of its own.
#[derive(Template)]
#[template(path = "picture.svg", whitespace = "minimize")]
struct SvgDocument<'a> {
    mark: &'a str,
    version: &'a str,
    title: String,
    width: usize,
    height: usize,
    /// Each entry, after the `x` at which it begins.
    legend: Vec<(usize, LegendEntry)>,
    plot: Plot,
    caption: Vec<&'a str>,
}

impl ScheduleOptions {
    pub(in crate::report) fn svg(
        &self,
        inputs: &ReportInputs,
        title: Option<&str>,
    ) -> Result<String> {
        let clusters = ClusterView::all(inputs)?;
        let cluster = match &clusters[..] {
            [] => return Err(ReportError::NoJobs),
            [only] => only,
            _ => return Err(ReportError::SeveralClusters),
        };
        let series = cluster.first();
        let canvas = PictureCanvas {
            width: 1400,
            height: 8000,
            nodeless_height: 800,
            max_heat_rows: 300,
            max_blocks: 50_000,
            max_bytes: 4_500_000,
            ..self.canvas(series, 0)
        };
        // A period that was chosen for the whole report applies to the picture too.
        let chosen = !series.dataset.window().is_unbounded();
        let window = self.window(cluster, chosen)?.ok_or(ReportError::NoJobsInPeriod)?;
        let data = gather::gather(series.dataset, cluster.name(), window, canvas.max_blocks)?;
        let SchedulePicture { plot, legend, caption } =
            draw(&data, &canvas, true).ok_or(ReportError::NoJobsInPeriod)?;
        let starts = legend
            .iter()
            .scan(24, |x, key| Some(std::mem::replace(x, *x + 40 + 7 * key.name.chars().count())));
        let starts: Vec<_> = starts.filter(|_| legend.len() > 1).collect();
        let caption: Vec<_> = caption.split_inclusive(". ").collect();
        let of_dataset = || format!("The schedule of {}", words::name(series.dataset.name()));
        let title = title.map_or_else(of_dataset, |title| words::clip(title, 120));
        let picture = SvgDocument {
            mark: REPORT_SIGNATURE,
            version: VERSION,
            title: with_filter(title, series.dataset),
            width: canvas.width,
            height: plot.height + 180 + 17 * caption.len(),
            legend: starts.into_iter().zip(legend).collect(),
            plot,
            caption,
        };
        Ok(picture.render()?)
    }

    /// The picture of `series` for a page, in about `bytes`, if there is one worth showing.
    pub(in crate::report) fn picture(
        &self,
        cluster: &ClusterView,
        series: &ClusterSeries,
        window: Range<Micros>,
        bytes: usize,
    ) -> Result<Option<SchedulePicture>> {
        let canvas = self.canvas(series, bytes);
        let data = gather::gather(series.dataset, cluster.name(), window, canvas.max_blocks)?;
        Ok(draw(&data, &canvas, !data.nodeless || !self.window.is_unbounded()))
    }

    fn canvas(&self, series: &ClusterSeries, bytes: usize) -> PictureCanvas {
        PictureCanvas {
            zone: series.dataset.zone(),
            cores_per_node: self.cores_per_node,
            machine_cores: series.summary.number("capacity_cores"),
            width: 900,
            height: 640,
            nodeless_height: 260,
            max_heat_rows: 110,
            max_blocks: 12_000,
            max_bytes: bytes,
        }
    }

    /// The period to draw. With `whole`, a long log is not cut down to a part of it.
    pub(in crate::report) fn window(
        &self,
        cluster: &ClusterView,
        whole: bool,
    ) -> Result<Option<Range<Micros>>> {
        let ClusterSeries { summary, dataset, .. } = cluster.first();
        let Some((from, to)) = summary.time("from_time").zip(summary.time("to_time")) else {
            return Ok(None);
        };
        let wanted = if dataset.has(Column::NodeList) {
            DEFAULT_JOBS_WITH_NODES
        } else {
            DEFAULT_JOBS_WITHOUT_NODES
        };
        let share = wanted / summary.amount("jobs");
        if whole || !self.window.is_unbounded() || share >= 1.0 {
            let window = self.window.from.unwrap_or(from)..self.window.to.unwrap_or(to);
            let window = dataset.window().clip(window.start, window.end);
            return Ok(Some(window).filter(|window| !window.is_empty()));
        }
        let backlog = cluster.timeline(cluster.first(), "backlog")?;
        let peak = rows::greatest(&backlog, "mean_waiting_jobs");
        let middle = peak.and_then(|row| row.time("interval_time")).unwrap_or(from.midpoint(to));
        let seconds = to.abs_diff(from) as f64 * share / SECOND as f64;
        let (unit, ..) = words::unit_of(seconds);
        let (length, unit) = ((seconds / unit).ceil().max(1.0) * unit, unit as Micros * SECOND);
        let length = length as Micros * SECOND;
        let start = (middle - length / 2 / unit * unit).min(to - length).max(from);
        Ok(Some(start..to.min(start + length)).filter(|window| !window.is_empty()))
    }
}

/// A block for each job if they fit the canvas. Otherwise a heat map, if `allow_heat_map`.
fn draw(
    data: &ScheduleData,
    canvas: &PictureCanvas,
    allow_heat_map: bool,
) -> Option<SchedulePicture> {
    if data.jobs == 0 {
        return None;
    }
    let mut order: Vec<_> = (0..data.nodes.len()).collect();
    order.sort_by_cached_key(|&node| natural_sort_key(&data.nodes[node].name));
    let heat = || allow_heat_map.then(|| heat::draw(data, &order, canvas));
    let mut picture = blocks::draw(data, &order, canvas).or_else(heat)?;
    if data.unplaced > 0 {
        let jobs = words::count(data.unplaced as f64, "job");
        picture.caption += &format!(" Not drawn: {jobs} whose nodes are not known.");
    }
    Some(picture)
}

/// A key by which `n2` comes before `n10`.
fn natural_sort_key(name: &str) -> Vec<(usize, &[u8])> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn nodes_are_in_the_order_of_their_numbers() {
        let mut names = ["n10", "gpu1", "n2", "n2-1", "n1"];
        names.sort_by_key(|name| super::natural_sort_key(name));
        assert_eq!(names, ["gpu1", "n1", "n2", "n2-1", "n10"]);
    }
}
