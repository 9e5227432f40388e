//! More or fewer nodes of a kind.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use crate::cluster::Cluster;
use crate::sim::SimError;
use crate::study::Result;

/// How many nodes of one kind a what-if has. It is written `24`, `+8` or `-2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeCount {
    /// This many.
    Exactly(usize),
    /// This many more than the cluster has up, or fewer if it is negative.
    More(isize),
}

impl FromStr for NodeCount {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.starts_with(['+', '-']) {
            true => text.parse().map(Self::More),
            false => text.parse().map(Self::Exactly),
        }
        .map_err(|_| "expected a count such as 24, or a change such as +8 or -2")
    }
}

pub(super) fn resized(
    cluster: &Arc<Cluster>,
    counts: &BTreeMap<String, NodeCount>,
) -> Result<Arc<Cluster>> {
    counts.iter().try_fold(Arc::clone(cluster), |cluster, (kind, &count)| {
        let now = cluster.count(kind)?;
        let count = match count {
            NodeCount::Exactly(count) => count,
            NodeCount::More(more) => now.checked_add_signed(more).ok_or_else(|| {
                let fewer = more.unsigned_abs();
                SimError::Setting(format!("{fewer} {kind} nodes cannot be removed from {now}"))
            })?,
        };
        Ok(if count == now { cluster } else { Arc::new(cluster.with_count(kind, count)?) })
    })
}
