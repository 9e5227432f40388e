//! What can go wrong in making or reading a store.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::logs::LogError;
use crate::storage::StorageError;

/// A log that could not be ingested, or a store that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum StoreError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("{file}: {error}")]
    Log { file: String, error: LogError },
    #[error("{file} is a {kind} archive; unpack it, and name the folder")]
    Bundle { file: String, kind: &'static str },
    #[error("{file}: Parquet cannot be read from a pipe; name the file itself")]
    PipedParquet { file: String },
    #[error("{input}: no job log was found there{skipped}")]
    NoLogs { input: String, skipped: String },
    #[error("{file}:{line}: {reason} (--strict allows no unreadable record)")]
    Strict { file: String, line: u64, reason: String },
    #[error(
        "{file}: {rejected} of its {records} records cannot be read as {format}; the first, on \
         line {line}: {reason}"
    )]
    MostlyRejected {
        file: String,
        format: String,
        rejected: u64,
        records: u64,
        line: u64,
        reason: String,
    },
    #[error(
        "{file} was read into {store} with {before}, and now with {now}. Its jobs could then count \
         twice. Use the same options, or start the store afresh with --rebuild"
    )]
    OptionsDiffer { file: String, store: String, before: String, now: String },
    #[error("{what} is past the limit of {limit}")]
    Limit { what: String, limit: &'static str },
    #[error(
        "{store} has store format {found}, and this jobcast reads up to format {supported}; \
         upgrade jobcast"
    )]
    NewerFormat { store: String, found: u64, supported: u64 },
    #[error("{file} is damaged: {why}")]
    Damaged { file: String, why: String },
    #[error(
        "another run wrote to {store} at the same time and finished first. The store holds that \
         run's work and none of this one's; run this one again"
    )]
    Conflict { store: String },
    #[error("{store} holds {holds}, which this command would spoil; choose another folder")]
    WrongKind { store: String, holds: &'static str },
    #[error(
        "the jobs come from several clusters ({clusters}), and a replay has one machine. Choose \
         one with --where \"cluster = '{example}'\", or add --merge-clusters to pool them"
    )]
    SeveralClusters { clusters: String, example: String },
    #[error("{store} is both an input and the output")]
    InputIsOutput { store: String },
    #[error("cannot use the temporary folder {}: {error}; --temp-dir names another", folder.display())]
    Temporary { folder: PathBuf, error: std::io::Error },
    #[error("cannot apply the filter: {0}")]
    Filter(String),
    #[error(
        "cannot see {what}. Inputs and outputs must be in S3, or on a file system that every node \
         has at the same path"
    )]
    Unseen { what: String },
    #[error("{what} cannot be sent to the executors; {instead}")]
    NotRemote { what: String, instead: &'static str },
    #[error(
        "this is {}, and the work is from {sender}; use one release on all nodes",
        super::CREATED_BY
    )]
    OtherRelease { sender: String },
    /// What another machine said of its failure, or why it could not be asked.
    #[error("{0}")]
    Remote(String),
    #[error("interrupted")]
    Interrupted,
    /// A broken invariant, which no input should be able to cause.
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

impl StoreError {
    pub(crate) fn unless_one_cluster(clusters: BTreeSet<Option<&str>>) -> Result<(), Self> {
        let Some(example) = clusters.iter().flatten().next().filter(|_| clusters.len() > 1) else {
            return Ok(());
        };
        let unnamed = "one with no name, which --cluster-name can label";
        let names: Vec<&str> =
            clusters.iter().rev().take(8).map(|name| name.unwrap_or(unnamed)).collect();
        Err(Self::SeveralClusters {
            clusters: names.join("; "),
            example: example.replace('\'', "''"),
        })
    }
}

impl From<arrow::error::ArrowError> for StoreError {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<parquet::errors::ParquetError> for StoreError {
    fn from(error: parquet::errors::ParquetError) -> Self {
        Self::Internal(error.to_string())
    }
}
