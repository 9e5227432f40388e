//! The flags that answer the library's notes and errors. The library itself names none.

mod analysis;
mod cloud;
mod collect;
mod cost;
mod logs;
mod report;
mod scenario;
mod store;
mod study;

use std::error::Error;

use jobcast::job::words::shell_word;
use jobcast::report::Describe;
pub use store::option_flags;

/// Goes with any table that has this cause of waits, whose name Slurm uses for something else.
pub const RESERVATION_CAUSE: &str = "the cause `reservation` means that a job would have fitted, but \
                                     the room was kept for jobs ahead of it or for downtime";

/// Goes with any table that has the energy of a replay.
pub const NODE_KWH: &str = "estimated_node_kwh includes idle nodes, but neither cooling nor the cloud; \
                            where no cluster file gives the watts, they are the defaults of Green \
                            Algorithms (Lannelongue et al., 2021)";

/// A note or an error to which a flag may be the answer.
pub trait Hint {
    /// What to do about it, as a clause that can follow a semicolon.
    fn hint(&self) -> Option<String>;
}

/// A note as the program prints it.
pub fn sentence(note: &(impl Describe + Hint)) -> String {
    join(note.describe(), note.hint())
}

/// `text`, followed by each of its likely `causes` on a line of its own.
pub fn with_causes<'a, C: Describe + Hint + 'a>(
    text: String,
    causes: impl Iterator<Item = &'a C>,
) -> String {
    let lines = String::from_iter(causes.map(|cause| format!("\n  - {}", sentence(cause))));
    if lines.is_empty() { text } else { format!("{text}. Likely causes:{lines}") }
}

/// An error as the program prints it.
pub fn message(error: &(dyn Error + 'static)) -> String {
    fn of<E: Error + Hint + 'static>(error: &(dyn Error + 'static)) -> Option<String> {
        error.downcast_ref::<E>()?.hint()
    }
    let hints = [
        of::<jobcast::analysis::AnalysisError>,
        of::<jobcast::calibrate::CalibrateError>,
        of::<jobcast::cloud::CloudError>,
        of::<jobcast::collect::CollectError>,
        of::<jobcast::hcs::HcsError>,
        of::<jobcast::logs::LogError>,
        of::<jobcast::report::ReportError>,
        of::<jobcast::run::RunError>,
        of::<jobcast::runtime::RuntimeError>,
        of::<jobcast::sim::SimError>,
        of::<jobcast::storage::StorageError>,
        of::<jobcast::store::StoreError>,
        of::<jobcast::study::ScenarioError>,
        of::<jobcast::study::StudyError>,
    ];
    join(error.to_string(), hints.iter().find_map(|hint| hint(error)))
}

/// `text`, followed by `hint` if there is one.
pub fn join(text: String, hint: Option<String>) -> String {
    match hint {
        Some(hint) => format!("{}; {hint}", text.trim_end_matches('.')),
        None => text,
    }
}

/// The flag that keeps the jobs of one cluster, as it can be pasted into a shell.
fn where_cluster(name: &str) -> String {
    let condition = format!("cluster = '{}'", name.replace('\'', "''"));
    match shell_word(name) == name {
        true => format!("--where \"{condition}\""),
        false => format!("--where {}", shell_word(&condition)),
    }
}
