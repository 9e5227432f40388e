//! Jobs that have been fed and checked, and that the engine has not reached yet.

use std::collections::VecDeque;

use super::machine::Machine;
use super::ties::{Entrance, Terms};
use super::units::{Job, MAX_ARRIVAL, MAX_JOBS, MAX_LIMIT, MAX_RUN, RESOURCES, fixed};
use super::{Arrivals, Rule, SimError};
use crate::job::Micros;

/// The most, in thousandths, that jobs which start regardless of room may hold together.
const MAX_OVERFILL: i64 = 1 << 61;

pub(super) struct Inbox<R> {
    jobs: VecDeque<(Micros, Job<R>)>,
    /// The terms of those jobs that have rules, by position.
    terms: VecDeque<(u64, Terms)>,
    received: u64,
    last_arrival: Micros,
    warm: WarmStart,
    closed: bool,
}

/// The jobs so far that have [`Rule::Running`].
#[derive(Clone, Copy, Default)]
struct WarmStart {
    jobs: u64,
    held: i64,
}

impl<R: Copy> Inbox<R> {
    pub fn new() -> Self {
        Self {
            jobs: VecDeque::new(),
            terms: VecDeque::new(),
            received: 0,
            last_arrival: Micros::MIN,
            warm: WarmStart::default(),
            closed: false,
        }
    }

    /// Takes the whole batch, or on an error none of it.
    pub fn receive(
        &mut self,
        batch: &Arrivals,
        machine: &mut impl Machine<Demand = R>,
    ) -> Result<(), SimError> {
        if self.closed {
            return Err(SimError::Drained);
        }
        if self.received + batch.len() as u64 > MAX_JOBS {
            return Err(SimError::TooManyJobs);
        }
        check_lengths(batch)?;
        self.check_arrivals(&batch.arrival)?;
        let columns = [&batch.cores, &batch.mem_mib, &batch.gpus];
        let counted = machine.counts();
        let amounts = [0, 1, 2].map(|at| if counted[at] { columns[at].as_slice() } else { &[] });
        self.check_amounts(amounts)?;
        let (terms, warm) = self.read_rules(batch, amounts)?;

        let mut demand = machine.read(batch, amounts);
        let first = self.received;
        let times = batch.arrival.iter().zip(&batch.run).zip(&batch.limit);
        self.jobs.extend(times.enumerate().map(|(row, ((&arrival, &run), &limit))| {
            let (run, limit) = (run.clamp(0, MAX_RUN), limit.clamp(0, MAX_LIMIT));
            (arrival, Job { position: first + row as u64, run, limit, demand: demand(row) })
        }));
        self.terms.extend(terms);
        self.warm = warm;
        self.received += batch.len() as u64;
        self.last_arrival = batch.arrival.last().copied().unwrap_or(self.last_arrival);
        Ok(())
    }

    /// Ends the input.
    pub fn close(&mut self) {
        self.closed = true;
    }

    /// Whether the next job is still to be fed, so that nothing is known of its arrival.
    #[inline]
    pub fn is_starved(&self) -> bool {
        self.jobs.is_empty() && !self.closed
    }

    #[inline]
    pub fn next_arrival(&self) -> Option<Micros> {
        self.jobs.front().map(|&(arrival, _)| arrival)
    }

    /// The next job, if it has arrived by `now`, with its terms if it has rules.
    #[inline]
    pub fn pop(&mut self, now: Micros) -> Option<(Job<R>, Option<Terms>)> {
        let (_, job) = self.jobs.pop_front_if(|(arrival, _)| *arrival <= now)?;
        let terms = self.terms.pop_front_if(|(position, _)| *position == job.position);
        Some((job, terms.map(|(_, terms)| terms)))
    }

    fn check_arrivals(&self, arrivals: &[Micros]) -> Result<(), SimError> {
        let mut previous = self.last_arrival;
        for (position, &arrival) in (self.received..).zip(arrivals) {
            if !(-MAX_ARRIVAL..=MAX_ARRIVAL).contains(&arrival) {
                return Err(SimError::Instant { position, arrival });
            }
            if arrival < previous {
                return Err(SimError::Unordered { position });
            }
            previous = arrival;
        }
        Ok(())
    }

    fn check_amounts(&self, amounts: [&[f64]; 3]) -> Result<(), SimError> {
        for (column, resource) in amounts.into_iter().zip(RESOURCES) {
            if let Some(row) = column.iter().position(|value| value.is_nan() || *value < 0.0) {
                let position = self.received + row as u64;
                return Err(SimError::Request { position, resource, value: column[row] });
            }
        }
        Ok(())
    }

    fn read_rules(
        &self,
        batch: &Arrivals,
        amounts: [&[f64]; 3],
    ) -> Result<(Vec<(u64, Terms)>, WarmStart), SimError> {
        let (mut all, mut warm, mut next_row) = (Vec::new(), self.warm, 0);
        for rules in batch.rules.chunk_by(|a, b| a.0 == b.0) {
            let row = rules[0].0;
            let position = self.received.saturating_add(row as u64);
            let refuse = |problem| SimError::Rule { position, problem };
            if !(next_row..batch.len()).contains(&row) {
                return Err(refuse("is out of order or outside its batch"));
            }
            next_row = row + 1;
            let terms = combine(position, rules.iter().map(|&(_, rule)| rule)).map_err(refuse)?;
            if terms.entrance == Entrance::Running {
                if warm.jobs != position {
                    return Err(refuse("says that it is running, but it follows one that is not"));
                }
                warm.jobs += 1;
                warm.held += amounts
                    .iter()
                    .filter_map(|column| column.get(row))
                    .map(|&value| fixed(value))
                    .sum::<i64>();
                if warm.held > MAX_OVERFILL {
                    return Err(refuse("overfills the machine by more than can be counted"));
                }
            }
            all.push((position, terms));
        }
        Ok((all, warm))
    }
}

fn check_lengths(batch: &Arrivals) -> Result<(), SimError> {
    let jobs = batch.len();
    let optional = |len: usize| if len == 0 { jobs } else { len };
    let dictionaries = [
        ("requests", &batch.requests.keys, batch.requests.values.len()),
        ("users", &batch.users.keys, batch.users.values.len()),
        ("accounts", &batch.accounts.keys, batch.accounts.values.len()),
        ("names", &batch.names.keys, batch.names.values.len()),
    ];
    for (column, keys, values) in dictionaries {
        if keys.iter().max().is_some_and(|&key| key as usize >= values) {
            return Err(SimError::Key { column });
        }
    }
    let lengths = [
        ("run", batch.run.len()),
        ("limit", batch.limit.len()),
        ("cores", batch.cores.len()),
        ("mem_mib", optional(batch.mem_mib.len())),
        ("gpus", optional(batch.gpus.len())),
        ("nodes", optional(batch.nodes.len())),
    ];
    let keys = dictionaries.map(|(column, keys, _)| (column, optional(keys.len())));
    match lengths.into_iter().chain(keys).find(|&(_, len)| len != jobs) {
        Some((column, len)) => Err(SimError::Ragged { column, len, jobs }),
        None => Ok(()),
    }
}

/// All the rules of one job together, or what is wrong with them.
fn combine(position: u64, rules: impl Iterator<Item = Rule>) -> Result<Terms, &'static str> {
    let mut terms = Terms::default();
    for rule in rules {
        match rule {
            Rule::Until(instant) => terms.until = Some(instant),
            Rule::MayContinue => terms.may_continue = true,
            _ if terms.entrance != Entrance::Queue || terms.follows.is_some() => {
                return Err("conflicts with another");
            }
            Rule::After(earlier) | Rule::Continues(earlier) if earlier >= position => {
                return Err("names a job that does not come before it");
            }
            Rule::Running => terms.entrance = Entrance::Running,
            Rule::After(earlier) => terms.follows = Some(earlier),
            Rule::Continues(earlier) => {
                (terms.entrance, terms.follows) = (Entrance::Resume, Some(earlier));
            }
        }
    }
    Ok(terms)
}
