//! Infers a site from its log: its nodes, and the rules that no job log states.
//!
//! [`draft_cluster`] finds the nodes. The rules are found in two stages, which
//! [`Calibration`](crate::study::Calibration) runs, and which `docs/reference/calibration.md`
//! describes:
//!
//! 1. A `survey` reads the jobs as they really ran, one `observed` period at a time, and gathers the
//!    `evidence` of capacity, limits and holds. It replays nothing.
//! 2. A `fit` replays a `sample` of the log under that `model`, and adjusts the order of the queue
//!    and the usable share of the machine until the waits are like the log's. For a long log, the last
//!    step takes replays of the `whole_log`.
//!
//! What concerns single jobs is no part of a model. `delays` works it out for each replay, unless
//! the survey has found just the same, and `causes` for a query.

mod capacity;
#[cfg(feature = "sql")]
mod causes;
mod delays;
mod draft;
mod error;
mod events;
mod evidence;
mod finding;
mod fit;
mod head_starts;
mod holds;
mod idle_nodes;
mod limits;
mod model;
mod node_use;
mod observed;
mod passed_over;
mod period_survey;
mod quality;
mod sample;
mod series;
mod started;
mod survey;
mod time_scale;
mod usable_share;
mod whole_log;

#[cfg(feature = "sql")]
pub(crate) use causes::explain_waits;
pub(crate) use delays::{JobDelays, SurveyedDelays};
pub use draft::draft_cluster;
pub use error::CalibrateError;
pub use finding::{FittedClass, SiteFinding};
pub(crate) use fit::ModelFit;
pub(crate) use model::{SiteModel, states_limits};
pub(crate) use observed::{SHORT_LOG_JOBS, planned_limit};
pub(crate) use quality::FIGURE_TOLERANCE;
pub use quality::{ComparedWait, FitQuality};
pub(crate) use sample::{FitSample, LoggedStart, SamplePeriod};
pub(crate) use started::StartedJobs;
pub(crate) use survey::SiteSurvey;
pub(crate) use time_scale::TimeScale;
pub(crate) use whole_log::WholeLogWaits;
