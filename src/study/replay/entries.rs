//! The starts of one part's jobs, and what they were given, as a run of words that can be spilled.
//!
//! An entry is the job and its start. If the job's lowest bit is set there follow its run, cores
//! and GPUs, the counts of its waits and of its runs of nodes, and then those.

use std::ops::Range;

use crate::job::Micros;
use crate::sim::{Cause, Decisions};

/// The words of a detail before its waits.
const FIXED: usize = 5;

#[derive(Default)]
pub(super) struct Entries {
    pub words: Vec<i64>,
}

/// [`Entries`], in the order of their jobs.
#[derive(Default)]
pub(super) struct Sheet {
    words: Vec<i64>,
    pub starts: Vec<Micros>,
    /// Where each job's detail begins, or 0. It is empty if no job has one.
    details: Vec<usize>,
}

/// What a job was given: a [`Detail`](crate::sim::Detail), read in place.
#[derive(Clone, Copy)]
pub(super) struct Given<'a>(&'a [i64]);

impl Entries {
    /// Notes the starts from `first` on for as long as they are of `jobs`, and returns how many.
    pub(super) fn enter(
        &mut self,
        decisions: &Decisions,
        first: usize,
        jobs: &Range<u64>,
    ) -> usize {
        let started = &decisions.started[first..];
        let count = started.iter().take_while(|(position, _)| jobs.contains(position)).count();
        let entry =
            |&(position, start): &(u64, Micros)| [((position - jobs.start) << 1) as i64, start];
        if decisions.details.is_empty() {
            self.words.extend(started[..count].iter().flat_map(entry));
            return count;
        }
        for ([job, start], detail) in
            started[..count].iter().map(entry).zip(&decisions.details[first..])
        {
            let bits = |amount: Option<f64>| amount.unwrap_or(f64::NAN).to_bits() as i64;
            let waited =
                if detail.waited == [0; Cause::ALL.len()] { &[][..] } else { &detail.waited };
            let nodes = &decisions.nodes[detail.nodes.clone()];
            self.words.extend([job | 1, start, detail.run, bits(detail.cores), bits(detail.gpus)]);
            self.words.extend([waited.len() as i64, nodes.len() as i64]);
            self.words.extend(waited);
            self.words
                .extend(nodes.iter().map(|run| i64::from(run.start) << 32 | i64::from(run.end)));
        }
        count
    }

    /// A job with no entry gets a start of 0.
    pub(super) fn sheet(self, jobs: usize) -> Sheet {
        let (words, mut starts, mut details) = (self.words, vec![0; jobs], Vec::new());
        let mut at = 0;
        while let Some(&[job, start]) = words.get(at..at + 2) {
            starts[(job >> 1) as usize] = start;
            at += 2;
            if job & 1 == 1 {
                details.resize(jobs, 0);
                details[(job >> 1) as usize] = at;
                at += FIXED + (words[at + 3] + words[at + 4]) as usize;
            }
        }
        Sheet { words, starts, details }
    }
}

impl Sheet {
    pub(super) fn has_details(&self) -> bool {
        !self.details.is_empty()
    }

    #[inline]
    pub(super) fn given(&self, job: usize) -> Option<Given<'_>> {
        self.details.get(job).filter(|&&at| at > 0).map(|&at| Given(&self.words[at..]))
    }
}

impl<'a> Given<'a> {
    #[inline]
    pub(super) fn run(self) -> Micros {
        self.0[0]
    }

    #[inline]
    pub(super) fn cores(self) -> Option<f64> {
        Some(f64::from_bits(self.0[1] as u64)).filter(|cores| !cores.is_nan())
    }

    #[inline]
    pub(super) fn gpus(self) -> Option<f64> {
        Some(f64::from_bits(self.0[2] as u64)).filter(|gpus| !gpus.is_nan())
    }

    /// For each [`Cause`], or empty if it did not wait.
    #[inline]
    pub(super) fn waited(self) -> &'a [Micros] {
        &self.0[FIXED..][..self.0[3] as usize]
    }

    /// Runs of places in the cluster's list.
    pub(super) fn nodes(self) -> impl Iterator<Item = Range<usize>> + 'a {
        let runs = &self.0[FIXED + self.0[3] as usize..][..self.0[4] as usize];
        runs.iter().map(|&run| (run >> 32) as usize..run as u32 as usize)
    }
}
