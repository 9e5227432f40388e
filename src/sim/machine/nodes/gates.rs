//! What can hold a job back however much room there is: quotas and licences.

use super::classes::{Class, Classes};
use super::layout::Layout;
use super::need::{CORES, Shape};
use super::owners::Owners;
use crate::job::Micros;
use crate::sim::units::fixed;
use crate::sim::{Cause, Quota, Rejection, Scenario};

pub(in crate::sim) struct Gates {
    pub users: Owners,
    pub accounts: Owners,
    /// Of each licence, how many there are and how many are out.
    licenses: Vec<(i64, i64)>,
    /// Whether any job can ever be held.
    pub any: bool,
}

impl Gates {
    pub(super) fn new(scenario: &Scenario, layout: &Layout, classes: &Classes) -> Self {
        let rules = &scenario.scheduling;
        let quanta =
            |cores: f64| (fixed(cores) as f64 / 1000.0 / layout.real(CORES, 1) + 0.01) as i64;
        let half_life = scenario.fair_share_half_life();
        Self {
            users: Owners::new(rules.per_user, quanta, half_life),
            accounts: Owners::new(rules.per_account, quanta, half_life),
            licenses: classes.licenses.values().map(|&count| (fixed(count), 0)).collect(),
            any: !classes.licenses.is_empty()
                || [rules.per_user, rules.per_account] != [Quota::default(); 2],
        }
    }

    /// What holds a job back, as things are or if it were `alone`.
    #[inline]
    fn bar(&self, shape: &Shape, class: &Class, alone: bool) -> Option<Cause> {
        if !self.any {
            return None;
        }
        let is_short = |&(license, count): &(usize, i64)| {
            let (total, out) = self.licenses[license];
            count + if alone { 0 } else { out } > total
        };
        let allowed = self.users.allow(shape.user, shape.cores(), alone)
            && self.accounts.allow(shape.account, shape.cores(), alone);
        match allowed {
            true => class.licenses.iter().any(is_short).then_some(Cause::Licenses),
            false => Some(Cause::Limit),
        }
    }

    /// What holds a job back now.
    #[inline]
    pub(super) fn hold(&self, shape: &Shape, class: &Class) -> Option<Cause> {
        self.bar(shape, class, false)
    }

    #[inline]
    pub(super) fn rejection(&self, shape: &Shape, class: &Class) -> Option<Rejection> {
        let cause = self.bar(shape, class, true)?;
        Some(if cause == Cause::Limit { Rejection::Quota } else { Rejection::Licenses })
    }

    #[inline]
    pub(super) fn start(&mut self, shape: &Shape, class: &Class, now: Micros) {
        self.users.start(shape.user, shape.cores(), now);
        self.accounts.start(shape.account, shape.cores(), now);
        class.licenses.iter().for_each(|&(license, count)| self.licenses[license].1 += count);
    }

    #[inline]
    pub(super) fn end(&mut self, shape: &Shape, class: &Class, now: Micros) {
        self.users.end(shape.user, shape.cores(), now);
        self.accounts.end(shape.account, shape.cores(), now);
        class.licenses.iter().for_each(|&(license, count)| self.licenses[license].1 -= count);
    }
}
