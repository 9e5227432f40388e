//! Options that supply what a log does not state itself.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::column_map::ColumnMap;
use super::format::Format;
use super::option_error::{OptionError, unknown_variant};

/// How to read a log. The default works everything out from the content.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogOptions {
    /// The format, where the content does not show it.
    pub format: Option<Format>,
    /// The columns of a sacct dump or CSV that has no header. A header overrides them.
    pub fields: Option<Vec<String>>,
    /// The zone of times that name none. Without it they are taken as UTC, with a note.
    #[serde(serialize_with = "write_zone", deserialize_with = "read_zone")]
    pub timezone: Option<TimeZone>,
    /// The cluster of rows that name none.
    pub cluster_name: Option<String>,
    /// What separates the fields of a sacct dump or CSV.
    pub delimiter: Option<Delimiter>,
    /// Which columns of a table hold what, and in which units.
    pub map: Option<ColumnMap>,
    /// How to read `01/02/2024`, where no other date near the top of the log shows the order.
    pub date_order: Option<DateOrder>,
    /// How to read `1,234`, where no other number near the top of the table shows the mark.
    pub decimal_mark: Option<DecimalMark>,
    /// The unit of a bare number in LSF's `rusage[mem=]`. MB unless given.
    pub lsf_memory_unit: Option<MemoryUnit>,
    /// What LSF's `rusage[mem=]` is reserved for. Each host unless given.
    pub lsf_memory_scope: Option<MemoryScope>,
}

impl LogOptions {
    /// Every option that is set, as text, keyed by the name of its field.
    ///
    /// Options with equal maps read a log in the same way. A store keeps the map of each file, and
    /// reads the file with the same options the next time.
    pub fn to_map(&self) -> BTreeMap<String, String> {
        fn text(value: &Option<impl ToString>) -> Option<String> {
            value.as_ref().map(ToString::to_string)
        }
        let zone = self.timezone.as_ref().map(|zone| {
            let name = DateTimePrinter::new().time_zone_to_string(zone);
            name.unwrap_or_else(|_| "unnamed".to_owned())
        });
        [
            ("format", text(&self.format)),
            ("fields", self.fields.as_ref().map(|fields| fields.join(","))),
            ("timezone", zone),
            ("cluster_name", self.cluster_name.clone()),
            ("delimiter", text(&self.delimiter)),
            ("map", self.map.clone().map(String::from)),
            ("date_order", text(&self.date_order)),
            ("decimal_mark", text(&self.decimal_mark)),
            ("lsf_memory_unit", text(&self.lsf_memory_unit)),
            ("lsf_memory_scope", text(&self.lsf_memory_scope)),
        ]
        .into_iter()
        .filter_map(|(field, value)| Some((field.to_owned(), value?)))
        .collect()
    }

    /// The options that [`to_map`](Self::to_map) gave `map` for.
    pub(crate) fn from_map(map: &BTreeMap<String, String>) -> Result<Self, OptionError> {
        fn parse<T: FromStr<Err = OptionError>>(
            text: Option<&String>,
        ) -> Result<Option<T>, OptionError> {
            text.map(|text| text.parse()).transpose()
        }
        let zone = |name: &String| {
            let zone = DateTimeParser::new().parse_time_zone(name);
            zone.map_err(|_| OptionError::new(name, "a time zone that this machine knows"))
        };
        Ok(Self {
            format: parse(map.get("format"))?,
            fields: map.get("fields").map(|names| names.split(',').map(str::to_owned).collect()),
            timezone: map.get("timezone").map(zone).transpose()?,
            cluster_name: map.get("cluster_name").cloned(),
            delimiter: parse(map.get("delimiter"))?,
            map: parse(map.get("map"))?,
            date_order: parse(map.get("date_order"))?,
            decimal_mark: parse(map.get("decimal_mark"))?,
            lsf_memory_unit: parse(map.get("lsf_memory_unit"))?,
            lsf_memory_scope: parse(map.get("lsf_memory_scope"))?,
        })
    }

    /// These options, with those of `other` wherever they are not set.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            format: self.format.or(other.format),
            fields: self.fields.or(other.fields),
            timezone: self.timezone.or(other.timezone),
            cluster_name: self.cluster_name.or(other.cluster_name),
            delimiter: self.delimiter.or(other.delimiter),
            map: self.map.or(other.map),
            date_order: self.date_order.or(other.date_order),
            decimal_mark: self.decimal_mark.or(other.decimal_mark),
            lsf_memory_unit: self.lsf_memory_unit.or(other.lsf_memory_unit),
            lsf_memory_scope: self.lsf_memory_scope.or(other.lsf_memory_scope),
        }
    }

    /// Converts a map that store format 1 kept to what [`to_map`](Self::to_map) gives for the same
    /// options. Only the keys differ. A map that is already converted is returned unchanged.
    pub(crate) fn map_from_format_1(stored: BTreeMap<String, String>) -> BTreeMap<String, String> {
        let field = |key: &str| key.strip_prefix("log-").unwrap_or(key).replace('-', "_");
        stored.into_iter().map(|(key, value)| (field(&key), value)).collect()
    }
}

fn write_zone<S: Serializer>(zone: &Option<TimeZone>, to: S) -> Result<S::Ok, S::Error> {
    let name = zone.as_ref().map(|zone| DateTimePrinter::new().time_zone_to_string(zone));
    name.transpose().map_err(ser::Error::custom)?.serialize(to)
}

fn read_zone<'a, D: Deserializer<'a>>(from: D) -> Result<Option<TimeZone>, D::Error> {
    let zone = Option::<String>::deserialize(from)?
        .map(|name| DateTimeParser::new().parse_time_zone(&name));
    zone.transpose().map_err(de::Error::custom)
}

/// The text between two fields. `tab` and `\t` spell a tab.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delimiter(pub(super) String);

impl FromStr for Delimiter {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "tab" | r"\t" => Ok(Self("\t".to_owned())),
            _ if text.is_empty() || text.contains(['\n', '\r', '"']) => {
                Err(OptionError::new(text, "some characters other than line ends and quotes"))
            }
            _ => Ok(Self(text.to_owned())),
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.0 == "\t" { "tab" } else { &self.0 })
    }
}

/// Which comes first in a date that ends with its year.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = OptionError, parse_err_fn = unknown_variant::<Self>)]
#[non_exhaustive]
pub enum DateOrder {
    /// `31/01/2024`.
    #[strum(serialize = "dmy")]
    DayFirst,
    /// `01/31/2024`.
    #[strum(serialize = "mdy")]
    MonthFirst,
}

/// What comes before the fraction of a number.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = OptionError, parse_err_fn = unknown_variant::<Self>)]
#[non_exhaustive]
pub enum DecimalMark {
    /// `1,234.5`.
    Point,
    /// `1.234,5`.
    Comma,
}

/// The site's `LSF_UNIT_FOR_LIMITS`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = OptionError, parse_err_fn = unknown_variant::<Self>)]
#[non_exhaustive]
pub enum MemoryUnit {
    /// 1024 bytes.
    Kb,
    /// 1024 KB.
    Mb,
    /// 1024 MB.
    Gb,
    /// 1024 GB.
    Tb,
}

/// What an amount of memory is reserved for.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = OptionError, parse_err_fn = unknown_variant::<Self>)]
#[non_exhaustive]
pub enum MemoryScope {
    /// The whole job.
    Job,
    /// Each of its hosts.
    Host,
    /// Each of its slots, as under `RESOURCE_RESERVE_PER_TASK=Y`.
    Slot,
}
