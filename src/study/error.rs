//! What can go wrong in a study.

use crate::analysis::AnalysisError;
use crate::cloud::CloudError;
use crate::sim::SimError;
use crate::storage::StorageError;
use crate::store::StoreError;

/// A study that could not be carried out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum StudyError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Analysis(#[from] AnalysisError),
    #[error(transparent)]
    Cluster(#[from] crate::cluster::ClusterError),
    #[error("no cluster can be drafted: {why}")]
    NoDraft { why: String },
    #[error("cannot read {file}: {why}")]
    NoText { file: String, why: String },
    #[error(transparent)]
    Sim(#[from] SimError),
    #[error(transparent)]
    Cloud(#[from] CloudError),
    #[error(transparent)]
    Write(#[from] std::io::Error),
    #[error(
        "the size of the machine cannot be inferred, since no job that started has a count of \
         cores; give it with --cores"
    )]
    NoSize,
    #[error(
        "no figure is called {name:?}: choose jobs, rejected, mean_bounded_slowdown, \
         utilization_pct, gpu_utilization_pct, core_hours, gpu_hours, makespan_s or jobs_per_hour; \
         or mean_, max_ or a percentile such as p95_, and then wait_s, queue_wait_s or run_s. Put \
         gpu_ before it for GPU jobs, or [QUEUE] after it for one queue"
    )]
    UnknownFigure { name: String },
    #[error("{text:?} is not a target such as 'p95_wait_s <= 1h': {why}")]
    Target { text: String, why: &'static str },
    #[error("cannot plan this: {0}")]
    Plan(String),
    #[error("{targets} cannot be met: {why}")]
    Unmet { targets: String, why: String },
    #[error("that makes {runs} simulations, and a sweep takes at most {}", super::Sweep::MAX_RUNS)]
    TooManyRuns { runs: usize },
    #[error("each scenario's jobs are a store of their own, so the output must be a folder")]
    NoResultsFolder,
    #[error("{file} is not from a sweep or a plan, and is left as it is; choose another name")]
    NotFindings { file: String },
    #[error(
        "{file} was not written by jobcast, and is left as it is; move it or choose another folder"
    )]
    ForeignFile { file: String },
    #[error(
        "{file} was not written by jobcast or has been changed since, and is left as it is; move \
         it, choose another place, or add --force"
    )]
    ChangedFile { file: String },
    #[error("cannot query the scheduler with {program}: {why}")]
    Query { program: String, why: String },
}

impl From<StorageError> for StudyError {
    fn from(error: StorageError) -> Self {
        Self::Store(error.into())
    }
}

impl From<arrow::error::ArrowError> for StudyError {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Store(error.into())
    }
}

impl From<parquet::errors::ParquetError> for StudyError {
    fn from(error: parquet::errors::ParquetError) -> Self {
        match error {
            parquet::errors::ParquetError::External(inner) => match inner.downcast() {
                Ok(error) => Self::Write(*error),
                Err(inner) => Self::Store(StoreError::Internal(inner.to_string())),
            },
            error => Self::Store(error.into()),
        }
    }
}
