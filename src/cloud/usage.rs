//! Instance-hours, by type, pool and clock hour.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{CloudError, InstanceType, Pool, Result};
use crate::job::{Micros, SECOND};

/// One hour in [`Micros`]. Hours are numbered from the Unix epoch.
pub const HOUR: Micros = 3600 * SECOND;
/// A hundred years, which is also about what a spreadsheet holds.
pub(crate) const MAX_HOURS: i64 = 876_600;
/// How many consecutive hours are allocated together.
const PAGE_HOURS: i64 = 32;

/// Adds up the time for which instances are billed.
///
/// A span of any length costs two updates: one where it begins, and one where it ends. The sums are
/// of whole microseconds, so they do not depend on the order of the spans.
#[derive(Clone, Debug, Default)]
pub struct Meter {
    /// By type, pool and page of hours.
    pages: foldhash::HashMap<(u32, Pool, i64), Box<[HourDelta; PAGE_HOURS as usize]>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct HourDelta {
    /// How many more instances are billed for the whole of this hour, and of each later one.
    step: f64,
    /// The instance-microseconds to add to those, in this hour alone.
    partial: f64,
    /// Whether a span begins or ends in this hour.
    touched: bool,
}

/// The use of one type in one pool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UsageSeries {
    /// The type's index in [`InstanceUsage::types`].
    pub index: usize,
    /// How it was bought.
    pub pool: Pool,
    /// The first hour of `instance_hours`.
    pub first_hour: i64,
    /// What was billed in each hour from then on.
    pub instance_hours: Vec<f64>,
}

/// What was billed in each hour.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct InstanceUsage {
    /// The types that the series refer to.
    pub types: Arc<[InstanceType]>,
    /// From the first hour in which a billed span lies to the last.
    pub hours: Range<i64>,
    /// In order of type, then pool.
    pub series: Vec<UsageSeries>,
}

impl Meter {
    /// Bills `instances` of the type at `index` over `span`. An empty span bills nothing,
    /// but its hour still becomes part of [`InstanceUsage::hours`].
    #[inline]
    pub fn add(&mut self, index: usize, pool: Pool, span: Range<Micros>, instances: f64) {
        let first = span.start.div_euclid(HOUR);
        let last = (span.end.saturating_sub(1)).div_euclid(HOUR).max(first);
        let (lead, tail) = (span.start - first * HOUR, span.end.max(span.start) - last * HOUR);
        let cell = self.cell(index, pool, first);
        if first == last {
            cell.partial += instances * (tail - lead) as f64;
            return;
        }
        cell.step += instances;
        cell.partial -= instances * lead as f64;
        let cell = self.cell(index, pool, last);
        cell.step -= instances;
        cell.partial += instances * tail as f64;
    }

    #[inline]
    fn cell(&mut self, index: usize, pool: Pool, hour: i64) -> &mut HourDelta {
        let page = self.pages.entry((index as u32, pool, hour.div_euclid(PAGE_HOURS))).or_default();
        let cell = &mut page[hour.rem_euclid(PAGE_HOURS) as usize];
        cell.touched = true;
        cell
    }

    /// Adds all that `other` has billed.
    pub fn merge(&mut self, other: Self) {
        for (key, page) in other.pages {
            for (own, cell) in self.pages.entry(key).or_default().iter_mut().zip(*page) {
                own.step += cell.step;
                own.partial += cell.partial;
                own.touched |= cell.touched;
            }
        }
    }

    /// The hours of each type, where a type is identified by its index in `types`.
    pub fn finish(self, types: &Arc<[InstanceType]>) -> Result<InstanceUsage> {
        let mut sorted = BTreeMap::<_, BTreeMap<_, _>>::new();
        for ((index, pool, page), cells) in self.pages {
            sorted.entry((index as usize, pool)).or_default().insert(page, cells);
        }
        let mut usage = InstanceUsage { types: Arc::clone(types), ..InstanceUsage::default() };
        for ((index, pool), pages) in sorted {
            let cells =
                pages.iter().flat_map(|(page, cells)| (page * PAGE_HOURS..).zip(cells.iter()));
            let (mut first_hour, mut instance_hours, mut running) = (None, Vec::new(), 0.0);
            for (hour, cell) in cells.filter(|(_, cell)| cell.touched) {
                usage.extend_hours(hour..hour + 1)?;
                instance_hours.resize((hour - *first_hour.get_or_insert(hour)) as usize, running);
                running += cell.step;
                instance_hours
                    .push(((running * HOUR as f64 + cell.partial) / HOUR as f64).max(0.0));
            }
            let first_hour = first_hour.unwrap_or_default();
            usage.series.push(UsageSeries { index, pool, first_hour, instance_hours });
        }
        Ok(usage)
    }
}

impl InstanceUsage {
    /// Widens [`hours`](Self::hours) to include `hours`, up to a limit of a hundred years.
    pub fn extend_hours(&mut self, hours: Range<i64>) -> Result<()> {
        let Range { start, end } = if self.hours.is_empty() { &hours } else { &self.hours };
        self.hours = hours.start.min(*start)..hours.end.max(*end);
        if self.hours.end - self.hours.start <= MAX_HOURS {
            return Ok(());
        }
        let year = |hour: i64| 1970 + hour.div_euclid(MAX_HOURS / 100);
        Err(CloudError::BillTooLong {
            first_year: year(self.hours.start),
            last_year: year(self.hours.end),
        })
    }

    /// Adds a later hour to the last series, or begins a new series if the type or pool differs.
    ///
    /// Returns `false`, and adds nothing,
    /// if the hour is not one of [`hours`](Self::hours) or is out of order.
    pub(crate) fn append(&mut self, index: usize, pool: Pool, hour: i64, amount: f64) -> bool {
        if !self.hours.contains(&hour) {
            return false;
        }
        match self.series.last_mut().filter(|last| (last.index, last.pool) == (index, pool)) {
            None => {
                self.series.push(UsageSeries {
                    index,
                    pool,
                    first_hour: hour,
                    instance_hours: vec![amount],
                });
            }
            Some(last) if hour < last.first_hour + last.instance_hours.len() as i64 => {
                return false;
            }
            Some(last) => {
                last.instance_hours.resize((hour - last.first_hour) as usize, 0.0);
                last.instance_hours.push(amount);
            }
        }
        true
    }

    /// The use after the first `count` hours.
    pub(super) fn skip_hours(&self, count: usize) -> Self {
        let start = self.hours.start + count as i64;
        let rest = |series: &UsageSeries| {
            let skipped = (start - series.first_hour).max(0) as usize;
            let rest = series.instance_hours.get(skipped..).filter(|rest| !rest.is_empty())?;
            let first_hour = series.first_hour.max(start);
            Some(UsageSeries { first_hour, instance_hours: rest.to_vec(), ..*series })
        };
        let series = self.series.iter().filter_map(rest).collect();
        Self { types: Arc::clone(&self.types), hours: start..self.hours.end, series }
    }

    /// How many [`hours`](Self::hours) there are.
    pub fn hour_count(&self) -> usize {
        (self.hours.end - self.hours.start).max(0) as usize
    }

    /// For each of [`hours`](Self::hours), the sum of instance-hours times their type's `weight`.
    /// With the price as the weight that is the cost, and with the cores it is the core-hours.
    pub fn hourly(&self, weight: impl Fn(&InstanceType, Pool) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.hour_count()];
        for series in &self.series {
            let weight = weight(&self.types[series.index], series.pool);
            if weight != 0.0 {
                let sums = &mut sums[(series.first_hour - self.hours.start) as usize..];
                sums.iter_mut().zip(&series.instance_hours).for_each(|(sum, x)| *sum += x * weight);
            }
        }
        sums
    }

    /// The sum of [`hourly`](Self::hourly) over all hours.
    pub fn total(&self, weight: impl Fn(&InstanceType, Pool) -> f64) -> f64 {
        self.series.iter().fold(0.0, |sum, series| {
            let hours: f64 = series.instance_hours.iter().sum();
            sum + hours * weight(&self.types[series.index], series.pool)
        })
    }

    /// What `pool` costs over all hours, before any commitment.
    pub fn cost(&self, pool: Pool) -> f64 {
        self.total(|instance, used| instance.price(pool).filter(|_| used == pool).unwrap_or(0.0))
    }

    /// What `pool` costs in each hour, before any commitment: in one family, or in all.
    pub fn hourly_cost(&self, pool: Pool, family: Option<&str>) -> Vec<f64> {
        self.hourly(|instance, used| {
            let wanted = used == pool && family.is_none_or(|family| family == instance.family());
            instance.price(pool).filter(|_| wanted).unwrap_or(0.0)
        })
    }

    /// The families that were used in `pool`, in order of name.
    pub fn families(&self, pool: Pool) -> Vec<&str> {
        let used = self.series.iter().filter(|series| series.pool == pool);
        let mut families: Vec<_> = used.map(|series| self.types[series.index].family()).collect();
        families.sort_unstable();
        families.dedup();
        families
    }
}
