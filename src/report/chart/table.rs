//! Tables, in which a column of numbers can also be a bar chart.

use askama::Template;

use super::{Ink, Share};

#[derive(Template)]
#[template(path = "table.html", whitespace = "minimize")]
pub(in crate::report) struct Table {
    /// The heading of the rows' names, and then one for each cell.
    headings: Vec<String>,
    groups: Vec<Group>,
}

/// Lines that share a name, such as a queue as observed and as replayed.
struct Group {
    name: String,
    lines: Vec<Vec<Cell>>,
}

pub(in crate::report) struct Cell {
    text: String,
    bar: Option<Bar>,
}

struct Bar {
    value: f64,
    ink: Ink,
    tip: String,
}

impl Table {
    pub(in crate::report) fn new<S: Into<String>>(headings: impl IntoIterator<Item = S>) -> Self {
        Self { headings: headings.into_iter().map(Into::into).collect(), groups: Vec::new() }
    }

    pub(in crate::report) fn row(&mut self, name: impl Into<String>, cells: Vec<Cell>) {
        self.group(name, vec![cells]);
    }

    pub(in crate::report) fn group(&mut self, name: impl Into<String>, lines: Vec<Vec<Cell>>) {
        self.groups.push(Group { name: name.into(), lines });
    }

    /// The bars of the cell at `place` in each line.
    fn bars(&self, place: usize) -> impl Iterator<Item = &Bar> {
        let lines = self.groups.iter().flat_map(|group| &group.lines);
        lines.filter_map(move |line| line.get(place)?.bar.as_ref())
    }

    fn has_bars(&self, place: usize) -> bool {
        self.bars(place).next().is_some()
    }

    /// All bars of a table are to one scale. One that is not nothing stays visible.
    fn length(&self, bar: &Bar) -> Share {
        let all = (0..self.headings.len()).flat_map(|place| self.bars(place));
        let longest = all.map(|bar| bar.value).fold(0.0, f64::max);
        Share(if bar.value > 0.0 { (bar.value / longest).max(0.008) } else { 0.0 })
    }
}

impl Cell {
    /// `text`, beside a bar as long as `value`.
    pub(in crate::report) fn bar(text: String, value: f64, ink: Ink, tip: String) -> Self {
        Self { text, bar: Some(Bar { value, ink, tip }) }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, bar: None }
    }
}
