//! The first sentences and figures: what ran, how it fared, and how far to trust the replay.

use crate::report::machine::{Machine, Series};
use crate::report::page::{Kind, Part, Tile, Verdict};
use crate::report::{Result, words};
use crate::study::Fidelity;

pub(in crate::report) fn open(machine: &Machine) -> Result<Part> {
    let first = machine.first();
    let footprint = machine.footprint()?;
    let users = footprint.iter().filter_map(|row| row.text("user_name"));
    let users = users.collect::<foldhash::HashSet<_>>().len();
    let sentences = [ran(first, users), used(first), waited(first)].into_iter().flatten();
    let lead = vec![Vec::from_iter(sentences).join(" ")];

    let named = machine.replays() > 1;
    let verdicts = machine.series.iter().filter_map(|series| {
        let replay = series.subject.replay()?;
        let cores = words::count(series.summary.amount("capacity_cores"), "core");
        let what =
            if named { format!("The replay {}", series.name) } else { "The replay".to_owned() };
        let heading = format!("{what}, on {cores} under the {} policy", replay.scenario.policy);
        Some(verdict(heading, &replay.fidelity))
    });
    Ok(Part { lead, tiles: tiles(machine), verdicts: verdicts.collect(), ..Part::default() })
}

/// How far to trust a replay, in the page's units and without the terminal's statistics.
pub(super) fn verdict(heading: String, fidelity: &Fidelity) -> Verdict {
    let (text, causes) = match fidelity {
        Fidelity::Compared {
            simulated_s,
            observed_s,
            from_arrival,
            close,
            own_machine,
            causes,
            ..
        } => {
            let since = if *from_arrival { " from eligibility" } else { "" };
            let [simulated, observed] = [*simulated_s, *observed_s].map(words::duration);
            let waits = format!("mean wait{since} is {simulated}, against {observed} observed");
            let unless = if *own_machine { "Do" } else { "If this is the log's own machine, do" };
            let text = match close {
                true => format!(
                    "Its {waits}, which is within a factor of two. Trust its totals and trends, \
                     not the start of any one job."
                ),
                false => {
                    format!("{unless} not trust this replay's waits: its {waits}. Likely causes:")
                }
            };
            (text, if *close { &[][..] } else { causes })
        }
        other => (words::sentence(&other.to_string()), &[][..]),
    };
    let points = causes.iter().map(|cause| words::sentence(cause)).collect();
    Verdict {
        kind: if fidelity.is_warning() { Kind::Doubt } else { Kind::Trust },
        heading,
        text,
        points,
    }
}

fn ran(Series { summary, subject, .. }: &Series, users: usize) -> Option<String> {
    let jobs = words::count(summary.amount("jobs"), "job");
    let Some((from, to)) = summary.time("from_time").zip(summary.time("to_time")) else {
        return Some("No job started.".to_owned());
    };
    let machine = if subject.replay().is_some() { "simulated machine" } else { "machine" };
    let users = (users > 0).then(|| format!(" for {}", words::count(users as f64, "user")));
    Some(format!(
        "From {} ({}), the {machine} ran {jobs}{}.",
        words::period(from, to, &subject.zone()),
        summary.shown("makespan_s", words::duration),
        users.unwrap_or_default(),
    ))
}

fn used(Series { summary, .. }: &Series) -> Option<String> {
    let hours = words::large(summary.number("core_hours")?);
    let Some(share) = summary.number("utilization_pct").map(words::percent) else {
        return Some(format!("They held {hours} core-hours."));
    };
    let cores = words::count(summary.amount("capacity_cores"), "core");
    Some(match summary.flag("capacity_inferred") {
        true => format!(
            "They held {hours} core-hours: on average {share} of the {cores} in use at the peak."
        ),
        false => format!("They held {hours} core-hours, which kept {share} of its {cores} busy."),
    })
}

fn waited(Series { summary, .. }: &Series) -> Option<String> {
    let [median, most] = [summary.number("p50_wait_s")?, summary.number("p95_wait_s")?];
    let within = |seconds: f64| match seconds {
        0.0 => "at once".to_owned(),
        _ => format!("within {}", words::duration(seconds)),
    };
    (summary.amount("mean_wait_s") > 0.0).then(|| match most {
        0.0 => "At least 95% of the jobs started at once.".to_owned(),
        _ => format!("Half of the jobs started {}, and 95% {}.", within(median), within(most)),
    })
}

fn tiles(machine: &Machine) -> Vec<Tile> {
    let summary = &machine.first().summary;
    let beside = match &machine.series[..] {
        [log, replay] if log.subject.replay().is_none() => Some(&replay.summary),
        _ => None,
    };
    let tile = |name, column, words: fn(f64) -> String, aside: Option<String>| {
        let value = words(summary.number(column)?);
        Some(Tile { name, value, aside: aside.unwrap_or_default() })
    };
    let compared = |name, column, words: fn(f64) -> String| {
        let replayed = beside.and_then(|replay| replay.number(column));
        tile(name, column, words, replayed.map(|value| format!("{} simulated", words(value))))
    };
    let more = |column, words: fn(f64) -> String, what: &str| {
        let amount = summary.number(column).filter(|&amount| amount > 0.0);
        amount.map(|amount| format!("{} {what}", words(amount)))
    };
    let short = |value: f64| words::large(value).replace(" million", "M").replace(" billion", "bn");
    let unrun = more("never_started", short, "more never started");
    let utilisation =
        if summary.flag("capacity_inferred") { "Utilisation, of peak" } else { "Utilisation" };
    let waits = [
        ("Median wait", "p50_wait_s"),
        ("Mean wait", "mean_wait_s"),
        ("95% started within", "p95_wait_s"),
    ];
    let waits = waits.map(|(name, column)| compared(name, column, words::duration));
    let tiles = [
        tile("Jobs", "jobs", short, unrun.or(more("live", short, "more unfinished"))),
        tile("Core-hours", "core_hours", short, more("gpu_hours", short, "GPU-hours")),
        compared(utilisation, "utilization_pct", words::percent),
    ];
    // A log that records no waits has none to show, though they count as zero.
    let waits = waits.into_iter().filter(|_| summary.amount("mean_wait_s") > 0.0);
    tiles.into_iter().chain(waits).flatten().collect()
}
