//! What a sweep or a plan found.

mod curves;
mod names;

use self::curves::{Curves, rejected};
use super::opening;
use crate::report::chart::{Cell, Figure, Ink, Table};
use crate::report::page::{Kind, Part, Section, Verdict};
use crate::report::words;
use crate::study::{Findings, Point};

/// The points that the table lists: a sweep's first, or those of a plan around its answer.
const SWEEP_ROWS: usize = 60;
const PLAN_ROWS: usize = 9;
const CHARTS: usize = 6;
/// What is charted besides a plan's targets.
const SWEEP_FIGURES: [&str; 3] = ["mean_wait_s", "p95_wait_s", "utilization_pct"];

/// Adds its answer and its trust note to the opening, and a section. `name` tells several apart.
pub(in crate::report) fn add(part: &mut Part, name: Option<&str>, findings: &Findings) {
    let kind = if findings.answer.is_some() { "Capacity plan" } else { "Sweep" };
    let title = name.map_or(kind.to_owned(), |name| format!("{kind}: {}", words::name(name)));
    let targets = findings.answer.as_ref().map_or(&[][..], |answer| &answer.targets);
    let mut section = Section::new(&title);
    if let Some(answer) = &findings.answer {
        let text = names::plain(&answer.text, targets);
        let points = answer.caveats.iter().map(|caveat| names::plain(caveat, targets)).collect();
        section.lead.extend(text.split_inclusive(". ").next().map(|first| first.trim().to_owned()));
        part.verdicts.push(Verdict { kind: Kind::Answer, heading: title.clone(), text, points });
    } else {
        section.lead.extend(spread(findings));
        part.lead.extend(part.lead.is_empty().then(|| section.lead.join(" ")));
    }
    let trust = match &findings.trust {
        Some(trust) => opening::verdict(
            format!("As a check, the log was replayed on {}", words::name(&trust.machine)),
            &trust.fidelity,
        ),
        None => Verdict {
            kind: Kind::Doubt,
            heading: format!("{title} is unchecked"),
            text: "The log's own machine is unknown, so no replay could be set beside it."
                .to_owned(),
            points: Vec::new(),
        },
    };
    if part.verdicts.iter().all(|said| said.text != trust.text) {
        part.verdicts.push(trust);
    }

    let mut figures: Vec<_> = targets.iter().map(|it| (it.figure.to_string(), Some(it))).collect();
    let asked = findings.points.first().into_iter().flat_map(|point| &point.figures);
    let asked = asked.map(|(name, _)| name.as_str()).skip_while(|&name| name != "utilization_pct");
    for name in SWEEP_FIGURES.into_iter().filter(|_| targets.is_empty()).chain(asked) {
        let wanted = targets.is_empty() || figures.len() % 2 == 1;
        if wanted && figures.iter().all(|(known, _)| known != name) {
            figures.push((name.to_owned(), None));
        }
    }
    if let Some(frontier) = curves::frontier(findings, &figures[0].0, figures[0].1) {
        section.figures.extend(curves::by_ownership(findings).into_iter().chain([frontier]));
    } else if let Some(curves) = Curves::of(findings) {
        let charts = figures.iter().filter_map(|(name, target)| curves.figure(name, *target));
        section.figures.extend(charts.take(CHARTS));
    }
    let hollow = match findings.answer {
        _ if section.figures.is_empty() => None,
        Some(_) => Some("Each dot is a replay, and a hollow one misses the target."),
        None => findings
            .points
            .iter()
            .find_map(rejected)
            .map(|_| "At a hollow dot, some jobs could not run."),
    };
    section.lead.extend(hollow.map(str::to_owned));
    if findings.replicas > 1 {
        let count = findings.replicas;
        section.lead.push(format!(
            "Ranges are over {count} replicas, and a difference inside them may be chance."
        ));
    }
    section.figures.push(table(findings, &figures[0].0));
    let notes = findings.warnings.iter().chain(&findings.assumptions);
    section.notes = notes.take(20).map(|note| words::sentence(note)).collect();
    part.add(section);
}

/// The best and the worst of the scenarios that ran the most jobs.
fn spread(findings: &Findings) -> Option<String> {
    let lost = |point: &Point| rejected(point).unwrap_or(0.0);
    let fewest = findings.points.iter().map(lost).reduce(f64::min)?;
    let fair = findings.points.iter().filter(|point| lost(point) == fewest);
    let mut fair: Vec<_> =
        fair.filter_map(|point| Some((point.value("mean_wait_s")?, point))).collect();
    fair.sort_by(|a, b| a.0.total_cmp(&b.0));
    let say = |&(wait, point): &(f64, &Point)| {
        format!("{} ({})", words::duration(wait), names::place(point, &findings.axes))
    };
    let [best, .., worst] = &fair[..] else { return None };
    let which = if fair.len() < findings.points.len() { " that ran the most jobs" } else { "" };
    Some(format!(
        "Over the {} scenarios{which}, the mean wait runs from {} to {}.",
        fair.len(),
        say(best),
        say(worst)
    ))
}

fn table(findings: &Findings, name: &str) -> Figure {
    let (all, answer) = (findings.points.len(), findings.answer.as_ref().map(|it| it.point));
    let (title, shown) = listed(findings, name);
    let points: Vec<_> = shown.iter().map(|&place| &findings.points[place]).collect();
    let other = if name.starts_with("mean_") { "p95_wait_s" } else { "mean_wait_s" };
    let others = [other, "utilization_pct", "total_cost", "rejected"].into_iter();
    let varies =
        |&other: &&str| other != name && points.iter().any(|it| it.value(other) > Some(0.0));
    let others: Vec<_> = others.filter(varies).collect();
    let ranged = findings.replicas > 1;

    let mut headings = vec!["Scenario".to_owned(), words::capital(&names::figure(name))];
    headings.extend(ranged.then(|| "Range".to_owned()));
    headings.extend(others.iter().map(|other| words::capital(&names::figure(other))));
    headings.extend(answer.map(|_| "Target").or(ranged.then_some("Tied with")).map(str::to_owned));
    let mut table = Table::new(headings);
    for (place, point) in shown.iter().copied().zip(points) {
        let at = Some(names::place(point, &findings.axes)).filter(|at| !at.is_empty());
        let at = at.unwrap_or_else(|| "as given".to_owned());
        let known = |text: Option<String>| Cell::from(text.unwrap_or(words::UNKNOWN.to_owned()));
        let ink = if point.meets == Some(false) { Ink::Other } else { Ink::of(0) };
        let reading = point.reading(name);
        let mut cells = vec![reading.map_or(known(None), |reading| {
            let tip = format!("{at}\n{}", names::reading(name, reading));
            Cell::bar(names::value(name, reading.value), reading.value, ink, tip)
        })];
        let range = reading.map(|it| [it.low, it.high].map(|end| names::value(name, end)));
        let range =
            range.map(|[low, high]| if low == high { low } else { format!("{low} to {high}") });
        cells.extend(ranged.then(|| known(range)));
        cells.extend(
            others.iter().map(|other| known(point.value(other).map(|it| names::value(other, it)))),
        );
        let verdict = match point.meets {
            _ if answer == Some(place) => Some("met: the answer".to_owned()),
            Some(meets) => Some(if meets { "met" } else { "missed" }.to_owned()),
            None => ranged.then(|| tied(&findings.ties(place, name))),
        };
        cells.extend(verdict.map(Cell::from));
        let numbered = ranged && answer.is_none();
        table.row(if numbered { format!("{}. {at}", place + 1) } else { at }, cells);
    }
    let cut = (shown.len() < all)
        .then(|| format!("{} of {all}; the Parquet file has them all.", shown.len()));
    Figure::new(title, table).caption(cut.unwrap_or_default())
}

/// The title of the table, and the places of its points.
fn listed(findings: &Findings, name: &str) -> (&'static str, Vec<usize>) {
    let all = 0..findings.points.len();
    let Some(answer) = &findings.answer else {
        return ("Every scenario", all.take(SWEEP_ROWS).collect());
    };
    let frontier = findings.frontier(name);
    let (title, mut places) = match frontier.is_empty() {
        true => ("Around the answer", all.collect()),
        false => ("What shorter waits cost", frontier),
    };
    // A second target can keep the answer off the frontier of the first.
    let at = places.iter().position(|&place| place == answer.point).unwrap_or_else(|| {
        places.insert(0, answer.point);
        0
    });
    let first = at.saturating_sub(PLAN_ROWS / 2).min(places.len().saturating_sub(PLAN_ROWS));
    (title, places.into_iter().skip(first).take(PLAN_ROWS).collect())
}

/// The first few of `places`, counted from 1.
fn tied(places: &[usize]) -> String {
    if places.is_empty() {
        return "none".to_owned();
    }
    let numbers = places.iter().take(4).map(|place| (place + 1).to_string());
    Vec::from_iter(numbers.chain(places.get(4).map(|_| "…".to_owned()))).join(", ")
}
