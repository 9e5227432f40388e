//! Reads the tables of a TOML cluster file that refer to its nodes, and its `[slurm]` table.

use std::collections::{BTreeSet, HashSet};

use jiff::fmt::temporal::DateTimeParser;
use toml::Spanned;

use super::builder::ClusterBuilder;
use super::node_table::add_once;
use super::preemption::{EXPECTED_MODE, parse_mode};
use super::reservations::zone_name;
use super::settings;
use super::slurm_entry::{SlurmEntry, equals_any};
use super::slurm_partition::take_uncounted_weights;
use super::toml_file::{TomlFile, slurm_text};
use super::toml_nodes::replace;
use super::toml_tables::{DowntimeToml, HostListText, PartitionToml, SlurmKeysToml, amounts};
use super::tres::{self, EXPECTED_WEIGHTS};
use crate::cluster::{Downtime, DowntimeKind, Partition, Result};
use crate::job::HostList;

impl ClusterBuilder<'_> {
    pub(super) fn toml_tables(&mut self, file: &TomlFile<'_>) -> Result<()> {
        let tables = &file.tables;
        self.toml_partitions(file)?;
        self.memberships(file)?;
        self.cluster.licenses.extend(amounts(&tables.licenses));
        self.domains(file)?;
        self.cluster.runs_slurm |= tables.runs_slurm;
        tables.slurm.iter().try_for_each(|table| self.toml_settings(file, table))?;
        for (periods, kind) in [
            (&tables.outages, DowntimeKind::Outage),
            (&tables.failures, DowntimeKind::Failure),
            (&tables.maintenance, DowntimeKind::Maintenance),
        ] {
            periods.iter().try_for_each(|period| self.downtime(file, period, kind.clone()))?;
        }
        for period in &tables.reservations {
            let name = period.get_ref().name.clone();
            let name =
                name.ok_or_else(|| file.error(period.span(), "a reservation needs a name"))?;
            let kind = DowntimeKind::Reservation(name.clone());
            if self.described.insert((file.argument, "reservation", name)) {
                self.cluster.downtime.retain(|other| other.kind != kind);
            }
            self.downtime(file, period, kind)?;
        }
        Ok(())
    }

    fn find(&self, file: &TomlFile<'_>, names: &Spanned<HostListText>) -> Result<Vec<usize>> {
        self.node_table.find(&names.get_ref().0).map_err(|it| file.error(names.span(), it))
    }

    fn toml_partitions(&mut self, file: &TomlFile<'_>) -> Result<()> {
        for (span, table) in file.tables.partitions.iter().map(|it| (it.span(), it.get_ref())) {
            let wrong = |problem| {
                file.error(span.clone(), format!("the partition {} {problem}", table.name))
            };
            if !self.described.insert((file.argument, "partition", table.name.clone())) {
                return Err(wrong("is described twice"));
            }
            let partitions = &mut self.cluster.partitions;
            if table.default == Some(true) {
                if !self.described.insert((file.argument, "default partition", String::new())) {
                    return Err(wrong("is a second default"));
                }
                partitions.iter_mut().for_each(|other| other.default = false);
            }
            let index =
                partitions.iter().position(|it| it.name == table.name).unwrap_or_else(|| {
                    partitions
                        .push(Partition { name: table.name.clone(), ..self.new_partition.clone() });
                    partitions.len() - 1
                });
            change_partition(&mut partitions[index], file, table)?;
            self.scheduler.add_not_modelled(take_uncounted_weights(&mut partitions[index]));
        }
        Ok(())
    }

    /// A node that lists no partitions is in all but those which list other nodes.
    fn memberships(&mut self, file: &TomlFile<'_>) -> Result<()> {
        let tables = file.tables.partitions.iter().map(Spanned::get_ref);
        let listing: Vec<_> =
            tables.filter_map(|it| Some((&it.name, it.nodes.as_ref()?))).collect();
        if listing.is_empty() {
            return Ok(());
        }
        let restricted: HashSet<&String> = listing.iter().map(|&(name, _)| name).collect();
        let named = self.node_table.nodes.iter().flat_map(|node| node.partitions.iter().flatten());
        let named = named.chain(self.cluster.partitions.iter().map(|it| &it.name));
        let unrestricted: BTreeSet<String> =
            named.filter(|name| !restricted.contains(name)).cloned().collect();
        for (index, node) in self.node_table.nodes.iter_mut().enumerate() {
            let list =
                node.partitions.get_or_insert_with(|| unrestricted.iter().cloned().collect());
            if !self.toml_partitions.contains(&index) {
                list.retain(|name| !restricted.contains(name));
            }
        }
        for (partition, names) in listing {
            for index in self.find(file, names)? {
                add_once(&mut self.node_table.nodes[index].partitions, partition);
            }
        }
        Ok(())
    }

    fn downtime(
        &mut self,
        file: &TomlFile<'_>,
        table: &Spanned<DowntimeToml>,
        kind: DowntimeKind,
    ) -> Result<()> {
        let DowntimeToml { nodes, from, until, repeat, timezone, .. } = table.get_ref();
        let indices =
            nodes.as_ref().map_or_else(|| Ok(self.node_table.all()), |it| self.find(file, it))?;
        let zone = timezone.as_ref().map(|name| {
            let zone = DateTimeParser::new().parse_time_zone(name.get_ref());
            zone.map_err(|_| {
                file.error(name.span(), "expected a zone such as Europe/Paris or +01:00")
            })
        });
        let zone = zone.transpose()?.unwrap_or_else(|| self.zone.clone());
        let from = file.instant(from, &zone)?;
        let until = until.as_ref().map(|until| file.end(until, Some(from), &zone)).transpose()?;
        if repeat.is_some() && until.is_none() {
            return Err(file.error(table.span(), "a period that repeats needs `until`"));
        }
        if let DowntimeKind::Reservation(name) = &kind {
            self.node_table.reserve(name, &indices);
        }
        let mut period = Downtime::new(kind, self.node_table.names(&indices), from, until);
        (period.repeat, period.timezone) = (*repeat, repeat.and_then(|_| zone_name(&zone)));
        self.cluster.downtime.push(period);
        Ok(())
    }

    fn domains(&mut self, file: &TomlFile<'_>) -> Result<()> {
        let Some(last) = file.tables.domains.last() else { return Ok(()) };
        let domains = file.tables.domains.iter().map(|table| self.find(file, &table.nodes));
        let domains = domains.collect::<Result<Vec<_>>>()?;
        let inside: BTreeSet<usize> = domains.iter().flatten().copied().collect();
        let mut outside = self.node_table.all();
        outside.retain(|index| !inside.contains(index));
        if !outside.is_empty() {
            let names = HostList::compact(self.node_table.names(&outside));
            let problem = format!("no domain has {names}, where no job could then run");
            return Err(file.error(last.nodes.span(), problem));
        }
        self.cluster.domains =
            domains.iter().map(|indices| self.node_table.names(indices)).collect();
        Ok(())
    }

    fn toml_settings(&mut self, file: &TomlFile<'_>, table: &SlurmKeysToml) -> Result<()> {
        self.has_settings = true;
        for (key, value) in table {
            if !settings::KEYS.split(' ').any(|known| equals_any(key, &[known])) {
                let known = settings::KEYS.replace(' ', ", ");
                let problem = format!("unknown field `{key}`, expected one of {known}");
                return Err(file.error(value.span(), problem));
            }
            let pairs = vec![(key.clone(), slurm_text(value.get_ref()))];
            let entry = SlurmEntry { location: file.locate(value.span()), pairs };
            self.scheduler.apply_exactly(&entry, &mut self.corrections)?;
        }
        Ok(())
    }
}

fn change_partition(
    partition: &mut Partition,
    file: &TomlFile<'_>,
    table: &PartitionToml,
) -> Result<()> {
    replace(&mut partition.default, table.default.as_ref());
    replace(&mut partition.exclusive, table.exclusive.as_ref());
    replace(&mut partition.priority_tier, table.priority_tier.as_ref());
    replace(&mut partition.priority_factor, table.priority_factor.as_ref().map(|it| &it.0));
    replace(&mut partition.grace_time, table.grace_time.as_ref().map(|it| &it.0));
    partition.max_time = table.max_time.as_ref().map(|it| it.0).or(partition.max_time);
    partition.default_time = table.default_time.as_ref().map(|it| it.0).or(partition.default_time);
    partition.max_nodes = table.max_nodes.or(partition.max_nodes);
    if let Some(name) = &table.qos {
        partition.qos = (!name.is_empty()).then(|| name.to_lowercase());
    }
    if let Some(weights) = &table.billing_weights {
        partition.billing_weights = tres::weights(&slurm_text(weights.get_ref()))
            .ok_or_else(|| file.error(weights.span(), format!("expected {EXPECTED_WEIGHTS}")))?;
    }
    if let Some(mode) = &table.preempt_mode {
        partition.preempt_mode = parse_mode(mode.get_ref())
            .ok_or_else(|| file.error(mode.span(), format!("expected {EXPECTED_MODE}")))?;
    }
    Ok(())
}
