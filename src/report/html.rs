//! Which sections a page has, and in which order.

use jiff::tz::TimeZone;

use super::accounts::{Statement, StatementPart};
use super::cluster::ClusterView;
use super::dataset::ReportDataset;
use super::page::{HtmlPage, PagePart, PageSection};
use super::schedule::ScheduleOptions;
use super::sections::{
    causes, cost, mix, opening, owners, partitions, periods, scenarios, schedule, sweep_results,
    timelines, usage, waits,
};
use super::{ReportInputs, Result, notes, words};
use crate::analysis::{EarlierPeriod, Parameters};

/// The most clusters that one page shows.
const MAX_CLUSTERS: usize = 8;
/// The bytes that all of a page's pictures of the schedule may take.
const PICTURE_BYTES: usize = 2_400_000;

/// How to make the page.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Its heading. By default, one with the name of the cluster.
    pub title: Option<String>,
    /// Its picture of the schedule.
    pub schedule: ScheduleOptions,
    /// Prices and watts, as `chargeback` and `energy` take them. With no price here or in the
    /// scope's rates, nothing is charged.
    pub parameters: Parameters,
    /// What its period is compared with.
    pub against: EarlierPeriod,
}

impl Report {
    /// The picture of the schedule as a file of its own: of the log, or else of the first replay.
    pub fn svg(&self, inputs: &ReportInputs) -> Result<String> {
        self.schedule.svg(inputs, self.title.as_deref())
    }

    /// The page, of less than 5 MB. The same inputs always give the same text.
    pub fn html(&self, inputs: &ReportInputs) -> Result<String> {
        let mut clusters = ClusterView::all(inputs)?;
        let zone = inputs.zone.clone().unwrap_or(TimeZone::UTC);
        let title = self.title.as_ref().map(|title| words::clip(title, 200));
        let (title, first) = (title.unwrap_or_else(|| title_of(inputs)), inputs.schedules().next());
        let mut page = HtmlPage::new(first.into_iter().fold(title, with_filter), &zone);
        let shown = &clusters[..clusters.len().min(MAX_CLUSTERS)];
        let (statement, sections) =
            first.map(|first| self.query(first, shown)).transpose()?.unzip();
        let mut sections = sections.into_iter().flatten();
        page.subtitle = subtitle(inputs, &clusters, &zone);
        page.notes = notes::of(inputs, &clusters);
        page.notes.extend(statement.iter().flat_map(|statement| statement.notes.clone()));
        if clusters.len() > MAX_CLUSTERS {
            let all = clusters.len();
            page.notes
                .push(format!("Only the {MAX_CLUSTERS} busiest of {all} clusters are shown."));
            clusters.truncate(MAX_CLUSTERS);
        }

        let with_part =
            |cluster| Some((cluster, ClusterView::part_of(cluster, statement.as_ref()?)));
        let clusters = Vec::from_iter(clusters.iter().filter_map(with_part));

        // Plans, sweeps and bills go before the history, since decisions rest on them.
        let mut main_part = match &clusters[..] {
            [(only, accounts)] => opening::open(only, accounts),
            _ => PagePart::default(),
        };
        if clusters.is_empty() && inputs.schedules().next().is_some() {
            main_part.lead.push("There are no jobs to report on.".to_owned());
        }
        for (name, results) in &inputs.sweep_results {
            let same_kind = inputs
                .sweep_results
                .iter()
                .filter(|it| it.1.answer.is_some() == results.answer.is_some());
            sweep_results::add(&mut main_part, (same_kind.count() > 1).then_some(name), results);
        }
        for (name, bill) in &inputs.costs {
            cost::add(&mut main_part, (inputs.costs.len() > 1).then_some(name), bill, &zone);
        }
        if let [(only, accounts)] = &clusters[..]
            && let Some(sections) = sections.next()
        {
            add_cluster_sections(only, accounts, sections, &mut main_part)?;
        }
        page.parts.extend(
            (clusters.len() < 2 || !main_part.sections.is_empty() || !main_part.lead.is_empty())
                .then_some(main_part),
        );
        for ((cluster, accounts), sections) in clusters.iter().zip(sections) {
            let name = cluster.name().map(|name| format!("Cluster {}", words::name(name)));
            let mut part = opening::open(cluster, accounts);
            part.heading = Some(name.unwrap_or("Jobs that name no cluster".to_owned()));
            add_cluster_sections(cluster, accounts, sections, &mut part)?;
            page.parts.push(part);
        }
        page.finish()
    }

    /// The statement of the `first` dataset, and the sections of each cluster that need no statement.
    fn query(
        &self,
        first: &ReportDataset,
        clusters: &[ClusterView],
    ) -> Result<(Statement, Vec<QueriedSections>)> {
        let picture_bytes = PICTURE_BYTES / clusters.len().max(1);
        let sections = |cluster| -> Result<_> {
            Ok(QueriedSections {
                timelines: timelines::section(cluster)?,
                partitions: partitions::section(cluster)?,
                waits: waits::section(cluster)?,
                causes: causes::section(cluster)?,
                mix: mix::section(cluster)?,
                schedule: schedule::section(cluster, &self.schedule, picture_bytes)?,
            })
        };
        let (statement, sections) = first.beside(
            || Statement::of(first, self, None),
            || clusters.iter().map(sections).collect::<Result<_>>(),
        );
        Ok((statement?, sections?))
    }
}

/// The sections of one cluster that have queries of their own.
struct QueriedSections {
    timelines: PageSection,
    partitions: PageSection,
    waits: PageSection,
    causes: PageSection,
    mix: PageSection,
    schedule: PageSection,
}

/// Runs those queries of a page that do not depend on what else it shows, or on its settings. The
/// datasets keep the answers.
pub(crate) fn query_ahead(inputs: &ReportInputs) -> Result<()> {
    for cluster in ClusterView::all(inputs)?.iter().take(MAX_CLUSTERS) {
        waits::section(cluster)?;
        mix::section(cluster)?;
    }
    Ok(())
}

fn add_cluster_sections(
    cluster: &ClusterView,
    accounts: &StatementPart,
    sections: QueriedSections,
    part: &mut PagePart,
) -> Result<()> {
    part.add(scenarios::section(cluster));
    part.add(sections.timelines);
    let (color, mut shares) = (cluster.first().color, Default::default());
    if accounts.intervals().len() > 1 {
        shares = cluster.utilization_by(accounts.statement.interval)?;
    }
    part.add(periods::against(accounts, cluster.utilization_compared(accounts)?));
    part.add(periods::by_interval(accounts, &shares));
    part.add(owners::units(accounts, color));
    part.add(owners::charges(accounts, color));
    part.add(owners::energy(accounts, color));
    part.add(sections.partitions);
    part.add(sections.waits);
    part.add(sections.causes);
    part.add(sections.mix);
    part.add(usage::top(accounts, color, usage::TOP));
    part.add(usage::waste(accounts, color));
    part.add(sections.schedule);
    Ok(())
}

/// `title`, and the condition that the jobs had to pass.
pub(super) fn with_filter(title: String, dataset: &ReportDataset) -> String {
    match dataset.filter() {
        Some(filter) => format!("{title}, where {}", words::clip(&filter, 120)),
        None => title,
    }
}

pub(super) fn title_of(inputs: &ReportInputs) -> String {
    let cluster = inputs.schedules().next().and_then(|first| first.only_cluster());
    cluster.map_or("Cluster report".to_owned(), |name| {
        format!("Cluster report: {}", words::name(name))
    })
}

/// The period, and the files that it was read from.
fn subtitle(inputs: &ReportInputs, clusters: &[ClusterView], zone: &TimeZone) -> String {
    let bound = |column| clusters.iter().filter_map(move |it| it.first().summary.time(column));
    let span = bound("from_time").min().zip(bound("to_time").max());
    let files: Vec<_> = inputs.observed.iter().flat_map(|log| log.files()).collect();
    let files = match files[..] {
        [] | ["-"] => None,
        [_] | [_, _] => Some(words::list(&Vec::from_iter(files.into_iter().map(words::name)))),
        _ => Some(words::count(files.len() as f64, "file")),
    };
    let period = span.map(|(from, to)| words::period(from, to, zone));
    Vec::from_iter(period.into_iter().chain(files.map(|files| format!("from {files}")))).join(", ")
}
