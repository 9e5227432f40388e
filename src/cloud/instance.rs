//! One instance type, with its prices in one region.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{CommitmentKind, CommitmentTerm, CommittedRate, Offer};

/// The architecture of Intel's and AMD's processors.
pub const X86: &str = "x86_64";
/// The architecture of Graviton.
pub const ARM: &str = "arm64";

/// How an instance is bought.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Pool {
    /// At the list price.
    OnDemand,
    /// From spare capacity, which AWS may take back.
    Spot,
}

/// An instance type in one region.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InstanceType {
    /// Such as `c7a.2xlarge`.
    pub name: String,
    /// Such as [`X86`] or [`ARM`].
    pub arch: String,
    /// Physical cores.
    pub cores: f64,
    /// Hardware threads.
    pub vcpus: f64,
    /// Its memory.
    pub memory_mib: f64,
    /// Its sustained clock, if known.
    pub clock_ghz: Option<f64>,
    /// Its GPUs, which may be a fraction of one.
    pub gpus: f64,
    /// The model of those GPUs.
    pub gpu_model: Option<String>,
    /// Whether it is a virtual machine on Nitro. Bare metal and older generations are never chosen.
    pub nitro: bool,
    /// The list price.
    pub on_demand: f64,
    /// The spot price, if it has one.
    pub spot: Option<f64>,
    /// The committed rates that the table gives. See also [`rate`](Self::rate).
    pub rates: BTreeMap<Offer, f64>,
}

impl Pool {
    /// Both pools, indexed by `pool as usize`.
    pub const ALL: [Self; 2] = [Self::OnDemand, Self::Spot];

    /// `on_demand` or `spot`.
    #[inline]
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl InstanceType {
    /// The name before the dot.
    pub fn family(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |(family, _)| family)
    }

    /// Whether its name begins with one of `prefixes`, so that `c7i` also takes `c7i-flex`.
    pub fn begins_with_any(&self, prefixes: &[String]) -> bool {
        prefixes.iter().any(|prefix| self.name.starts_with(&prefix.to_ascii_lowercase()))
    }

    /// Its price in `pool`, if it is sold there.
    pub fn price(&self, pool: Pool) -> Option<f64> {
        match pool {
            Pool::OnDemand => Some(self.on_demand),
            Pool::Spot => self.spot,
        }
    }

    /// Its rate under a commitment. Where the table lacks a Savings Plan's rate, the matching
    /// Reserved Instance's rate stands in for it. `None` means that the table has neither.
    pub fn rate(&self, plan: CommitmentKind, term: CommitmentTerm) -> Option<CommittedRate> {
        let listed = |plan| self.rates.get(&Offer { plan, term }).copied();
        match listed(plan) {
            Some(price) => Some(CommittedRate { price, stand_in: false }),
            None => Some(CommittedRate { price: listed(plan.stand_in()?)?, stand_in: true }),
        }
    }

    /// What a dollar at its list price costs under a commitment, if that is less than a dollar.
    pub(crate) fn committed_share(
        &self,
        plan: CommitmentKind,
        term: CommitmentTerm,
    ) -> Option<f64> {
        Some(self.rate(plan, term)?.price / self.on_demand).filter(|&share| share < 1.0)
    }

    /// How many of a log's slots it holds, if a core may take up to `threads_per_core` of them.
    pub fn slots(&self, threads_per_core: u32) -> f64 {
        self.vcpus.min(self.cores * f64::from(threads_per_core))
    }

    /// Whether its cores are shared, and cannot be kept busy at the list price.
    pub fn is_burstable(&self) -> bool {
        let family = self.family();
        matches!(family.as_bytes(), [b't', b'0'..=b'9', ..]) || family.ends_with("-flex")
    }

    /// Fails with a message about the first of its sizes or prices that is out of range.
    pub(super) fn check(&self) -> Result<(), String> {
        let sizes = [("cores", self.cores), ("vCPUs", self.vcpus), ("memory", self.memory_mib)];
        let given = [("on-demand price", Some(self.on_demand)), ("spot price", self.spot)];
        let given = given.into_iter().chain([("clock", self.clock_ghz)]);
        let mut figures = (sizes.into_iter())
            .chain(given.filter_map(|(what, value)| Some((what, value?))))
            .chain((self.gpus != 0.0).then_some(("GPUs", self.gpus)))
            .chain(self.rates.values().map(|&rate| ("committed rate", rate)));
        match figures.find(|(_, value)| !(1e-9..=1e12).contains(value)) {
            Some((what, value)) => {
                Err(format!("{}: {value} is not a usable value for its {what}", self.name))
            }
            None if self.vcpus < self.cores => {
                Err(format!("{}: it has more cores than vCPUs", self.name))
            }
            None => Ok(()),
        }
    }
}
