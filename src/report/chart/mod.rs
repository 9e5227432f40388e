//! Figures: what `templates/` turns into SVG and tables. Nothing here knows about jobs.
//!
//! Text is placed by percentages and only the marks are stretched, so that a chart fills any width
//! with letters of the same size, and with no script.

mod axis;
mod plot;
mod table;

use std::fmt;

pub(super) use axis::Axis;
pub(super) use plot::{Path, Plot, Point, Step};
pub(super) use table::{Cell, Table};

/// One chart or table, with what is said around it.
pub(super) struct Figure {
    pub title: String,
    pub legend: Vec<Key>,
    pub body: Body,
    /// How to read it. It may be empty.
    pub caption: String,
    /// Whether it can share a line with another.
    pub narrow: bool,
}

pub(super) enum Body {
    Plot(Box<Plot>),
    Table(Table),
}

/// One entry of a legend.
#[derive(Clone)]
pub(super) struct Key {
    pub name: String,
    pub ink: Ink,
    /// Whether it stands for a line, whose dashes tell it apart without colour.
    pub line: bool,
}

/// A colour of the style sheet. It displays as its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ink {
    /// One of [`Ink::KINDS`] colours from Okabe and Ito's set, which colour-blind people tell apart.
    Kind(usize),
    /// One of [`Ink::LEVELS`] shades of one hue, from light to dark.
    Level(usize),
    /// Grey, for the rest.
    Other,
}

/// A place along an axis, from 0 to 1. It displays as a percentage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Share(pub f64);

impl Figure {
    pub(super) fn new(title: impl Into<String>, body: impl Into<Body>) -> Self {
        let (legend, caption) = Default::default();
        Self { title: title.into(), legend, body: body.into(), caption, narrow: false }
    }

    /// A legend of one entry would only repeat the title, and is left out.
    pub(super) fn legend(mut self, keys: impl IntoIterator<Item = Key>) -> Self {
        self.legend = Some(Vec::from_iter(keys)).filter(|keys| keys.len() > 1).unwrap_or_default();
        self
    }

    pub(super) fn caption(self, caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), ..self }
    }

    pub(super) fn narrow(self) -> Self {
        Self { narrow: true, ..self }
    }
}

impl From<Plot> for Body {
    fn from(plot: Plot) -> Self {
        Self::Plot(Box::new(plot))
    }
}

impl From<Table> for Body {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

impl Key {
    pub(super) fn block(name: impl Into<String>, ink: Ink) -> Self {
        Self { name: name.into(), ink, line: false }
    }

    pub(super) fn line(name: impl Into<String>, ink: Ink) -> Self {
        Self { name: name.into(), ink, line: true }
    }
}

impl Ink {
    pub(super) const KINDS: usize = 6;
    pub(super) const LEVELS: usize = 5;

    /// The colour of the thing at `rank`, which is grey once colours have run out.
    pub(super) fn of(rank: usize) -> Self {
        if rank < Self::KINDS { Self::Kind(rank) } else { Self::Other }
    }
}

impl fmt::Display for Ink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kind(rank) => write!(f, "k{rank}"),
            Self::Level(level) => write!(f, "h{level}"),
            Self::Other => f.write_str("other"),
        }
    }
}

impl Share {
    /// From the top, as SVG counts.
    pub(super) fn down(&self) -> Self {
        Self(1.0 - self.0)
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", (self.0 * 1e5).round() / 1e3)
    }
}
