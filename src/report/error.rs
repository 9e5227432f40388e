//! What can go wrong in making a report.

use crate::analysis::AnalysisError;
use crate::study::StudyError;

/// A page or a picture that could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ReportError {
    #[error(transparent)]
    Study(#[from] StudyError),
    #[error("there is no schedule to draw: {why}")]
    NoSchedule { why: String },
    #[error("cannot lay out the report: {0}")]
    Template(#[from] askama::Error),
}

impl From<AnalysisError> for ReportError {
    fn from(error: AnalysisError) -> Self {
        Self::Study(error.into())
    }
}

impl From<arrow::error::ArrowError> for ReportError {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Study(error.into())
    }
}
