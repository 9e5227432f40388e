//! Drives the simulator, and holds each job's charge until all jobs of its part have one.
//!
//! A charge is known only once the job has ended, so one long job keeps its part open. What is held
//! up in that way spills.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use arrow::datatypes::ToByteSlice;

use super::figures::Account;
use crate::cloud::Pool;
use crate::job::Micros;
use crate::sim::{Arrivals, Charge, Decisions, Host, Rejection, Simulator};
use crate::store::{Context, StoreError};
use crate::study::Result;

/// The jobs of one part, batch by batch.
pub(super) type Page = (usize, Vec<Arrivals>);

/// A [`Charge`] as plain words, which can go to a file and come back.
type Packed = [u64; 5];

/// What became of a job.
#[derive(Clone, Copy)]
pub(super) enum Fate {
    Ran(Charge),
    Unplaced(Rejection),
}

/// A part whose jobs are being decided.
pub(super) struct Sheet {
    pub part: usize,
    /// The position of its first job.
    first: u64,
    jobs: usize,
    waiting: usize,
    charges: Vec<Packed>,
    rejected: Vec<(u64, Rejection)>,
    /// The offsets and counts of the charges that have been spilled.
    spilled: Vec<(u64, usize)>,
}

impl Sheet {
    /// What became of each of its jobs, in order.
    pub(super) fn fates(&self) -> Vec<Fate> {
        let mut fates = vec![Fate::Unplaced(Rejection::InstanceType); self.jobs];
        for charge in self.charges.iter().map(unpack) {
            fates[(charge.position - self.first) as usize] = Fate::Ran(charge);
        }
        for &(position, why) in &self.rejected {
            fates[(position - self.first) as usize] = Fate::Unplaced(why);
        }
        fates
    }
}

/// Yields each part once it is decided, which need not be in order.
pub(super) struct Ledger<'a, P> {
    context: &'a Context,
    simulator: Simulator,
    pages: P,
    account: &'a mut Account,
    decisions: Decisions,
    fed: u64,
    open: Vec<Sheet>,
    ready: VecDeque<Sheet>,
    spill: Option<File>,
    finished: bool,
}

impl<'a, P: Iterator<Item = Result<Page>>> Ledger<'a, P> {
    /// The instances that are terminated go to `account`.
    pub(super) fn new(
        context: &'a Context,
        simulator: Simulator,
        pages: P,
        account: &'a mut Account,
    ) -> Self {
        let (decisions, fed, open, ready, spill, finished) = Default::default();
        Self { context, simulator, pages, account, decisions, fed, open, ready, spill, finished }
    }

    fn step(&mut self) -> Result<()> {
        self.context.check()?;
        if let Some((part, batches)) = self.pages.next().transpose()? {
            let (first, jobs) = (self.fed, batches.iter().map(Arrivals::len).sum());
            let (charges, rejected, spilled) = Default::default();
            self.open.push(Sheet { part, first, jobs, waiting: jobs, charges, rejected, spilled });
            self.fed += jobs as u64;
            for arrivals in batches {
                self.simulator.feed(&arrivals, &mut self.decisions)?;
                self.enter_decisions();
            }
        } else {
            self.finished = !self.simulator.drain(&mut self.decisions);
            self.enter_decisions();
        }
        self.ready.extend(self.open.extract_if(.., |sheet| sheet.waiting == 0));
        if self.finished && !self.open.is_empty() {
            return Err(StoreError::Internal("the simulator lost a job".to_owned()).into());
        }
        self.make_room()
    }

    fn enter_decisions(&mut self) {
        fn decide(open: &mut [Sheet], position: u64) -> &mut Sheet {
            let sheet = &mut open[open.partition_point(|sheet| sheet.first <= position) - 1];
            sheet.waiting -= 1;
            sheet
        }
        for charge in &self.decisions.billing.charges {
            decide(&mut self.open, charge.position).charges.push(pack(charge));
        }
        for &(position, why) in &self.decisions.rejected {
            decide(&mut self.open, position).rejected.push((position, why));
        }
        self.account.add(&self.decisions.billing);
        self.decisions.clear();
    }

    /// Keeps the charges of the newest parts within an eighth of the memory limit.
    fn make_room(&mut self) -> Result<()> {
        let mut held = 0;
        for sheet in self.open.iter_mut().rev() {
            let bytes = sheet.charges.as_flattened().to_byte_slice();
            held += bytes.len();
            if held > self.context.memory_limit / 8 && !bytes.is_empty() {
                let file = match &mut self.spill {
                    Some(file) => file,
                    none => none.insert(self.context.temp_file()?),
                };
                let end = file.seek(SeekFrom::End(0));
                let end = end.and_then(|end| file.write_all(bytes).map(|()| end));
                self.context.count_spill(bytes.len());
                let end = end.map_err(|error| self.context.temp_error(error))?;
                sheet.spilled.push((end, std::mem::take(&mut sheet.charges).len()));
            }
        }
        Ok(())
    }

    fn read_back(&mut self, mut sheet: Sheet) -> io::Result<Sheet> {
        let Some(file) = &mut self.spill else { return Ok(sheet) };
        for (offset, count) in std::mem::take(&mut sheet.spilled) {
            let mut charges = vec![[[0; 8]; 5]; count];
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(charges.as_flattened_mut().as_flattened_mut())?;
            sheet.charges.extend(charges.into_iter().map(|words| words.map(u64::from_ne_bytes)));
        }
        Ok(sheet)
    }
}

impl<P: Iterator<Item = Result<Page>>> Iterator for Ledger<'_, P> {
    type Item = Result<Sheet>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() && !self.finished {
            if let Err(error) = self.step() {
                self.finished = true;
                return Some(Err(error));
            }
        }
        let sheet = self.ready.pop_front()?;
        Some(self.read_back(sheet).map_err(|error| self.context.temp_error(error).into()))
    }
}

/// A position has 37 bits, which leaves room for the count of interruptions and the kind of host.
#[inline]
fn pack(charge: &Charge) -> Packed {
    let (kind, index) = match charge.host {
        Host::Instance(index, pool) => (pool as u64, index),
        Host::Server(index) => (2, index),
    };
    [
        charge.position << 16 | u64::from(charge.interruptions as u8) << 8 | kind,
        u64::from(charge.hosts) << 32 | u64::from(index),
        charge.start as u64,
        charge.number,
        charge.cost.to_bits(),
    ]
}

#[inline]
fn unpack(&[job, hosts, start, number, cost]: &Packed) -> Charge {
    let (index, pool) = (hosts as u32, Pool::ALL.get(job as u8 as usize));
    Charge {
        position: job >> 16,
        start: start as Micros,
        host: pool.map_or(Host::Server(index), |&pool| Host::Instance(index, pool)),
        number,
        hosts: (hosts >> 32) as u32,
        interruptions: (job >> 8) as u8 as u32,
        cost: f64::from_bits(cost),
    }
}
