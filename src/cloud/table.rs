//! Instance types and their prices, by region.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CloudError, InstanceType, Result};

/// The region that is used when none is chosen, if the table has it.
const DEFAULT_REGION: &str = "us-east-1";

/// Where prices came from, as the price table states it.
///
/// It displays as a citation of the table: `prices.toml, dated May 2026 (its sources)`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provenance {
    /// The file's name, or `the built-in table`.
    pub name: String,
    /// Whose prices they are, such as `AWS EC2`: the table's `provider`, if it has one.
    #[serde(default)]
    pub provider: Option<String>,
    /// The percentage that has been taken off every price of the table.
    #[serde(default)]
    pub discount_pct: f64,
    /// The date of the prices: the table's `date`, if it has one.
    pub date: Option<String>,
    /// The table's `sources`: free text by its author, which is only shown.
    pub sources: Vec<String>,
}

/// Instance types and their prices in one or more regions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PriceTable {
    provenance: Provenance,
    /// Each list is in order of name, and not empty.
    regions: BTreeMap<String, Vec<InstanceType>>,
}

impl PriceTable {
    /// Checks and sorts the types of each region. Regions without any are dropped.
    pub(crate) fn new(
        provenance: Provenance,
        mut regions: BTreeMap<String, Vec<InstanceType>>,
    ) -> Result<Self> {
        regions.retain(|_, types| !types.is_empty());
        if regions.is_empty() {
            return Err(CloudError::in_file(&provenance.name, "it has no priced instance type"));
        }
        for (region, types) in &mut regions {
            types.sort_by(|a, b| a.name.cmp(&b.name));
            let checked = types.iter().try_for_each(InstanceType::check);
            checked
                .map_err(|why| CloudError::in_file(&provenance.name, format!("{region}: {why}")))?;
        }
        Ok(Self { provenance, regions })
    }

    /// This table with `percent` taken off every price and rate, as under an agreement with its provider.
    pub fn discounted(mut self, percent: f64) -> Result<Self> {
        if !(0.0..100.0).contains(&percent) {
            let why = format!("a discount must be from 0 to under 100%, and is {percent}%");
            return Err(CloudError::Setting(why));
        }
        for it in self.regions.values_mut().flatten() {
            let prices =
                [&mut it.on_demand].into_iter().chain(&mut it.spot).chain(it.rates.values_mut());
            prices.for_each(|price| *price *= 1.0 - percent / 100.0);
        }
        let earlier = self.provenance.discount_pct;
        self.provenance.discount_pct = earlier + percent * (1.0 - earlier / 100.0);
        Ok(self)
    }

    /// Where the prices came from.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// Each region, with its types in order of name.
    pub fn regions(&self) -> impl Iterator<Item = (&str, &[InstanceType])> {
        self.regions.iter().map(|(region, types)| (region.as_str(), types.as_slice()))
    }

    /// The name and the types of one region. By default that is `us-east-1`, or else the first.
    pub fn region(&self, name: Option<&str>) -> Result<(&str, &[InstanceType])> {
        let named = |name: &str| self.regions().find(|(region, _)| *region == name);
        let found = match name {
            Some(name) => named(name),
            None => named(DEFAULT_REGION).or(self.regions().next()),
        };
        found.ok_or_else(|| CloudError::Region {
            table: self.provenance.name.clone(),
            region: name.unwrap_or_default().to_owned(),
            known: self.regions().map(|(region, _)| region).collect::<Vec<_>>().join(", "),
        })
    }
}

impl Provenance {
    /// The provider of the built-in table, and of any that is made from AWS's Price List.
    pub(crate) const AWS: &str = "AWS EC2";
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.date {
            Some(date) => write!(f, "{}, dated {date}", self.name)?,
            None => write!(f, "{}, which gives no date", self.name)?,
        }
        if self.sources.is_empty() { Ok(()) } else { write!(f, " ({})", self.sources.join("; ")) }
    }
}
