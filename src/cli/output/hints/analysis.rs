//! The flags that answer the notes and errors of queries.

use std::error::Error;

use jobcast::analysis::{AnalysisError, AnalysisNote, Library, Query};
use jobcast::calibrate::CalibrateError;

use super::{Hint, where_cluster};

impl Hint for AnalysisNote {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::CapacityFromPeakUse => "--cores or --capacity gives the real size",
            Self::NoCluster => "--cluster gives them",
            Self::EnergyEstimated { defaults, .. } if !defaults.is_empty() => {
                "--set gives your own"
            }
            Self::NotInRates { .. } => "they pay what --set gives, or nothing",
            Self::SameCapacityForEachCluster { .. } => "--capacity gives each its own size",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}

/// The flags that go with a built-in query, which follow its description in a list of queries.
impl Hint for Query {
    fn hint(&self) -> Option<String> {
        let hint = match self.name() {
            "blockers" => "choose them with --where",
            "schedule" => "choose a period with --from and --to",
            "wait_causes" => "a replay does so with --explain",
            _ => return None,
        };
        // A user's own query may have taken the name.
        let built_in = Library::builtin().get(self.name()).ok()?.sql() == self.sql();
        built_in.then(|| hint.to_owned())
    }
}

impl Hint for AnalysisError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Store(error) => error.hint(),
            Self::Execution { .. } => std::iter::successors(self.source(), |&cause| cause.source())
                .find_map(|cause| cause.downcast_ref::<Self>()?.hint()),
            Self::MemoryLimit { .. } => Some(
                "raise --memory-limit, or aggregate before joining and before a window function"
                    .to_owned(),
            ),
            Self::Condition { condition, .. } if condition.contains("department") => {
                Some("--org adds columns such as department".to_owned())
            }
            Self::NoEarlierPeriod => Some("give --from, or --set interval=month".to_owned()),
            Self::NotComparable { .. } => Some(
                "summary, usage, chargeback, energy, efficiency, failures and a few others can"
                    .to_owned(),
            ),
            Self::CopyNotAllowed => Some("-o FILE writes a result".to_owned()),
            _ => None,
        }
    }
}

impl Hint for CalibrateError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Store(error) => error.hint(),
            Self::SeveralClusters { first, .. } => {
                Some(format!("choose one with {}", where_cluster(first)))
            }
            Self::NotHostName { .. } => Some("leave its jobs out with --where".to_owned()),
            _ => None,
        }
    }
}
