//! The cheapest mix of owned nodes and the cloud that meets some targets.
//!
//! A mix is a count of nodes, and how long a job waits for those before it bursts. A coarse grid of
//! both draws the curve of cost against wait, and is then refined around its cheapest points.
//! Owning enough for no job to burst is a mix too, and often the cheapest.

use std::collections::{BTreeMap, BTreeSet};

use super::axis::Axis;
use super::bursting::{self, Bursting, Demand, Owned};
use super::search::Line;
use super::survey::listed;
use super::{Plan, Target, UNSEEN_DEMAND};
use crate::analysis::peak_cores;
use crate::job::duration::to_seconds;
use crate::job::words::{count, duration, number};
use crate::job::{Micros, SECOND};
use crate::sim::Scenario;
use crate::store::{Context, Store};
use crate::study::{Answer, Findings, Label, Point, Replay, Result, StudyError};

/// The first grid has this many gaps, from no nodes to those that the log's peak fills.
const GAPS: u64 = 8;
/// How often the grid may be doubled, while its far end is the best or nothing meets the targets.
const DOUBLINGS: usize = 5;
/// A wait whose best mix costs more than this many times the cheapest is not refined.
const CONTENDING: f64 = 1.1;
/// The waits before bursting, as multiples of the tightest target on waits.
const PATIENCE: [f64; 6] = [0.0, 0.25, 1.0, 2.0, 4.0, 16.0];
/// The wait of a mix in which only jobs that fit no owned node burst: more than three years.
const NEVER: Micros = 100_000_000 * SECOND;

/// Steps along the axis, and the wait before bursting.
type Mix = (u64, Micros);

pub(super) struct Mixes<'a> {
    context: &'a Context,
    plan: &'a Plan,
    bursting: &'a Bursting,
    axis: &'a Axis,
    owned: Owned,
    replicas: Vec<Demand>,
    tried: BTreeMap<Mix, Point>,
    /// What the bill of any mix assumes.
    assumptions: Vec<String>,
}

impl<'a> Mixes<'a> {
    pub(super) fn new(
        context: &'a Context,
        store: &Store,
        (plan, bursting): (&'a Plan, &'a Bursting),
        axis: &'a Axis,
        scenario: &Scenario,
    ) -> Result<Self> {
        let replicas = plan.replicas.of(plan.replay.what_if);
        let replicas = replicas
            .map(|what_if| Demand::new(context, store, &Replay { what_if, ..plan.replay.clone() }));
        let (owned, replicas) =
            (Owned::new(bursting, plan, axis, scenario), replicas.collect::<Result<_>>()?);
        Ok(Self {
            context,
            plan,
            bursting,
            axis,
            owned,
            replicas,
            tried: BTreeMap::new(),
            assumptions: Vec::new(),
        })
    }

    fn waits(&self) -> BTreeSet<Micros> {
        if !self.bursting.burst_after.is_empty() {
            return self.bursting.burst_after.iter().copied().collect();
        }
        let bounds = self.plan.targets.iter().filter(|it| it.upper && it.figure.is_duration());
        let tightest = bounds.map(|target| target.bound).reduce(f64::min).unwrap_or(3600.0);
        // A job that bursts just this soon has its instance by the target.
        let cloud = &self.bursting.cost.config.cluster;
        let launch = cloud.boot + if cloud.share_instances { cloud.scheduling_period } else { 0 };
        let wait = |times: f64| {
            ((tightest * times).min(1e8) as Micros * SECOND - if times == 1.0 { launch } else { 0 })
                .max(0)
        };
        PATIENCE.into_iter().map(wait).collect()
    }

    fn try_all(&mut self, mixes: impl IntoIterator<Item = Mix>) -> Result<()> {
        let new: BTreeSet<_> =
            mixes.into_iter().filter(|it| !self.tried.contains_key(it)).collect();
        let (workers, mut alone) = (self.context.workers(128 << 20), self.context.clone());
        (alone.threads, alone.memory_limit) = (1, alone.memory_limit / workers);
        let runs =
            new.iter().flat_map(|&mix| self.replicas.iter().map(move |demand| (mix, demand)));
        let priced = self.context.map(workers, runs, |(mix, demand)| {
            let report = demand.price(&alone, (self.bursting, &self.owned), mix)?;
            Result::Ok((bursting::figures(&report), report.assumptions()))
        })?;
        let (figures, assumptions): (Vec<_>, Vec<_>) = priced.into_iter().unzip();
        if self.tried.is_empty() {
            self.assumptions = assumptions.first().cloned().unwrap_or_default();
        }
        self.assumptions.retain(|it| assumptions.iter().all(|own| own.contains(it)));
        for (&(steps, wait), replicas) in new.iter().zip(figures.chunks(self.replicas.len())) {
            let burst = ("burst_after_s".to_owned(), Label::Number(to_seconds(wait)));
            let mut settings = vec![self.axis.setting(steps)];
            settings.extend((wait != NEVER).then_some(burst));
            if self.axis.name() != "cores" {
                let others: f64 =
                    self.owned.others.iter().map(|it| f64::from(it.count) * it.cores).sum();
                settings
                    .push(("cores".to_owned(), Label::Number(others + self.owned.cores(steps))));
            }
            self.tried.insert((steps, wait), Point::new(settings, replicas));
        }
        let fewest = self.tried.values().filter_map(|it| it.value("rejected")).reduce(f64::min);
        for point in self.tried.values_mut() {
            let met = self.plan.targets.iter().all(|it| it.is_met_by(worst(point, it)));
            point.meets = Some(met && point.value("rejected") == fewest);
        }
        Ok(())
    }

    /// The cheapest of the mixes that meet the targets and that `keep` accepts, and its cost.
    fn cheapest(&self, keep: impl Fn(Mix) -> bool) -> Option<(Mix, f64)> {
        let meeting = self.tried.iter().filter(|&(&mix, it)| keep(mix) && it.meets == Some(true));
        let costs = meeting.filter_map(|(&mix, point)| Some((mix, point.value("total_cost")?)));
        costs.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn search(&mut self) -> Result<Option<(Mix, f64)>> {
        let (waits, first) = (self.waits(), &self.replicas[0]);
        let peak = peak_cores(self.context, &first.store, &first.selection)?.unwrap_or(0.0);
        let mut stride = ((peak / self.owned.cores(GAPS)).ceil() as u64).max(1);
        for doublings in 0..=DOUBLINGS {
            let counts = (0..=GAPS).map(|gap| gap * stride);
            self.try_all(counts.flat_map(|steps| waits.iter().map(move |&wait| (steps, wait))))?;
            let at_the_end = self.cheapest(|_| true).is_none_or(|(mix, _)| mix.0 == GAPS * stride);
            let bursts = self.tried[&(GAPS * stride, *waits.first().unwrap_or(&0))]
                .value("cloud_cost")
                > Some(0.0);
            if !at_the_end || !bursts || doublings == DOUBLINGS {
                break;
            }
            stride *= 2;
        }
        let most = GAPS * stride;
        // It ends when a single step either way has been tried from each contender.
        while let Some((_, least)) = self.cheapest(|_| true) {
            let (before, was_single) = (self.tried.len(), stride == 1);
            stride = stride.div_ceil(2);
            let best = waits.iter().filter_map(|&wait| self.cheapest(|mix| mix.1 == wait));
            let around = |((steps, wait), _): (Mix, f64)| {
                [(steps.saturating_sub(stride), wait), (steps + stride, wait)]
            };
            let next: Vec<_> =
                best.filter(|it| it.1 <= least * CONTENDING).flat_map(around).collect();
            self.try_all(next)?;
            if was_single && self.tried.len() == before {
                break;
            }
        }
        if self.bursting.burst_after.is_empty() {
            self.try_without_bursting(most, waits.last().copied())?;
        }
        Ok(self.cheapest(|_| true))
    }

    /// Finds the fewest steps, up to `most`, that meet the targets alone. It starts where the
    /// `longest` wait meets them, since with far fewer the queue is deep and slow.
    fn try_without_bursting(&mut self, most: u64, longest: Option<Micros>) -> Result<()> {
        let patient = self.cheapest(|(steps, wait)| steps > 0 && Some(wait) == longest);
        let start = patient.map_or(most, |((steps, _), _)| steps.min(most));
        let meets = |counts: &[u64]| {
            self.try_all(counts.iter().map(|&steps| (steps, NEVER)))?;
            Ok(counts
                .iter()
                .map(|&steps| self.tried[&(steps, NEVER)].meets == Some(true))
                .collect())
        };
        Line { scarce: 1, start, ample: most }.boundary(meets).map(drop)
    }

    /// Findings that lack only their trust.
    pub(super) fn answer(mut self) -> Result<Findings> {
        let (plan, targets) = (self.plan, Vec::from_iter(&self.plan.targets));
        let Some((mix, cost)) = self.search()? else {
            let best = |target: &&Target| {
                let values = self.tried.values().filter_map(|point| worst(point, target));
                let best = values.reduce(if target.upper { f64::min } else { f64::max });
                format!(
                    "the best {} is {}",
                    target.figure,
                    best.map_or("unknown".to_owned(), |it| target.show(it))
                )
            };
            let best: Vec<_> = targets.iter().map(best).collect();
            let why = format!(
                "of {} mixes of owned nodes and the cloud, {}",
                self.tried.len(),
                best.join(" and ")
            );
            return Err(StudyError::Unmet { targets: listed(&targets), why });
        };
        let point = &self.tried[&mix];
        let unplaced = point.value("rejected").filter(|&jobs| jobs > 0.0);
        let unplaced = unplaced.map(|it| {
            format!(
                "{} could run in no mix: each fits no owned node and no instance type",
                count(it as u64, "job")
            )
        });
        let mut caveats = vec![
            format!(
                "it is the cheapest of {} mixes, in which owned nodes are simple servers: they \
                 have no partitions, policy or limits",
                self.tried.len()
            ),
            format!(
                "each owned node costs ${} an hour, also one that is there already",
                number(self.bursting.node_price)
            ),
            UNSEEN_DEMAND.to_owned(),
        ];
        caveats.extend(
            (!self.owned.others.is_empty()).then(|| {
                "nodes of other kinds are in every mix, and are not in its cost".to_owned()
            }),
        );
        let answer = Answer {
            point: self.tried.range(..mix).count(),
            targets: plan.targets.clone(),
            text: self.text(mix, cost),
            caveats,
            luckiest: None,
        };
        self.assumptions
            .extend(plan.replay.what_if.assumption().into_iter().chain(plan.replicas.assumption()));
        Ok(Findings {
            axes: vec![self.axis.name(), "burst_after_s".to_owned()],
            points: self.tried.into_values().collect(),
            replicas: plan.replicas.count,
            trust: None,
            assumptions: self.assumptions,
            warnings: unplaced.into_iter().collect(),
            answer: Some(answer),
        })
    }

    fn text(&self, mix: Mix, cost: f64) -> String {
        let (point, dollars) = (&self.tried[&mix], |amount: f64| {
            format!("${}", number(if amount < 100.0 { amount } else { amount.round() }))
        });
        let bursts = match (point.value("cloud_cost") > Some(0.0), mix.1) {
            (false, _) => "no job in the cloud".to_owned(),
            (true, NEVER) => "only jobs that fit none of them going to the cloud".to_owned(),
            (true, 0) => "any job that finds no room going to the cloud".to_owned(),
            (true, wait) => format!("jobs going to the cloud after {}", duration(to_seconds(wait))),
        };
        let mut text = format!(
            "{}the cheapest mix that meets {} is {} owned, with {bursts}. It costs {} for the \
             log's period",
            self.plan.premise(),
            listed(&Vec::from_iter(&self.plan.targets)),
            self.axis.words(mix.0),
            dollars(cost),
        );
        text.extend(
            point.value("yearly_cost").map(|cost| format!(", or {} a year", dollars(cost))),
        );
        if let Some((_, cost)) = self.cheapest(|other| other.0 == 0).filter(|_| mix.0 > 0) {
            text += &format!(". Owning none, the period would cost {}", dollars(cost));
        }
        text
    }
}

/// The figure of `target`, in the replica that is worst for it.
fn worst(point: &Point, target: &Target) -> Option<f64> {
    let reading = point.reading(&target.figure.to_string())?;
    Some(if target.upper { reading.high } else { reading.low })
}
