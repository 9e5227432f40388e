//! How far a replay can be trusted: its waits beside those that were observed.

use super::{Figures, Replay, Sizing};
use crate::job::Column;
use crate::sim::Scenario;
use crate::store::Store;

/// A replay whose mean wait is further than this factor from the observed one is not to be trusted.
const TOLERANCE: f64 = 2.0;
/// Logs keep whole seconds, so means below one second are all alike.
const RESOLUTION_S: f64 = 1.0;

/// The verdict on a replay.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fidelity {
    /// The input has no waits to check against.
    Unchecked,
    /// The log states its machine, and this is another.
    OtherMachine {
        /// The cores that the log states.
        stated_cores: f64,
    },
    /// The waits can be compared.
    #[non_exhaustive]
    Compared {
        /// The mean wait in the replay, in seconds.
        simulated_s: f64,
        /// The mean wait that was observed.
        observed_s: f64,
        /// Whether those are from arrival, because waits from submission hide a gap between them.
        from_arrival: bool,
        /// Whether the two are within a factor of two.
        close: bool,
        /// Whether this is known to be the log's own machine. One whose size was given may not be.
        own_machine: bool,
        /// The likely causes of a gap, the likeliest first.
        causes: Vec<&'static str>,
    },
}

impl Fidelity {
    pub(super) fn judge(
        replay: &Replay,
        store: &Store,
        scenario: &Scenario,
        sizing: Sizing,
        figures: &Figures,
    ) -> Self {
        let stated = store.stated_cores();
        if let Some(stated_cores) = stated.filter(|&cores| cores != scenario.cores) {
            return Self::OtherMachine { stated_cores };
        }
        let (simulated, observed) = (figures.simulated, figures.observed);
        let Some(from_submit) = simulated.mean_s.zip(observed.mean_s.filter(|&mean| mean > 0.0))
        else {
            return Self::Unchecked;
        };
        let close =
            |(a, b): (f64, f64)| a.max(b) <= TOLERANCE * a.min(b) || a.max(b) < RESOLUTION_S;
        let hidden = simulated.mean_queue_s.zip(observed.mean_queue_s);
        let hidden = hidden.filter(|&from_arrival| close(from_submit) && !close(from_arrival));
        let (simulated_s, observed_s) = hidden.unwrap_or(from_submit);

        let (low, filtered) = (simulated_s < observed_s, replay.selection.filter.is_some());
        let ignores = |total: Option<f64>, column| low && total.is_none() && store.has(column);
        let causes = [
            (
                sizing == Sizing::Peak,
                "the machine's size was inferred from peak use (--cores gives the real one)",
            ),
            (low && filtered, "--where left out jobs that these competed with"),
            (
                figures.without_limit * 2 > figures.jobs,
                "the log lacks time limits, so plans used true run times",
            ),
            (
                ignores(replay.gpus, Column::Gpus),
                "GPUs were not counted (--gpus gives their total)",
            ),
            (
                ignores(replay.mem_mib, Column::Mem),
                "memory was not counted (--memory gives its total)",
            ),
            (low, "partitions, node boundaries and per-user limits are not modelled"),
            (low, "outages and reservations are not in a job log"),
            (!low, "the real scheduler may backfill more, order jobs by priority, or share cores"),
            (
                !low && sizing != Sizing::Peak,
                "the machine may have been larger for part of the time",
            ),
        ];
        Self::Compared {
            simulated_s,
            observed_s,
            from_arrival: hidden.is_some(),
            close: close((simulated_s, observed_s)),
            own_machine: sizing != Sizing::Given || stated.is_some(),
            causes: causes
                .into_iter()
                .filter_map(|(applies, cause)| applies.then_some(cause))
                .collect(),
        }
    }
}
