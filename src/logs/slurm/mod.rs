//! Slurm's accounting: `sacct` as text and as JSON, and the job completion log.
//!
//! All of them fill in a `job::SlurmJob`, so one job gives one row whichever way it was dumped.

mod align;
mod fields;
mod job;
mod jobcomp;
mod json;
mod layout;
mod row;
mod sacct;
mod tres;

pub(super) use jobcomp::claim as claim_jobcomp;
pub(super) use json::{SlurmJson, claim_objects};
pub(crate) use layout::HCS as HCS_SACCT_FIELDS;
pub(super) use layout::{claim_fixed_width, claim_header, claim_headerless};
pub(super) use tres::{Extras, Tres};
