//! Runs the `statement` query for a report's period, and for the one that it is compared with.

use jiff::tz::TimeZone;

use super::{StatementLine, StatementSum, StatementTotals};
use crate::analysis::{AnalysisNote, EarlierPeriod, Rates};
use crate::job::{Micros, SECOND, Window};
use crate::report::dataset::ReportDataset;
use crate::report::{Describe, Report, Result, rows, words};

/// Past this length, a period's table goes by year.
const MAX_MONTHLY: Micros = 5 * 366 * 86_400 * SECOND;
/// The most columns of an organisation that get a table.
const MAX_UNITS: usize = 4;

/// What each user ran under each account in each month, and how it ended.
pub(in crate::report) struct Statement {
    lines: Vec<StatementLine>,
    /// The period that was chosen to be compared with, if the log covers it.
    pub earlier: Option<Window>,
    earlier_lines: Vec<StatementLine>,
    pub against: EarlierPeriod,
    /// `month` or `year`.
    pub interval: &'static str,
    /// The columns of the organisation, `department` first.
    pub units: Vec<String>,
    /// The period that was chosen, and the part of it that the log covers.
    pub window: Window,
    pub span: (Micros, Micros),
    /// The end of the first days of a dump, if the period begins before it.
    pub complete_from: Option<Micros>,
    pub zone: TimeZone,
    /// The prices that were set, in words. `None` if nothing is charged.
    pub prices: Option<String>,
    /// What the figures of energy rest on. These name nobody.
    pub energy_notes: Vec<String>,
    /// What else was assumed or left out.
    pub notes: Vec<String>,
}

/// Some of the rows of a [`Statement`]: those of one cluster, or of one department.
pub(in crate::report) struct StatementPart<'a> {
    pub statement: &'a Statement,
    pub lines: Vec<&'a StatementLine>,
    pub earlier_lines: Vec<&'a StatementLine>,
    pub totals: StatementTotals,
}

impl Statement {
    /// `also_by` is one more column to keep apart.
    pub(in crate::report) fn of(
        dataset: &ReportDataset,
        report: &Report,
        also_by: Option<&str>,
    ) -> Result<Self> {
        let (scope, span) = (dataset.scope(), dataset.span().unwrap_or_default());
        let mut units = Vec::from_iter(scope.organization.columns().map(str::to_owned));
        units.sort_by_key(|unit| (unit != "department", unit != "pi"));
        units.truncate(MAX_UNITS);
        let keys = ["user", "account", "state"].into_iter().chain(units.iter().map(String::as_str));
        let by = Vec::from_iter(keys.chain(also_by)).join(",");
        let interval = if span.1 - span.0 > MAX_MONTHLY { "year" } else { "month" };

        let given = Vec::from_iter(report.parameters.iter());
        let prices = given.iter().filter(|(name, _)| Rates::is_price(name));
        let mut prices = Vec::from_iter(prices.map(|(name, value)| format!("{name}={value}")));
        let mut parameters = vec![("by", by.as_str()), ("interval", interval)];
        match scope.rates.has_prices() {
            true => prices.insert(0, "the prices of the rates file".to_owned()),
            // With no price, the default of one for each core-hour would only repeat the hours.
            false if prices.is_empty() => parameters.push(("core_hour", "0")),
            false if !report.parameters.has("core_hour") => prices.push("core_hour=1".to_owned()),
            false => {}
        }
        parameters.extend(given);
        let run = |dataset: &ReportDataset| -> Result<_> {
            let (rows, notes) = dataset.answer_with_notes("statement", &parameters)?;
            Ok((Vec::from_iter(rows::of(&rows)?.into_iter().map(StatementLine::from)), notes))
        };
        let (lines, query_notes) = run(dataset)?;
        let of_energy = |note: &&AnalysisNote| {
            matches!(
                note,
                AnalysisNote::EnergyEstimated { .. } | AnalysisNote::CarbonSeriesTooShort
            )
        };
        let sentence = |note: &AnalysisNote| words::sentence(&note.describe());
        let complete_from = dataset.complete_from;
        let sparse_start =
            complete_from.map(|complete_from| AnalysisNote::SparseStart { complete_from });
        let mut notes = Vec::from_iter(sparse_start.as_ref().map(sentence));
        if scope.rates.has_prices() {
            notes.extend(dataset.session().unpriced()?.as_ref().map(sentence));
        }
        let asked = dataset.session().earlier_window(report.against);
        let earlier = match asked {
            Some(window) if dataset.session().covers(window)? => Some(window),
            _ => None,
        };
        notes.extend((asked != earlier).then(|| sentence(&AnalysisNote::EarlierPeriodNotCovered)));
        let earlier_lines = earlier.map(|window| run(&dataset.within(window)?)).transpose()?;
        Ok(Self {
            lines,
            earlier,
            earlier_lines: earlier_lines.map(|(lines, _)| lines).unwrap_or_default(),
            against: report.against,
            interval,
            units,
            window: dataset.window(),
            span,
            complete_from,
            zone: dataset.zone(),
            prices: (!prices.is_empty()).then(|| words::list(&prices)),
            energy_notes: query_notes.iter().filter(of_energy).map(sentence).collect(),
            notes,
        })
    }

    /// The rows that `keep` accepts.
    pub(in crate::report) fn part(
        &self,
        keep: impl Fn(&StatementLine) -> bool,
    ) -> StatementPart<'_> {
        let [lines, earlier_lines] = [&self.lines, &self.earlier_lines]
            .map(|lines| Vec::from_iter(lines.iter().filter(|line| keep(line))));
        StatementPart::new(self, lines, earlier_lines)
    }
}

impl<'a> StatementPart<'a> {
    pub(super) fn new(
        statement: &'a Statement,
        lines: Vec<&'a StatementLine>,
        earlier_lines: Vec<&'a StatementLine>,
    ) -> Self {
        Self { statement, totals: StatementTotals::of(&lines), lines, earlier_lines }
    }

    /// What groups are ranked by: their hours, if the log has any.
    pub(in crate::report) fn rank(&self) -> StatementSum {
        match self.totals[StatementSum::CoreHours] > 0.0 {
            true => StatementSum::CoreHours,
            false => StatementSum::Jobs,
        }
    }

    /// Whether its rows have more than one value in `column`, where a null is one.
    pub(in crate::report) fn varies_in(&self, column: &str) -> bool {
        self.lines.iter().any(|line| line.row.text(column) != self.lines[0].row.text(column))
    }

    /// The column that best says whose its jobs are: the first in which they differ.
    pub(in crate::report) fn owner(&self) -> &'a str {
        let units = self.statement.units.iter().take(1).map(String::as_str);
        units
            .chain(["account", "user_name"])
            .find(|column| self.varies_in(column))
            .unwrap_or("account")
    }
}
