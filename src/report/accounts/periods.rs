//! The months of a statement, and the two periods that a page compares.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;

use super::{Statement, StatementLine, StatementPart};
use crate::analysis::EarlierPeriod;
use crate::job::{Micros, SECOND};
use crate::report::words;

/// A log that misses no more than this of a month or a year is taken to cover it.
const SLACK: Micros = 86_400 * SECOND;

/// A period, and then the earlier one that it is compared with.
pub(in crate::report) struct PeriodPair<'a> {
    pub periods: [Range<Micros>; 2],
    pub names: [String; 2],
    pub lines: [Vec<&'a StatementLine>; 2],
}

impl Statement {
    /// The calendar period of `months` months that holds `time`, or the one `back` such periods
    /// before it.
    fn calendar_period(&self, time: Micros, months: i32, back: i32) -> Option<Range<Micros>> {
        let date = self.zone.to_datetime(Timestamp::from_microsecond(time).ok()?).date();
        let first =
            ((i32::from(date.year()) * 12 + i32::from(date.month()) - 1) / months - back) * months;
        let start = |month: i32| {
            let date = Date::new((month / 12) as i16, (month % 12 + 1) as i8, 1).ok()?;
            Some(self.zone.to_timestamp(date.into()).ok()?.as_microsecond())
        };
        Some(start(first)?..start(first + months)?)
    }

    /// Whether the log, inside the chosen period, has all jobs from one end of `period` to the other.
    pub(in crate::report) fn covers(&self, period: &Range<Micros>) -> bool {
        let is_chosen = self.window.clip(period.start, period.end) == *period;
        let first = self.complete_from.unwrap_or(self.span.0);
        is_chosen && first <= period.start + SLACK && period.end - SLACK <= self.span.1
    }

    /// `2024`, `Mar 2024`, or its first and last days.
    pub(in crate::report) fn name_of(&self, period: &Range<Micros>) -> String {
        let is = |months| self.calendar_period(period.start, months, 0).as_ref() == Some(period);
        match (is(12), is(1)) {
            (true, _) => words::time(period.start, &self.zone, "%Y"),
            (_, true) => words::time(period.start, &self.zone, "%b %Y"),
            _ => words::period(period.start, period.end, &self.zone),
        }
    }

    /// The last whole year that the log covers with the one before it, or else such a month.
    fn last_whole_periods(&self) -> Option<[Range<Micros>; 2]> {
        let pair = |months: i32| {
            let back = if self.against == EarlierPeriod::YearEarlier { 12 / months } else { 1 };
            let last = self.calendar_period(self.span.1 + SLACK, months, 1)?;
            let pair = [last.clone(), self.calendar_period(last.start, months, back)?];
            pair.iter().all(|period| self.covers(period)).then_some(pair)
        };
        pair(12).or_else(|| pair(1).filter(|_| self.interval == "month"))
    }
}

impl<'a> StatementPart<'a> {
    /// Each month or year from its first to its last, with its rows.
    pub(in crate::report) fn intervals(&self) -> Vec<(Range<Micros>, Vec<&'a StatementLine>)> {
        let months = if self.statement.interval == "year" { 12 } else { 1 };
        let mut by_start = BTreeMap::<_, Vec<_>>::new();
        self.lines.iter().for_each(|&line| by_start.entry(line.time).or_default().push(line));
        let (mut intervals, mut next) = (Vec::new(), by_start.keys().next().copied());
        while !by_start.is_empty()
            && let Some(period) =
                next.and_then(|time| self.statement.calendar_period(time, months, 0))
        {
            let later = by_start.split_off(&period.end);
            next = Some(period.end);
            intervals.push((
                period,
                std::mem::replace(&mut by_start, later).into_values().flatten().collect(),
            ));
        }
        intervals
    }

    /// The chosen period and the one before it. With none, the log's last whole years or months.
    pub(in crate::report) fn compared(&self) -> Option<PeriodPair<'a>> {
        let statement = self.statement;
        let (periods, lines) = match statement.earlier {
            Some(earlier) => {
                let now = statement.window.from?..statement.window.to.unwrap_or(statement.span.1);
                (
                    [now, earlier.from?..earlier.to?],
                    [self.lines.clone(), self.earlier_lines.clone()],
                )
            }
            None => {
                let periods = statement.last_whole_periods()?;
                let within = |period: &Range<Micros>| {
                    self.lines.iter().copied().filter(|line| period.contains(&line.time)).collect()
                };
                (periods.clone(), periods.each_ref().map(within))
            }
        };
        Some(PeriodPair {
            names: periods.each_ref().map(|it| statement.name_of(it)),
            periods,
            lines,
        })
    }
}
