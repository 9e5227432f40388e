//! Puts a cluster together from what its files state: the nodes first, then all that refers to them,
//! and each time Slurm's files before the TOML that overrides them.

use std::collections::{HashMap, HashSet};

use jiff::tz::TimeZone;

use super::accounting::AccountingBuilder;
use super::contents::ClusterContents;
use super::corrections::Corrections;
use super::missing;
use super::node_table::NodeTable;
use super::settings::SlurmSettingsBuilder;
use super::slurm_partition::drop_long_default_time;
use crate::cluster::{Cluster, ClusterNote, Partition, Result};

pub(super) struct ClusterBuilder<'a> {
    pub zone: &'a TimeZone,
    /// All but the nodes, the settings and the accounting.
    pub cluster: Cluster,
    pub node_table: NodeTable,
    pub node_sets: HashMap<String, Vec<usize>>,
    pub scheduler: SlurmSettingsBuilder,
    /// Whether any file has the scheduler's settings.
    pub has_settings: bool,
    /// What a partition that TOML adds has, before its keys are applied.
    pub new_partition: Partition,
    pub corrections: Corrections,
    /// The nodes whose partitions, and those whose state, TOML gives. Slurm's files change neither.
    pub toml_partitions: HashSet<usize>,
    pub toml_states: HashSet<usize>,
    /// The argument, the kind and the name of all that TOML has described.
    pub described: HashSet<(usize, &'static str, String)>,
}

impl<'a> ClusterBuilder<'a> {
    pub(super) fn new(zone: &'a TimeZone, corrections: Corrections) -> Self {
        let (cluster, node_table, node_sets, scheduler, has_settings) = Default::default();
        let (toml_partitions, toml_states, described) = Default::default();
        Self {
            zone,
            cluster,
            node_table,
            node_sets,
            scheduler,
            has_settings,
            new_partition: Partition::default(),
            corrections,
            toml_partitions,
            toml_states,
            described,
        }
    }

    pub(super) fn read_nodes(&mut self, contents: &ClusterContents<'_>) -> Result<()> {
        self.slurm_nodes(&contents.conf, &contents.scontrol)?;
        self.slurm_settings(&contents.conf, &contents.scontrol)?;
        contents.gres.iter().rev().try_for_each(|entries| self.gres(entries))?;
        contents.toml.iter().try_for_each(|file| self.toml_nodes(file))
    }

    pub(super) fn finish(mut self, mut contents: ClusterContents<'_>) -> Result<Cluster> {
        self.cluster.runs_slurm = contents.runs_slurm;
        self.slurm_partitions(&contents.conf, &contents.scontrol)?;
        if !self.cluster.partitions.is_empty() {
            // Slurm's defaults. With a tier of 0, its jobs would wait for those of all others.
            (self.new_partition.priority_tier, self.new_partition.priority_factor) = (1, 1.0);
        }
        self.reservations(&contents.scontrol, &contents.reservations)?;
        self.events(&contents.events, &contents.scontrol)?;
        for file in &contents.toml {
            self.toml_tables(file)?;
            contents.accounting.extend(file.accounting_records()?);
        }
        let Self { mut cluster, node_table, mut scheduler, mut corrections, has_settings, .. } =
            self;
        let mut accounting = AccountingBuilder::default();
        accounting.apply(contents.accounting)?;
        let (accounting, not_followed) =
            accounting.finish(scheduler.enforces_limits(), &mut cluster.notes)?;
        (cluster.nodes, cluster.accounting) = (node_table.nodes, accounting);
        scheduler.add_not_modelled(not_followed);
        let states_enforcement = scheduler.states_enforcement();
        let settings = scheduler.finish();
        if has_settings || !cluster.accounting.is_empty() {
            (cluster.slurm, cluster.runs_slurm) = (Some(settings), true);
        } else if !settings.not_modelled.is_empty() {
            cluster.notes.push(ClusterNote::NotModelled { settings: settings.not_modelled });
        }
        cluster.partitions.iter_mut().for_each(|it| drop_long_default_time(it, &mut corrections));
        normalize(&mut cluster);
        cluster.notes.extend(missing::notes(&cluster, has_settings, states_enforcement));
        cluster.notes.splice(..0, contents.notes.into_iter().chain(corrections.into_notes()));
        Ok(cluster)
    }
}

/// Gives the cluster the one form that its TOML reads back as.
fn normalize(cluster: &mut Cluster) {
    let weights = cluster.slurm.as_ref().and_then(|slurm| slurm.priority.as_ref());
    let largest = cluster.partitions.iter().map(|one| one.priority_factor).fold(0.0, f64::max);
    if largest > 0.0 && !weights.is_some_and(|weights| weights.not_normalized.partition) {
        cluster.partitions.iter_mut().for_each(|one| one.priority_factor /= largest);
    }
    cluster.name_kinds();
    // A TOML table has no order, so the models are given one that survives being written.
    cluster.nodes.iter_mut().for_each(|node| node.gpus.sort_by(|a, b| a.model.cmp(&b.model)));
    let mut seen = HashSet::new();
    cluster.downtime.retain(|period| !period.nodes.is_empty() && seen.insert(period.clone()));
    cluster.downtime.sort_by_key(|period| period.kind.order());
}
