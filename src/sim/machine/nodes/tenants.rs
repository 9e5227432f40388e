//! The running jobs, and a journal of their comings and goings from which plans keep up to date.

use std::collections::BTreeSet;
use std::ops::Index;

use super::need::{Need, NodeJob, Share};
use crate::job::Micros;

/// A longer list of shares is not kept for the next tenant.
const KEPT_SHARES: usize = 16;

pub(in crate::sim) struct Tenancy {
    pub job: NodeJob,
    pub need: Need,
    pub shares: Vec<Share>,
    pub start: Micros,
    /// When plans expect it to end.
    pub end: Micros,
    /// How many jobs started before it.
    pub turn: u64,
    is_running: bool,
}

/// A job has `taken` its shares until `end`, or no longer holds them until then.
#[derive(Clone, Copy, Debug)]
pub(in crate::sim) struct Change {
    pub tenant: u32,
    pub end: Micros,
    pub taken: bool,
}

#[derive(Default)]
pub(in crate::sim) struct Tenants {
    all: Vec<Tenancy>,
    vacant: Vec<u32>,
    /// A tenant that has left can still be looked up for as long as it is in here.
    journal: Vec<Change>,
    started: u64,
    /// Those that are expected to end before their limits, by that time.
    guessed: BTreeSet<(Micros, u32)>,
}

impl Tenants {
    #[inline]
    pub(super) fn admit(
        &mut self,
        job: &NodeJob,
        need: Need,
        shares: &[Share],
        now: Micros,
        is_guess: bool,
    ) -> u32 {
        let (end, turn) = (now + job.limit, self.started);
        let mut tenancy = Tenancy {
            job: *job,
            need,
            shares: Vec::new(),
            start: now,
            end,
            turn,
            is_running: true,
        };
        let tenant = self.vacant.pop().unwrap_or(self.all.len() as u32);
        match self.all.get_mut(tenant as usize) {
            Some(old) => {
                tenancy.shares = std::mem::take(&mut old.shares);
                *old = tenancy;
            }
            None => self.all.push(tenancy),
        }
        self.all[tenant as usize].shares.extend_from_slice(shares);
        self.started += 1;
        self.journal.push(Change { tenant, end, taken: true });
        if is_guess {
            self.guessed.insert((end, tenant));
        }
        tenant
    }

    #[inline]
    pub(super) fn dismiss(&mut self, tenant: u32) {
        let tenancy = &mut self.all[tenant as usize];
        tenancy.is_running = false;
        self.journal.push(Change { tenant, end: tenancy.end, taken: false });
        if !self.guessed.is_empty() {
            self.guessed.remove(&(tenancy.end, tenant));
        }
    }

    /// Expects the jobs that have outrun a guess to run for their limits.
    pub fn correct_guesses(&mut self, now: Micros) {
        while let Some(&(end, tenant)) = self.guessed.first().filter(|&&(end, _)| end <= now) {
            self.guessed.pop_first();
            let tenancy = &mut self.all[tenant as usize];
            tenancy.end = end.max(tenancy.start + tenancy.job.demand.limit);
            self.journal.push(Change { tenant, end, taken: false });
            self.journal.push(Change { tenant, end: tenancy.end, taken: true });
        }
    }

    /// What has changed since the journal was last cleared, in order.
    #[inline]
    pub fn journal(&self) -> &[Change] {
        &self.journal
    }

    #[inline]
    pub fn clear_journal(&mut self) {
        for Change { tenant, taken, .. } in self.journal.drain(..) {
            let Tenancy { shares, is_running, .. } = &mut self.all[tenant as usize];
            if !taken && !*is_running && !shares.is_empty() {
                shares.clear();
                shares.shrink_to(KEPT_SHARES);
                self.vacant.push(tenant);
            }
        }
    }

    pub fn running(&self) -> impl Iterator<Item = &Tenancy> {
        self.all.iter().filter(|tenancy| tenancy.is_running)
    }
}

impl Index<u32> for Tenants {
    type Output = Tenancy;

    #[inline]
    fn index(&self, tenant: u32) -> &Tenancy {
        &self.all[tenant as usize]
    }
}
