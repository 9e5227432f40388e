//! The choices that make up a policy, and the named policies that preset them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::SimError;

/// An enum whose variants are printed, parsed and saved by name.
macro_rules! named {
    ($(#[$about:meta])+ $kind:ident, $noun:literal { $($(#[$doc:meta])+ $variant:ident $name:literal,)+ }) => {
        $(#[$about])+
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $kind {
            $($(#[$doc])+ #[serde(rename = $name)] $variant,)+
        }

        impl $kind {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// The name that is printed and parsed.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl FromStr for $kind {
            type Err = SimError;

            fn from_str(name: &str) -> Result<Self, SimError> {
                let found = Self::ALL.iter().find(|choice| choice.name().eq_ignore_ascii_case(name));
                found.copied().ok_or_else(|| SimError::UnknownChoice {
                    noun: $noun,
                    name: name.to_owned(),
                    choices: &[$($name,)+],
                })
            }
        }
    };
}

named! {
    /// A named policy: a preset of [`Order`], [`Backfill`] and [`Placement`].
    PolicyKind, "policy" {
        /// First come, first served: no job starts before one that is ahead of it.
        Fcfs "fcfs",
        /// EASY backfilling: a job may jump the queue if that does not delay the job at its head.
        #[default]
        Easy "easy",
        /// Every job gets a reservation on arrival, which only ever moves earlier.
        Conservative "conservative",
        /// Every job gets a reservation, and all are made afresh in each pass.
        ConservativeReplan "conservative-replan",
        /// Slurm's main pass and periodic backfill, under the cluster's settings.
        Slurm "slurm",
        /// NGA Scale's: by priority, best fit, and reservations that need no time limits.
        Scale "scale",
        /// Uberun's: the fewest nodes, taken whole.
        CompactExclusive "compact-exclusive",
        /// Uberun's: the fewest nodes that have the cores free.
        CompactShare "compact-share",
        /// Uberun's: the fastest number of nodes, shared by cache ways and bandwidth.
        SpreadNShare "spread-n-share",
    }
}

named! {
    /// The order of the queue. Ties go by arrival.
    Order, "order" {
        /// Oldest first.
        #[default]
        Arrival "arrival",
        /// Newest first.
        Newest "newest",
        /// By the run time that plans expect.
        Shortest "shortest",
        /// Most cores first.
        Largest "largest",
        /// By the [priorities](super::Priorities) of queues and QOS, with ageing.
        Priority "priority",
        /// Those who have lately used the least of their [share](super::FairShare) first.
        FairShare "fair-share",
        /// Slurm's: by partition tier, and then by the multifactor priority if it has weights.
        Multifactor "multifactor",
    }
}

named! {
    /// When a job may start before one that is ahead of it.
    Backfill, "kind of backfilling" {
        /// Never.
        None "none",
        /// If it does not delay the first job.
        #[default]
        Easy "easy",
        /// If it delays no reservation. Reservations last, and only move earlier.
        Conservative "conservative",
        /// If it delays no job ahead of it, in a plan made afresh in each pass.
        Replan "replan",
        /// In a periodic cycle that reserves whole nodes, or if it is in another partition.
        Slurm "slurm",
        /// If it needs no node that is withheld for a job ahead of it. No time limit is used.
        Withhold "withhold",
    }
}

named! {
    /// Which of the nodes that have room a job gets. Ties go by the cluster's order.
    Placement, "placement" {
        /// The first.
        #[default]
        FirstFit "first-fit",
        /// Those with the fewest free cores.
        Pack "pack",
        /// Those with the most free cores.
        Spread "spread",
        /// Those where the fewest of the common requests would fit what is left.
        BestFit "best-fit",
    }
}

named! {
    /// How long plans expect a job to run.
    Estimate, "estimate" {
        /// Its time limit.
        #[default]
        Limit "limit",
        /// Its true run time, which no real scheduler knows.
        Exact "exact",
        /// The mean of its user's last two runs, and its limit once it has outrun that.
        History "history",
    }
}

named! {
    /// Whether like jobs that wait together run one after another in one allocation.
    Sharing, "way to share allocations" {
        /// Each job has its own.
        #[default]
        Never "false",
        /// They are dealt into as many allocations as the machine could hold at once.
        Dealt "true",
        /// They all share one.
        Max "max",
    }
}

named! {
    /// Who is charged for a job's use of the machine.
    Charged, "owner" {
        /// Its user.
        #[default]
        User "user",
        /// Its account.
        Account "account",
    }
}

impl PolicyKind {
    /// What it chooses, unless [`Scheduling`](super::Scheduling) says otherwise.
    pub const fn preset(self) -> (Order, Backfill, Placement) {
        match self {
            Self::Fcfs => (Order::Arrival, Backfill::None, Placement::FirstFit),
            Self::Easy => (Order::Arrival, Backfill::Easy, Placement::FirstFit),
            Self::Conservative => (Order::Arrival, Backfill::Conservative, Placement::FirstFit),
            Self::ConservativeReplan => (Order::Arrival, Backfill::Replan, Placement::FirstFit),
            Self::Slurm => (Order::Multifactor, Backfill::Slurm, Placement::FirstFit),
            Self::Scale => (Order::Priority, Backfill::Withhold, Placement::BestFit),
            Self::CompactExclusive | Self::CompactShare | Self::SpreadNShare => {
                (Order::Arrival, Backfill::None, Placement::Spread)
            }
        }
    }

    /// Whether it is one of Uberun's, which need a cluster, and whose presets cannot be changed.
    pub const fn is_uberun(self) -> bool {
        matches!(self, Self::CompactExclusive | Self::CompactShare | Self::SpreadNShare)
    }
}
