//! What each job has cost so far.

use crate::sim::slab::Slab;
use crate::sim::{Billing, Charge};

#[derive(Clone, Copy)]
struct Account {
    charge: Charge,
    /// How many things may still add to it: the job itself, and each instance that it left idle.
    claims: u32,
}

#[derive(Default)]
pub(super) struct Accounts(Slab<Account>);

impl Accounts {
    /// Opens an account, on which the job itself has the one claim.
    #[inline]
    pub fn open(&mut self, charge: Charge) -> u32 {
        self.0.insert(Account { charge, claims: 1 })
    }

    #[inline]
    pub fn charge(&mut self, account: u32) -> &mut Charge {
        &mut self.0[account].charge
    }

    #[inline]
    pub fn claim(&mut self, account: u32) {
        self.0[account].claims += 1;
    }

    /// Ends a claim with its last `cost`. After the last claim, the charge is reported.
    #[inline]
    pub fn settle(&mut self, account: u32, cost: f64, billing: &mut Billing) {
        let Account { charge, claims } = &mut self.0[account];
        charge.cost += cost;
        *claims -= 1;
        if *claims == 0 {
            billing.charges.push(self.0.remove(account).charge);
        }
    }
}
