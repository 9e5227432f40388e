//! What can go wrong between the nodes of a cluster.

use datafusion::error::DataFusionError;

use super::SchedulerUrl;
use crate::store::StoreError;

/// A node that could not be started or reached, or work that the cluster could not do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum DistributedError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("write a scheduler's address as df://HOST:PORT")]
    Url,
    #[error("cannot listen on {address}: {why}")]
    Listen { address: String, why: String },
    #[error("cannot reach the scheduler at {url}: {why}")]
    Unreachable { url: SchedulerUrl, why: String },
    #[error("the scheduler at {url} has no executor; start one with `jobcast executor {url}`")]
    NoExecutor { url: SchedulerUrl },
    #[error("{0}")]
    Failed(String),
    #[error("a result was lost with its executor ({0}); run the command again")]
    Lost(String),
    #[error("the {node} has stopped: {why}")]
    Stopped { node: &'static str, why: String },
}

impl From<DistributedError> for StoreError {
    fn from(error: DistributedError) -> Self {
        match error {
            DistributedError::Store(error) => error,
            error => Self::Remote(error.to_string()),
        }
    }
}

impl From<DistributedError> for DataFusionError {
    fn from(error: DistributedError) -> Self {
        Self::Execution(error.to_string())
    }
}

impl From<DataFusionError> for DistributedError {
    fn from(error: DataFusionError) -> Self {
        StoreError::Internal(error.to_string()).into()
    }
}
