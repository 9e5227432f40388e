//! Why a workbook could not be made.

use rust_xlsxwriter::XlsxError;

pub(super) type Result<T = ()> = std::result::Result<T, XlsxError>;

/// A workbook that could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum WorkbookError {
    #[error(
        "a workbook cannot hold {hours} hours of each instance family ({families}); choose a shorter period"
    )]
    TooLarge { hours: usize, families: usize },
    #[error("cannot make the workbook: {0}")]
    Excel(#[from] XlsxError),
}
