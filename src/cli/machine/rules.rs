//! The flags that say how jobs are ordered, limited and placed.

use std::num::{NonZeroU64, NonZeroUsize};

use jobcast::job::Micros;
use jobcast::sim::{Backfill, Charged, Estimate, Order, Placement, Sharing};
use jobcast::study::Replay;

use super::flags::{choice, entry};
use crate::cli::units::{parse_amount, parse_length, parse_mib, parse_positive, parse_real};
use crate::cli::{Failure, Result};

const RULES: &str = "Scheduling";
const SLURM: &str = "Slurm's settings, in place of the cluster's";

#[derive(clap::Args)]
pub struct Rules {
    /// The order of the queue [default: the policy's]
    #[arg(long, ignore_case = true, value_parser = choice(Order::ALL, Order::name), help_heading = RULES)]
    order: Option<Order>,
    /// When a job may start before one that is ahead of it [default: the policy's]
    #[arg(long, value_name = "KIND", ignore_case = true, value_parser = choice(Backfill::ALL, Backfill::name), help_heading = RULES)]
    backfill: Option<Backfill>,
    /// Which of the nodes that have room a job gets [default: the policy's]
    #[arg(long, value_name = "HOW", ignore_case = true, value_parser = choice(Placement::ALL, Placement::name), help_heading = RULES)]
    placement: Option<Placement>,
    /// How long plans expect a job to run [default: limit]
    #[arg(long, value_name = "FROM", ignore_case = true, value_parser = choice(Estimate::ALL, Estimate::name), help_heading = RULES)]
    estimate: Option<Estimate>,
    /// For --order priority: that of each queue; others have 0
    #[arg(long, value_name = "QUEUE=N", value_delimiter = ',', value_parser = entry(parse_real), help_heading = RULES)]
    queue_priority: Vec<(String, f64)>,
    /// For --order priority and multifactor: that of each QOS
    #[arg(long, value_name = "QOS=N", value_delimiter = ',', value_parser = entry(parse_real), help_heading = RULES)]
    qos_priority: Vec<(String, f64)>,
    /// For --order priority: what a job gains in each hour that it waits
    #[arg(long, value_name = "N", value_parser = parse_amount, help_heading = RULES)]
    ageing: Option<f64>,
    /// Whose use counts against a fair share [default: user]
    #[arg(long, value_name = "OWNER", ignore_case = true, value_parser = choice(Charged::ALL, Charged::name), help_heading = RULES)]
    fair_share_by: Option<Charged>,
    /// The fair share of each owner; others have 1
    #[arg(long, value_name = "OWNER=N", value_delimiter = ',', value_parser = entry(parse_positive), help_heading = RULES)]
    shares: Vec<(String, f64)>,
    /// The time in which past use halves; at 0 it never fades [default: 7d]
    #[arg(long, value_name = "DURATION", value_parser = parse_length, help_heading = RULES)]
    half_life: Option<Micros>,
    /// How often fair share and multifactor rank the waiting jobs again [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_length, help_heading = RULES)]
    rank_period: Option<Micros>,
    /// The most jobs that one user may run at once
    #[arg(long, value_name = "N", help_heading = RULES)]
    max_jobs_per_user: Option<NonZeroU64>,
    /// The most cores that one user may hold
    #[arg(long, value_name = "N", value_parser = parse_positive, help_heading = RULES)]
    max_cores_per_user: Option<f64>,
    /// The most jobs that one account may run at once
    #[arg(long, value_name = "N", help_heading = RULES)]
    max_jobs_per_account: Option<NonZeroU64>,
    /// The most cores that one account may hold
    #[arg(long, value_name = "N", value_parser = parse_positive, help_heading = RULES)]
    max_cores_per_account: Option<f64>,
    /// Every job takes whole nodes
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true, help_heading = RULES)]
    exclusive: Option<bool>,
    /// A job that asks for any GPU takes all those of its nodes
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true, help_heading = RULES)]
    whole_node_gpus: Option<bool>,
    /// Whether like jobs that wait together run in turn in one allocation [default: false]
    #[arg(long, value_name = "HOW", ignore_case = true, value_parser = choice(Sharing::ALL, Sharing::name), help_heading = RULES)]
    share_allocation: Option<Sharing>,
    /// For --placement best-fit: a request on one node to leave room for, such as 4:16GiB:1
    /// [default: the commonest so far]
    #[arg(long, value_name = "CORES:MEMORY:GPUS", value_delimiter = ',', value_parser = parse_job_type, help_heading = RULES)]
    job_types: Vec<[f64; 3]>,

    /// The time between backfill cycles
    #[arg(long, value_name = "DURATION", value_parser = parse_length, help_heading = SLURM)]
    bf_interval: Option<Micros>,
    /// What reservations are rounded to
    #[arg(long, value_name = "DURATION", value_parser = parse_length, help_heading = SLURM)]
    bf_resolution: Option<Micros>,
    /// How far ahead reservations are made, with its unit, such as 2d
    #[arg(long, value_name = "DURATION", value_parser = parse_window, help_heading = SLURM)]
    bf_window: Option<Micros>,
    /// The most jobs that one cycle looks at
    #[arg(long, value_name = "N", help_heading = SLURM)]
    bf_max_job_test: Option<NonZeroUsize>,
    /// The most jobs of one user that one cycle looks at; 0 is any number
    #[arg(long, value_name = "N", help_heading = SLURM)]
    bf_max_job_user: Option<usize>,
    /// The most jobs of one partition that one cycle looks at; 0 is any number
    #[arg(long, value_name = "N", help_heading = SLURM)]
    bf_max_job_part: Option<usize>,
    /// The multifactor weights: age, fair-share, job-size, partition and qos
    #[arg(long, value_name = "FACTOR=N", value_delimiter = ',', value_parser = parse_weight, help_heading = SLURM)]
    priority_weights: Vec<(usize, f64)>,
    /// The wait at which the age factor reaches 1
    #[arg(long, value_name = "DURATION", value_parser = parse_length, help_heading = SLURM)]
    priority_max_age: Option<Micros>,
    /// The job-size factor favours small jobs
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true, help_heading = SLURM)]
    priority_favor_small: Option<bool>,
}

const FACTORS: [&str; 5] = ["age", "fair-share", "job-size", "partition", "qos"];

/// Puts what is `given` in place of a default.
fn set<T>(place: &mut T, given: Option<T>) {
    if let Some(value) = given {
        *place = value;
    }
}

impl Rules {
    pub fn apply(self, replay: &mut Replay) -> Result {
        let rules = &mut replay.scheduling;
        let logged = replay.cluster.as_ref().and_then(|it| it.slurm.clone()).unwrap_or_default();
        let mut slurm = logged.clone();
        set(&mut slurm.bf_interval, self.bf_interval);
        set(&mut slurm.bf_resolution, self.bf_resolution);
        set(&mut slurm.bf_window, self.bf_window);
        set(&mut slurm.bf_max_job_test, self.bf_max_job_test.map(NonZeroUsize::get));
        set(&mut slurm.bf_max_job_user, self.bf_max_job_user.map(|n| (n > 0).then_some(n)));
        set(&mut slurm.bf_max_job_part, self.bf_max_job_part.map(|n| (n > 0).then_some(n)));
        slurm.backfill |= self.bf_interval.is_some();
        for &(factor, weight) in &self.priority_weights {
            let it = slurm.priority.get_or_insert_default();
            *[&mut it.age, &mut it.fair_share, &mut it.job_size, &mut it.partition, &mut it.qos]
                [factor] = weight;
        }
        if let Some(weights) = &mut slurm.priority {
            set(&mut weights.max_age, self.priority_max_age);
            set(&mut weights.favor_small, self.priority_favor_small);
            set(&mut weights.half_life, self.half_life);
            set(&mut weights.period, self.rank_period);
        } else if self.priority_max_age.is_some() || self.priority_favor_small.is_some() {
            return Err(Failure::usage("there is no multifactor priority; add --priority-weights"));
        }
        rules.slurm = (slurm != logged).then_some(slurm);

        (rules.order, rules.backfill, rules.placement) =
            (self.order, self.backfill, self.placement);
        set(&mut rules.estimate, self.estimate);
        rules.priorities.queues.extend(self.queue_priority);
        rules.priorities.qos.extend(self.qos_priority);
        set(&mut rules.priorities.per_hour, self.ageing);
        set(&mut rules.fair_share.by, self.fair_share_by);
        rules.fair_share.shares.extend(self.shares);
        set(&mut rules.fair_share.half_life, self.half_life);
        set(&mut rules.fair_share.period, self.rank_period);
        rules.per_user.jobs = self.max_jobs_per_user.map(NonZeroU64::get);
        rules.per_user.cores = self.max_cores_per_user;
        rules.per_account.jobs = self.max_jobs_per_account.map(NonZeroU64::get);
        rules.per_account.cores = self.max_cores_per_account;
        set(&mut rules.exclusive, self.exclusive);
        set(&mut rules.whole_node_gpus, self.whole_node_gpus);
        set(&mut rules.sharing, self.share_allocation);
        rules.job_types = self.job_types;
        Ok(())
    }
}

/// The settings of `replay` that its policy or machine takes no notice of, each as a warning.
pub fn unheeded(replay: &Replay) -> Vec<String> {
    let (rules, preset) = (&replay.scheduling, replay.policy.preset());
    let (order, backfill) = (rules.order.unwrap_or(preset.0), rules.backfill.unwrap_or(preset.1));
    let (priorities, multifactor) = (&rules.priorities, order == Order::Multifactor);
    let of_nodes = rules.placement.is_some() || rules.exclusive || rules.whole_node_gpus;
    let cases = [
        (
            (!priorities.queues.is_empty() || priorities.per_hour != 0.0)
                && order != Order::Priority,
            "--queue-priority and --ageing",
            "--order priority",
        ),
        (
            !priorities.qos.is_empty() && order != Order::Priority && !multifactor,
            "--qos-priority",
            "--order priority or multifactor",
        ),
        (
            rules.fair_share != Default::default() && order != Order::FairShare && !multifactor,
            "the settings of fair share",
            "--order fair-share or multifactor",
        ),
        (
            !rules.job_types.is_empty()
                && rules.placement.unwrap_or(preset.2) != Placement::BestFit,
            "--job-types",
            "--placement best-fit",
        ),
        (
            rules.slurm.is_some() && backfill != Backfill::Slurm && !multifactor,
            "Slurm's settings",
            "--policy slurm",
        ),
        (
            rules.uberun != Default::default() && !replay.policy.is_uberun(),
            "--profile and --alpha",
            "one of Uberun's policies",
        ),
        (
            of_nodes && replay.cluster.is_none(),
            "--placement, --exclusive and --whole-node-gpus",
            "--cluster",
        ),
    ];
    let say = |(_, what, needs)| format!("without {needs}, nothing is changed by {what}");
    cases.into_iter().filter(|case| case.0).map(say).collect()
}

/// Slurm counts this one in minutes, so a bare number is refused.
fn parse_window(text: &str) -> std::result::Result<Micros, String> {
    match text.parse::<f64>() {
        Ok(_) => Err("expected a length of time with its unit, such as 1440m or 1d".to_owned()),
        Err(_) => parse_length(text),
    }
}

fn parse_weight(text: &str) -> std::result::Result<(usize, f64), String> {
    let (name, weight) = entry(parse_amount)(text)?;
    let factor = FACTORS.iter().position(|&factor| factor == name.replace('_', "-"));
    Ok((factor.ok_or_else(|| format!("the factors are {}", FACTORS.join(", ")))?, weight))
}

fn parse_job_type(text: &str) -> std::result::Result<[f64; 3], String> {
    let mut amounts = text.splitn(3, ':');
    let cores = parse_amount(amounts.next().unwrap_or_default())?;
    let mib = amounts.next().filter(|&size| size != "0").map_or(Ok(0.0), parse_mib)?;
    Ok([cores, mib, amounts.next().map_or(Ok(0.0), parse_amount)?])
}
