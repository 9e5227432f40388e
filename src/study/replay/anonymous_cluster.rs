//! The cluster on which an anonymised log replays as the log itself does on its own cluster.

use std::collections::BTreeMap;

use crate::cluster::{
    Accounting, Association, Cluster, Downtime, DowntimeKind, Node, Partition, Qos, Shares,
    SlurmSettings, Tres,
};
use crate::job::Column;
use crate::logs::Anonymizer;

impl Anonymizer {
    /// `cluster` under the pseudonyms that [`apply`](Self::apply) gives its jobs, with its nodes in
    /// the same order. Its notes and the settings that are not modelled are left out.
    pub fn apply_to_cluster(&self, cluster: &Cluster) -> Cluster {
        // Every field is named here and below, so that a new one does not compile until someone has
        // decided whether it can hold a name.
        let Cluster {
            nodes,
            partitions,
            licenses,
            downtime,
            domains,
            slurm,
            runs_slurm,
            accounting,
            registered,
            notes: _,
        } = cluster;
        // Of licences that differ only in case, a replay counts the last.
        let license = |(name, &count): (&String, _)| (self.name(Column::Licenses, name), count);
        let modelled = |mut slurm: SlurmSettings| {
            slurm.priority.iter_mut().for_each(|weights| weights.tres = self.tres(&weights.tres));
            SlurmSettings { not_modelled: Vec::new(), ..slurm }
        };
        Cluster {
            nodes: nodes.iter().map(|node| self.node(node)).collect(),
            partitions: partitions.iter().map(|partition| self.partition(partition)).collect(),
            licenses: licenses.iter().map(license).collect(),
            downtime: downtime.iter().map(|period| self.downtime(period)).collect(),
            domains: domains.iter().map(|hosts| self.names(Column::NodeList, hosts)).collect(),
            slurm: slurm.clone().map(modelled),
            runs_slurm: *runs_slurm,
            accounting: self.accounting(accounting),
            registered: registered.clone(),
            notes: Vec::new(),
        }
    }

    fn node(&self, node: &Node) -> Node {
        let mut resources = BTreeMap::new();
        for (name, amount) in &node.resources {
            *resources.entry(self.name(Column::Resources, name)).or_default() += amount;
        }
        let listed = |column, names: &Option<Vec<_>>| Some(self.names(column, names.as_ref()?));
        Node {
            name: self.name(Column::NodeList, &node.name),
            kind: self.pseudonym("kind", &node.kind),
            resources,
            partitions: listed(Column::Queue, &node.partitions),
            features: self.names(Column::Features, &node.features),
            reservations: listed(Column::Reservation, &node.reservations),
            cores: node.cores,
            specialized_cores: node.specialized_cores,
            mem_mib: node.mem_mib,
            gpus: node.gpus.clone(),
            accepts_gpus: node.accepts_gpus.clone(),
            state: node.state,
            speed: node.speed,
            watts: node.watts,
            exclusive: node.exclusive,
            arrives: node.arrives,
            retires: node.retires,
        }
    }

    fn partition(&self, partition: &Partition) -> Partition {
        Partition {
            name: self.name(Column::Queue, &partition.name),
            default: partition.default,
            max_time: partition.max_time,
            default_time: partition.default_time,
            max_nodes: partition.max_nodes,
            exclusive: partition.exclusive,
            priority_tier: partition.priority_tier,
            priority_factor: partition.priority_factor,
            qos: partition.qos.as_ref().map(|name| self.name(Column::Qos, name)),
            billing_weights: self.tres(&partition.billing_weights),
            preempt_mode: partition.preempt_mode,
            grace_time: partition.grace_time,
        }
    }

    fn accounting(&self, Accounting { associations, qos }: &Accounting) -> Accounting {
        let mut renamed: Vec<_> = associations.iter().map(|it| self.association(it)).collect();
        // The jobs of the account `root` get its pseudonym, while the top of the tree keeps its name.
        // So its users are put in an account of that pseudonym, which stands for the top.
        let is_in_root = |it: &Association| it.user.is_some() && it.account == Accounting::ROOT;
        if let Some(first) = associations.iter().position(is_in_root) {
            let account = self.name(Column::Account, Accounting::ROOT);
            renamed.insert(
                first,
                Association { account, shares: Shares::Parent, ..Association::default() },
            );
        }
        Accounting { associations: renamed, qos: qos.iter().map(|qos| self.qos(qos)).collect() }
    }

    fn association(&self, association: &Association) -> Association {
        let account = |name: &String| match name.as_str() {
            Accounting::ROOT if association.user.is_none() => name.clone(),
            _ => self.name(Column::Account, name),
        };
        let mut renamed = Association {
            account: account(&association.account),
            user: association.user.as_ref().map(|name| self.name(Column::UserName, name)),
            partition: association.partition.as_ref().map(|name| self.name(Column::Queue, name)),
            parent: association.parent.as_ref().map(account),
            default_qos: association.default_qos.as_ref().map(|name| self.name(Column::Qos, name)),
            shares: association.shares,
            priority: association.priority,
            is_default: association.is_default,
            group: association.group.clone(),
            max_jobs: association.max_jobs,
            per_job: association.per_job.clone(),
        };
        renamed.tres_limits_mut().into_iter().for_each(|tres| *tres = self.tres(tres));
        renamed
    }

    fn qos(&self, qos: &Qos) -> Qos {
        let mut renamed = Qos {
            name: self.name(Column::Qos, &qos.name),
            preempt: self.names(Column::Qos, &qos.preempt),
            priority: qos.priority,
            usage_factor: qos.usage_factor,
            limit_factor: qos.limit_factor,
            preempt_mode: qos.preempt_mode,
            grace_time: qos.grace_time,
            preempt_exempt_time: qos.preempt_exempt_time,
            over_partition_qos: qos.over_partition_qos,
            no_reserve: qos.no_reserve,
            group: qos.group.clone(),
            per_user: qos.per_user.clone(),
            per_account: qos.per_account.clone(),
            per_job: qos.per_job.clone(),
        };
        renamed.tres_limits_mut().for_each(|tres| *tres = self.tres(tres));
        renamed
    }

    /// Licences and generic resources get pseudonyms. GPUs and their models keep their names.
    fn tres(&self, tres: &Tres) -> Tres {
        let renamed = |name: &String| match name.split_once('/') {
            Some(("license", license)) => {
                format!("license/{}", self.name(Column::Licenses, license))
            }
            Some((kind, other)) if other.split(':').next() != Some("gpu") => {
                format!("{kind}/{}", self.name(Column::Resources, other))
            }
            _ => name.clone(),
        };
        tres.iter().map(|(name, &amount)| (renamed(name), amount)).collect()
    }

    fn downtime(&self, period: &Downtime) -> Downtime {
        let kind = match &period.kind {
            DowntimeKind::Reservation(name) => {
                DowntimeKind::Reservation(self.name(Column::Reservation, name))
            }
            kind @ (DowntimeKind::Outage | DowntimeKind::Failure | DowntimeKind::Maintenance) => {
                kind.clone()
            }
        };
        let nodes = self.names(Column::NodeList, &period.nodes);
        Downtime { nodes, kind, ..period.clone() }
    }

    fn names(&self, column: Column, names: &[String]) -> Vec<String> {
        names.iter().map(|name| self.name(column, name)).collect()
    }
}
