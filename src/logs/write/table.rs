//! Every column of the job table, as CSV or JSON Lines.

use super::cells::Line;
use super::view::{Row, Value};
use crate::job::Column;

pub(super) fn csv_header() -> String {
    Column::ALL.iter().map(|column| column.name()).collect::<Vec<_>>().join(",") + "\n"
}

/// `None` if the row has no phase.
pub(super) fn write_csv(job: Row<'_>, line: &mut Line<'_>) -> Option<()> {
    job.phase()?;
    for &column in Column::ALL {
        match job.value(column) {
            Some(Value::Text(text)) => line.csv(text),
            Some(Value::Time(time)) => line.instant(time).raw("Z"),
            Some(Value::Real(real)) => line.real(real),
            Some(Value::Count(count)) => line.count(count),
            Some(Value::Flag(flag)) => line.raw(if flag { "true" } else { "false" }),
            None => line,
        }
        .raw(",");
    }
    line.0.pop();
    line.raw("\n");
    Some(())
}

/// Null values are left out. `None` if the row has no phase.
pub(super) fn write_json(job: Row<'_>, line: &mut Line<'_>) -> Option<()> {
    job.phase()?;
    let mut before = "\"";
    line.raw("{");
    for &column in Column::ALL {
        let Some(value) = job.value(column) else { continue };
        line.raw(std::mem::replace(&mut before, ",\"")).raw(column.name()).raw("\":");
        match value {
            Value::Text(text) => line.json(text),
            Value::Time(time) => line.raw("\"").instant(time).raw("Z\""),
            Value::Real(real) => line.real(real),
            Value::Count(count) => line.count(count),
            Value::Flag(flag) => line.raw(if flag { "true" } else { "false" }),
        };
    }
    line.raw("}\n");
    Some(())
}
