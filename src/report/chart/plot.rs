//! Marks between two axes.

use std::fmt::Write;

use askama::Template;

use super::{Axis, Ink, Share};

/// The side of the square in which shapes are drawn, before it is stretched.
const SIDE: f64 = 1000.0;
/// With more steps than this, each is a point on a line.
const VISIBLE_STEPS: usize = 120;
/// The mean width of a letter in a label, in pixels.
const LETTER_PX: usize = 7;

#[derive(Template)]
#[template(path = "plot.svg", whitespace = "minimize")]
pub(in crate::report) struct Plot {
    pub x: Axis,
    pub y: Axis,
    /// In pixels. The width is the page's.
    pub height: usize,
    /// Whether lines run across from the ticks of `y`.
    pub grid: bool,
    shapes: Vec<Shape>,
    /// Labelled values of `y`.
    rules: Vec<(Share, String)>,
    /// Greyed stretches of `x`.
    shades: Vec<Stretch>,
    /// Stretches of `x` that tell their values on hover.
    probes: Vec<Stretch>,
    points: Vec<Point>,
}

struct Shape {
    style: &'static str,
    ink: Ink,
    path: String,
    tip: String,
}

struct Stretch {
    from: Share,
    width: Share,
    tip: String,
}

/// A value that holds from one `x` to another.
#[derive(Clone, Copy)]
pub(in crate::report) struct Step {
    pub from: f64,
    pub to: f64,
    pub value: f64,
}

/// A dot.
pub(in crate::report) struct Point {
    pub x: f64,
    pub y: f64,
    /// The least and the most that `y` may be.
    pub range: Option<(f64, f64)>,
    pub ink: Ink,
    pub hollow: bool,
    /// Written beside it, which also rings it.
    pub label: Option<String>,
    pub tip: String,
}

/// The outline of a shape.
#[derive(Clone, Default)]
pub(in crate::report) struct Path(String);

impl Path {
    fn to(&mut self, x: Share, y: Share) {
        let verb = if self.0.is_empty() { 'M' } else { 'L' };
        let _ = write!(self.0, "{verb}{} {}", round(x.0, 1e1), round(y.down().0, 1e1));
    }

    /// Adds a rectangle. `top` and `bottom` count from the top.
    pub(in crate::report) fn rectangle(
        &mut self,
        [left, right]: [f64; 2],
        [top, bottom]: [f64; 2],
    ) {
        let [left, right] = [left, right].map(|x| round(x, 1e2));
        let [top, bottom] = [top, bottom].map(|y| round(y, 1e3));
        let _ = write!(self.0, "M{left} {top}H{right}V{bottom}H{left}Z");
    }
}

fn round(share: f64, parts: f64) -> f64 {
    (share * SIDE * parts).round() / parts
}

impl Plot {
    pub(in crate::report) fn new(x: Axis, y: Axis) -> Self {
        let (shapes, rules, shades, probes, points) = Default::default();
        Self { x, y, height: 190, grid: true, shapes, rules, shades, probes, points }
    }

    /// A line through `steps`, which are in order. With `filled`, the area below it is tinted.
    pub(in crate::report) fn steps(&mut self, steps: &[Step], ink: Ink, filled: bool) {
        let (Some(first), Some(last)) = (steps.first(), steps.last()) else { return };
        let corners = self.corners(steps);
        if filled {
            let [left, right] = [first.from, last.to].map(|x| (x, f64::MIN));
            self.draw("area", ink, [left].into_iter().chain(corners.clone()).chain([right]));
        }
        self.draw("line", ink, corners);
    }

    /// Fills the space between two runs of steps.
    pub(in crate::report) fn band(&mut self, below: &[Step], above: &[Step], ink: Ink) {
        let back = self.corners(below).into_iter().rev();
        self.draw("solid", ink, self.corners(above).into_iter().chain(back));
    }

    fn corners(&self, steps: &[Step]) -> Vec<(f64, f64)> {
        let sides = |step: &Step| [(step.from, step.value), (step.to, step.value)];
        match steps {
            [first, middle @ .., last] if steps.len() > VISIBLE_STEPS => {
                let middle = middle.iter().map(|step| (step.from.midpoint(step.to), step.value));
                sides(first).into_iter().chain(middle).chain(sides(last)).collect()
            }
            _ => steps.iter().flat_map(sides).collect(),
        }
    }

    /// Dots, joined in the order given.
    pub(in crate::report) fn curve(&mut self, points: Vec<Point>, ink: Ink) {
        self.draw("line", ink, points.iter().map(|point| (point.x, point.y)));
        self.dots(points);
    }

    pub(in crate::report) fn dots(&mut self, points: Vec<Point>) {
        self.points.extend(points);
        // No dot may cover a label.
        self.points.sort_by_key(|point| point.label.is_some());
    }

    fn draw(&mut self, style: &'static str, ink: Ink, at: impl IntoIterator<Item = (f64, f64)>) {
        let mut path = Path::default();
        at.into_iter().for_each(|(x, y)| path.to(self.x.place(x), self.y.place(y)));
        self.shape(style, ink, path, String::new());
    }

    /// `style` is a class of the style sheet. `tip`, unless it is empty, shows on hover.
    pub(in crate::report) fn shape(
        &mut self,
        style: &'static str,
        ink: Ink,
        path: Path,
        tip: String,
    ) {
        if !path.0.is_empty() {
            self.shapes.push(Shape { style, ink, path: path.0, tip });
        }
    }

    pub(in crate::report) fn rule(&mut self, y: f64, label: String) {
        self.rules.push((self.y.place(y), label));
    }

    pub(in crate::report) fn shade(&mut self, from: f64, to: f64) {
        self.shades.push(self.stretch(from, to, String::new()));
    }

    pub(in crate::report) fn probe(&mut self, from: f64, to: f64, tip: String) {
        self.probes.push(self.stretch(from, to, tip));
    }

    fn stretch(&self, from: f64, to: f64, tip: String) -> Stretch {
        let (from, to) = (self.x.place(from), self.x.place(to));
        Stretch { from, width: Share((to.0 - from.0).max(0.0)), tip }
    }

    /// The pixels that the labels of `y` need.
    pub(in crate::report) fn margin(&self) -> usize {
        let letters = self.y.ticks.iter().map(|(_, label)| label.chars().count()).max();
        (letters.unwrap_or(0) * LETTER_PX + 8).max(44)
    }

    /// About the bytes that it adds to a page.
    pub(in crate::report) fn bytes(&self) -> usize {
        self.shapes.iter().map(|shape| 50 + shape.path.len() + shape.tip.len()).sum()
    }
}
