//! The picture for too many jobs: how busy each node, or each group of nodes, was over time.

use super::gather::{COLUMNS, Gathered, Node};
use super::{Canvas, Picture, node_labels};
use crate::report::chart::{Axis, Ink, Key, Path, Plot};
use crate::report::words;

/// The least pixels of a row.
const ROW_PX: usize = 4;
/// A cell with less than this share busy is left blank.
const IDLE: f64 = 0.005;

pub(super) fn draw(found: &Gathered, order: &[usize], canvas: &Canvas) -> Picture {
    let together = order.len().div_ceil(canvas.heat_rows);
    let groups: Vec<Vec<&Node>> = order
        .chunks(together)
        .map(|group| group.iter().map(|&node| &found.nodes[node]).collect())
        .collect();
    let band = |row: usize| [row, row + 1].map(|row| row as f64 / groups.len() as f64);
    let height = (groups.len() * 16).clamp(60, canvas.heat_rows * ROW_PX);
    let names = groups.iter().enumerate().map(|(row, group)| (band(row), group[0].name.as_str()));
    let title = if found.pooled { "The whole machine" } else { "Nodes" };
    let y = Axis::labelled(title, node_labels(names, height));
    let mut plot = Plot::new(canvas.time_axis(found), y);
    (plot.height, plot.grid) = (height, false);

    let step = 100 / Ink::LEVELS;
    let range = |level: usize| format!("{}–{}%", level * step, (level + 1) * step);
    for (row, group) in groups.iter().enumerate() {
        let shares = shares(group, |node| canvas.cores(found, node));
        let level = |share: f64| {
            (share >= IDLE).then(|| ((share * Ink::LEVELS as f64) as usize).min(Ink::LEVELS - 1))
        };
        let (mut paths, mut column) = (vec![Path::default(); Ink::LEVELS], 0);
        for run in shares.chunk_by(|&a, &b| level(a) == level(b)) {
            let across = [column, column + run.len()].map(|at| at as f64 / COLUMNS as f64);
            level(run[0]).inspect(|&level| paths[level].rectangle(across, band(row)));
            column += run.len();
        }
        let name = match &group[..] {
            _ if found.pooled => title.to_owned(),
            [first, .., last] => {
                format!("{} to {}", words::name(&first.name), words::name(&last.name))
            }
            _ => words::name(&group[0].name),
        };
        let mean = words::percent(100.0 * shares.iter().sum::<f64>() / COLUMNS as f64);
        for (level, path) in paths.into_iter().enumerate() {
            let tip = format!("{name}\n{} busy here\n{mean} over the whole period", range(level));
            plot.shape("cell", Ink::Level(level), path, tip);
        }
    }

    let rows = match (found.pooled, together) {
        (true, _) => "the machine was".to_owned(),
        (false, 1) => format!("each of {} was", words::count(order.len() as f64, "node")),
        _ => format!("{} were, {together} to a row", words::count(order.len() as f64, "node")),
    };
    let caption = format!(
        "{} are too many to draw one by one, so this shows how busy {rows}{}. White is idle.",
        words::count(found.jobs as f64, "job"),
        if canvas.knows_sizes(found) { "" } else { ", as a share of the most that each held" },
    );
    let legend = (0..Ink::LEVELS).map(|level| Key::block(range(level), Ink::Level(level)));
    Picture { plot, legend: legend.collect(), caption }
}

/// The share of the cores of `nodes` that was busy in each column.
fn shares(nodes: &[&Node], size: impl Fn(&Node) -> Option<f64>) -> [f64; COLUMNS] {
    let (mut busy, mut cores) = ([0.0; COLUMNS], 0.0);
    for node in nodes {
        busy.iter_mut().zip(node.busy()).for_each(|(sum, own)| *sum += own);
        cores += size(node).unwrap_or_else(|| node.busy().fold(node.widest.into(), f64::max));
    }
    busy.map(|busy| if cores > 0.0 { busy / cores } else { 0.0 })
}
