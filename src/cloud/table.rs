//! Instance types and their prices, by region.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CloudError, InstanceType, Result, hcs_prices, layout};

/// The region that is used when none is chosen, if the table has it.
const USUAL_REGION: &str = "us-east-1";

/// Where prices came from. It displays as one sentence's worth.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provenance {
    /// The file's name, or `the built-in table`.
    pub name: String,
    /// When the prices held, if the table says.
    pub date: Option<String>,
    /// Where the table took them from.
    pub sources: Vec<String>,
}

/// Instance types and their prices in one or more regions.
#[derive(Clone, Debug, PartialEq)]
pub struct PriceTable {
    provenance: Provenance,
    /// Each list is in order of name, and not empty.
    regions: BTreeMap<String, Vec<InstanceType>>,
}

impl PriceTable {
    /// The table that comes with jobcast: current families, in four regions.
    pub fn built_in() -> Self {
        layout::parse("the built-in table", include_str!("prices.toml")).expect("a test reads it")
    }

    /// Reads jobcast's own layout, or hpc-cost-simulator's `instance_type_info.json`.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        if text.trim_start().starts_with('{') {
            hcs_prices::parse(file, text)
        } else if !text.contains("prices") {
            let why = "it is no price table; expected TOML with [types] and [prices.REGION], or \
                       HCS's instance_type_info.json";
            Err(CloudError::in_file(file, why))
        } else {
            layout::parse(file, text)
        }
    }

    pub(super) fn new(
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

    /// The table in jobcast's own layout.
    pub fn to_toml(&self) -> String {
        layout::write(self)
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
            None => named(USUAL_REGION).or(self.regions().next()),
        };
        found.ok_or_else(|| CloudError::Region {
            table: self.provenance.name.clone(),
            region: name.unwrap_or_default().to_owned(),
            known: self.regions().map(|(region, _)| region).collect::<Vec<_>>().join(", "),
        })
    }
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
