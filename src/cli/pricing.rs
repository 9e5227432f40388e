//! The flags that choose prices and instance types, and what is said of a bill.

use jobcast::cloud::{ARM, Config, PriceTable, X86};
use jobcast::study::{self, CostReport};

use super::units::{self, count, number};
use super::{App, Result};

/// Unplaced jobs that are named one by one.
const UNPLACED_SHOWN: usize = 10;

#[derive(clap::Args, Default, PartialEq)]
pub struct Pricing {
    /// A price table: jobcast's own, or HCS's instance_type_info.json [default: the built-in one]
    #[arg(long, value_name = "FILE", help_heading = "Instances")]
    prices: Option<String>,
    /// An hpc-cost-simulator (HCS) config.yml, whose choices hold unless a flag changes them
    #[arg(long, value_name = "FILE", help_heading = "Instances")]
    config: Option<String>,
    /// The AWS region [default: us-east-1]
    #[arg(long, value_name = "NAME", help_heading = "Instances")]
    region: Option<String>,
    /// Use only types whose names begin so, such as c7a,m7a,r7a
    #[arg(
        long,
        alias = "family",
        value_name = "PREFIXES",
        value_delimiter = ',',
        help_heading = "Instances"
    )]
    families: Option<Vec<String>>,
    /// The processors to use
    #[arg(long, value_enum, help_heading = "Instances")]
    arch: Option<Arch>,
    /// 2 if the log's slots are hardware threads, and 1 if they are whole cores [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=8), help_heading = "Instances")]
    threads_per_core: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Arch {
    #[value(name = "x86_64", alias = "x86")]
    X86,
    #[value(alias = "arm")]
    Arm64,
    Any,
}

impl Pricing {
    /// In place of flags that are not given, takes HCS's two files if the current folder has them.
    pub fn look_where_hcs_does(&mut self, app: &App) {
        let files =
            [(&mut self.config, "config.yml"), (&mut self.prices, "instance_type_info.json")];
        for (flag, name) in files {
            if flag.is_none() && std::path::Path::new(name).is_file() {
                app.note(format!("reading {name} in the current folder"));
                *flag = Some(name.to_owned());
            }
        }
    }

    pub fn table(&self, app: &App) -> Result<PriceTable> {
        let read = self.prices.as_deref().map(|name| study::read_prices(&app.context, name));
        Ok(read.transpose()?.unwrap_or_else(PriceTable::built_in))
    }

    /// The choices of `--config`, or else `usual`, as the other flags change them.
    pub fn config(&self, app: &App, usual: Config) -> Result<Config> {
        let read = self.config.as_deref().map(|name| study::read_config(&app.context, name));
        let mut config = read.transpose()?.unwrap_or(usual);
        config.region = self.region.clone().or(config.region);
        config.prefixes = self.families.clone().or(config.prefixes);
        config.threads_per_core = self.threads_per_core.unwrap_or(config.threads_per_core);
        config.arch = match self.arch {
            Some(Arch::X86) => Some(X86.to_owned()),
            Some(Arch::Arm64) => Some(ARM.to_owned()),
            Some(Arch::Any) => None,
            None => config.arch,
        };
        Ok(config)
    }
}

/// What the bill assumed and left out, and the jobs that fit no instance.
pub fn tell(app: &App, report: &CostReport, zone: Option<&jiff::tz::TimeZone>) {
    report.assumptions().into_iter().for_each(|note| app.note(note));
    report.warnings().into_iter().for_each(|warning| app.warn(warning));
    for job in report.unplaced.iter().take(UNPLACED_SHOWN) {
        let gpus =
            if job.gpus > 0.0 { format!(", {} GPUs", number(job.gpus)) } else { String::new() };
        app.warn(format!(
            "unplaced: job {} of {}, with {} core{}{gpus} and {} on {}: {} core-hours",
            job.job_id.as_deref().map_or("?".to_owned(), units::printable),
            units::instant(job.start, zone),
            number(job.cores),
            if job.cores == 1.0 { "" } else { "s" },
            units::size(job.mem_mib),
            count(job.hosts.into(), "host"),
            number(job.core_hours),
        ));
    }
    if let Some(more @ 1..) = report.jobs.unplaced.checked_sub(UNPLACED_SHOWN as u64) {
        app.warn(format!(
            "unplaced: {}; the store of `cost -o` has them all, where `reason` is not null",
            count(more, "smaller job")
        ));
    }
}
