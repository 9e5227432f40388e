//! A TOML cluster file to a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::tz::TimeZone;
use toml::{Spanned, Value};

use super::entry::{Entry, is_any};
use super::roster::{Roster, join};
use super::scheduler::{self, Scheduler};
use super::tables::{self, Amount, Names, Period};
use crate::cluster::{
    Closure, ClosureKind, Cluster, ClusterError, Gpus, Node, Partition, Place, Result,
    SlurmSettings,
};
use crate::job::{HostList, Micros, parse_instant};

/// How many times as fast, or as slow, a node can be.
const MAX_SPEED: f64 = 1000.0;

struct Reader<'a> {
    file: &'a Place,
    text: &'a str,
    zone: &'a TimeZone,
    roster: Roster,
}

pub(super) fn read(file: &Place, text: &str, zone: &TimeZone) -> Result<Cluster> {
    let mut reader = Reader { file, text, zone, roster: Roster::default() };
    let tables: tables::File = toml::from_str(text).map_err(|error| match error.span() {
        Some(span) => reader.error(span, error.message()),
        None => file.error(error.message()),
    })?;
    for table in tables.nodes {
        reader.nodes(table.into_inner())?;
    }
    let mut cluster = Cluster {
        partitions: reader.partitions(&tables.partitions)?,
        licenses: amounts(tables.licenses),
        domains: reader.domains(&tables.domains)?,
        runs_slurm: tables.slurm.is_some(),
        slurm: tables.slurm.map(|table| reader.slurm(table)).transpose()?,
        ..Cluster::default()
    };
    for period in &tables.outages {
        cluster.closures.push(reader.closure(period.get_ref(), ClosureKind::Outage)?);
    }
    for period in &tables.maintenance {
        cluster.closures.push(reader.closure(period.get_ref(), ClosureKind::Maintenance)?);
    }
    for period in &tables.reservations {
        let name = period.get_ref().name.clone();
        let name = name.ok_or_else(|| reader.error(period.span(), "a reservation needs a name"))?;
        cluster.closures.push(reader.closure(period.get_ref(), ClosureKind::Reservation(name))?);
    }
    cluster.nodes = reader.roster.nodes;
    Ok(cluster)
}

fn amounts(table: BTreeMap<String, Amount>) -> BTreeMap<String, f64> {
    table.into_iter().map(|(name, amount)| (name, amount.0)).collect()
}

impl Reader<'_> {
    /// The place of a span, and the line on which it begins.
    fn locate(&self, span: Range<usize>) -> (Place, &str) {
        let before = self.text.get(..span.start).unwrap_or(self.text);
        let line = self.text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next();
        (self.file.at(before.matches('\n').count() + 1), line.unwrap_or("").trim())
    }

    fn error(&self, span: Range<usize>, problem: impl AsRef<str>) -> ClusterError {
        let (place, line) = self.locate(span);
        let line: String = line.chars().take(120).collect();
        place.error(format!("{}\n  {line}", problem.as_ref()))
    }

    fn nodes(&mut self, table: tables::Nodes) -> Result<()> {
        let mut node = Node::new("", table.cores.0);
        node.mem_mib = table.memory.map(|size| size.0);
        if let Some(overhead) = table.overhead {
            let tables::Overhead { cores, memory } = overhead.get_ref();
            node.cores -= cores.as_ref().map_or(0.0, |cores| cores.0);
            if let Some(kept) = memory {
                node.mem_mib = Some(node.mem_mib.unwrap_or(0.0) - kept.0);
            }
            if node.cores <= 0.0 || node.mem_mib.is_some_and(|left| left <= 0.0) {
                return Err(self.error(overhead.span(), "the overhead leaves nothing for jobs"));
            }
        }
        node.gpus = table.gpus.map(|gpus| gpus.0).unwrap_or_default();
        match (table.gpu_type, &mut node.gpus[..]) {
            (None, _) => {}
            (Some(given), [Gpus { model: model @ None, .. }]) => *model = Some(given.into_inner()),
            (Some(given), _) => {
                return Err(self.error(given.span(), "gpu_type needs a count, such as gpus = 4"));
            }
        }
        if let Some(models) = table.accepts_gpus {
            if node.gpus.is_empty() {
                return Err(self.error(models.span(), "these nodes have no gpus"));
            }
            node.accepts_gpus = models.into_inner();
        }
        if let Some(speed) = table.speed {
            node.speed = speed.get_ref().0;
            if node.speed > MAX_SPEED {
                return Err(self.error(speed.span(), "expected a speed from 0.001 to 1000"));
            }
        }
        node.arrives = table.arrives.as_ref().map(|at| self.instant(at)).transpose()?;
        node.retires = self.end(table.retires.as_ref(), node.arrives)?;
        (node.kind, node.resources) = (table.kind.unwrap_or_default(), amounts(table.resources));
        (node.partitions, node.reservations) = (table.partitions, table.reservations);
        (node.features, node.state, node.exclusive) =
            (table.features, table.state, table.exclusive);
        let added = self.roster.add(&table.names.get_ref().0, &node);
        added.map_err(|problem| self.error(table.names.span(), problem))
    }

    fn instant(&self, value: &Spanned<Value>) -> Result<Micros> {
        let text = match value.get_ref() {
            Value::String(text) => text.clone(),
            Value::Datetime(time) => time.to_string(),
            other => other.to_string(),
        };
        parse_instant(&text, self.zone).map_err(|error| self.error(value.span(), error.to_string()))
    }

    /// The end of a period that begins at `from`.
    fn end(&self, value: Option<&Spanned<Value>>, from: Option<Micros>) -> Result<Option<Micros>> {
        let Some(value) = value else { return Ok(None) };
        match self.instant(value)? {
            end if Some(end) > from => Ok(Some(end)),
            _ => Err(self.error(value.span(), "this is not later than the beginning")),
        }
    }

    fn find(&self, names: &Spanned<Names>) -> Result<Vec<usize>> {
        self.roster.find(&names.get_ref().0).map_err(|problem| self.error(names.span(), problem))
    }

    fn partitions(&mut self, tables: &[Spanned<tables::Partition>]) -> Result<Vec<Partition>> {
        let mut partitions = Vec::<Partition>::new();
        for (span, table) in tables.iter().map(|table| (table.span(), table.get_ref())) {
            let [max_time, default_time] =
                [&table.max_time, &table.default_time].map(|time| time.as_ref().map(|time| time.0));
            let problem = if partitions.iter().any(|other| other.name == table.name) {
                "is described twice"
            } else if table.default && partitions.iter().any(|other| other.default) {
                "is a second default"
            } else if max_time.is_some() && default_time > max_time {
                "has a default_time above its max_time"
            } else {
                partitions.push(Partition {
                    name: table.name.clone(),
                    default: table.default,
                    max_time,
                    default_time,
                    max_nodes: table.max_nodes.map(u32::from),
                    exclusive: table.exclusive,
                    priority_tier: table.priority_tier,
                    priority_factor: table.priority_factor.as_ref().map_or(0.0, |factor| factor.0),
                });
                continue;
            };
            return Err(self.error(span, format!("the partition {} {problem}", table.name)));
        }
        self.memberships(tables)?;
        Ok(partitions)
    }

    /// A node that lists no partitions is in all but those which list other nodes.
    fn memberships(&mut self, tables: &[Spanned<tables::Partition>]) -> Result<()> {
        let tables = || tables.iter().map(Spanned::get_ref);
        if tables().all(|table| table.nodes.is_none()) {
            return Ok(());
        }
        let named = self.roster.nodes.iter().flat_map(|node| node.partitions.iter().flatten());
        let mut open: BTreeSet<String> = named.chain(tables().map(|t| &t.name)).cloned().collect();
        open.retain(|name| !tables().any(|table| table.name == *name && table.nodes.is_some()));
        for node in &mut self.roster.nodes {
            node.partitions.get_or_insert_with(|| open.iter().cloned().collect());
        }
        for table in tables() {
            let places = table.nodes.as_ref().map(|names| self.find(names)).transpose()?;
            for place in places.unwrap_or_default() {
                join(&mut self.roster.nodes[place].partitions, &table.name);
            }
        }
        Ok(())
    }

    fn closure(&mut self, period: &Period, kind: ClosureKind) -> Result<Closure> {
        let places =
            period.nodes.as_ref().map_or(Ok(self.roster.all()), |names| self.find(names))?;
        let from = self.instant(&period.from)?;
        let until = self.end(period.until.as_ref(), Some(from))?;
        if let ClosureKind::Reservation(name) = &kind {
            self.roster.reserve(name, &places);
        }
        Ok(Closure::new(kind, self.roster.names(&places), from, until))
    }

    fn domains(&self, tables: &[tables::Domain]) -> Result<Vec<Vec<String>>> {
        let Some(last) = tables.last() else { return Ok(Vec::new()) };
        let domains = tables.iter().map(|table| self.find(&table.nodes));
        let domains = domains.collect::<Result<Vec<_>>>()?;
        let inside: BTreeSet<usize> = domains.iter().flatten().copied().collect();
        let mut outside = self.roster.all();
        outside.retain(|place| !inside.contains(place));
        if !outside.is_empty() {
            let names = HostList::compact(self.roster.names(&outside));
            let problem = format!("no domain has {names}, where no job could then run");
            return Err(self.error(last.nodes.span(), problem));
        }
        Ok(domains.iter().map(|places| self.roster.names(places)).collect())
    }

    fn slurm(&self, table: BTreeMap<String, Spanned<Value>>) -> Result<SlurmSettings> {
        let mut scheduler = Scheduler::default();
        for (key, value) in table {
            if !scheduler::KEYS.split(' ').any(|known| is_any(&key, &[known])) {
                let known = scheduler::KEYS.replace(' ', ", ");
                let problem = format!("unknown field `{key}`, expected one of {known}");
                return Err(self.error(value.span(), problem));
            }
            let (place, value) = (self.locate(value.span()).0, value.into_inner());
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            scheduler.apply(&Entry { place, pairs: vec![(key, text)] })?;
        }
        Ok(scheduler.finish())
    }
}
