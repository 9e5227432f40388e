//! What-ifs: a scenario replayed once, many side by side, a plan, and the cost in the cloud.

mod calibration;
mod cost;
mod dating;
mod error;
mod figure;
mod plan;
mod replay;
mod replicas;
mod results;
mod runner;
mod scenario;
mod shortfall;
mod sweep;
mod target;

pub use calibration::{Calibration, CalibrationCheck, CalibrationKind, LogSite, LogSiteSource};
pub use cost::{
    Cost, CostJobCounts, CostModel, CostNote, CostReport, Elastic, ElasticFigures, FamilyHours,
    HourlyStats, JobBucket, JobBuckets, MemoryCheck, OwnedSite, RateClass, Servers, TypeCost,
    UnplacedJob, WindowRule, import_prices,
};
pub use error::{PlanProblem, RemainingWait, StudyError, UnmetReason};
pub use figure::{Figure, UnknownFigure};
pub use plan::{Bursting, Plan, Purchase, Vary};
pub(crate) use replay::output as replay_output;
pub use replay::{
    Fidelity, FidelityCause, RejectedJobs, Replay, ReplayFigures, ReplayNote, ReplayReport,
    ReplayTask, ResultTask, SizeSource, SubmissionCounts, WaitStats, WrittenResult,
};
pub use replicas::Replicas;
pub use results::{
    BaselineCheck, BaselineMachine, CapacityChange, CaseAssumption, CloudUse, FigureRange,
    GroupGain, Label, PlanAnswer, PlanCaveat, PlanConclusion, PlanYear, PurchaseAnswer,
    PurchaseCase, PurchaseOrder, SweepNote, SweepPoint, SweepResults, YearByYear,
};
pub use runner::ReplayExecutors;
pub use scenario::{
    ScenarioError, ScenarioReader, SettingProblem, check_setting, cluster_of, machine_of,
    read_cluster, read_cluster_files, read_scenario, remembered_cluster, scenario_keys,
};
pub use shortfall::{PlanAmount, TargetShortfall, TargetValues};
pub use sweep::Sweep;
pub use target::{InvalidTarget, PlanTarget};

use self::error::Result;
