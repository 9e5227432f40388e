//! The picture with a band for each node, a row for each of its cores and a block for each job.

use std::collections::BTreeMap;

use super::gather::{Gathered, KINDS, Label};
use super::rows::{self, CORE, Stay};
use super::{Canvas, Picture, node_labels};
use crate::report::chart::{Axis, Ink, Key, Path, Plot};
use crate::report::words;

/// The share of the height that the gaps between nodes take.
const GAPS: f64 = 0.12;
/// The pixels of a core, where there is room.
const CORE_PX: f64 = 6.0;
/// A job stays this wide, as a share of the window, however short it was.
const LEAST_WIDTH: f64 = 0.0004;

/// `None` if the jobs or the nodes are too many for `canvas`.
pub(super) fn draw(found: &Gathered, order: &[usize], canvas: &Canvas) -> Option<Picture> {
    let (stays, labels) = found.each.as_ref().filter(|_| order.len() * 2 <= canvas.height)?;
    let blocks = rows::place(stays, order.len(), canvas.blocks)?;
    let size = |node| (canvas.cores(found, node).unwrap_or(0.0).min(1e9) * CORE as f64) as u64;
    let mut sizes: Vec<_> = found.nodes.iter().map(size).collect();
    for block in &blocks {
        let size = &mut sizes[block.node as usize];
        *size = block.rows.end.next_multiple_of(CORE).max(*size);
    }
    let rows = sizes.iter().map(|&size| size as f64).sum::<f64>();
    let gap = if found.pooled { 0.0 } else { GAPS / order.len() as f64 };
    let row = (1.0 - gap * order.len() as f64) / rows;
    let (mut bands, mut top) = (vec![[0.0; 2]; order.len()], 0.0);
    for &node in order {
        bands[node] = [top, top + sizes[node] as f64 * row];
        top = bands[node][1] + gap;
    }

    let cores = rows / CORE as f64;
    let tallest = if found.pooled { canvas.height.min(canvas.pool_height) } else { canvas.height };
    let height = ((cores * CORE_PX) as usize).max(order.len() * 16).clamp(120, tallest);
    let y = if found.pooled {
        let round = Axis::amount("", cores);
        let scale = round.place(cores).0;
        let ticks = round.ticks.into_iter().filter(|(at, _)| at.0 <= scale + 1e-9);
        Axis::labelled("Cores", ticks.map(|(at, n)| (super::Share(at.0 / scale), n)).collect())
    } else {
        let names = order.iter().map(|&node| (bands[node], found.nodes[node].name.as_str()));
        Axis::labelled("Nodes, and the cores of each", node_labels(names, height))
    };
    let mut plot = Plot::new(canvas.time_axis(found), y);
    (plot.height, plot.grid) = (height, false);
    let mut ground = Path::default();
    bands.iter().for_each(|&band| ground.rectangle([0.0, 1.0], band));
    plot.shape("node", Ink::Other, ground, String::new());

    let mut paths = vec![Path::default(); stays.len()];
    for block in &blocks {
        let time = &stays[block.stay].time;
        let [left, right] = [time.start, time.end].map(|time| plot.x.place(time as f64).0);
        let top = bands[block.node as usize][0];
        let down = [block.rows.start, block.rows.end].map(|at| top + at as f64 * row);
        // A pool's cores count upward, like those of any other chart.
        let down = if found.pooled { down.map(|at| 1.0 - at) } else { down };
        paths[block.stay].rectangle([left, right.max(left + LEAST_WIDTH)], down);
    }
    let (kind, ranked) = colours(stays, labels);
    let window_px = canvas.width as f64 / found.window.end.abs_diff(found.window.start) as f64;
    for (number, (path, (stay, label))) in
        paths.into_iter().zip(stays.iter().zip(labels)).enumerate()
    {
        // An outline would be all there is to see of a small block.
        let wide = stay.time.end.abs_diff(stay.time.start) as f64 * window_px >= 2.5;
        let style = match (wide && stay.rows as f64 * row * height as f64 >= 2.5, number % 2) {
            (true, _) => "job",
            (false, 0) => "job thin",
            (false, _) => "job thin pale",
        };
        let rank = ranked.iter().position(|name| *name == label.kinds[kind].as_deref());
        plot.shape(style, rank.map_or(Ink::Other, Ink::of), path, label.tip.clone());
    }

    let (_, noun) = KINDS[kind];
    let name =
        |name: &Option<&str>| name.map_or(format!("no {noun}"), |name| words::clip(name, 22));
    let mut legend: Vec<_> =
        (0..).zip(&ranked).map(|(rank, own)| Key::block(name(own), Ink::of(rank))).collect();
    if labels.iter().any(|label| !ranked.contains(&label.kinds[kind].as_deref())) {
        legend.push(Key::block("others", Ink::Other));
    }
    let coloured = if legend.len() > 1 { format!(", coloured by {noun}") } else { String::new() };
    let caption = format!(
        "{}, each as a block{coloured}. {}",
        words::count(found.jobs as f64, "job"),
        match (found.pooled, canvas.knows_sizes(found)) {
            (true, _) => "No nodes are named, so each job is drawn on the lowest free cores.",
            (false, true) => "On each node a job is drawn on the first free cores.",
            (false, false) => {
                "On each node a job is drawn on the first free cores, and a node is as tall as \
                 the most cores that it held at once."
            }
        }
    );
    (plot.bytes() <= canvas.bytes).then_some(Picture { plot, legend, caption })
}

/// The first of [`KINDS`] that tells jobs apart, and its values that cover the most area.
fn colours<'a>(stays: &[Stay], labels: &'a [Label]) -> (usize, Vec<Option<&'a str>>) {
    let varies =
        |&kind: &usize| labels.windows(2).any(|two| two[0].kinds[kind] != two[1].kinds[kind]);
    let kind = (0..KINDS.len()).find(varies).unwrap_or(0);
    let mut areas = BTreeMap::<_, f64>::new();
    for (stay, label) in stays.iter().zip(labels) {
        let length = stay.time.end.abs_diff(stay.time.start) as f64;
        *areas.entry(label.kinds[kind].as_deref()).or_default() +=
            length * stay.rows as f64 * stay.nodes.len() as f64;
    }
    let mut ranked = Vec::from_iter(areas);
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut names: Vec<_> = ranked.into_iter().take(Ink::KINDS).map(|(name, _)| name).collect();
    // By name, so that two pictures of the same jobs agree though their areas differ a little.
    names.sort_unstable();
    (kind, names)
}
