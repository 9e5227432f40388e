//! Slurm's cluster-wide settings: which a replay follows, and which it only lists.

use super::entry::{Entry, after, is_any};
use crate::cluster::{PriorityWeights, Result, SlurmSettings};
use crate::job::SECOND;

/// The keys that [`apply`] puts in [`SlurmSettings`].
pub(super) const KEYS: &str = "SchedulerType SchedulerParameters PriorityType PriorityWeightAge \
    PriorityWeightFairshare PriorityWeightJobSize PriorityWeightPartition PriorityWeightQOS \
    PriorityFavorSmall PriorityMaxAge PriorityDecayHalfLife PriorityCalcPeriod";

/// Keys like those that are read elsewhere, or that change no schedule by themselves.
const OTHER_KEYS: [&str; 4] =
    ["SelectType", "SelectTypeParameters", "SchedulerTimeSlice", "SchedulerPort"];

/// Keys that change when or where jobs start, with the values at which they do nothing.
const NOT_MODELLED: [(&str, &[&str]); 13] = [
    ("PreemptType", &["preempt/none"]),
    ("PreemptMode", &["OFF"]),
    ("TopologyPlugin", &["topology/none", "topology/default", "topology/flat"]),
    ("OverTimeLimit", &["0", "0 min"]),
    ("CompleteWait", &["0", "0 sec"]),
    ("SuspendTime", &["-1", "INFINITE", "NONE"]),
    ("AccountingStorageEnforce", &["none", "0", "associations"]),
    ("PriorityFlags", &[]),
    ("PriorityWeightAssoc", &["0"]),
    ("PriorityWeightTRES", &[]),
    ("PriorityUsageResetPeriod", &["NONE"]),
    ("PrioritySiteFactorPlugin", &["site_factor/none"]),
    ("FairShareDampeningFactor", &["1"]),
];

/// The settings as they are read, a line at a time.
#[derive(Default)]
pub(super) struct Scheduler {
    settings: SlurmSettings,
    weights: PriorityWeights,
    builtin: bool,
    basic: Option<bool>,
}

impl Scheduler {
    pub(super) fn apply(&mut self, entry: &Entry) -> Result<()> {
        if let Some(plugin) = entry.get(&["SchedulerType"]) {
            self.builtin = !is_any(plugin, &["sched/backfill"]);
            self.ignore(entry.unusual(&["SchedulerType"], &["sched/backfill", "sched/builtin"]));
        }
        if let Some(plugin) = entry.get(&["PriorityType"]) {
            self.basic = Some(after(plugin, "priority/multifactor").is_none());
            let known = ["priority/basic", "priority/multifactor"];
            self.ignore(entry.unusual(&["PriorityType"], &known));
        }
        for option in entry.list(&["SchedulerParameters"]) {
            self.parameter(entry, option)?;
        }
        self.priority(entry)?;
        for (key, plain) in NOT_MODELLED {
            self.ignore(entry.unusual(&[key], plain));
        }
        // Newer than this code, or misspelt.
        let known = || KEYS.split(' ').chain(NOT_MODELLED.map(|(key, _)| key)).chain(OTHER_KEYS);
        for (key, _) in &entry.pairs {
            let bears = ["Sched", "Select", "Priority"].iter().any(|it| after(key, it).is_some());
            if bears && !known().any(|known| is_any(key, &[known])) {
                self.ignore(entry.unusual(&[key], &[]));
            }
        }
        Ok(())
    }

    fn parameter(&mut self, entry: &Entry, option: &str) -> Result<()> {
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        let number = |least: u32| {
            let number = value.parse::<u32>().ok().filter(|&number| number >= least);
            number.ok_or_else(|| entry.wrong(key, value, &format!("a whole number from {least}")))
        };
        let cap = || number(0).map(|jobs| (jobs > 0).then_some(jobs as usize));
        let settings = &mut self.settings;
        match key.to_ascii_lowercase().as_str() {
            "bf_interval" if value == "-1" => settings.backfill = false,
            "bf_interval" => settings.bf_interval = i64::from(number(1)?) * SECOND,
            "bf_resolution" => settings.bf_resolution = i64::from(number(1)?) * SECOND,
            "bf_window" => settings.bf_window = i64::from(number(1)?) * 60 * SECOND,
            "bf_max_job_test" | "max_job_bf" => settings.bf_max_job_test = number(1)? as usize,
            "bf_max_job_user" => settings.bf_max_job_user = cap()?,
            "bf_max_job_part" => settings.bf_max_job_part = cap()?,
            _ => settings.not_modelled.push(format!("SchedulerParameters={option}")),
        }
        Ok(())
    }

    fn priority(&mut self, entry: &Entry) -> Result<()> {
        let weights = &mut self.weights;
        for (key, weight) in [
            ("PriorityWeightAge", &mut weights.age),
            ("PriorityWeightFairshare", &mut weights.fair_share),
            ("PriorityWeightJobSize", &mut weights.job_size),
            ("PriorityWeightPartition", &mut weights.partition),
            ("PriorityWeightQOS", &mut weights.qos),
        ] {
            *weight = entry.count(&[key])?.map_or(*weight, f64::from);
        }
        for (key, time) in [
            ("PriorityMaxAge", &mut weights.max_age),
            ("PriorityDecayHalfLife", &mut weights.half_life),
            ("PriorityCalcPeriod", &mut weights.period),
        ] {
            *time = entry.time(&[key])?.unwrap_or(*time);
        }
        if weights.period == 0 {
            return Err(entry.wrong("PriorityCalcPeriod", "0", "at least a minute"));
        }
        weights.favor_small |= entry.flag(&["PriorityFavorSmall"])?;
        Ok(())
    }

    /// Lists `settings` among those that are not modelled.
    pub(super) fn ignore(&mut self, settings: impl IntoIterator<Item = String>) {
        self.settings.not_modelled.extend(settings);
    }

    pub(super) fn finish(self) -> SlurmSettings {
        let Self { mut settings, weights, builtin, basic } = self;
        // Multifactor is the default, and with no weights it is the order of arrival.
        let basic = basic.unwrap_or(weights == PriorityWeights::default());
        settings.backfill &= !builtin;
        settings.priority = (!basic).then_some(weights);
        settings
    }
}
