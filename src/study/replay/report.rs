//! What a replay came to and what it assumed, and how a simulated store keeps that.

use serde::{Deserialize, Serialize};

use super::what_if::Change;
use super::{Fidelity, Figures, Replay, Task, WhatIf};
use crate::job::Micros;
use crate::job::words::{count, number};
use crate::sim::{Backfill, Scenario};
use crate::store::{Origin, Store};

/// Where the size of a simulated machine came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sizing {
    /// The user gave it.
    Given,
    /// The log states it.
    Header,
    /// It is the most cores that the log's jobs held at once.
    Peak,
    /// It is that of a cluster's nodes.
    Cluster,
}

/// The outcome of a [`Replay`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReplayReport {
    /// What was simulated.
    pub scenario: Scenario,
    /// How its jobs differed from the log's.
    pub what_if: WhatIf,
    /// Where its size came from.
    pub sizing: Sizing,
    /// How the jobs fared.
    pub figures: Figures,
    /// How far to trust that.
    pub fidelity: Fidelity,
    /// The simulated store, if one was asked for.
    pub store: Option<Store>,
    /// Whether that store held this very replay already, so that nothing was simulated.
    pub reused: bool,
}

/// A manifest's `figures`.
#[derive(Serialize, Deserialize)]
struct Saved {
    #[serde(flatten)]
    figures: Figures,
    fidelity: Option<Fidelity>,
}

/// A manifest's whole scenario.
#[derive(Serialize, Deserialize)]
struct Whole {
    task: Task,
    /// The end of the window, before a change of load moved it.
    logged_to: Option<Micros>,
}

impl Sizing {
    /// `given`, `header`, `peak` or `cluster`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Given => "given",
            Self::Header => "header",
            Self::Peak => "peak",
            Self::Cluster => "cluster",
        }
    }
}

impl Replay {
    pub(super) fn origin(&self, store: &Store, task: &Task, sizing: Sizing) -> Origin {
        let (scenario, logged) = (&task.scenario, self.selection.window);
        let window = Change::new(task.what_if, store, logged).window();
        let nodes = scenario.cluster.iter().flat_map(|cluster| &cluster.nodes);
        let mut sizes = nodes.filter(|node| node.state.is_up()).map(|node| node.cores);
        let whole = Whole { task: task.clone(), logged_to: logged.to };
        let whole = serde_json::value::to_raw_value(&whole).expect("a task has only text keys");
        Origin {
            policy: scenario.policy_name().to_owned(),
            cores: scenario.cores,
            cores_from: sizing.name().to_owned(),
            mem_mib: scenario.mem_mib,
            gpus: scenario.gpus,
            cores_per_node: sizes.next().filter(|&first| sizes.all(|cores| cores == first)),
            backfill_depth: scenario.backfill_depth,
            from: window.from,
            to: window.to,
            filter: self.selection.filter.as_ref().map(ToString::to_string),
            merged_clusters: self.merge_clusters,
            input: store.manifest().write_id.clone(),
            whole: Some(whole.into()),
        }
    }
}

impl ReplayReport {
    /// The report of the replay that wrote `store`, if one did.
    pub fn of(store: &Store) -> Option<Self> {
        let (origin, saved) =
            (store.manifest().scenario.as_ref()?, store.manifest().figures.as_ref()?);
        let Saved { figures, fidelity } = Saved::deserialize(saved).ok()?;
        let sizings = [Sizing::Given, Sizing::Header, Sizing::Peak, Sizing::Cluster];
        let sizing = sizings.into_iter().find(|sizing| sizing.name() == origin.cores_from)?;
        let task = match &origin.whole {
            Some(whole) => serde_json::from_str::<Whole>(whole.text()).ok()?.task,
            None => {
                let Origin { mem_mib, gpus, backfill_depth, .. } = *origin;
                let (policy, pool) = (origin.policy.parse().ok()?, Scenario::new(origin.cores));
                Task::new(Scenario { mem_mib, gpus, policy, backfill_depth, ..pool })
            }
        };
        // A result that has no verdict of its own is judged by what it kept of its log.
        let report = Replay::default().report(store, task, sizing, figures);
        let fidelity = fidelity.unwrap_or(report.fidelity);
        Some(Self { fidelity, store: Some(store.clone()), ..report })
    }

    pub(super) fn saved(&self) -> Option<serde_json::Value> {
        let (figures, fidelity) = (self.figures.clone(), Some(self.fidelity.clone()));
        serde_json::to_value(Saved { figures, fidelity }).ok()
    }

    /// What the replay assumed or left out, each as a sentence without its capital and full stop.
    pub fn assumptions(&self) -> Vec<String> {
        let (scenario, figures) = (&self.scenario, &self.figures);
        let cores = number(scenario.cores);
        let mut said = match (self.sizing, &scenario.cluster) {
            (Sizing::Header, _) => {
                vec![format!("the machine has {cores} cores, as the input states")]
            }
            (Sizing::Peak, _) => vec![format!(
                "the machine's size is inferred: {cores} cores, the log's peak use; --cores gives \
                 the real size"
            )],
            (_, Some(cluster)) => {
                let nodes = count(cluster.totals().nodes as u64, "node");
                vec![format!("the machine has {cores} cores in {nodes}")]
            }
            _ => Vec::new(),
        };
        if let Some(cluster) = &scenario.cluster {
            said.extend(cluster.notes.iter().cloned());
            let settings = cluster.slurm.iter().flat_map(|slurm| &slurm.not_modelled);
            let settings: Vec<_> = settings.map(String::as_str).collect();
            let settings = format!("not modelled: {}", settings.join(", "));
            let slurm = scenario.choices().1 == Backfill::Slurm;
            if slurm && !settings.ends_with(": ") && !said.contains(&settings) {
                said.push(settings);
            }
        }
        said.extend(self.what_if.assumption());
        for (names, what) in [
            (
                &figures.uncounted_licenses,
                "licences that are not counted (--licenses gives their totals)",
            ),
            (&figures.uncounted_resources, "resources that the machine does not count"),
        ] {
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            said.extend(
                (!names.is_empty()).then(|| format!("jobs ask for {what}: {}", names.join(", "))),
            );
        }
        for (jobs, what) in [
            (figures.without_limit, "had no time limit, so plans used the true run time"),
            (figures.without_cores, "had no count of cores, and got one core"),
            (figures.live, "still running held resources until the dump, outside the counts"),
            (figures.warm, "began the period running or waiting, outside the counts"),
        ] {
            said.extend((jobs > 0).then(|| format!("{} {what}", count(jobs, "job"))));
        }
        said
    }

    /// The jobs that could not run, as one such sentence for each reason.
    pub fn rejections(&self) -> Vec<String> {
        let say = |(reason, &jobs)| format!("{} could not run: each {reason}", count(jobs, "job"));
        self.figures.rejected.iter().map(say).collect()
    }
}
