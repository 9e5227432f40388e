//! The tables of a TOML cluster file, and the values that need no other table to be checked.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::Deserialize;
use toml::{Spanned, Value};

use crate::cluster::{Gpus, NodeState};
use crate::job::duration::from_seconds;
use crate::job::{Micros, parse_duration, parse_size_mib};

/// More than any node has of anything but bytes, and little enough to add up in fixed point.
const MAX_AMOUNT: f64 = 1e9;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    #[serde(default)]
    pub nodes: Vec<Spanned<Nodes>>,
    #[serde(default)]
    pub partitions: Vec<Spanned<Partition>>,
    #[serde(default)]
    pub licenses: BTreeMap<String, Amount>,
    #[serde(default)]
    pub outages: Vec<Spanned<Period>>,
    #[serde(default)]
    pub maintenance: Vec<Spanned<Period>>,
    #[serde(default)]
    pub reservations: Vec<Spanned<Period>>,
    #[serde(default)]
    pub domains: Vec<Domain>,
    pub slurm: Option<BTreeMap<String, Spanned<Value>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nodes {
    pub names: Spanned<Names>,
    pub kind: Option<String>,
    pub cores: Positive,
    pub memory: Option<Size>,
    pub gpus: Option<GpuCounts>,
    pub gpu_type: Option<Spanned<String>>,
    pub accepts_gpus: Option<Spanned<Vec<String>>>,
    #[serde(default)]
    pub resources: BTreeMap<String, Amount>,
    pub overhead: Option<Spanned<Overhead>>,
    pub partitions: Option<Vec<String>>,
    #[serde(default)]
    pub features: Vec<String>,
    pub reservations: Option<Vec<String>>,
    #[serde(default)]
    pub state: NodeState,
    pub speed: Option<Spanned<Positive>>,
    #[serde(default)]
    pub exclusive: bool,
    pub arrives: Option<Spanned<Value>>,
    pub retires: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Overhead {
    pub cores: Option<Amount>,
    pub memory: Option<Size>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Partition {
    pub name: String,
    pub nodes: Option<Spanned<Names>>,
    #[serde(default)]
    pub default: bool,
    pub max_time: Option<Length>,
    pub default_time: Option<Length>,
    pub max_nodes: Option<std::num::NonZeroU32>,
    #[serde(default)]
    pub exclusive: bool,
    #[serde(default)]
    pub priority_tier: u32,
    pub priority_factor: Option<Amount>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Period {
    pub name: Option<String>,
    pub nodes: Option<Spanned<Names>>,
    pub from: Spanned<Value>,
    #[serde(alias = "to")]
    pub until: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Domain {
    pub nodes: Spanned<Names>,
}

/// A host list, or several.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Names(pub String);

impl TryFrom<Value> for Names {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let lists = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let lists: Option<Vec<&str>> = lists.iter().map(Value::as_str).collect();
        Ok(Self(lists.ok_or("expected a host list, such as \"n[01-16],big1\"")?.join(",")))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        let possible = amount >= 0.0 && amount.is_finite();
        possible.then_some(Self(amount)).ok_or("expected a number that is not negative")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Positive(pub f64);

impl TryFrom<f64> for Positive {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        let possible = (0.001..=MAX_AMOUNT).contains(&amount);
        possible.then_some(Self(amount)).ok_or("expected a number from 0.001 to a billion")
    }
}

/// In MiB. A bare number could be bytes, MiB or GiB, and is refused.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Size(pub f64);

impl TryFrom<Value> for Size {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let mib = value.as_str().and_then(|text| parse_size_mib(text.trim(), 0.0));
        let mib = mib.filter(|&mib| mib > 0.0 && mib <= 1000.0 * MAX_AMOUNT);
        mib.map(Self).ok_or("expected a size above zero with its unit, such as \"512GiB\"")
    }
}

/// A bare number is seconds to some and minutes to Slurm, and is refused.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Length(pub Micros);

impl TryFrom<Value> for Length {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let with_units = |text: &str| -> Option<SignedDuration> {
            text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
        };
        let length = value.as_str().and_then(|text| match text.contains(':') {
            true => parse_duration(text),
            false => from_seconds(with_units(text)?.as_secs_f64()),
        });
        let length = length.filter(|&length| length > 0).map(Self);
        length.ok_or("expected a length of time such as \"90m\", \"2d\" or \"1-12:00:00\"")
    }
}

/// A count, or a count for each model.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct GpuCounts(pub Vec<Gpus>);

impl TryFrom<Value> for GpuCounts {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let gpus = |model: Option<String>, count: Value| {
            let count = count.as_float().or(count.as_integer().map(|count| count as f64))?;
            let model = model.filter(|model| !model.is_empty());
            (0.0..=MAX_AMOUNT).contains(&count).then(|| Gpus::new(model, count))
        };
        let all: Option<Vec<Gpus>> = match value {
            Value::Table(models) => models.into_iter().map(|(m, n)| gpus(Some(m), n)).collect(),
            count => gpus(None, count).map(|gpus| vec![gpus]),
        };
        let all = all.ok_or("expected a count, or counts by model such as { a100 = 2, t4 = 1 }")?;
        Ok(Self(all.into_iter().filter(|gpus| gpus.count > 0.0).collect()))
    }
}
