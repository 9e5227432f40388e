//! Results as documents for people to read.

mod workbook;

pub use workbook::{WorkbookError, workbook};
