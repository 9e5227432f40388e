//! The flags of a scenario. Each is also a key of a scenario file, and can be swept.
//!
//! The names of their values say more than the help shows: a `FILE` is relative to a scenario
//! file, and a name with `=` in it marks a flag whose entries are overridden one by one.

use std::num::NonZeroUsize;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jobcast::cluster::{Cluster, Shape};
use jobcast::sim::PolicyKind;
use jobcast::study::{NodeCount, Replay};

use super::rules::Rules;
use crate::cli::inventory::Inventory;
use crate::cli::{Failure, Result, units};

/// The heading of the flags that make a replay differ from what happened.
pub const WHAT_IF: &str = "What if";

#[derive(clap::Args)]
pub struct Flags {
    /// A TOML file whose keys are these flags; those on the command line override it
    #[arg(long, value_name = "FILE", help_heading = "Replay")]
    scenario: Option<String>,
    /// Cores in the machine [default: those in the log's header, or else its peak use]
    #[arg(long, value_name = "N", conflicts_with = "cluster", value_parser = units::parse_positive, help_heading = "Replay")]
    cores: Option<f64>,
    /// Memory in the whole machine, such as 64TiB; without it, memory is not counted
    #[arg(long, value_name = "SIZE", conflicts_with = "cluster", value_parser = units::parse_mib, help_heading = "Replay")]
    memory: Option<f64>,
    /// GPUs in the whole machine; without it, GPUs are not counted
    #[arg(long, value_name = "N", conflicts_with = "cluster", value_parser = units::parse_positive, help_heading = "Replay")]
    gpus: Option<f64>,
    /// How many there are of each licence, such as matlab=10; others are not counted
    #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = entry(units::parse_amount), help_heading = "Replay")]
    licenses: Vec<(String, f64)>,
    /// The scheduling policy [default: slurm with Slurm's settings in --cluster, or else easy]
    #[arg(long, ignore_case = true, value_parser = choice(PolicyKind::ALL, PolicyKind::name), help_heading = "Replay")]
    policy: Option<PolicyKind>,
    /// Let backfilling see only the first N waiting jobs, which also bounds memory
    #[arg(long, value_name = "N", help_heading = "Replay")]
    backfill_depth: Option<NonZeroUsize>,
    /// Find out how long each job waited for cores, memory, GPUs, licences, limits and so on
    #[arg(long, help_heading = "Replay")]
    explain: bool,
    /// Put the jobs of several clusters on one machine
    #[arg(long, help_heading = "Replay")]
    merge_clusters: bool,

    #[command(flatten)]
    pub inventory: Inventory,
    #[command(flatten)]
    rules: Rules,
    /// For Uberun's policies: the programs' times and curves, as JSON lines
    #[arg(long, value_name = "FILE", help_heading = "Scheduling")]
    pub profile: Option<String>,
    /// For spread-n-share: the share of its speed that a job must keep with less cache [default: 0.9]
    #[arg(long, value_name = "SHARE", value_parser = units::parse_positive, help_heading = "Scheduling")]
    alpha: Option<f64>,

    /// The nodes of a kind in --cluster: gpu=24, gpu=+8 or gpu=-2
    #[arg(long, value_name = "KIND=N", value_delimiter = ',', value_parser = entry(str::parse::<NodeCount>), help_heading = WHAT_IF)]
    nodes: Vec<(String, NodeCount)>,
    /// The same jobs arrive this many times as fast
    #[arg(long, value_name = "FACTOR", value_parser = units::parse_positive, help_heading = WHAT_IF)]
    load: Option<f64>,
    /// Run times and limits are this many times as long
    #[arg(long, value_name = "FACTOR", value_parser = units::parse_positive, help_heading = WHAT_IF)]
    run_scale: Option<f64>,
    /// The accuracy of time limits: what they leave unused is this many times as much; 0 is exact
    #[arg(long, value_name = "FACTOR", value_parser = units::parse_amount, help_heading = WHAT_IF)]
    limit_slack: Option<f64>,
}

impl Flags {
    /// The replay, given the whole `cluster` that `--cluster` names.
    pub fn replay(self, cluster: Option<&Cluster>) -> Result<Replay> {
        let shape = self.inventory.shape(Shape::default())?;
        let mut replay = match cluster {
            Some(cluster) => Replay::on(Arc::new(cluster.shaped(&shape)?)),
            None if shape != Shape::default() || !self.nodes.is_empty() => {
                return Err(Failure::usage(
                    "a pool has no nodes to choose, divide or count; add --cluster",
                ));
            }
            None => Replay::default(),
        };
        (replay.cores, replay.mem_mib, replay.gpus) = (self.cores, self.memory, self.gpus);
        replay.licenses.extend(self.licenses);
        replay.policy = self.policy.unwrap_or(replay.policy);
        replay.backfill_depth = self.backfill_depth.map(NonZeroUsize::get);
        (replay.explain, replay.merge_clusters) = (self.explain, self.merge_clusters);
        self.rules.apply(&mut replay)?;
        replay.scheduling.uberun.alpha = self.alpha.unwrap_or(replay.scheduling.uberun.alpha);
        replay.node_counts.extend(self.nodes);
        let what_if = &mut replay.what_if;
        what_if.load = self.load.unwrap_or(what_if.load);
        what_if.run_scale = self.run_scale.unwrap_or(what_if.run_scale);
        what_if.limit_slack = self.limit_slack.unwrap_or(what_if.limit_slack);
        Ok(replay)
    }
}

/// Parses the name of one of `all`, which the help then lists.
pub fn choice<T: Copy + Send + Sync + 'static>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|&choice| name(choice))).try_map(move |given| {
        let choice = all.iter().find(|&&choice| name(choice).eq_ignore_ascii_case(&given));
        choice.copied().ok_or("it is none of the possible values")
    })
}

/// Parses `NAME=VALUE`.
pub fn entry<T, E: ToString>(
    value: fn(&str) -> std::result::Result<T, E>,
) -> impl Fn(&str) -> std::result::Result<(String, T), String> + Clone {
    move |text| {
        let named = text.rsplit_once('=').filter(|(name, _)| !name.is_empty());
        let (name, text) = named.ok_or("expected a name, then =, then its value")?;
        Ok((name.to_owned(), value(text).map_err(|error| error.to_string())?))
    }
}
