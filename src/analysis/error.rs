//! What can go wrong in asking a question.

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use crate::storage::StorageError;
use crate::store::StoreError;

/// A query that could not be understood or answered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum AnalysisError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Sql(String),
    #[error("cannot use the condition {condition:?}: {why}")]
    Condition { condition: String, why: String },
    #[error(
        "the query needs more memory than the limit of {limit_mib} MiB allows. Raise \
         --memory-limit, or aggregate before joining and before a window function. ({detail})"
    )]
    Memory { limit_mib: usize, detail: String },
    #[error("{statement} is not allowed here; {instead}")]
    NotAllowed { statement: &'static str, instead: &'static str },
    #[error("there is no query named {name:?}; there are {known}")]
    UnknownQuery { name: String, known: String },
    #[error("{query} has no parameter {name:?}; it takes {known}")]
    UnknownParameter { query: String, name: String, known: String },
    #[error("{name} cannot be {value:?}; it takes {expected}")]
    Value { name: String, value: String, expected: String },
    #[error("{file}: {why}")]
    File { file: String, why: String },
    #[error("cannot write the result: {0}")]
    Write(String),
    #[error("the time zone must be a name such as Europe/Paris, or an offset in whole minutes")]
    Timezone,
}

impl From<StorageError> for AnalysisError {
    fn from(error: StorageError) -> Self {
        Self::Store(error.into())
    }
}

impl From<ArrowError> for AnalysisError {
    fn from(error: ArrowError) -> Self {
        Self::Sql(error.to_string())
    }
}

impl From<DataFusionError> for AnalysisError {
    fn from(error: DataFusionError) -> Self {
        let message = match error.find_root() {
            DataFusionError::SQL(error, _) => error.to_string(),
            root => root.message().into_owned(),
        };
        // After a misspelt column comes a list of every column, each with its table's name.
        let brief = message.split("Valid fields are").next().unwrap_or_default();
        Self::Sql(brief.trim().to_owned())
    }
}

impl From<AnalysisError> for DataFusionError {
    fn from(error: AnalysisError) -> Self {
        Self::External(Box::new(error))
    }
}
