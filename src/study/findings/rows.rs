//! Findings as a table, with one row for each point.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, RecordBatch, StringArray, UInt64Array};

use super::{Findings, Point, Reading};

/// The figures that are counts, and have no range.
const COUNTS: [&str; 2] = ["jobs", "rejected"];
/// The most rows that one is said to be tied with.
const MOST_TIES: usize = 20;

impl Findings {
    /// Each point's settings and figures. With replicas, each figure is followed by its `low_` and
    /// `high_`, and a sweep says which of its rows, counted from 1, are tied in their waits.
    pub fn rows(&self) -> RecordBatch {
        let (points, mut columns) = (&self.points, Vec::<(String, ArrayRef)>::new());
        let mut add = |name: &str, column: ArrayRef| columns.push((name.to_owned(), column));
        let marks_ties = self.replicas > 1 && self.answer.is_none();
        if marks_ties || points.is_empty() {
            add("row", Arc::new(UInt64Array::from_iter_values(1..=points.len() as u64)));
        }
        for name in names(points.iter().flat_map(|point| &point.settings)) {
            let labels = || points.iter().map(|point| point.setting(name));
            if labels().flatten().all(|label| label.number().is_some()) {
                add(name, Arc::new(Float64Array::from_iter(labels().map(|it| it?.number()))));
            } else {
                add(
                    name,
                    Arc::new(StringArray::from_iter(
                        labels().map(|it| it.map(ToString::to_string)),
                    )),
                );
            }
        }
        for name in names(points.iter().flat_map(|point| &point.figures)) {
            let readings = || points.iter().map(|point| point.reading(name));
            if COUNTS.contains(&name) {
                add(
                    name,
                    Arc::new(UInt64Array::from_iter(readings().map(|it| Some(it?.high as u64)))),
                );
                continue;
            }
            let reals = |part: fn(Reading) -> f64| -> ArrayRef {
                Arc::new(Float64Array::from_iter(readings().map(|reading| reading.map(part))))
            };
            add(name, reals(|reading| reading.value));
            if self.replicas > 1 {
                add(&format!("low_{name}"), reals(|reading| reading.low));
                add(&format!("high_{name}"), reals(|reading| reading.high));
            }
        }
        for figure in ["mean_wait", "p95_wait"].into_iter().filter(|_| marks_ties) {
            let ties =
                (0..points.len()).map(|place| listed(&self.ties(place, &format!("{figure}_s"))));
            add(&format!("tied_on_{figure}"), Arc::new(StringArray::from_iter(ties)));
        }
        if let Some(answer) = &self.answer {
            add("meets", Arc::new(BooleanArray::from_iter(points.iter().map(|point| point.meets))));
            let figure = answer.targets.first().map(|target| target.figure.to_string());
            let frontier = self.frontier(&figure.unwrap_or_default());
            if !frontier.is_empty() {
                let on_it = (0..points.len()).map(|place| Some(frontier.contains(&place)));
                add("on_frontier", Arc::new(BooleanArray::from_iter(on_it)));
            }
        }
        if points.iter().any(|point| point.result.is_some()) {
            add(
                "result",
                Arc::new(StringArray::from_iter(
                    points.iter().map(|it: &Point| it.result.as_ref()),
                )),
            );
        }
        let columns = columns.into_iter().map(|(name, column)| (name, column, true));
        RecordBatch::try_from_iter_with_nullable(columns).expect("each has a value for each point")
    }
}

/// Each name once, in order of first appearance.
fn names<'a, T: 'a>(named: impl Iterator<Item = &'a (String, T)>) -> Vec<&'a str> {
    let mut names = Vec::new();
    for (name, _) in named {
        if !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    names
}

fn listed(places: &[usize]) -> Option<String> {
    let rows = places.iter().take(MOST_TIES).map(|place| (place + 1).to_string());
    let more = (places.len() > MOST_TIES).then(|| "...".to_owned());
    (!places.is_empty()).then(|| rows.chain(more).collect::<Vec<_>>().join(", "))
}
