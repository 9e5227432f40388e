//! hpc-cost-simulator's `instance_type_info.json`, as it wrote it before and after mid-2023.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{CloudError, InstanceType, Offer, Plan, PriceTable, Provenance, Result, Term};

#[derive(Deserialize)]
struct Region {
    instance_types: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    #[serde(rename = "architecture")]
    architecture: String,
    sustained_clock_speed_in_ghz: Option<f64>,
    default_cores: Option<f64>,
    core_count: Option<f64>,
    #[serde(rename = "DefaultVCpus")]
    default_vcpus: Option<f64>,
    default_threads_per_core: Option<f64>,
    threads_per_core: Option<f64>,
    #[serde(rename = "MemoryInMiB")]
    memory_mib: f64,
    hypervisor: Option<String>,
    gpu_count: Option<f64>,
    gpu_name: Option<String>,
    #[serde(rename = "pricing", default)]
    pricing: Pricing,
    /// Rates that were filled in only because HCS needs one, each as `RATE = what it really is`.
    #[serde(rename = "assumed", default)]
    assumed: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Pricing {
    on_demand: Option<f64>,
    #[serde(rename = "spot")]
    spot: Spot,
    reserved: BTreeMap<String, f64>,
    #[serde(rename = "EC2SavingsPlan")]
    ec2: BTreeMap<String, f64>,
    compute_savings_plan: BTreeMap<String, f64>,
}

#[derive(Default, Deserialize)]
struct Spot {
    max: Option<f64>,
}

pub(super) fn parse(name: &str, text: &str) -> Result<PriceTable> {
    let file: BTreeMap<String, Region> = serde_json::from_str(text).map_err(|error| {
        let why = format!("it cannot be read as HCS's instance_type_info.json: {error}");
        CloudError::in_file(name, why)
    })?;
    let mut regions = BTreeMap::new();
    for (region, Region { instance_types }) in file {
        let types = instance_types.into_iter().map(|(kind, entry)| entry.resolve(kind));
        let types = types.filter_map(|kind| kind.transpose());
        let types = types.collect::<std::result::Result<_, _>>();
        let types = types.map_err(|why| CloudError::in_file(name, format!("{region}: {why}")))?;
        regions.insert(region, types);
    }
    PriceTable::new(Provenance { name: name.to_owned(), ..Provenance::default() }, regions)
}

impl Entry {
    /// `None` for a type that the region lists and does not sell by the hour.
    fn resolve(self, name: String) -> std::result::Result<Option<InstanceType>, String> {
        let Pricing { on_demand, spot, reserved, ec2, compute_savings_plan } = self.pricing;
        let Some(on_demand) = on_demand.filter(|&price| price != 0.0) else { return Ok(None) };
        let cores = self.default_cores.or(self.core_count);
        let cores = cores.ok_or_else(|| format!("{name} has no DefaultCores or CoreCount"))?;
        let threads = self.default_threads_per_core.or(self.threads_per_core).unwrap_or(1.0);
        // What was assumed is dropped, so that it counts as missing and its stand-in is marked.
        let listed = |key: &str| !self.assumed.iter().any(|note| note.starts_with(key));
        let rates = reserved.iter().chain(&ec2).chain(&compute_savings_plan);
        let rates = rates.filter(|&(key, &rate)| listed(key) && rate != 0.0);
        Ok(Some(InstanceType {
            arch: self.architecture,
            cores,
            vcpus: self.default_vcpus.unwrap_or(cores * threads),
            memory_mib: self.memory_mib,
            clock_ghz: self.sustained_clock_speed_in_ghz.filter(|&clock| clock != 0.0),
            gpus: self.gpu_count.unwrap_or(0.0),
            gpu_model: self.gpu_name,
            nitro: self.hypervisor.as_deref() == Some("nitro"),
            on_demand,
            spot: spot.max.filter(|&price| price != 0.0),
            rates: rates.filter_map(|(key, &rate)| Some((offer(key)?, rate))).collect(),
            name,
        }))
    }
}

/// Reads `EC2 SP 3yr All Upfront` or `RI 1yr standard No Upfront`.
fn offer(key: &str) -> Option<Offer> {
    let (plan, length, payment) = match key.splitn(4, ' ').collect::<Vec<_>>()[..] {
        ["EC2", "SP", length, payment] => (Plan::Ec2, length, payment),
        ["Compute", "SP", length, payment] => (Plan::Compute, length, payment),
        ["RI", length, "standard", payment] => (Plan::Reserved, length, payment),
        ["RI", length, "convertible", payment] => (Plan::Convertible, length, payment),
        _ => return None,
    };
    Some(Offer { plan, term: Term::from_words(length, payment)? })
}
