//! What a replay measured and what it assumed, and how a simulated store keeps that.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    Fidelity, RejectedJobs, ReplayFigures, ReplayNote, ReplayTask, SizeSource, format1, reuse,
};
use crate::cluster::ClusterNote;
use crate::job::Window;
use crate::sim::{Backfill, Scenario};
use crate::store::{ReplayOrigin, Selection, Store, StudySummary};
use crate::study::{Result, StudyError, SweepPoint};

/// The kind of study in the manifest of a simulated store.
const SUMMARY_KIND: &str = "replay";

/// The most limits that a note names.
const LIMITS_NAMED: usize = 5;

/// The outcome of a [`Replay`](super::Replay).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReplayReport {
    /// What was simulated.
    pub scenario: Scenario,
    /// Where its size came from.
    pub sizing: SizeSource,
    /// How the jobs fared.
    pub figures: ReplayFigures,
    /// How far to trust that.
    pub fidelity: Fidelity,
    /// For a calibrated what-if: its figures as a sweep gives them, which are the observed ones
    /// times the predicted change, and their ranges.
    pub forecast: Option<SweepPoint>,
    /// The simulated store, if one was asked for.
    pub store: Option<Store>,
    /// Whether that store held this very replay already, so that nothing was simulated.
    pub reused: bool,
}

/// The content of a manifest's summary.
#[derive(Serialize, Deserialize)]
struct StoredReplaySummary {
    #[serde(flatten)]
    figures: ReplayFigures,
    fidelity: Fidelity,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    forecast: Option<SweepPoint>,
}

/// What a manifest keeps to describe the replay in full.
#[derive(Serialize, Deserialize)]
struct StoredReplayTask {
    task: ReplayTask,
    /// The build of the program that ran it.
    #[serde(default)]
    build: Option<String>,
}

/// What a manifest records of `task`, run on the jobs of `store` that `selection` keeps.
pub(super) fn origin(
    store: &Store,
    selection: &Selection,
    task: &ReplayTask,
    sizing: SizeSource,
) -> Result<ReplayOrigin> {
    let (scenario, window) = (&task.scenario, selection.window);
    let nodes = scenario.cluster.iter().flat_map(|cluster| &cluster.nodes);
    let mut sizes = nodes.filter(|node| node.state.is_up()).map(|node| node.cores);
    let build = reuse::build_id().map(str::to_owned);
    let whole = StoredReplayTask { task: task.clone(), build };
    let whole = serde_json::value::to_raw_value(&whole).expect("a task has only text keys");
    Ok(ReplayOrigin {
        policy: scenario.policy_name().to_owned(),
        cores: scenario.total_cores(),
        cores_from: sizing.name().to_owned(),
        mem_mib: scenario.total_mem_mib(),
        gpus: scenario.total_gpus(),
        cores_per_node: sizes.next().filter(|&first| sizes.all(|cores| cores == first)),
        backfill_depth: scenario.backfill_depth,
        from: window.from,
        to: window.to,
        complete_from: store.of_chosen_cluster(selection)?.complete_from(Window::default())?,
        filter: selection.filter.as_ref().map(ToString::to_string),
        merged_clusters: scenario.merge_clusters,
        input: store.manifest().write_id.clone(),
        whole: Some(whole.into()),
    })
}

impl ReplayReport {
    /// The report of the replay that wrote `store`, if one did.
    pub fn of(store: &Store) -> Option<Self> {
        let (origin, saved) = (store.manifest().scenario.as_ref()?, store.summary(SUMMARY_KIND)?);
        let whole = origin.whole.as_ref()?.text();
        let (scenario, summary) = match store.manifest().format_version {
            1 => (format1::scenario(whole)?, format1::summary(saved.clone())),
            _ => {
                (serde_json::from_str::<StoredReplayTask>(whole).ok()?.task.scenario, saved.clone())
            }
        };
        let StoredReplaySummary { figures, fidelity, forecast } =
            serde_json::from_value(summary).ok()?;
        let sizing = origin.cores_from.parse().ok()?;
        Some(Self {
            scenario,
            sizing,
            figures,
            fidelity,
            forecast,
            store: Some(store.clone()),
            reused: false,
        })
    }

    pub(super) fn unless_all_rejected(self) -> Result<Self> {
        match self.figures.all_rejected() {
            true => Err(StudyError::AllRejected(self.rejections())),
            false => Ok(self),
        }
    }

    pub(super) fn summary(&self) -> Option<StudySummary> {
        let (figures, fidelity) = (self.figures.clone(), self.fidelity.clone());
        let content = serde_json::to_value(StoredReplaySummary {
            figures,
            fidelity,
            forecast: self.forecast.clone(),
        })
        .ok()?;
        Some(StudySummary { kind: SUMMARY_KIND.to_owned(), content })
    }

    /// What the replay assumed or left out.
    pub fn assumptions(&self) -> Vec<ReplayNote> {
        let (scenario, figures) = (&self.scenario, &self.figures);
        let cores = scenario.total_cores();
        let mut notes = Vec::from_iter(match (self.sizing, &scenario.cluster) {
            (SizeSource::Header | SizeSource::Store, _) => Some(ReplayNote::StatedCores(cores)),
            (SizeSource::Peak, _) => Some(ReplayNote::InferredCores(cores)),
            (_, Some(cluster)) => {
                Some(ReplayNote::ClusterSize { cores, nodes: cluster.totals().nodes as u64 })
            }
            (_, None) => None,
        });
        if let Some(cluster) = &scenario.cluster {
            notes.extend(cluster.notes.iter().cloned().map(ReplayNote::Cluster));
            if let Some(slurm) = &cluster.slurm
                && scenario.choices().1 == Backfill::Slurm
                && !slurm.not_modelled.is_empty()
            {
                let settings = slurm.not_modelled.clone();
                let note = ReplayNote::Cluster(ClusterNote::NotModelled { settings });
                if !notes.contains(&note) {
                    notes.push(note);
                }
            }
        }
        notes.extend(ReplayNote::of_what_if(&scenario.what_if));
        let released = figures.submissions.filter(|&it| it != Default::default());
        notes.extend(released.map(ReplayNote::Submissions));
        let ReplayFigures { preemptions, node_failures, .. } = *figures;
        if preemptions + node_failures > 0 {
            notes.push(ReplayNote::StoppedAttempts { preemptions, node_failures });
        }
        let waited: f64 = figures.waited_s.iter().map(|(_, seconds)| seconds).sum();
        let limits = figures.limit_waited_s.iter().take(LIMITS_NAMED);
        let limits = Vec::from_iter(limits.map(|(name, it)| (name.clone(), 100.0 * it / waited)));
        notes.extend((!limits.is_empty()).then_some(ReplayNote::LimitWaits(limits)));
        let forecast = self.forecast.as_ref().and_then(|it| it.range("mean_wait_s"));
        let forecast = forecast.zip(figures.observed.mean_s);
        notes.extend(
            forecast.map(|(mean_wait, observed_s)| ReplayNote::Forecast { mean_wait, observed_s }),
        );

        let names =
            |names: &BTreeSet<String>| (!names.is_empty()).then(|| names.iter().cloned().collect());
        let jobs = |jobs: u64| (jobs > 0).then_some(jobs);
        notes.extend(names(&figures.uncounted_licenses).map(ReplayNote::UncountedLicenses));
        notes.extend(names(&figures.uncounted_resources).map(ReplayNote::UncountedResources));
        notes.extend(jobs(figures.without_limit).map(ReplayNote::JobsWithoutLimit));
        notes.extend(jobs(figures.over_max_time).map(ReplayNote::JobsOverMaxTime));
        notes.extend(jobs(figures.without_cores).map(ReplayNote::JobsWithoutCores));
        notes.extend(jobs(figures.live).map(ReplayNote::LiveJobs));
        notes.extend(jobs(figures.warm).map(ReplayNote::JobsBeforeWindow));
        notes
    }

    /// The jobs that could not run, by reason.
    pub fn rejections(&self) -> Vec<RejectedJobs> {
        self.figures.rejected.iter().map(|(&reason, &jobs)| RejectedJobs { reason, jobs }).collect()
    }
}
