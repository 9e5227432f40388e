//! Reads the rows of `sacctmgr show event`, and the nodes that `scontrol` shows as drained or down.
//! They give downtime, and the cluster's earlier sizes.

use std::collections::{BTreeMap, HashMap};

use super::builder::ClusterBuilder;
use super::scontrol::REASON_TIME;
use super::slurm_entry::{SlurmEntry, equals_any};
use super::slurm_node;
use super::tres::{self, EXPECTED_TRES};
use crate::cluster::sizes::RegisteredSize;
use crate::cluster::{Downtime, DowntimeKind, NodeState, Result};
use crate::job::{Micros, parse_instant};

/// The states in which a node has been taken out of service without harm to any job.
const OUTAGE_STATES: &str = "DRAIN DRAINED DRNG DRAINING FAIL FAILG FAILING BOOT REBOOT CANC_R \
    INVAL ERROR ERR UNK UNKNOWN FUTR FUTURE";
/// The states of a node that is in service, unless a sign after them says otherwise.
const UP_STATES: &str = "IDLE ALLOC ALLOCATED MIX MIXED COMP COMPLETING RESV RESERVED PLND PLANNED \
    BLOCK RESM EXT NPC";

impl ClusterBuilder<'_> {
    /// `rows` are those of `sacctmgr`, and `shown` the entries of `scontrol`.
    pub(super) fn events(&mut self, rows: &[SlurmEntry], shown: &[SlurmEntry]) -> Result<()> {
        let (mut events, mut sizes) = (BTreeMap::new(), BTreeMap::new());
        for row in rows {
            let Some(name) = row.get(&["NodeName"]) else {
                sizes.extend(self.registered_size(row)?.map(|size| (size.from, size)));
                continue;
            };
            let (from, until) = row.period(["TimeStart", "TimeEnd"], self.zone)?;
            let kind = row.read(&["State"], "a state such as DOWN or DRAIN", kind_of)?;
            let index = self.node_table.index(name.trim());
            let (Some(index), Some(kind)) = (index, kind.unwrap_or(Some(DowntimeKind::Outage)))
            else {
                continue;
            };
            // An earlier dump has the same event without its end.
            let event =
                events.entry((from, index, kind.order())).or_insert((until, kind, is_future(row)));
            event.0 = event.0.max(until);
        }
        let mut last_ends = HashMap::new();
        for (&(_, index, _), &(until, ..)) in &events {
            let end = last_ends.entry(index).or_insert(Micros::MIN);
            *end = until.unwrap_or(Micros::MAX).max(*end);
        }
        // slurmdbd has no event yet for a node that is still draining, and the events may not have
        // been dumped at all.
        for entry in shown {
            let Some((index, from, kind)) = self.present_downtime(entry)? else { continue };
            self.node_table.nodes[index].state = NodeState::Busy;
            if last_ends.get(&index).is_none_or(|&end| end <= from) {
                events.insert((from, index, kind.order()), (None, kind, false));
            }
        }
        let mut periods = BTreeMap::new();
        for ((from, index, order), (until, kind, is_future)) in events {
            let node = &mut self.node_table.nodes[index];
            // The event says since when the node has been out, so before that it was up.
            if until.is_none()
                && !node.state.is_up()
                && !is_future
                && !self.toml_states.contains(&index)
            {
                node.state = NodeState::Busy;
            }
            if until.is_none_or(|until| until > from) {
                let new = || Downtime::new(kind, Vec::new(), from, until);
                periods
                    .entry((from, until, order))
                    .or_insert_with(new)
                    .nodes
                    .push(node.name.clone());
            }
        }
        self.cluster.downtime.extend(periods.into_values());
        self.cluster.registered = sizes.into_values().collect();
        Ok(())
    }

    /// An event with no node is a change in the size of the cluster, which its `TRES` give.
    fn registered_size(&self, row: &SlurmEntry) -> Result<Option<RegisteredSize>> {
        let tres = row.read(&["TRES"], EXPECTED_TRES, tres::limits)?.unwrap_or_default();
        let amount = |name: &str| tres.get(name).copied();
        let Some(cpus) = amount("cpu").filter(|&cpus| cpus > 0.0) else { return Ok(None) };
        let (from, _) = row.period(["TimeStart", "TimeEnd"], self.zone)?;
        Ok(Some(RegisteredSize { from, cpus, mem_mib: amount("mem"), gpus: amount("gres/gpu") }))
    }

    /// If `entry` shows a node as drained or down and says since when: the node's index, that time,
    /// and what it means for jobs. A node that has only stopped responding has no `Reason`, and
    /// was in service at least until its `LastBusyTime`.
    fn present_downtime(
        &self,
        entry: &SlurmEntry,
    ) -> Result<Option<(usize, Micros, DowntimeKind)>> {
        let index = entry.named("NodeName").and_then(|name| self.node_table.index(name));
        let Some(index) = index.filter(|index| !self.toml_states.contains(index)) else {
            return Ok(None);
        };
        let kind = match slurm_node::state(entry)? {
            _ if is_future(entry) => return Ok(None),
            Some(NodeState::Drain) => DowntimeKind::Outage,
            Some(NodeState::Down) => DowntimeKind::Failure,
            _ => return Ok(None),
        };
        let instant = |key| parse_instant(entry.get(&[key])?, self.zone).ok();
        let from = [REASON_TIME, "LastBusyTime"].into_iter().find_map(instant);
        Ok(from.map(|from| (index, from, kind)))
    }
}

/// Whether `entry` is of a node that is configured but not yet installed.
fn is_future(entry: &SlurmEntry) -> bool {
    entry.get(&["State"]).is_some_and(|state| state.trim().starts_with("FUT"))
}

/// What a state such as `DOWN*` means for jobs. It means nothing if the node is only powered down
/// to save energy. `None` if it is no state.
fn kind_of(state: &str) -> Option<Option<DowntimeKind>> {
    let words: Vec<&str> = state.split(|it: char| !it.is_ascii_alphabetic() && it != '_').collect();
    let has = |names: &str| names.split(' ').any(|name| equals_any(name, &words));
    let is_off = state.contains(['~', '#', '%', '!'])
        || has("CLOUD")
        || words.iter().any(|word| word.starts_with("POW"));
    let is_planned = state.contains('$') || has("MAINT MAINTENANCE");
    Some(if has(OUTAGE_STATES) {
        Some(DowntimeKind::Outage)
    } else if is_planned {
        Some(DowntimeKind::Maintenance)
    } else if has("DOWN") {
        // A node that reboots, or fails to power up, had no running job to lose.
        let was_empty = is_off || state.contains(['^', '@']);
        Some(if was_empty { DowntimeKind::Outage } else { DowntimeKind::Failure })
    } else if is_off {
        None
    } else {
        has(UP_STATES).then_some(Some(DowntimeKind::Outage))?
    })
}
