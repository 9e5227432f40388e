//! The notes of [`crate::analysis`] as sentences.

use jiff::tz::TimeZone;

use super::Describe;
use crate::analysis::AnalysisNote;
use crate::job::words::{count, duration};
use crate::report::words;

fn such_as(names: &[String]) -> String {
    match Vec::from_iter(names.iter().map(|name| words::name(name))) {
        none if none.is_empty() => String::new(),
        names => format!(", such as those of {}", words::list(&names)),
    }
}

impl Describe for AnalysisNote {
    fn describe(&self) -> String {
        match self {
            Self::ReplayWindow => "the figures cover the window that was replayed".to_owned(),
            Self::NoJobs => "there are no jobs to look at".to_owned(),
            Self::MissingColumns { columns } => match &columns[..] {
                [others @ .., last] if !others.is_empty() => format!(
                    "the log has no {} or {last}, so the figures that need them are empty",
                    others.join(", ")
                ),
                only => {
                    format!(
                        "the log has no {}, so the figures that need it are empty",
                        only.concat()
                    )
                }
            },
            Self::SparseStart { complete_from } => format!(
                "the log has only a few jobs from before {}, so utilisation is measured from then",
                words::time(*complete_from, &TimeZone::UTC, "%Y-%m-%d %H:%M UTC")
            ),
            Self::CapacityFromPeakUse => "the machine's size is inferred from its peak use, so \
                                          shares of capacity may be too high"
                .to_owned(),
            Self::SameCapacityForEachCluster { cores } => {
                format!("each cluster is taken to have {cores} cores")
            }
            Self::NoCapacityRow { cluster } => {
                let cluster = cluster.as_deref().unwrap_or("this log");
                format!("the capacity table has no row for {cluster}")
            }
            Self::NotInOrganization { column, jobs, examples } => format!(
                "the totals include {} with no {column}{}",
                count(*jobs, "job"),
                such_as(examples)
            ),
            Self::NotInRates { jobs, examples } => {
                format!("the rates have no price for {}{}", count(*jobs, "job"), such_as(examples))
            }
            Self::EnergyEstimated { any_measured, defaults } => {
                let which = match any_measured {
                    true => "energy that the scheduler did not measure is",
                    false => "the log has no measured energy, so all of it is",
                };
                let defaults = defaults.iter().map(|(name, value)| format!("{name}={value}"));
                let defaults = match Vec::from_iter(defaults) {
                    none if none.is_empty() => String::new(),
                    some => format!(", with its defaults {}", words::list(&some)),
                };
                format!(
                    "{which} estimated by the Green Algorithms method (Lannelongue et al., 2021){defaults}"
                )
            }
            Self::CarbonSeriesTooShort => {
                "the series of carbon intensity does not cover the period, \
                                           so its first and last values hold for the rest"
                    .to_owned()
            }
            Self::EarlierPeriodNotCovered => {
                "the log does not reach back to the start of the earlier period".to_owned()
            }
            Self::PeriodIncomplete => "the log ends before the later period does".to_owned(),
            Self::ReadAsWindows1252 { file } => {
                format!("{file} is not UTF-8, and was read as Windows-1252")
            }
            Self::NoCluster => {
                "the partitions' nodes are not known, so their shares are empty".to_owned()
            }
            Self::JobCountsDiffer { sequence, policy, base_jobs, other_jobs } => format!(
                "{sequence} is left out: {other_jobs} jobs ran under {policy}, and not {base_jobs}"
            ),
            Self::RunTooShort { sequence, run_s } => {
                format!("{sequence} is left out: a job ran for only {}", duration(*run_s))
            }
            Self::UnpairedJobs { sequence, policy, jobs } => format!(
                "jobs that ran in only one of {sequence} and {policy} are in no figure: {jobs}"
            ),
        }
    }
}
