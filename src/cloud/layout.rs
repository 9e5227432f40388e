//! jobcast's own layout of a price table: TOML, with each type's hardware given once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::Value;

use super::{CloudError, InstanceType, Offer, PriceTable, Provenance, Result, X86};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    /// Text, or one of TOML's own dates.
    date: Option<Value>,
    #[serde(default)]
    sources: Vec<String>,
    types: BTreeMap<String, Hardware>,
    prices: BTreeMap<String, BTreeMap<String, BTreeMap<Key, f64>>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Hardware {
    cores: f64,
    vcpus: Option<f64>,
    memory_gib: f64,
    ghz: Option<f64>,
    gpus: Option<f64>,
    gpu_model: Option<String>,
    arch: Option<String>,
    nitro: Option<bool>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
enum Key {
    OnDemand,
    Spot,
    Offer(Offer),
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        match text.as_str() {
            "on_demand" => Ok(Self::OnDemand),
            "spot" => Ok(Self::Spot),
            _ => text.try_into().map(Self::Offer),
        }
    }
}

pub(super) fn parse(name: &str, text: &str) -> Result<PriceTable> {
    let file: File = toml::from_str(text).map_err(|error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        CloudError::in_file(name, format!("line {line} of the price table: {}", error.message()))
    })?;
    let mut regions = BTreeMap::new();
    for (region, priced) in file.prices {
        let types = priced.into_iter().map(|(kind, prices)| {
            let lacks = |what| CloudError::in_file(name, format!("{region}: {kind} has no {what}"));
            let hardware = file.types.get(&kind).ok_or_else(|| lacks("entry under [types]"))?;
            let offer = |(key, &rate): (&Key, _)| match key {
                Key::Offer(offer) => Some((*offer, rate)),
                _ => None,
            };
            Ok(InstanceType {
                arch: hardware.arch.clone().unwrap_or_else(|| X86.to_owned()),
                cores: hardware.cores,
                vcpus: hardware.vcpus.unwrap_or(hardware.cores),
                memory_mib: hardware.memory_gib * 1024.0,
                clock_ghz: hardware.ghz,
                gpus: hardware.gpus.unwrap_or(0.0),
                gpu_model: hardware.gpu_model.clone(),
                nitro: hardware.nitro.unwrap_or(true),
                on_demand: *prices.get(&Key::OnDemand).ok_or_else(|| lacks("on_demand price"))?,
                spot: prices.get(&Key::Spot).copied(),
                rates: prices.iter().filter_map(offer).collect(),
                name: kind,
            })
        });
        let types = types.collect::<Result<_>>()?;
        regions.insert(region, types);
    }
    let date = file.date.map(|date| date.as_str().map_or_else(|| date.to_string(), str::to_owned));
    PriceTable::new(Provenance { name: name.to_owned(), date, sources: file.sources }, regions)
}

/// One line for each type, so that a table can be searched and compared line by line.
pub(super) fn write(table: &PriceTable) -> String {
    let Provenance { date, sources, .. } = table.provenance();
    let mut lines = Vec::from_iter(date.as_deref().map(|date| format!("date = {}", value(&date))));
    lines.push(format!("sources = {}\n\n[types]", value(sources)));
    let types = table.regions().flat_map(|(_, types)| types).map(|kind| (&kind.name, kind));
    lines.extend(types.collect::<BTreeMap<_, _>>().into_iter().map(|(name, kind)| {
        let hardware = Hardware {
            cores: kind.cores,
            vcpus: Some(kind.vcpus),
            memory_gib: kind.memory_mib / 1024.0,
            ghz: kind.clock_ghz,
            gpus: (kind.gpus > 0.0).then_some(kind.gpus),
            gpu_model: kind.gpu_model.clone(),
            arch: (kind.arch != X86).then(|| kind.arch.clone()),
            nitro: (!kind.nitro).then_some(false),
        };
        format!("{} = {}", key(name), value(&hardware))
    }));
    for (region, types) in table.regions() {
        lines.push(format!("\n[prices.{}]", key(region)));
        lines.extend(types.iter().map(|kind| {
            let mut prices: BTreeMap<String, f64> =
                kind.rates.iter().map(|(&offer, &rate)| (offer.into(), rate)).collect();
            prices.insert("on_demand".to_owned(), kind.on_demand);
            prices.extend(kind.spot.map(|spot| ("spot".to_owned(), spot)));
            format!("{} = {}", key(&kind.name), value(&prices))
        }));
    }
    lines.join("\n") + "\n"
}

fn value(of: &impl Serialize) -> Value {
    Value::try_from(of).expect("a table holds only text and finite numbers")
}

/// JSON's escapes are TOML's too, and unlike a TOML value they never take several lines.
fn key(name: &str) -> serde_json::Value {
    name.into()
}
