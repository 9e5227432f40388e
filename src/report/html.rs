//! Which sections a page has, and in which order.

use jiff::tz::TimeZone;

use super::machine::Machine;
use super::page::{Page, Part};
use super::sections::{self, causes, cost, findings, mix, opening, timelines, usage, waits};
use super::{Result, Schedule, notes, words};
use crate::study::Evidence;

/// What every page and picture says in its first lines, by which a later run knows it as its own.
pub const MARK: &str = "Written by jobcast";
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The clusters that one page tells of.
const CLUSTERS: usize = 8;
/// What the pictures of the schedule may take of a page, together.
const PICTURE_BYTES: usize = 2_400_000;

/// How to make the page.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Its heading. By default, one with the name of the cluster.
    pub title: Option<String>,
    /// Its picture of the schedule.
    pub schedule: Schedule,
}

impl Report {
    /// The page, of less than 5 MB. The same evidence always gives the same text.
    pub fn html(&self, evidence: &Evidence) -> Result<String> {
        let mut machines = Machine::all(evidence)?;
        let zone = evidence.zone.clone().unwrap_or(TimeZone::UTC);
        let title = self.title.as_ref().map(|title| words::clip(title, 200));
        let mut page = Page::new(title.unwrap_or_else(|| title_of(evidence)));
        page.subtitle = subtitle(evidence, &machines, &zone);
        page.notes = notes::of(evidence, &machines);
        page.footer = format!("Made by jobcast {VERSION}. Times are in {}.", words::zone(&zone));
        if machines.len() > CLUSTERS {
            let all = machines.len();
            page.notes.push(format!("Only the {CLUSTERS} busiest of {all} clusters are shown."));
            machines.truncate(CLUSTERS);
        }

        // What was worked out goes before what happened, since a decision rests on it.
        let mut whole = match &machines[..] {
            [only] => opening::open(only)?,
            _ => Part::default(),
        };
        if machines.is_empty() && evidence.schedules().next().is_some() {
            whole.lead.push("There are no jobs to report on.".to_owned());
        }
        for (name, found) in &evidence.findings {
            let alike = evidence
                .findings
                .iter()
                .filter(|it| it.1.answer.is_some() == found.answer.is_some());
            findings::add(&mut whole, (alike.count() > 1).then_some(name), found);
        }
        for (name, bill) in &evidence.costs {
            cost::add(&mut whole, (evidence.costs.len() > 1).then_some(name), bill, &zone);
        }
        if let [only] = &machines[..] {
            self.describe(only, &mut whole, PICTURE_BYTES)?;
        }
        page.parts.extend(
            (machines.len() < 2 || !whole.sections.is_empty() || !whole.lead.is_empty())
                .then_some(whole),
        );
        for machine in machines.iter().filter(|_| machines.len() > 1) {
            let name = machine.cluster().map(|name| format!("Cluster {}", words::name(name)));
            let mut part = opening::open(machine)?;
            part.heading = Some(name.unwrap_or("Jobs that name no cluster".to_owned()));
            self.describe(machine, &mut part, PICTURE_BYTES / machines.len())?;
            page.parts.push(part);
        }
        page.finish()
    }

    fn describe(&self, machine: &Machine, part: &mut Part, picture_bytes: usize) -> Result<()> {
        part.add(sections::side_by_side(machine));
        part.add(timelines::section(machine)?);
        part.add(waits::section(machine)?);
        part.add(causes::section(machine)?);
        part.add(mix::section(machine)?);
        part.add(usage::top(machine)?);
        part.add(usage::waste(machine)?);
        part.add(sections::schedule(machine, &self.schedule, picture_bytes)?);
        Ok(())
    }
}

fn title_of(evidence: &Evidence) -> String {
    let cluster = evidence.schedules().next().and_then(|first| first.only_cluster());
    cluster.map_or("Cluster report".to_owned(), |name| {
        format!("Cluster report: {}", words::name(name))
    })
}

/// The period, and the files that it was read from.
fn subtitle(evidence: &Evidence, machines: &[Machine], zone: &TimeZone) -> String {
    let bound = |column| machines.iter().filter_map(move |it| it.first().summary.time(column));
    let span = bound("from_time").min().zip(bound("to_time").max());
    let files: Vec<_> = evidence.observed.iter().flat_map(|log| log.files()).collect();
    let files = match files[..] {
        [] | ["-"] => None,
        [_] | [_, _] => Some(words::list(&Vec::from_iter(files.into_iter().map(words::name)))),
        _ => Some(words::count(files.len() as f64, "file")),
    };
    let period = span.map(|(from, to)| words::period(from, to, zone));
    Vec::from_iter(period.into_iter().chain(files.map(|files| format!("from {files}")))).join(", ")
}
