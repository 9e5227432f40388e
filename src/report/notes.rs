//! What a page's figures assume and leave out.

use super::machine::Machine;
use super::words;
use crate::study::{Evidence, Sizing};

/// Of what was assumed in reading the logs, the commonest so many.
const ASSUMED: usize = 12;

pub(super) fn of(evidence: &Evidence, machines: &[Machine]) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(log) = &evidence.observed {
        if log.unread() > 0 {
            let records = words::count(log.unread() as f64, "record");
            notes.push(format!("{records} could not be read; the table \"rejects\" says why"));
        }
        let mut assumed = Vec::from_iter(log.assumed());
        assumed.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let times = |count: u64| {
            if count == 1 { "once".into() } else { words::count(count as f64, "time") }
        };
        notes.extend(assumed.iter().take(ASSUMED).map(|&(what, count)| {
            let (fact, advice) = what.split_at(what.find("; ").unwrap_or(what.len()));
            format!("{fact} ({}){advice}", times(count))
        }));
        if let Some(more @ 1..) = assumed.len().checked_sub(ASSUMED) {
            notes.push(format!("the store's manifest lists {more} more of this sort"));
        }
    }
    let firsts = || machines.iter().map(Machine::first);
    if let Some(filter) = firsts().next().and_then(|first| first.subject.filter()) {
        notes.push(format!("only jobs for which {filter} are counted"));
    }
    if firsts().any(|first| first.summary.flag("capacity_inferred")) {
        let note = "the log does not state the machine's size, so its peak use stands in for it and \
                    utilisation may be too high; --cores gives the real size";
        notes.push(note.to_owned());
    } else if let Some(log) = firsts().find(|first| !first.subject.states_size())
        && let Some(cores) = log.summary.number("capacity_cores")
    {
        let cores = words::count(cores, "core");
        notes.push(format!("the log does not state the machine's size; it was given as {cores}"));
    }
    if let live @ 1.0.. = firsts().map(|first| first.summary.amount("live")).sum::<f64>() {
        let jobs = words::count(live, "job");
        notes.push(format!(
            "{jobs} had not ended: such jobs count in hours and backlog, but not in waits"
        ));
    }
    for subject in &evidence.replays {
        let which = match evidence.replays.len() {
            1 => "in the replay".to_owned(),
            _ => format!("in the replay {}", words::name(subject.name())),
        };
        let Some(replay) = subject.replay() else { continue };
        // The first says where its size came from, which is said above or in its heading.
        let sized = matches!(replay.sizing, Sizing::Header | Sizing::Peak);
        let assumed = replay.assumptions().into_iter().skip(usize::from(sized));
        let remarks = replay.rejections().into_iter().chain(assumed).take(ASSUMED);
        notes.extend(remarks.map(|remark| format!("{which}: {remark}")));
    }
    notes.iter().map(|note| words::sentence(note)).collect()
}
