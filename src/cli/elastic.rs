//! The flags that describe an elastic cluster, and the columns that it adds to a bill.

use clap::builder::BoolishValueParser;
use jobcast::cloud::Config;
use jobcast::job::Micros;
use jobcast::sim::Servers;
use jobcast::study::{CostReport, Elastic};

use super::Failure;
use super::output::Row;
use super::units::{self, parse_amount, parse_length};

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "The elastic model")]
pub struct ElasticFlags {
    /// Reuse idle instances, and put a job on a busy one where that is cheaper
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    share_instances: Option<bool>,
    /// Of shared instances, reuse only the idle ones
    #[arg(long)]
    no_packing: bool,
    /// From an instance's launch until it can run a job, as 90s, 2m or 2:00 [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = parse_length)]
    boot_time: Option<Micros>,
    /// From the end of its last job until it is terminated [default: 4m]
    #[arg(long, value_name = "TIME", value_parser = parse_length)]
    idle_time: Option<Micros>,
    /// The time between two rounds of launches [default: 2m with sharing, else 0]
    #[arg(long, value_name = "TIME", value_parser = parse_length)]
    scheduling_period: Option<Micros>,
    /// Reserved instances, which are always there: c7a.8xlarge=10,r7i.4xlarge=2
    #[arg(long, value_name = "TYPE=N", value_delimiter = ',', value_parser = parse_reserved)]
    reserved: Vec<(String, u32)>,
    /// Servers on the premises: count=20,cores=64[,memory=512GiB][,gpus=4][,price=0.85], with the
    /// price in dollars a server-hour. Give it once for each kind
    #[arg(long, value_name = "SERVERS", value_parser = parse_servers)]
    owned: Vec<Servers>,
    /// How long a job waits for those two before it launches instances [default: 0]
    #[arg(long, value_name = "TIME", value_parser = parse_length)]
    pub burst_after: Option<Micros>,
    /// The most instances alive at once, beside the reserved ones
    #[arg(long, value_name = "N")]
    max_instances: Option<u64>,
    /// How often a busy spot instance is taken back in an hour, such as 0.01; its jobs begin again
    #[arg(long, value_name = "RATE", value_parser = parse_amount)]
    spot_interruptions: Option<f64>,
    /// Decides when that happens [default: 0]
    #[arg(long, value_name = "N", requires = "spot_interruptions")]
    seed: Option<u64>,
    /// Dollars on top of each instance-hour, as for its storage
    #[arg(long, value_name = "DOLLARS", value_parser = parse_amount)]
    extra_per_hour: Option<f64>,
}

impl ElasticFlags {
    /// The cluster, after putting into `config` what belongs there.
    pub fn cluster(&self, config: &mut Config) -> super::Result<Elastic> {
        let model = &mut config.cluster;
        model.share_instances = self.share_instances.unwrap_or(model.share_instances);
        model.boot = self.boot_time.unwrap_or(model.boot);
        model.idle = self.idle_time.unwrap_or(model.idle);
        if !self.reserved.is_empty() {
            model.reserved.clear();
        }
        for (name, count) in &self.reserved {
            let total = model.reserved.entry(name.clone()).or_default();
            *total = total.saturating_add(*count);
        }
        if self.no_packing && !model.share_instances {
            return Err(Failure::usage("--no-packing needs --share-instances"));
        } else if self.burst_after.is_some() && self.owned.is_empty() && model.reserved.is_empty() {
            return Err(Failure::usage("--burst-after needs --owned or --reserved to wait for"));
        }
        let mut cluster = Elastic::default();
        cluster.owned.clone_from(&self.owned);
        cluster.burst_after = self.burst_after.unwrap_or(0);
        (cluster.period, cluster.no_packing) = (self.scheduling_period, self.no_packing);
        cluster.max_instances = self.max_instances;
        cluster.interruptions_per_hour = self.spot_interruptions.unwrap_or(0.0);
        cluster.seed = self.seed.unwrap_or(0);
        cluster.extra_price = self.extra_per_hour.unwrap_or(0.0);
        Ok(cluster)
    }
}

/// Adds the elastic model's columns, if the report is of one.
pub fn figures(mut row: Row, report: &CostReport) -> Row {
    let Some(figures) = &report.elastic else { return row };
    let other = |name: &str| report.other_costs.get(name).copied();
    if let cost @ Some(_) = other("owned") {
        row = (row.real("owned_cost", cost).real("cloud_cost", Some(report.cloud_cost())))
            .count("owned_jobs", figures.owned_jobs)
            .real("owned_utilization_pct", figures.owned_utilization_pct);
    }
    if let cost @ Some(_) = other("reserved") {
        row = (row.real("reserved_cost", cost).count("reserved_jobs", figures.reserved_jobs))
            .real("reserved_utilization_pct", figures.reserved_utilization_pct);
    }
    if let cost @ Some(_) = other("extra") {
        row = row.real("extra_cost", cost);
    }
    row.real("boot_cost", Some(figures.boot_cost))
        .real("busy_cost", Some(figures.busy_cost))
        .real("idle_cost", Some(figures.idle_cost))
        .count("instances", figures.instances)
        .count("peak_instances", figures.peak_instances)
        .count("interruptions", figures.interruptions)
        .real("mean_queue_wait_s", figures.simulated.mean_queue_s)
        .real("p95_queue_wait_s", figures.simulated.p95_queue_s)
        .real("observed_mean_queue_wait_s", figures.observed.mean_queue_s)
        .real("observed_p95_queue_wait_s", figures.observed.p95_queue_s)
        .real("wait_saved_hours", Some(figures.wait_saved_s / 3600.0))
}

fn parse_reserved(text: &str) -> Result<(String, u32), String> {
    let (name, count) = text.split_once('=').unwrap_or((text, ""));
    let count =
        count.trim().parse().map_err(|_| "expected a type and a count, as c7a.8xlarge=10")?;
    Ok((name.trim().to_ascii_lowercase(), count))
}

fn parse_servers(text: &str) -> Result<Servers, String> {
    let (mut servers, mut seen) = (Servers::new(0, 0.0), Vec::new());
    for item in text.split(',') {
        let (key, value) = item.split_once('=').unwrap_or((item, ""));
        let (key, value) = (key.trim(), value.trim());
        let whole = || value.parse::<u32>().map_err(|_| "expected a whole number".to_owned());
        match key {
            _ if seen.contains(&key) => Err("it is given twice".to_owned()),
            "count" => whole().map(|count| servers.count = count),
            "cores" => whole().map(|cores| servers.cores = cores.into()),
            "memory" => units::parse_mib(value).map(|mib| servers.mem_mib = Some(mib)),
            "gpus" => whole().map(|gpus| servers.gpus = gpus.into()),
            "price" => parse_amount(value).map(|price| servers.price = price),
            _ => Err("expected count=, cores=, memory=, gpus= or price=".to_owned()),
        }
        .map_err(|why| format!("{key}: {why}"))?;
        seen.push(key);
    }
    match seen.contains(&"count") && servers.cores >= 1.0 {
        true => Ok(servers),
        false => Err("expected at least a count and cores, as count=20,cores=64".to_owned()),
    }
}
