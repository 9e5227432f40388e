//! The machine that a log came from.
//!
//! The machine of a replay may be a what-if, and a fit to that would explain away the very gain that
//! was asked about. So it is taken for the log's only as far as the log bears it out.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::calibrate::{CalibrateError, draft_cluster};
use crate::cluster::Cluster;
use crate::sim::Scenario;
use crate::store::{Context, Store};
use crate::study::scenario::cluster_of;
use crate::study::{Replay, Result, SizeSource};

/// A cluster of which the log used this share at its peak is taken to be the log's whole.
const FULL_SHARE: f64 = 0.97;

/// The machine that a calibration was fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogSite {
    /// Its cores.
    pub cores: f64,
    /// Its nodes, unless it is a pool.
    pub nodes: Option<u64>,
    /// How it is known.
    pub source: LogSiteSource,
}

/// How the machine of a log is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LogSiteSource {
    /// It was given as the log's, or the store remembers it.
    Stated,
    /// The log's header states its cores.
    Header,
    /// It is the nodes on which the jobs ran.
    UsedNodes,
    /// Its cores are the most that the jobs held at once.
    Peak,
}

impl LogSite {
    /// Where a replay on it takes its size from.
    pub(in crate::study) fn sizing(&self) -> SizeSource {
        match self.source {
            LogSiteSource::Stated => SizeSource::Store,
            LogSiteSource::Header => SizeSource::Header,
            LogSiteSource::UsedNodes => SizeSource::Cluster,
            LogSiteSource::Peak => SizeSource::Peak,
        }
    }

    /// The log's machine, as a pool if `replay` is on one and else as nodes, under no rule but its own.
    pub(super) fn find(
        context: &Context,
        store: &Store,
        replay: &Replay,
    ) -> Result<(Scenario, Self)> {
        let own = store.of_chosen_cluster(&replay.selection)?;
        let remembered =
            own.machine().filter(|_| replay.log_cores.is_none() && replay.log_cluster.is_none());
        let stated = match &replay.log_cluster {
            Some(cluster) => Some(Scenario::on(Arc::clone(cluster))),
            None => remembered.map(cluster_of).transpose()?.flatten().map(Scenario::on),
        };
        let size = || -> Result<_> {
            let (cores, sizing) = replay.logged_size(context, store)?;
            Ok(match sizing {
                SizeSource::Header => (cores, LogSiteSource::Header),
                SizeSource::Peak => (cores, LogSiteSource::Peak),
                _ => (cores, LogSiteSource::Stated),
            })
        };
        let (mut site, source) = match (&replay.cluster, stated) {
            (Some(_), Some(stated)) => (stated, LogSiteSource::Stated),
            (None, _) => {
                let (cores, source) = size()?;
                let pool = remembered.filter(|machine| !machine.has_nodes());
                let (mem_mib, gpus) = pool.map_or((None, None), |it| (it.mem_mib, it.gpus));
                (Scenario { mem_mib, gpus, ..Scenario::new(cores) }, source)
            }
            (Some(given), None) => {
                let is_sized = replay.log_cores.or(own.stated_cores()).is_some();
                let used = match is_sized {
                    true => None,
                    false => used_nodes(context, store, replay, given)?,
                };
                let (cluster, source) = match used {
                    Some(used) => (used, LogSiteSource::UsedNodes),
                    // Only its size was stated, and not the rules that come with these nodes.
                    None => match size()? {
                        (cores, LogSiteSource::Peak) => {
                            (scaled(given, cores)?, LogSiteSource::Peak)
                        }
                        (cores, _) => (scaled(given, cores)?, LogSiteSource::Header),
                    },
                };
                (Scenario::on(cluster), source)
            }
        };
        (site.merge_clusters, site.backfill_depth) = (replay.merge_clusters, replay.backfill_depth);
        let nodes = site.cluster.as_ref().map(|cluster| cluster.totals().nodes as u64);
        let cores = site.total_cores();
        Ok((site, Self { cores, nodes, source }))
    }
}

/// The nodes that the log names, each as `given` describes it or else as the log shows it.
fn used_nodes(
    context: &Context,
    store: &Store,
    replay: &Replay,
    given: &Cluster,
) -> Result<Option<Cluster>> {
    let draft = match draft_cluster(context, store, &replay.selection) {
        Err(CalibrateError::Store(error)) => return Err(error.into()),
        Err(_) => return Ok(None),
        Ok(draft) => draft,
    };
    let names = |cluster: &Cluster| -> HashSet<String> {
        cluster.nodes.iter().map(|it| it.name.clone()).collect()
    };
    let (used, known) = (names(&draft), names(given));
    if used.is_disjoint(&known) {
        return scaled(given, draft.nodes.iter().map(|node| node.cores).sum()).map(Some);
    }
    let mut cluster = given.clone();
    cluster.nodes.retain(|node| used.contains(&node.name));
    cluster.nodes.extend(draft.nodes.into_iter().filter(|node| !known.contains(&node.name)));
    // A date on which a node that ran jobs goes is part of a what-if, or else past the log's end.
    cluster.nodes.iter_mut().for_each(|node| node.retires = None);
    Ok(Some(cluster))
}

/// `given` with so many nodes of each kind that it has `cores`.
fn scaled(given: &Cluster, cores: f64) -> Result<Cluster> {
    let factor = cores / Scenario::on(given.clone()).total_cores();
    let mut cluster = given.clone();
    for kind in given
        .kinds()
        .into_iter()
        .filter(|_| factor.is_finite() && !(FULL_SHARE..=1.0).contains(&factor))
    {
        cluster = cluster
            .with_count(kind, (given.count(kind)? as f64 * factor - 1e-6).ceil() as usize)?;
    }
    cluster.nodes.iter_mut().for_each(|node| node.retires = None);
    Ok(cluster)
}
