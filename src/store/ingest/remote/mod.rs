//! The steps of an ingest, as errands for executors.
//!
//! Blocks are staged beside the store instead of being spilled, so that any executor can read
//! them. The machine that runs the command sees only their bounds, and commits.

mod matching;
mod reading;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) use self::reading::refuse_streams;
use super::Ingest;
use super::extend::{Probe, Reopened};
use super::identity::{Dropped, Rivals};
use super::sources::File;
use super::steps::{Decoded, Local, Steps};
use crate::job::Micros;
use crate::store::errand::shares;
use crate::store::sort::{Budget, Key, Period, Run};
use crate::store::staging::Staging;
use crate::store::transaction::Ticket;
use crate::store::{Answered, Context, Dispatch, Errand, Handler, Site};
use crate::store::{Part, Result, Transaction, parcel};

/// The most parts that one errand reads or writes: a few seconds of work.
const PARTS: u64 = 16;
/// The most blocks that one errand looks into.
const BLOCKS: u64 = 512;

pub(in crate::store) const HANDLERS: &[Handler] = &[
    Handler::of::<Chore<reading::Decode>>(),
    Handler::of::<Chore<matching::Describe>>(),
    Handler::of::<Chore<matching::Weigh>>(),
    Handler::of::<Chore<Enter>>(),
    Handler::of::<Chore<Reopen>>(),
    Handler::of::<Chore<Lengthen>>(),
    Handler::of::<Chore<Write>>(),
];

pub(super) struct Remote<'a> {
    dispatch: Dispatch<'a>,
    ticket: Ticket,
    staging: Staging,
}

/// An executor's share of one step.
trait Share: Serialize + DeserializeOwned {
    const KIND: &str;
    type Answer: Serialize + DeserializeOwned;

    fn run(self, local: &Local, site: &Site) -> Result<Self::Answer>;
}

/// A share, and the write that it is part of.
#[derive(Serialize, Deserialize)]
struct Chore<S> {
    ticket: Ticket,
    share: S,
}

impl<S: Share> Errand for Chore<S> {
    const KIND: &str = S::KIND;
    type Answer = S::Answer;

    fn run(self, site: &Site) -> Answered<S::Answer> {
        let transaction = Transaction::join(site.context, &self.ticket)?;
        let context = Context { staging: Some(transaction.staging()), ..site.context.clone() };
        let (context, budget) = (&context, &Budget::new(&context));
        let answer = self.share.run(&Local { context, budget, transaction: &transaction }, site)?;
        transaction.flush()?;
        Ok(answer)
    }
}

impl<'a> Remote<'a> {
    pub(super) fn new(dispatch: Dispatch<'a>, transaction: &Transaction) -> Result<Self> {
        Ok(Self { dispatch, ticket: transaction.share()?, staging: transaction.staging() })
    }

    fn run<S: Share>(
        &self,
        stage: &'static str,
        shares: impl IntoIterator<Item = S>,
    ) -> Result<Vec<S::Answer>> {
        let chore = |share| Chore { ticket: self.ticket.clone(), share };
        self.dispatch.run(stage, shares.into_iter().map(chore))
    }

    /// Stages what every errand of a step needs, so that each need not carry it.
    fn post(&self, data: &impl Serialize) -> Result<u64> {
        self.staging.put(parcel::pack(data)?)
    }
}

/// What [`Remote::post`] has staged.
fn posted<T: DeserializeOwned>(local: &Local, number: u64) -> Result<T> {
    parcel::unpack(&local.transaction.staging().file(number).read()?)
}

fn joined<T>(answers: Vec<Vec<T>>) -> Vec<T> {
    answers.into_iter().flatten().collect()
}

impl Steps for Remote<'_> {
    fn decode(&self, ingest: &Ingest, files: &[File], first_rank: usize) -> Result<Decoded> {
        let answers = self.run("Reading", reading::divide(ingest, files, first_rank)?)?;
        let (runs, outcomes) = answers.into_iter().unzip();
        Ok((joined(runs), joined(outcomes)))
    }

    fn settle(&self, rivals: &Rivals, runs: &mut [Run]) -> Result<Dropped> {
        matching::settle(self, rivals, runs)
    }

    fn entered(&self, probes: Vec<Probe>) -> Result<Vec<usize>> {
        self.run("Matching", shares(probes, BLOCKS, |_| 1).into_iter().map(Enter)).map(joined)
    }

    fn reopen(&self, parts: Vec<Reopened>) -> Result<Vec<Run>> {
        self.run("Merging", shares(parts, PARTS, |_| 1).into_iter().map(Reopen)).map(joined)
    }

    fn lengthen(&self, periods: Vec<Period>) -> Result<Vec<Run>> {
        self.run("Merging", shares(periods, PARTS, |_| 1).into_iter().map(Lengthen)).map(joined)
    }

    fn write(&self, periods: Vec<(usize, Period)>, latest: &[Micros]) -> Result<Vec<(Key, Part)>> {
        let latest = self.post(&latest)?;
        let shares = shares(periods, PARTS, |_| 1).into_iter();
        self.run("Writing", shares.map(|periods| Write { periods, latest })).map(joined)
    }
}

#[derive(Serialize, Deserialize)]
struct Enter(Vec<Probe>);

impl Share for Enter {
    const KIND: &str = "enter";
    type Answer = Vec<usize>;

    fn run(self, local: &Local, _: &Site) -> Result<Self::Answer> {
        local.entered(self.0)
    }
}

#[derive(Serialize, Deserialize)]
struct Reopen(Vec<Reopened>);

impl Share for Reopen {
    const KIND: &str = "reopen";
    type Answer = Vec<Run>;

    fn run(self, local: &Local, _: &Site) -> Result<Self::Answer> {
        local.reopen(self.0)
    }
}

#[derive(Serialize, Deserialize)]
struct Lengthen(Vec<Period>);

impl Share for Lengthen {
    const KIND: &str = "lengthen";
    type Answer = Vec<Run>;

    fn run(self, local: &Local, _: &Site) -> Result<Self::Answer> {
        local.lengthen(self.0)
    }
}

#[derive(Serialize, Deserialize)]
struct Write {
    periods: Vec<(usize, Period)>,
    latest: u64,
}

impl Share for Write {
    const KIND: &str = "write";
    type Answer = Vec<(Key, Part)>;

    fn run(self, local: &Local, _: &Site) -> Result<Self::Answer> {
        local.write(self.periods, &posted::<Vec<Micros>>(local, self.latest)?)
    }
}
