//! The inferred rules of a site, and how they join those that a scenario states.

use std::collections::BTreeMap;

use super::finding::SiteFinding;
use super::series::StepSeries;
use super::survey::{SiteSurvey, is_same_limit};
use crate::sim::{
    CapacityPeriod, HeadStarts, HoldEvidence, HoldInference, Limit, LimitPer, Order, Scenario,
};

/// One account of why a log's jobs waited as they did. The default infers nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SiteModel {
    pub holds: Option<HoldInference>,
    pub head_start: HeadStarts,
    capacity: Vec<CapacityPeriod>,
    limits: Vec<Limit>,
    queue_shares: BTreeMap<String, f64>,
    gpus: Option<f64>,
    /// The memory for each core, and the least that the pool has in all.
    memory: Option<(f64, f64)>,
}

impl SiteModel {
    /// What `survey` found, with nothing fitted yet.
    pub fn new(survey: &SiteSurvey, evidence: HoldEvidence) -> Self {
        let share = |partition: &Limit| {
            let share = (partition.cores? / survey.cores * 1e4).ceil() / 1e4;
            Some((partition.queue.clone()?, share.min(1.0)))
        };
        let mut model = Self {
            holds: Some(survey.hold_inference(evidence)),
            limits: survey.limits.iter().map(|limit| limit.0.clone()).collect(),
            queue_shares: survey.partitions.iter().filter_map(share).collect(),
            gpus: (survey.gpus > 0.0).then_some(survey.gpus),
            memory: survey.memory.map(|(peak, widest)| (peak / survey.cores, widest)),
            ..Self::default()
        };
        model.set_usable(survey, &StepSeries::default());
        model
    }

    /// Sets the capacity to what `survey` found, times `usable` from its first step on.
    pub(super) fn set_usable(&mut self, survey: &SiteSurvey, usable: &StepSeries) {
        let or_whole = |share: f64| if share > 0.0 { share } else { 1.0 };
        let share = |served, usable| {
            (or_whole(served) * or_whole(usable) * 1e3).round().clamp(10.0, 1e3) / 1e3
        };
        let mut shares = survey.shares.merged(usable, share);
        shares.set(survey.span.end.max(shares.times.last().copied().unwrap_or(0)), 1.0);
        self.capacity.clear();
        for (from, until, share) in shares.steps().filter(|step| step.2 < 1.0) {
            match self.capacity.last_mut().filter(|last| (last.until, last.share) == (from, share))
            {
                Some(last) => last.until = until,
                None => self.capacity.push(CapacityPeriod::new(from, until, share)),
            }
        }
        self.capacity.extend(survey.downtime.iter().cloned());
        self.capacity.sort_by_key(|period| period.from);
    }

    /// `scenario`, which has a size, with each of these rules that it does not state itself.
    pub fn apply(&self, scenario: &Scenario) -> Scenario {
        let mut applied =
            Scenario { calibrate: false, log_cores: None, log_cluster: None, ..scenario.clone() };
        // Only calibration writes `holds`, so this scenario is one that it wrote.
        if scenario.holds.is_some() {
            return applied;
        }
        applied.holds = self.holds.clone().filter(|holds| holds.evidence != HoldEvidence::None);
        if scenario.policy.is_uberun() {
            return applied;
        }
        let rules = &mut applied.scheduling;
        if !states_order(scenario) && self.head_start != HeadStarts::default() {
            (rules.order, rules.head_start) = (Some(Order::HeadStart), self.head_start.clone());
        }
        if rules.capacity.is_empty() {
            rules.capacity.clone_from(&self.capacity);
        }
        rules.limits.extend(self.limits.iter().filter(|it| !states_limit(scenario, it)).cloned());
        if scenario.cluster.is_none() {
            if rules.queue_shares.is_empty() {
                rules.queue_shares.clone_from(&self.queue_shares);
            }
            let memory =
                self.memory.map(|(each, least)| (each * scenario.total_cores()).max(least).ceil());
            (applied.gpus, applied.mem_mib) =
                (scenario.gpus.or(self.gpus), scenario.mem_mib.or(memory));
        }
        applied
    }

    /// Those findings of `survey` that have a part in this model of `site`.
    pub fn findings(&self, survey: &SiteSurvey, site: &Scenario) -> Vec<SiteFinding> {
        let mut findings = Vec::new();
        if site.cluster.is_none() {
            findings.extend(self.gpus.filter(|_| site.gpus.is_none()).map(SiteFinding::Gpus));
            findings.extend(
                survey
                    .memory
                    .filter(|_| site.mem_mib.is_none())
                    .map(|it| SiteFinding::Memory(it.0)),
            );
            let queues: Vec<_> =
                survey.partitions.iter().filter_map(|it| it.queue.clone().zip(it.cores)).collect();
            findings.extend((!queues.is_empty()).then_some(SiteFinding::Partitions(queues)));
        }
        findings.extend(survey.capacity_findings());
        let limits = survey.limits.iter().filter(|it| !states_limit(site, &it.0)).cloned();
        findings.extend(limits.map(|(limit, released)| SiteFinding::Limit { limit, released }));
        let infers_holds = self.holds.as_ref().is_some_and(|it| it.evidence != HoldEvidence::None);
        findings.extend(survey.holds_finding().filter(|_| infers_holds));
        findings
    }
}

/// Whether `scenario` says in which order jobs go, so that none is fitted.
pub(super) fn states_order(scenario: &Scenario) -> bool {
    let rules = &scenario.scheduling;
    rules.order.is_some() || rules.custom.is_some() || scenario.choices().0 != Order::Arrival
}

/// Whether the cluster of `scenario` has limits of its own, which are then taken to be all.
pub(crate) fn states_limits(scenario: &Scenario) -> bool {
    scenario.cluster.clone().is_some_and(|cluster| Scenario::on(cluster).has_limits())
}

/// Whether `scenario` has a limit that takes the place of `inferred`.
fn states_limit(scenario: &Scenario, inferred: &Limit) -> bool {
    let rules = &scenario.scheduling;
    let is_of_users = inferred.per == LimitPer::User || inferred.user.is_some();
    let is_of_accounts = inferred.per == LimitPer::Account || inferred.account.is_some();
    let covers = |jobs: Option<u64>, cores: Option<f64>, gpus: Option<f64>| {
        jobs.and(inferred.jobs).is_some()
            || cores.and(inferred.cores).is_some()
            || gpus.and(inferred.gpus).is_some()
    };
    states_limits(scenario)
        || is_of_users
            && covers(rules.max_jobs_per_user, rules.max_cores_per_user, rules.max_gpus_per_user)
        || is_of_accounts
            && covers(
                rules.max_jobs_per_account,
                rules.max_cores_per_account,
                rules.max_gpus_per_account,
            )
        || rules.limits.iter().any(|stated| is_same_limit(stated, inferred))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stated_limit_on_gpus_replaces_the_inferred_one() {
        let limit = |per| Limit { per, gpus: Some(4.0), ..Limit::default() };
        let limits = vec![limit(LimitPer::User), limit(LimitPer::Account)];
        let (model, mut scenario) =
            (SiteModel { limits, ..SiteModel::default() }, Scenario::new(64.0));
        scenario.scheduling.max_gpus_per_user = Some(8.0);
        assert_eq!(model.apply(&scenario).scheduling.limits, [limit(LimitPer::Account)]);
        scenario.scheduling.max_gpus_per_account = Some(8.0);
        assert!(model.apply(&scenario).scheduling.limits.is_empty());
    }
}
