//! Splits what `scontrol show` prints for nodes, partitions, reservations and config into entries.

use super::detect::Section;
use super::slurm_entry::{SlurmEntry, equals_any};
use crate::cluster::FileLocation;

/// The keys that begin an entry.
const FIRST_KEYS: [&str; 4] = ["NodeName", "PartitionName", "ReservationName", "LicenseName"];
/// Free text, which may look like pairs. Nothing that is read follows it in an entry.
const FREE_TEXT_KEYS: [&str; 3] = ["Reason", "Comment", "Extra"];
/// The key that an entry is given for the time in `Reason=text [user@time]`.
pub(super) const REASON_TIME: &str = "ReasonTime";

pub(super) fn entries(file: &FileLocation, section: &Section<'_>) -> Vec<SlurmEntry> {
    let (mut entries, mut open) = (Vec::<SlurmEntry>::new(), false);
    for (number, line) in section.lines() {
        let pair = |(key, value): (&str, &str)| (key.trim().to_owned(), value.trim().to_owned());
        let location = file.at(number);
        let Some((first, value)) = line.trim_start().split_once('=') else {
            continue;
        };
        if first.ends_with(' ') && !line.starts_with(' ') {
            entries.push(SlurmEntry { location, pairs: vec![pair((first, value))] });
            open = false;
            continue;
        }
        // A reservation may list its cores by node, and a node may name its reservation.
        let inner = match first {
            "NodeName" => line.contains(" CoreIDs="),
            "ReservationName" => !line.contains(" StartTime="),
            _ => false,
        };
        if equals_any(first, &FIRST_KEYS) && !inner {
            entries.push(SlurmEntry { location, pairs: Vec::new() });
            open = true;
        }
        let Some(entry) = entries.last_mut() else { continue };
        for (key, value) in line.split_whitespace().filter_map(|word| word.split_once('=')) {
            open &= !equals_any(key, &FREE_TEXT_KEYS);
            if open {
                entry.pairs.push(pair((key, value)));
            }
        }
        entry.pairs.extend(reason_time(line).map(|time| pair((REASON_TIME, time))));
    }
    entries
}

fn reason_time(line: &str) -> Option<&str> {
    let (_, reason) = line.split_once(" Reason=")?;
    let (_, user_and_time) = reason.rsplit_once('[')?;
    Some(user_and_time.split_once(']')?.0.rsplit_once('@')?.1)
}
