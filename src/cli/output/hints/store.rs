//! The flags that answer the notes and errors of the runtime, storage, stores and executors.

use std::collections::BTreeMap;

use jobcast::job::words::shell_word;
use jobcast::runtime::RuntimeError;
use jobcast::storage::StorageError;
use jobcast::store::{RejectedRecord, SkippedFile, StoreError};

use super::{Hint, join, where_cluster};

const DROP_DAMAGED: &str = "without a backup, `jobcast store repair --force` drops the file";

impl Hint for RuntimeError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::TempDir { .. } => Some("--temp-dir names another".to_owned()),
            _ => None,
        }
    }
}

impl Hint for StorageError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::NoCredentials { .. } => {
                Some("for a public bucket, add --no-sign-request".to_owned())
            }
            Self::ChecksumMismatch { .. } => Some(DROP_DAMAGED.to_owned()),
            Self::ForeignOrEdited { .. } => Some("--force replaces it".to_owned()),
            _ => None,
        }
    }
}

impl Hint for StoreError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Storage(error) => error.hint(),
            Self::Runtime(error) => error.hint(),
            Self::Log { error, .. } => error.hint(),
            Self::NoLogs { skipped, .. } => skipped.as_ref()?.hint(),
            Self::Strict { reason, .. } => {
                Some(join("--strict allows no unreadable record".to_owned(), reason.hint()))
            }
            Self::MostlyRejected { reason, .. } => reason.hint(),
            Self::OptionsDiffer { before, .. } => Some(format!(
                "use the same options as before ({}), or add --force to keep those records as they are",
                option_flags(before)
            )),
            Self::ZoneDiffers { before, .. } => Some(format!(
                "give --timezone {before}, or add --force if this log really is in another zone"
            )),
            Self::ClusterUnknown { .. } => Some("give --cluster-name".to_owned()),
            Self::RebuildDropsJobs { .. } => Some("add --force to drop them".to_owned()),
            Self::ManifestMissing { .. } | Self::ManifestDamaged { .. } => {
                Some("`jobcast store repair` makes a new one".to_owned())
            }
            Self::FileMissing { .. } | Self::Damaged { .. } => Some(DROP_DAMAGED.to_owned()),
            Self::RepairDropsFiles { .. } => Some("add --force to go on without them".to_owned()),
            Self::NoSuchSource { .. } => {
                Some("`jobcast store info --sources` lists what it has read".to_owned())
            }
            Self::SeveralClusters { clusters } => {
                let flag = where_cluster(clusters.iter().flatten().next()?);
                let choose =
                    format!("choose one with {flag}, or add --merge-clusters to pool them");
                let label = "--cluster-name can label the one with no name".to_owned();
                Some(join(choose, clusters.contains(&None).then_some(label)))
            }
            Self::NotShared { temporary: true, .. } => {
                Some("the client's --temp-dir says where the temporary store goes".to_owned())
            }
            Self::TooManyGroups { .. } => Some("raise --memory-limit".to_owned()),
            _ => None,
        }
    }
}

impl Hint for SkippedFile {
    fn hint(&self) -> Option<String> {
        self.reason.log_error()?.hint()
    }
}

impl Hint for RejectedRecord {
    fn hint(&self) -> Option<String> {
        self.reason.hint()
    }
}

#[cfg(feature = "distributed")]
impl Hint for jobcast::distributed::DistributedError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Store(error) => error.hint(),
            Self::OutOfMemory => Some("raise the executor's --memory-limit".to_owned()),
            _ => None,
        }
    }
}

/// The flags that give these decoding options, whose keys are the fields of `LogOptions`.
pub fn option_flags(options: &BTreeMap<String, String>) -> String {
    let flags = options.iter().map(|(field, value)| match field.as_str() {
        "format" => format!("--log-format {value}"),
        _ => format!("--{} {}", field.replace('_', "-"), shell_word(value)),
    });
    flags.reduce(|text, flag| format!("{text} {flag}")).unwrap_or("none".to_owned())
}
