//! The causes among which an observed wait is divided.

use strum::{EnumCount, IntoStaticStr, VariantArray};

use super::Micros;

/// What an observed job waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum ObservedCause {
    Capacity,
    Limit,
    Dependency,
    Hold,
    Downtime,
}

/// One job's wait from submission, by [`ObservedCause`].
pub(crate) type CausedWait = [Micros; ObservedCause::COUNT];

/// The [`CausedWait`] of each of several jobs, in the order of the jobs.
pub(crate) type CausedWaits<'a, E> = Box<dyn Iterator<Item = Result<CausedWait, E>> + 'a>;
