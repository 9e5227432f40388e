//! Slurm's entries to a cluster: its nodes first, and then all that refers to them.

use std::collections::HashMap;

use jiff::tz::TimeZone;

use super::entry::{Entry, after, amount, is_any, is_unlimited};
use super::roster::{Roster, hosts, join};
use super::scheduler::Scheduler;
use super::slurm_node;
use crate::cluster::natural;
use crate::cluster::{Closure, ClosureKind, Cluster, NodeState, Partition, Place, Result};
use crate::job::{Micros, SECOND, parse_instant};

const MINUTE: Micros = 60 * SECOND;

/// A partition's keys that change when or where jobs start, and the values at which they do not.
const PARTITION_NOT_MODELLED: (&str, &str) = (
    "State OverSubscribe Shared Exclusive ExclusiveUser ExclusiveTopo LLN MaxCPUsPerNode \
     MaxCPUsPerSocket PreemptMode OverTimeLimit QOS ReqResv SelectTypeParameters \
     TRESBillingWeights",
    "UP NO 0 NONE OFF UNLIMITED INFINITE EXCLUSIVE NODE",
);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// A `slurm.conf`, in which a node that is named must exist.
    Conf,
    /// Printed by any version of Slurm, and perhaps for only some nodes.
    Scontrol,
}

struct Reader {
    source: Source,
    cluster: Cluster,
    roster: Roster,
    scheduler: Scheduler,
    sets: HashMap<String, Vec<usize>>,
}

pub(super) fn read(
    file: &Place,
    entries: Vec<Entry>,
    source: Source,
    zone: &TimeZone,
) -> Result<Cluster> {
    let (cluster, roster, scheduler, sets) = Default::default();
    let mut reader = Reader { source, cluster, roster, scheduler, sets };
    let mut weights = Vec::new();
    for (name, entry) in with_defaults(&entries, "NodeName") {
        let mut node = slurm_node::node(&entry)?;
        if source == Source::Scontrol {
            node.partitions = Some(entry.list(&["Partitions"]).map(str::to_owned).collect());
            node.reservations = Some(entry.list(&["ReservationName"]).map(str::to_owned).collect());
        }
        reader.roster.add(name, &node).map_err(|problem| entry.place.error(problem))?;
        weights.resize(reader.roster.nodes.len(), entry.count(&["Weight"])?.unwrap_or(1));
    }
    let mut globals = Entry { place: file.clone(), pairs: Vec::new() };
    for entry in &entries {
        if let Some(name) = entry.named("NodeSet") {
            reader.node_set(name, entry)?;
        } else if let Some(name) = entry.named("ReservationName") {
            reader.reservation(name, entry, zone)?;
        } else if let Some(name) = entry.named("LicenseName") {
            let total = entry.count(&["Total"])?.map(|total| (name.to_owned(), f64::from(total)));
            reader.cluster.licenses.extend(total);
        } else if entry.named("DownNodes").is_some() {
            let state = slurm_node::state(entry)?.unwrap_or(NodeState::Down);
            for place in reader.members(entry, "DownNodes")? {
                reader.roster.nodes[place].state = state;
            }
        } else if entry.named("NodeName").or(entry.named("PartitionName")).is_none() {
            reader.scheduler.apply(entry)?;
            reader.licenses(entry)?;
            globals.pairs.extend(entry.pairs.iter().cloned());
        }
    }
    for (name, entry) in with_defaults(&entries, "PartitionName") {
        reader.partition(name, &entry)?;
    }
    reader.select(&globals);
    Ok(reader.finish(weights, globals.get(&["SchedulerType"]).is_some()))
}

/// The entries that open with `key`, each over what the `DEFAULT` lines before it have set.
fn with_defaults<'a>(entries: &'a [Entry], key: &'a str) -> impl Iterator<Item = (&'a str, Entry)> {
    let mut defaults = Entry::default();
    entries.iter().filter_map(move |entry| {
        let (name, whole) = (entry.named(key)?, entry.over(&defaults));
        if is_any(name, &["DEFAULT"]) {
            defaults = whole;
            return None;
        }
        Some((name, whole))
    })
}

impl Reader {
    /// The nodes that `key` lists: hosts, node sets, or `ALL`.
    fn members(&self, entry: &Entry, key: &str) -> Result<Vec<usize>> {
        let list = entry.get(&[key]).unwrap_or("");
        if is_any(list, &["ALL"]) {
            return Ok(self.roster.all());
        }
        let (mut places, list) = (Vec::new(), hosts(list).map_err(|why| entry.place.error(why))?);
        for name in list.iter() {
            match (self.roster.place(&name), self.sets.get(&name), self.source) {
                (Some(place), ..) => places.push(place),
                (_, Some(set), _) => places.extend(set),
                (.., Source::Scontrol) => {}
                _ => {
                    let problem = format!("{key} has {name}, which is no NodeName and no NodeSet");
                    return Err(entry.place.error(problem));
                }
            }
        }
        Ok(places)
    }

    fn node_set(&mut self, name: &str, entry: &Entry) -> Result<()> {
        let mut places = self.members(entry, "Nodes")?;
        if let Some(feature) = entry.get(&["Feature"]) {
            let has = |&place: &usize| self.roster.nodes[place].has_features(feature);
            places.extend(self.roster.all().into_iter().filter(has));
        }
        places.sort_unstable();
        places.dedup();
        self.sets.insert(name.to_owned(), places);
        Ok(())
    }

    fn partition(&mut self, name: &str, entry: &Entry) -> Result<()> {
        if self.cluster.partitions.iter().any(|known| known.name == name) {
            return Err(entry.place.error(format!("the partition {name} is described twice")));
        }
        for place in self.members(entry, "Nodes")? {
            join(&mut self.roster.nodes[place].partitions, name);
        }
        let most = |text: &str| match is_unlimited(text) {
            true => Some(None),
            false => amount(text).map(|nodes| Some(nodes as u32)),
        };
        let says = |keys, word| entry.get(keys).is_some_and(|value| is_any(value, &[word]));
        // Slurm rounds every limit up to whole minutes, those in the log too.
        let minutes =
            |keys| Ok(entry.time(keys)?.map(|time| (time + MINUTE - 1) / MINUTE * MINUTE));
        let both = entry.count(&["Priority"])?.unwrap_or(1);
        let partition = Partition {
            name: name.to_owned(),
            default: entry.flag(&["Default"])?,
            max_time: minutes(&["MaxTime"])?,
            default_time: minutes(&["DefaultTime"])?,
            max_nodes: entry.read(&["MaxNodes"], "a whole number or UNLIMITED", most)?.flatten(),
            exclusive: says(&["OverSubscribe", "Shared"], "EXCLUSIVE")
                || says(&["Exclusive"], "NODE"),
            priority_tier: entry.count(&["PriorityTier"])?.unwrap_or(both),
            priority_factor: f64::from(entry.count(&["PriorityJobFactor"])?.unwrap_or(both)),
        };
        // Of several defaults, Slurm takes the last.
        self.cluster.partitions.iter_mut().for_each(|other| other.default &= !partition.default);
        self.cluster.partitions.push(partition);
        let words = |list: &'static str| list.split(' ').collect::<Vec<_>>();
        let (keys, plain) = PARTITION_NOT_MODELLED;
        let unusual = entry.unusual(&words(keys), &words(plain));
        self.scheduler.ignore(unusual.iter().map(|pair| format!("{pair} (partition {name})")));
        Ok(())
    }

    fn reservation(&mut self, name: &str, entry: &Entry, zone: &TimeZone) -> Result<()> {
        let instant = |key| entry.read(&[key], "a time", |text| parse_instant(text, zone).ok());
        let from = instant("StartTime")?;
        let from = from.ok_or_else(|| entry.place.error("the reservation has no StartTime"))?;
        let places = self.members(entry, "Nodes")?;
        self.roster.reserve(name, &places);
        let repeats = ["HOURLY", "DAILY", "WEEKDAY", "WEEKEND", "WEEKLY", "TIME_FLOAT", "FLEX"];
        let flags = entry.list(&["Flags"]).filter(|flag| is_any(flag, &repeats));
        let mut unusual: Vec<_> = flags.map(|flag| format!("Flags={flag}")).collect();
        unusual.extend(entry.unusual(&["CoreIDs", "Licenses"], &[]));
        self.scheduler.ignore(unusual.iter().map(|pair| format!("{pair} (reservation {name})")));
        if !places.is_empty() && entry.get(&["CoreIDs"]).is_none() {
            let (kind, nodes) = (ClosureKind::Reservation(name.into()), self.roster.names(&places));
            self.cluster.closures.push(Closure::new(kind, nodes, from, instant("EndTime")?));
        }
        Ok(())
    }

    fn licenses(&mut self, entry: &Entry) -> Result<()> {
        let mut counts = HashMap::<String, f64>::new();
        for item in entry.list(&["Licenses"]).flat_map(|item| item.split(';')) {
            let (name, count) = item.split_once([':', '*', '=']).unwrap_or((item, "1"));
            let count = amount(count).ok_or_else(|| entry.wrong("Licenses", item, "name:count"))?;
            *counts.entry(name.to_owned()).or_default() += count;
        }
        self.cluster.licenses.extend(counts);
        Ok(())
    }

    /// Whether jobs share nodes, and whether their memory is counted.
    fn select(&mut self, globals: &Entry) {
        let plugin = globals.get(&["SelectType"]);
        let whole = plugin.is_some_and(|plugin| is_any(plugin, &["select/linear"]));
        let options: Vec<&str> = globals.list(&["SelectTypeParameters"]).collect();
        let has_memory = |option: &&str| option.to_ascii_lowercase().ends_with("_memory");
        let memory = options.iter().any(has_memory) || (options.is_empty() && !whole);
        for node in &mut self.roster.nodes {
            node.exclusive = whole;
            node.mem_mib = node.mem_mib.filter(|_| memory);
        }
        let unusual = |option: &&&str| {
            ["CR_Socket", "CR_LLN", "CR_Pack", "CR_Memory"]
                .iter()
                .any(|word| after(option, word).is_some() && !whole)
        };
        let unusual = options.iter().filter(unusual);
        self.scheduler.ignore(unusual.map(|option| format!("SelectTypeParameters={option}")));
        if plugin.is_none() && options.is_empty() {
            let note =
                "the cluster file has no SelectType, so jobs share nodes by cores and memory";
            self.cluster.notes.push(note.to_owned());
        }
    }

    fn finish(self, weights: Vec<u32>, has_config: bool) -> Cluster {
        let Self { source, mut cluster, roster, scheduler, .. } = self;
        // Slurm tries the lightest nodes first, and equal ones by name, whatever the file's order.
        let mut nodes: Vec<_> = weights.into_iter().zip(roster.nodes).collect();
        nodes.sort_by_cached_key(|(weight, node)| (*weight, natural(&node.name)));
        cluster.nodes = nodes.into_iter().map(|(_, node)| node).collect();
        let listed = |node: &crate::cluster::Node| node.partitions.iter().flatten().count() > 0;
        let any_listed = cluster.nodes.iter().any(listed);
        for node in &mut cluster.nodes {
            node.partitions = any_listed.then(|| node.partitions.take().unwrap_or_default());
        }
        cluster.runs_slurm = true;
        let settings = scheduler.finish();
        if source == Source::Conf || has_config {
            cluster.slurm = Some(settings);
        } else if !settings.not_modelled.is_empty() {
            cluster.notes.push(format!("not modelled: {}", settings.not_modelled.join(", ")));
        }
        cluster
    }
}
