//! Warns of flags that the chosen policy or machine ignores.

use jobcast::sim::{Backfill, Order, Placement, PolicyKind, Scenario};

/// The settings of `scenario` that its policy or machine ignores, each as a warning.
pub fn unused_settings(scenario: &Scenario) -> Vec<String> {
    let (rules, (order, backfill, placement)) = (&scenario.scheduling, scenario.choices());
    let multifactor = order == Order::Multifactor;
    let of_fair_share = rules.fair_share_by != Default::default()
        || !rules.shares.is_empty()
        || rules.half_life.or(rules.rank_period).is_some();
    let of_slurm_backfill = rules.bf_interval.or(rules.bf_resolution).or(rules.bf_window).is_some()
        || rules.bf_max_job_test.or(rules.bf_max_job_user).or(rules.bf_max_job_part).is_some();
    let of_multifactor = !rules.priority_weights.is_empty()
        || rules.priority_max_age.is_some()
        || rules.priority_favor_small.is_some();
    let of_backfill = rules.estimate != Default::default()
        || scenario.what_if.limit_slack != 1.0
        || scenario.backfill_depth.is_some();
    // With any further rule, a time limit may decide where a job fits, or a job may pass another.
    let mut further_rules = rules.clone();
    further_rules.estimate = Default::default();
    let is_plain_fcfs = scenario.policy == PolicyKind::Fcfs
        && scenario.cluster.is_none()
        && further_rules == Default::default();
    let of_nodes = rules.placement.is_some() || rules.exclusive || rules.whole_node_gpus;
    let cases = [
        (
            (!rules.queue_priority.is_empty() || rules.ageing != 0.0) && order != Order::Priority,
            "--queue-priority and --ageing",
            "--order priority",
        ),
        (
            !rules.qos_priority.is_empty() && order != Order::Priority && !multifactor,
            "--qos-priority",
            "--order priority or multifactor",
        ),
        (
            of_fair_share && order != Order::FairShare && !multifactor,
            "the settings of fair share",
            "--order fair-share or multifactor",
        ),
        (
            !rules.job_types.is_empty() && placement != Placement::BestFit,
            "--job-types",
            "--placement best-fit",
        ),
        (of_slurm_backfill && backfill != Backfill::Slurm, "the --bf- flags", "--policy slurm"),
        (
            of_multifactor && !multifactor,
            "--priority-weights, --priority-max-age and --priority-favor-small",
            "--order multifactor",
        ),
        (
            of_backfill && is_plain_fcfs,
            "--estimate, --limit-slack and --backfill-depth",
            "backfilling",
        ),
        (
            (rules.profile != Default::default() || rules.alpha.is_some())
                && !scenario.policy.is_uberun(),
            "--profile and --alpha",
            "one of Uberun's policies",
        ),
        (
            of_nodes && scenario.cluster.is_none(),
            "--placement, --exclusive and --whole-node-gpus",
            "--cluster",
        ),
    ];
    let say = |(_, what, needs)| format!("without {needs}, nothing is changed by {what}");
    cases.into_iter().filter(|case| case.0).map(say).collect()
}
