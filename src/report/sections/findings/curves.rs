//! A figure against what was varied, and against cost.

use super::names;
use crate::report::chart::{self, Axis, Figure, Ink, Key, Plot};
use crate::report::words;
use crate::study::{Findings, Point, Target};

/// The most dots on one curve.
const DOTS: usize = 200;
/// Mixes that cost more than this times the dearest on the frontier would squeeze it into a corner.
const DEARER: f64 = 1.15;

const COST: &str = "Cost over the log's period (US dollars)";

/// Points that differ only on one axis, in its order.
pub(super) struct Curves<'a> {
    findings: &'a Findings,
    across: &'a str,
    /// Each with its name, and the places of its points.
    curves: Vec<(String, Vec<(f64, usize)>)>,
}

impl<'a> Curves<'a> {
    /// Along the numeric axis with the most values, or a plan's first. `None` if there is none.
    pub(super) fn of(findings: &'a Findings) -> Option<Self> {
        let values = |axis: &'a String| {
            let values = findings.points.iter().map(|point| point.setting(axis)?.number());
            Some((axis, values.collect::<Option<Vec<_>>>()?))
        };
        let distinct = |(_, values): &(_, Vec<f64>)| match findings.answer {
            Some(_) => 0,
            None => {
                values.iter().map(|value| value.to_bits()).collect::<foldhash::HashSet<_>>().len()
            }
        };
        let (across, values) =
            findings.axes.iter().rev().filter_map(values).max_by_key(distinct)?;
        let mut curves = Vec::<(String, Vec<_>)>::new();
        for (place, (point, x)) in findings.points.iter().zip(values).enumerate() {
            let name = names::place(point, findings.axes.iter().filter(|&axis| axis != across));
            match curves.iter_mut().find(|curve| curve.0 == name) {
                Some((_, points)) => points.push((x, place)),
                None => curves.push((name, vec![(x, place)])),
            }
        }
        curves.iter_mut().for_each(|(_, points)| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
        Some(Self { findings, across, curves })
    }

    pub(super) fn figure(&self, name: &str, target: Option<&Target>) -> Option<Figure> {
        let shown = &self.curves[..self.curves.len().min(Ink::KINDS)];
        let curve = |(rank, (_, points)): (usize, &(_, Vec<(f64, usize)>))| {
            let points = points.iter().step_by(points.len().div_ceil(DOTS));
            Vec::from_iter(
                points.filter_map(|&(x, place)| dot(self.findings, place, x, name, Ink::of(rank))),
            )
        };
        let dots: Vec<_> = shown.iter().enumerate().map(curve).collect();
        let mut plot = frame(words::capital(&names::setting(self.across)), name, &dots, target)?;
        (0..).zip(dots).for_each(|(rank, dots)| plot.curve(dots, Ink::of(rank)));
        let legend = (0..).zip(shown).map(|(rank, (name, _))| Key::line(name, Ink::of(rank)));
        let cut = (shown.len() < self.curves.len())
            .then(|| format!("The first {} of {} curves.", shown.len(), self.curves.len()));
        let figure = Figure::new(words::capital(&names::figure(name)), plot).legend(legend);
        Some(figure.caption(cut.unwrap_or_default()).narrow())
    }
}

/// What each wait costs, if the points have a price.
pub(super) fn frontier(findings: &Findings, name: &str, target: Option<&Target>) -> Option<Figure> {
    let best = findings.frontier(name);
    let dot = |place: usize, ink| {
        dot(findings, place, findings.points[place].value("total_cost")?, name, ink)
    };
    let cost = |place: usize| findings.points[place].value("total_cost");
    let dearest = cost(*best.last()?)? * DEARER;
    let near = |&place: &usize| !best.contains(&place) && cost(place) <= Some(dearest);
    let beaten = (0..findings.points.len()).filter(near).take(DOTS);
    let dots = [
        Vec::from_iter(beaten.filter_map(|place| dot(place, Ink::Other))),
        Vec::from_iter(best.iter().take(DOTS).filter_map(|&place| dot(place, Ink::of(0)))),
    ];
    let mut plot = frame(COST.to_owned(), name, &dots, target)?;
    let [beaten, best] = dots;
    plot.dots(beaten);
    plot.curve(best, Ink::of(0));
    let legend =
        [Key::line("the best for its cost", Ink::of(0)), Key::block("others tried", Ink::Other)];
    let title = format!("Cost against the {}", names::figure(name));
    Some(Figure::new(title, plot).legend(legend).narrow())
}

/// The cheapest mix that meets the targets, for each amount owned.
pub(super) fn by_ownership(findings: &Findings) -> Option<Figure> {
    let owned = findings.axes.first()?;
    let meeting = findings.points.iter().enumerate().filter(|(_, it)| it.meets == Some(true));
    let dot = |(place, point): (usize, &Point)| {
        dot(findings, place, point.setting(owned)?.number()?, "total_cost", Ink::of(0))
    };
    let mut dots: Vec<_> = meeting.filter_map(dot).collect();
    dots.sort_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    dots.dedup_by(|later, first| later.x == first.x);
    let dots = [dots];
    let mut plot = frame(format!("Owned {}", names::setting(owned)), "total_cost", &dots, None)?;
    let [dots] = dots;
    plot.curve(dots, Ink::of(0));
    Some(Figure::new("The least that the target costs", plot).narrow())
}

fn dot(findings: &Findings, place: usize, x: f64, name: &str, ink: Ink) -> Option<chart::Point> {
    let point = &findings.points[place];
    let reading = point.reading(name)?;
    let at = names::place(point, &findings.axes);
    let mut lines = vec![words::capital(&at)];
    for name in [name, "total_cost"].into_iter().skip(usize::from(name == "total_cost")) {
        let said = |reading| format!("{}: {}", names::figure(name), names::reading(name, reading));
        lines.extend(point.reading(name).map(|reading| words::capital(&said(reading))));
    }
    lines
        .extend(rejected(point).map(|jobs| format!("{} could not run", words::count(jobs, "job"))));
    lines.extend(
        point.meets.map(|meets| format!("{} the target", if meets { "Meets" } else { "Misses" })),
    );
    Some(chart::Point {
        x,
        y: reading.value,
        range: (reading.low < reading.high).then_some((reading.low, reading.high)),
        ink,
        hollow: !point.meets.unwrap_or(rejected(point).is_none()),
        label: findings.answer.as_ref().filter(|answer| answer.point == place).map(|_| at),
        tip: lines.join("\n"),
    })
}

pub(super) fn rejected(point: &Point) -> Option<f64> {
    point.value("rejected").filter(|&jobs| jobs > 0.0)
}

/// Axes that hold all of `dots` and the target, which is drawn. `None` if there are no dots.
fn frame(
    across: String,
    name: &str,
    dots: &[Vec<chart::Point>],
    target: Option<&Target>,
) -> Option<Plot> {
    let xs = || dots.iter().flatten().map(|dot| dot.x);
    let x = Axis::between(across, xs().reduce(f64::min)?, xs().reduce(f64::max)?);
    let ys =
        dots.iter().flatten().flat_map(|dot| <[f64; 2]>::from(dot.range.unwrap_or((dot.y, dot.y))));
    let ys: Vec<_> = ys.chain(target.map(|target| target.bound)).collect();
    let most = ys.iter().copied().fold(0.0, f64::max);
    let y = match name {
        _ if names::is_duration(name) => {
            Axis::duration(if name.contains("wait") { "Wait" } else { "Time" }, &ys)
        }
        "total_cost" => Axis::amount(COST, most),
        _ if names::is_percent(name) => Axis::percent("Share of capacity", most),
        _ => Axis::amount(words::capital(&names::figure(name)), most),
    };
    let mut plot = Plot::new(x, y);
    plot.height = 220;
    target.inspect(|target| plot.rule(target.bound, format!("Target: {}", names::bound(target))));
    Some(plot)
}
