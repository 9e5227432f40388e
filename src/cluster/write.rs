//! A cluster as compact TOML.

use std::fmt::Write;

use toml::Value;

use super::{Closure, ClosureKind, Cluster, Gpus, Node, NodeState, Partition, SlurmSettings};
use crate::job::{HostList, Micros, SECOND};

impl Cluster {
    /// The TOML that [`parse`](Self::parse) reads as this cluster, with one table for each run of
    /// like nodes. Slurm's settings that are not modelled are left out.
    pub fn to_toml(&self) -> String {
        let mut out = Writer::default();
        let unnamed = |node: &Node| Node { name: String::new(), ..node.clone() };
        for run in self.nodes.chunk_by(|a, b| unnamed(a) == unnamed(b)) {
            out.nodes(run);
        }
        self.partitions.iter().for_each(|partition| out.partition(partition));
        for closure in self.closures.iter().filter(|closure| !closure.nodes.is_empty()) {
            out.closure(closure, self.nodes.len());
        }
        for domain in &self.domains {
            out.table("[[domains]]");
            out.set("nodes", Some(HostList::compact(domain)));
        }
        if !self.licenses.is_empty() {
            out.table("[licenses]");
            for (name, &count) in &self.licenses {
                out.0 += &toml::Table::from_iter([(name.clone(), number(count))]).to_string();
            }
        }
        self.slurm.iter().for_each(|settings| out.slurm(settings));
        out.0
    }
}

#[derive(Default)]
struct Writer(String);

impl Writer {
    fn table(&mut self, header: &str) {
        self.0.extend([if self.0.is_empty() { "" } else { "\n" }, header, "\n"]);
    }

    fn set(&mut self, key: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            let _ = writeln!(self.0, "{key} = {}", value.into());
        }
    }

    fn nodes(&mut self, run: &[Node]) {
        let node = &run[0];
        let filled = |list: &Vec<String>| (!list.is_empty()).then(|| list.clone());
        self.table("[[nodes]]");
        self.set("names", Some(HostList::compact(run.iter().map(|node| &node.name))));
        self.set("kind", (!node.kind.is_empty()).then_some(&*node.kind));
        self.set("cores", Some(number(node.cores)));
        self.set("memory", node.mem_mib.map(size));
        match &node.gpus[..] {
            [] => {}
            [Gpus { model, count }] => {
                self.set("gpus", Some(number(*count)));
                self.set("gpu_type", model.as_deref());
            }
            several => {
                let pair =
                    |gpus: &Gpus| (gpus.model.clone().unwrap_or_default(), number(gpus.count));
                self.set("gpus", Some(several.iter().map(pair).collect::<toml::Table>()));
            }
        }
        self.set("accepts_gpus", filled(&node.accepts_gpus));
        let resources = node.resources.iter().map(|(name, &amount)| (name.clone(), number(amount)));
        self.set("resources", Some(resources.collect::<toml::Table>()).filter(|t| !t.is_empty()));
        self.set("partitions", node.partitions.clone());
        self.set("features", filled(&node.features));
        self.set("reservations", node.reservations.clone());
        self.set("state", (node.state != NodeState::Idle).then_some(node.state.name()));
        self.set("speed", (node.speed != 1.0).then_some(node.speed));
        self.set("exclusive", node.exclusive.then_some(true));
        self.set("arrives", node.arrives.map(instant));
        self.set("retires", node.retires.map(instant));
    }

    fn partition(&mut self, partition: &Partition) {
        self.table("[[partitions]]");
        self.set("name", Some(&*partition.name));
        self.set("default", partition.default.then_some(true));
        self.set("max_time", partition.max_time.map(length));
        self.set("default_time", partition.default_time.map(length));
        self.set("max_nodes", partition.max_nodes);
        self.set("exclusive", partition.exclusive.then_some(true));
        self.set("priority_tier", Some(partition.priority_tier).filter(|&tier| tier > 0));
        let factor = partition.priority_factor;
        self.set("priority_factor", (factor > 0.0).then(|| number(factor)));
    }

    fn closure(&mut self, closure: &Closure, nodes: usize) {
        match &closure.kind {
            ClosureKind::Outage => self.table("[[outages]]"),
            ClosureKind::Maintenance => self.table("[[maintenance]]"),
            ClosureKind::Reservation(name) => {
                self.table("[[reservations]]");
                self.set("name", Some(&**name));
            }
        }
        self.set(
            "nodes",
            (closure.nodes.len() != nodes).then(|| HostList::compact(&closure.nodes)),
        );
        self.set("from", Some(instant(closure.from)));
        self.set("until", closure.until.map(instant));
    }

    fn slurm(&mut self, settings: &SlurmSettings) {
        self.table("[slurm]");
        self.set("SchedulerType", (!settings.backfill).then_some("sched/builtin"));
        let options = [
            ("bf_interval", Some((settings.bf_interval / SECOND) as usize)),
            ("bf_resolution", Some((settings.bf_resolution / SECOND) as usize)),
            ("bf_window", Some((settings.bf_window / SECOND / 60) as usize)),
            ("bf_max_job_test", Some(settings.bf_max_job_test)),
            ("bf_max_job_user", settings.bf_max_job_user),
            ("bf_max_job_part", settings.bf_max_job_part),
        ];
        let options =
            options.iter().filter_map(|(key, value)| Some(format!("{key}={}", (*value)?)));
        self.set("SchedulerParameters", Some(options.collect::<Vec<_>>().join(",")));
        let Some(weights) = &settings.priority else { return };
        self.set("PriorityType", Some("priority/multifactor"));
        for (key, weight) in [
            ("PriorityWeightAge", weights.age),
            ("PriorityWeightFairshare", weights.fair_share),
            ("PriorityWeightJobSize", weights.job_size),
            ("PriorityWeightPartition", weights.partition),
            ("PriorityWeightQOS", weights.qos),
        ] {
            self.set(key, (weight > 0.0).then(|| number(weight)));
        }
        self.set("PriorityFavorSmall", weights.favor_small.then_some(true));
        self.set("PriorityMaxAge", Some(length(weights.max_age)));
        self.set("PriorityDecayHalfLife", Some(length(weights.half_life)));
        self.set("PriorityCalcPeriod", Some(length(weights.period)));
    }
}

fn number(amount: f64) -> Value {
    crate::job::number::whole(amount).map_or(Value::Float(amount), Value::Integer)
}

fn size(mib: f64) -> String {
    if mib % 1024.0 == 0.0 { format!("{}GiB", mib / 1024.0) } else { format!("{mib}MiB") }
}

fn length(time: Micros) -> String {
    let seconds = time / SECOND;
    let [days, hours, minutes] = [seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60];
    let days = if days > 0 { format!("{days}-") } else { String::new() };
    format!("{days}{hours:02}:{minutes:02}:{:02}", seconds % 60)
}

fn instant(at: Micros) -> String {
    let time = jiff::Timestamp::from_microsecond(at);
    time.map_or_else(|_| format!("@{}", at / SECOND), |time| time.to_string())
}
