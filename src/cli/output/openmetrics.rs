//! Rows as OpenMetrics text, which Prometheus's own text format also accepts.
//!
//! Each column of numbers is a gauge, in the base unit that Prometheus asks for, and the columns
//! that tell rows apart are its labels. No sample has a timestamp, since the textfile collector
//! refuses those.

use std::io::Write;

use arrow::array::{Array, AsArray, Float64Array, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Float64Type, SchemaRef, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::cli::{CliError, Result};

/// The samples of one metric must stand together, so all rows are held.
const MAX_ROWS: usize = 100_000;
const MIB: f64 = (1 << 20) as f64;
/// Columns that are not text, and yet name a row.
const KEYS: [&str; 6] = ["interval_time", "size_class", "up_to_s", "up_to_mib", "weekday", "hour"];
/// The words of a column's name, those of the metric's, and the factor from one to the other.
const UNITS: [(&str, &str, f64); 12] = [
    ("_gib_hours_", "_byte_seconds_", 1024.0 * MIB * 3600.0),
    ("_mib_s_", "_byte_seconds_", MIB),
    ("_per_hour_", "_per_second_", 1.0 / 3600.0),
    ("_hours_", "_seconds_", 3600.0),
    ("_h_", "_seconds_", 3600.0),
    ("_s_", "_seconds_", 1.0),
    ("_mib_", "_bytes_", MIB),
    ("_gib_", "_bytes_", 1024.0 * MIB),
    ("_kwh_", "_joules_", 3.6e6),
    ("_j_", "_joules_", 1.0),
    ("_kg_", "_grams_", 1000.0),
    ("_time_", "_timestamp_seconds_", 1.0),
];

/// Metrics are called `jobcast_SUBJECT_COLUMN`.
pub(super) fn write(
    out: &mut impl Write,
    subject: &str,
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result {
    let (mut all, mut count) = (Vec::new(), 0);
    for batch in batches {
        count += all.push_mut(batch?).num_rows();
        if count > MAX_ROWS {
            let message = format!("openmetrics takes up to {MAX_ROWS} rows; group them first");
            return Err(CliError::Work(message.into()));
        }
    }
    let rows = concat_batches(all.first().map_or(schema, RecordBatch::schema_ref), &all)?;
    let (labels, mut names) = (labels(&rows)?, foldhash::HashSet::default());
    for (field, column) in schema.fields().iter().zip(rows.columns()) {
        if is_label(field) || column.logical_null_count() == column.len() {
            continue;
        }
        let (name, factor) = metric(subject, field);
        if !names.insert(name.clone()) {
            let message = format!("two columns would both be the metric {name}; rename one");
            return Err(CliError::Work(message.into()));
        }
        writeln!(out, "# HELP {name} From the column {} of jobcast.", word(field.name()))?;
        writeln!(out, "# TYPE {name} gauge")?;
        for (labels, value) in labels.iter().zip(&numbers(column)?) {
            if let Some(value) = value.map(|value| value * factor).filter(|it| it.is_finite()) {
                writeln!(out, "{name}{labels} {value}")?;
            }
        }
    }
    Ok(writeln!(out, "# EOF")?)
}

fn is_label(field: &Field) -> bool {
    let kind = field.data_type();
    let is_value = kind.is_numeric() || matches!(kind, DataType::Boolean | DataType::Timestamp(..));
    !is_value || KEYS.contains(&field.name().as_str())
}

/// `{name="value",...}` for each row. If two rows would have the same, all get the label `row`.
fn labels(rows: &RecordBatch) -> Result<Vec<String>> {
    let mut labels = vec![Vec::new(); rows.num_rows()];
    let mut names = foldhash::HashSet::from_iter(["row".to_owned()]);
    for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
        if !is_label(field) {
            continue;
        }
        let mut name = word(field.name());
        while !name.starts_with(char::is_alphabetic) || !names.insert(name.clone()) {
            name.insert_str(0, "column_");
        }
        let values = ArrayFormatter::try_new(column, &FormatOptions::new())?;
        for (row, labels) in labels.iter_mut().enumerate() {
            let value = values.value(row).to_string();
            let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            // To Prometheus, an empty label is the same as none.
            labels.extend((!value.is_empty()).then(|| format!("{name}=\"{value}\"")));
        }
    }
    if foldhash::HashSet::from_iter(&labels).len() < labels.len() {
        (1..).zip(&mut labels).for_each(|(row, labels)| labels.push(format!("row=\"{row}\"")));
    }
    let braced = |all: &Vec<String>| match all[..] {
        [] => String::new(),
        _ => format!("{{{}}}", all.join(",")),
    };
    Ok(labels.iter().map(braced).collect())
}

/// The name of a column's metric, and the factor that gives its unit.
fn metric(subject: &str, field: &Field) -> (String, f64) {
    let (mut name, mut factor) = (format!("_{}_", word(field.name())), 1.0);
    let is_time = matches!(field.data_type(), DataType::Timestamp(..));
    let unit = UNITS.iter().find(|(own, ..)| name.contains(own) && (*own != "_time_" || is_time));
    if let Some(&(own, base, scale)) = unit {
        let is_divisor = name.contains(&format!("_per{own}"));
        (name, factor) =
            (name.replacen(own, base, 1), if is_divisor { 1.0 / scale } else { scale });
    }
    if name.contains("_pct_") {
        (name, factor) = (name.replacen("_pct_", "_ratio_", 1), 0.01);
    }
    // These endings are those of counters and histograms, and `summary` is a type of metric.
    let reserved = ["_count_", "_sum_", "_total_", "_bucket_"].iter().any(|it| name.ends_with(it));
    let subject = if subject == "summary" { "" } else { subject };
    (word(&format!("jobcast_{subject}{name}{}", if reserved { "value" } else { "" })), factor)
}

/// The letters and digits of `name`, in lower case and with one `_` for whatever is between them.
fn word(name: &str) -> String {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join("_").to_ascii_lowercase()
}

/// A flag is 0 or 1, and a time is in seconds since the epoch.
fn numbers(column: &dyn Array) -> Result<Float64Array> {
    let numbers = match column.data_type() {
        DataType::Timestamp(_, zone) => {
            let seconds = cast(column, &DataType::Timestamp(TimeUnit::Second, zone.clone()))?;
            cast(&cast(&seconds, &DataType::Int64)?, &DataType::Float64)?
        }
        _ => cast(column, &DataType::Float64)?,
    };
    Ok(numbers.as_primitive::<Float64Type>().clone())
}
