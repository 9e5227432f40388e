//! What `scontrol show` prints for nodes, partitions, reservations and its config, as entries.

use super::entry::{Entry, is_any};
use crate::cluster::Place;

const OPENERS: [&str; 4] = ["NodeName", "PartitionName", "ReservationName", "LicenseName"];
/// Free text, which may look like pairs. Nothing that is read follows it in an entry.
const REMARKS: [&str; 3] = ["Reason", "Comment", "Extra"];

pub(super) fn entries(file: &Place, text: &str) -> Vec<Entry> {
    let (mut entries, mut open) = (Vec::<Entry>::new(), false);
    for (index, line) in text.lines().enumerate() {
        let pair = |(key, value): (&str, &str)| (key.trim().to_owned(), value.trim().to_owned());
        let place = file.at(index + 1);
        let Some((first, value)) = line.trim_start().split_once('=') else {
            continue;
        };
        if first.ends_with(' ') && !line.starts_with(' ') {
            entries.push(Entry { place, pairs: vec![pair((first, value))] });
            open = false;
            continue;
        }
        // A reservation may list its cores by node, and a node may name its reservation.
        let inner = match first {
            "NodeName" => line.contains(" CoreIDs="),
            "ReservationName" => !line.contains(" StartTime="),
            _ => false,
        };
        if is_any(first, &OPENERS) && !inner {
            entries.push(Entry { place, pairs: Vec::new() });
            open = true;
        }
        let Some(entry) = entries.last_mut() else { continue };
        for (key, value) in line.split_whitespace().filter_map(|word| word.split_once('=')) {
            open &= !is_any(key, &REMARKS);
            if open {
                entry.pairs.push(pair((key, value)));
            }
        }
    }
    entries
}
