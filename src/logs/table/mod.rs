//! Any table with one job a row: HCS's job CSV, Batsim's, public traces and jobcast's own exports.
//!
//! `plan` decides what the columns hold and `row` turns cells into a job, whether they come from
//! delimited text, JSON or Arrow.

mod batch;
mod columns;
mod csv;
mod json;
mod map;
mod number;
mod plan;
mod row;

pub use batch::TableDecoder;
pub(super) use csv::{claim_header, claim_incomplete};
pub(super) use json::{check_objects, claim_objects};
pub use map::ColumnMap;

/// Whether a column of this name would be read.
pub(super) fn knows_column(name: &str) -> bool {
    columns::meaning(name).is_some()
}
