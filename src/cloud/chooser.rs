//! Which types are candidates, and which of them a job gets.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::grid::Grid;
use super::{CloudError, Config, InstanceType, Pool, PriceTable, Provenance, Result, X86};

/// The most hosts of one job.
const MAX_HOSTS: f64 = 1e6;
/// The most slots on each host of a job that is split. Only types sold for their memory have more.
const SPLIT_SLOTS: f64 = 192.0;
/// What a division may leave above a whole number.
const ROUNDING: f64 = 1e-9;

/// What one instance must have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Need {
    /// Cores as the log counts them: see [`Config::threads_per_core`].
    pub slots: f64,
    /// Memory.
    pub mem_mib: f64,
    /// GPUs.
    pub gpus: f64,
}

/// An instance to buy.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// Its place in [`Chooser::types`].
    pub index: usize,
    /// How it is bought.
    pub pool: Pool,
    /// Its price there.
    pub price: f64,
}

/// The family whose cores are cheapest, among those with some memory for each core.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct BestFamily<'a> {
    /// Where it is cheapest.
    pub pool: Pool,
    /// GiB for each slot, rounded.
    pub gib_per_core: u64,
    /// The family's largest type, by which it is judged.
    pub largest: &'a InstanceType,
    /// The price of one slot for an hour.
    pub price_per_core: f64,
}

/// Finds the cheapest candidate that fits. Ties go to the earlier name.
#[derive(Clone, Debug)]
pub struct Chooser {
    types: Arc<[InstanceType]>,
    region: String,
    provenance: Provenance,
    threads_per_core: u32,
    split_jobs: bool,
    /// For jobs without GPUs, and for those with.
    grids: [Grid; 2],
    /// Each type's price in each pool, close together.
    prices: Vec<[f64; 2]>,
}

impl Need {
    /// A need of these amounts.
    #[inline]
    pub fn new(slots: f64, mem_mib: f64, gpus: f64) -> Self {
        Self { slots, mem_mib, gpus }
    }

    /// In whole slots and GiB, as the per-job model takes it.
    #[inline]
    #[must_use]
    pub fn rounded_up(self) -> Self {
        let mem_mib = (self.mem_mib / 1024.0 - ROUNDING).ceil() * 1024.0;
        Self { slots: (self.slots - ROUNDING).ceil(), mem_mib, ..self }
    }
}

impl Chooser {
    /// Chooses among the types of `table` that `config` allows.
    pub fn new(table: &PriceTable, config: &Config) -> Result<Self> {
        config.check()?;
        let (region, all) = table.region(config.region.as_deref())?;
        let nothing = |prefixes| CloudError::NoCandidates {
            table: table.provenance().name.clone(),
            region: region.to_owned(),
            wanted: describe(config, prefixes),
        };
        let usable = |kind: &InstanceType| {
            kind.nitro
                && config.arch.as_ref().is_none_or(|arch| *arch == kind.arch)
                && kind.clock_ghz.unwrap_or(0.0) >= config.min_clock_ghz
        };
        let plain = |kind: &InstanceType| match &config.prefixes {
            Some(prefixes) => usable(kind) && kind.begins_with_any(prefixes),
            None => usable(kind) && kind.gpus == 0.0 && !kind.is_burstable(),
        };
        let gpus_listed = all.iter().any(|kind| plain(kind) && kind.gpus > 0.0);
        let with_gpus = |kind: &InstanceType| {
            kind.gpus > 0.0
                && match &config.gpu_prefixes {
                    Some(prefixes) => usable(kind) && kind.begins_with_any(prefixes),
                    None if gpus_listed => plain(kind),
                    // Nobody chose these, so they must not bring in another architecture.
                    None => usable(kind) && (config.arch.is_some() || kind.arch == X86),
                }
        };
        let types: Arc<[_]> =
            all.iter().filter(|kind| plain(kind) || with_gpus(kind)).cloned().collect();
        if config.gpu_prefixes.is_some() && !types.iter().any(with_gpus) {
            return Err(nothing(&config.gpu_prefixes));
        }
        // A table of nothing but GPU types is of use to all jobs.
        let only_gpus = config.prefixes.is_none() && !types.iter().any(plain);
        let plain = |kind: &InstanceType| only_gpus || plain(kind);
        if !types.iter().any(plain) {
            return Err(nothing(&config.prefixes));
        }
        let threads_per_core = config.threads_per_core;
        Ok(Self {
            region: region.to_owned(),
            provenance: table.provenance().clone(),
            threads_per_core,
            split_jobs: config.split_jobs,
            grids: [
                Grid::new(&types, threads_per_core, plain)?,
                Grid::new(&types, threads_per_core, with_gpus)?,
            ],
            prices: types.iter().map(|kind| [kind.on_demand, kind.spot.unwrap_or(0.0)]).collect(),
            types,
        })
    }

    /// The candidates, in order of name.
    pub fn types(&self) -> &Arc<[InstanceType]> {
        &self.types
    }

    /// The region whose prices they have.
    pub fn region(&self) -> &str {
        &self.region
    }

    /// Where those prices came from.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// What the candidate at `index` has.
    pub fn capacity(&self, index: usize) -> Need {
        let kind = &self.types[index];
        Need::new(kind.slots(self.threads_per_core), kind.memory_mib, kind.gpus)
    }

    /// The cheapest instance in `pool` that fits. If none that fits is sold as spot, it is the
    /// cheapest on demand. `None` means that no candidate is large enough.
    #[inline]
    pub fn cheapest(&self, need: Need, pool: Pool) -> Option<Choice> {
        let cell = self.cell(need)?;
        self.choice(cell, pool).or_else(|| self.choice(cell, Pool::OnDemand))
    }

    /// As [`cheapest`](Self::cheapest), but also on demand where that costs less than spot.
    #[inline]
    pub fn best(&self, need: Need, pool: Pool) -> Option<Choice> {
        let cell = self.cell(need)?;
        let on_demand = self.choice(cell, Pool::OnDemand)?;
        Some(self.choice(cell, pool).filter(|it| it.price <= on_demand.price).unwrap_or(on_demand))
    }

    /// How many hosts a job with these totals takes, and what each needs.
    ///
    /// A job keeps its count of `nodes`. Without one it has one host or, if jobs may be split, the
    /// fewest that hold its slots and GPUs. One with over a million hosts fits nothing.
    #[inline]
    pub fn spread(&self, job: Need, nodes: Option<i64>) -> (u32, Need) {
        let hosts = match nodes {
            Some(nodes @ 1..) => nodes as f64,
            _ if self.split_jobs => {
                let [gpus, slots, _] = &self.grids[usize::from(job.gpus > 0.0)].axes;
                let most_slots = slots.last().map_or(SPLIT_SLOTS, |most| most.min(SPLIT_SLOTS));
                let most_gpus = gpus.last().map_or(1.0, |most| most.max(1.0));
                (job.slots / most_slots).max(job.gpus / most_gpus).max(1.0).ceil()
            }
            _ => 1.0,
        };
        if hosts == 1.0 {
            (1, job)
        } else if hosts > MAX_HOSTS {
            (1, Need { slots: f64::INFINITY, ..job })
        } else {
            (hosts as u32, Need::new(job.slots / hosts, job.mem_mib / hosts, job.gpus / hosts))
        }
    }

    /// For each pool and each ratio of memory to cores, the cheapest family without GPUs.
    pub fn best_families(&self) -> Vec<BestFamily<'_>> {
        let mut largest = BTreeMap::<&str, &InstanceType>::new();
        for kind in self.types.iter().filter(|kind| kind.gpus == 0.0) {
            let known = largest.entry(kind.family()).or_insert(kind);
            if (kind.cores, kind.memory_mib) > (known.cores, known.memory_mib) {
                *known = kind;
            }
        }
        let mut best = BTreeMap::<_, BestFamily>::new();
        for (largest, pool) in largest.into_values().flat_map(|it| Pool::ALL.map(|pool| (it, pool)))
        {
            let Some(price) = largest.price(pool) else { continue };
            let slots = largest.slots(self.threads_per_core);
            let gib_per_core = (largest.memory_mib / 1024.0 / slots).round() as u64;
            let family = BestFamily { pool, gib_per_core, largest, price_per_core: price / slots };
            let known = best.entry((pool, gib_per_core)).or_insert(family);
            if family.price_per_core < known.price_per_core {
                *known = family;
            }
        }
        best.into_values().collect()
    }

    #[inline]
    fn cell(&self, need: Need) -> Option<[u32; 2]> {
        self.grids[usize::from(need.gpus > 0.0)].cheapest([need.gpus, need.slots, need.mem_mib])
    }

    #[inline]
    fn choice(&self, cell: [u32; 2], pool: Pool) -> Option<Choice> {
        let index = cell[pool as usize] as usize;
        Some(Choice { index, pool, price: self.prices.get(index)?[pool as usize] })
    }
}

/// What a type had to be, for the message that none is.
fn describe(config: &Config, prefixes: &Option<Vec<String>>) -> String {
    let mut wanted = vec!["is a virtual machine on Nitro".to_owned()];
    wanted.extend(config.arch.iter().map(|arch| format!("is {arch}")));
    if config.min_clock_ghz != 0.0 {
        wanted.push(format!("runs at {} GHz or more", config.min_clock_ghz));
    }
    wanted
        .extend(prefixes.iter().map(|list| format!("has a name that begins with one of {list:?}")));
    wanted.join(", and ")
}
