//! The page, as `templates/page.html` lays it out. All of its text is plain, and is escaped there.

use askama::Template;

use super::chart::{Body, Figure};
use super::html::VERSION;
use super::{MARK, Result};

/// A page is smaller than this, so that it can be mailed.
const MOST_BYTES: usize = 5_000_000;

#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
pub(super) struct Page {
    mark: &'static str,
    version: &'static str,
    pub title: String,
    pub subtitle: String,
    /// What was assumed or left out.
    pub notes: Vec<String>,
    pub parts: Vec<Part>,
    pub footer: String,
}

/// All that is said of one cluster.
#[derive(Default)]
pub(super) struct Part {
    pub heading: Option<String>,
    /// Paragraphs.
    pub lead: Vec<String>,
    pub tiles: Vec<Tile>,
    /// What plans recommend, and how far to trust the replays.
    pub verdicts: Vec<Verdict>,
    pub sections: Vec<Section>,
}

/// A headline figure.
pub(super) struct Tile {
    pub name: &'static str,
    pub value: String,
    pub aside: String,
}

/// Something that must not be missed.
pub(super) struct Verdict {
    pub kind: Kind,
    pub heading: String,
    pub text: String,
    pub points: Vec<String>,
}

/// In the order of the page: a reason to doubt an answer comes before that answer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Doubt,
    Answer,
    Trust,
}

impl Kind {
    fn class(self) -> &'static str {
        match self {
            Self::Doubt => "doubt",
            Self::Answer => "answer",
            Self::Trust => "trust",
        }
    }
}

pub(super) struct Section {
    pub title: String,
    /// Sentences that say what the figures show.
    pub lead: Vec<String>,
    pub figures: Vec<Figure>,
    /// What these figures alone assume.
    pub notes: Vec<String>,
}

impl Section {
    pub(super) fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), lead: Vec::new(), figures: Vec::new(), notes: Vec::new() }
    }

    fn has_pairs(&self) -> bool {
        self.figures.iter().filter(|figure| figure.narrow).count() > 1
    }
}

impl Part {
    /// A section with no figures has no data, and is left out.
    pub(super) fn add(&mut self, section: Section) {
        self.sections.extend(Some(section).filter(|section| !section.figures.is_empty()));
    }
}

impl Page {
    pub(super) fn new(title: String) -> Self {
        let (subtitle, notes, parts, footer) = Default::default();
        Self { mark: MARK, version: VERSION, title, subtitle, notes, parts, footer }
    }

    /// Each figure is bounded, but their number is not. The last ones go if they do not all fit.
    pub(super) fn finish(mut self) -> Result<String> {
        self.parts.iter_mut().for_each(|part| part.verdicts.sort_by_key(|verdict| verdict.kind));
        let html = self.render()?;
        if html.len() < MOST_BYTES {
            return Ok(html);
        }
        self.notes.push("The last charts are left out, to keep this page under 5 MB.".to_owned());
        loop {
            let html = self.render()?;
            if html.len() < MOST_BYTES {
                return Ok(html);
            } else if self.parts.last_mut().is_some_and(|part| part.sections.pop().is_none()) {
                self.parts.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_would_be_too_large_loses_its_end_and_says_so() {
        let section =
            |n| Section { lead: vec!["x".repeat(1 << 20)], ..Section::new(format!("S{n}.")) };
        let mut page = Page::new(String::new());
        page.parts.push(Part { sections: (1..=6).map(section).collect(), ..Part::default() });
        let html = page.finish().unwrap();
        assert!(html.len() < MOST_BYTES && html.contains("under 5 MB"));
        assert!(html.contains("S4.") && !html.contains("S5."));
    }
}
