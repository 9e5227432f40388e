//! hpc-cost-simulator's `config.yml`.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::{CloudError, ClusterModel, Config, Edges, NameFilter, Payment, Result, Term};
use crate::job::duration::from_seconds;
use crate::job::{Micros, parse_duration};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<u32>,
    instance_mapping: Instances,
    consumption_model_mapping: Consumption,
    #[serde(rename = "Jobs")]
    jobs: Option<Jobs>,
    #[serde(rename = "ComputeClusterModel")]
    cluster: Option<Cluster>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Instances {
    region_name: String,
    #[serde(default)]
    hyperthreading: bool,
    range_minimum: f64,
    range_maximum: f64,
    #[serde(rename = "ram_ranges_GB")]
    ram_ranges: Vec<f64>,
    runtime_ranges_minutes: Vec<f64>,
    instance_prefix_list: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Consumption {
    #[serde(deserialize_with = "number")]
    minimum_cpu_speed: f64,
    maximum_minutes_for_spot: f64,
    #[serde(deserialize_with = "number")]
    ec2_savings_plan_duration: f64,
    ec2_savings_plan_payment_option: Payment,
    #[serde(deserialize_with = "number")]
    compute_savings_plan_duration: f64,
    compute_savings_plan_payment_option: Payment,
    /// It only sized one of HCS's buffers.
    #[serde(rename = "job_file_batch_size")]
    _batch_size: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Jobs {
    queue_reg_exps: Option<Vec<String>>,
    project_reg_exps: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Cluster {
    boot_time: Option<String>,
    idle_time: Option<String>,
    scheduling_frequency: Option<String>,
    share_instances: Option<bool>,
    reserved_instances: Option<Reserved>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "instance types with their counts, as `- c7a.xlarge: 10`")]
enum Reserved {
    List(Vec<BTreeMap<String, u32>>),
    Map(BTreeMap<String, u32>),
}

pub(super) fn parse(name: &str, text: &str) -> Result<Config> {
    let file: File = serde_saphyr::from_str(text)
        .map_err(|error| CloudError::in_file(name, explain(error.without_snippet(), text)))?;
    file.resolve(name).map_err(|error| CloudError::in_file(name, error))
}

/// The parser's complaint without its words for programmers, and with the line that it is about.
fn explain(error: &serde_saphyr::Error, text: &str) -> String {
    let plain = [
        ("invalid floating point", "expected a number"),
        ("invalid u32", "expected a whole number"),
        ("invalid u64", "expected a whole number"),
        ("cannot deserialize null into string; use Option<String>", "a value is missing"),
        (", set DuplicateKeyPolicy in Options if acceptable", ""),
        ("expected mapping start", "expected keys with their values, as in HCS's config.yml,"),
    ];
    let why = plain.iter().fold(error.to_string(), |why, (from, to)| why.replace(from, to));
    let line = error.location().and_then(|at| text.lines().nth(at.line().checked_sub(1)? as usize));
    match line.map(|line| line.trim().chars().take(80).collect::<String>()) {
        Some(line) if !line.is_empty() => format!("{why}: {line}"),
        _ => why,
    }
}

/// HCS takes some numbers also in quotes.
fn number<'de, D: Deserializer<'de>>(parser: D) -> std::result::Result<f64, D::Error> {
    let text = String::deserialize(parser)?;
    text.trim().parse().map_err(|_| D::Error::custom(format!("{text:?} is not a number")))
}

fn wrong(key: &str, value: impl std::fmt::Display, expected: &str) -> CloudError {
    CloudError::Setting(format!("{key} is {value}; expected {expected}"))
}

impl File {
    fn resolve(self, name: &str) -> Result<Config> {
        let (instances, money) = (self.instance_mapping, self.consumption_model_mapping);
        if let Some(version) = self.version.filter(|&version| version != 1) {
            return Err(wrong("version", version, "1"));
        }
        let term = |key, years: f64, payment| match years {
            1.0 | 3.0 => Ok(Term { years: years as u8, payment }),
            _ => Err(wrong(key, years, "1 or 3")),
        };
        let (minimum, maximum) = (instances.range_minimum, instances.range_maximum);
        let (minutes, jobs) = (money.maximum_minutes_for_spot, self.jobs.unwrap_or_default());
        let config = Config {
            file: Some(name.to_owned()),
            region: Some(instances.region_name),
            prefixes: Some(instances.instance_prefix_list),
            min_clock_ghz: money.minimum_cpu_speed,
            threads_per_core: if instances.hyperthreading { 2 } else { 1 },
            spot_limit: from_seconds(minutes.min(1e9) * 60.0)
                .ok_or_else(|| wrong("maximum_minutes_for_spot", minutes, "zero or more"))?,
            ec2_term: term(
                "ec2_savings_plan_duration",
                money.ec2_savings_plan_duration,
                money.ec2_savings_plan_payment_option,
            )?,
            compute_term: term(
                "compute_savings_plan_duration",
                money.compute_savings_plan_duration,
                money.compute_savings_plan_payment_option,
            )?,
            queues: NameFilter::new(jobs.queue_reg_exps.unwrap_or_default())?,
            projects: NameFilter::new(jobs.project_reg_exps.unwrap_or_default())?,
            memory_edges: Edges { minimum, inner: instances.ram_ranges, maximum },
            run_edges: Edges { minimum, inner: instances.runtime_ranges_minutes, maximum },
            cluster: self.cluster.unwrap_or_default().resolve()?,
            ..Config::hcs_default()
        };
        config.check().map(|()| config)
    }
}

impl Cluster {
    fn resolve(self) -> Result<ClusterModel> {
        let mut model = ClusterModel::default();
        let set = |length: &mut Micros, key, text: Option<String>| {
            let Some(text) = text else { return Ok(()) };
            *length = parse_duration(&text)
                .ok_or_else(|| wrong(key, format!("{text:?}"), "a length of time, such as 2:00"))?;
            Result::Ok(())
        };
        set(&mut model.boot, "BootTime", self.boot_time)?;
        set(&mut model.idle, "IdleTime", self.idle_time)?;
        set(&mut model.scheduling_period, "SchedulingFrequency", self.scheduling_frequency)?;
        model.share_instances = self.share_instances.unwrap_or(false);
        let lists = match self.reserved_instances {
            Some(Reserved::List(lists)) => lists,
            Some(Reserved::Map(map)) => vec![map],
            None => Vec::new(),
        };
        for (kind, count) in lists.into_iter().flatten() {
            let total = model.reserved.entry(kind).or_default();
            *total = total.saturating_add(count);
        }
        Ok(model)
    }
}
