//! The sheet with a row for each hour, and the charts of it.

use rust_xlsxwriter::{Chart, ChartType};

use super::Result;
use super::plans::Plans;
use super::sheet::{self, Look, Sheet, letters, narrow};
use crate::study::HourlyStats;

const NAME: &str = "Hourly";
pub(super) const SPOT: usize = 1;
pub(super) const ON_DEMAND: usize = 2;
const TOTAL: usize = 3;
pub(super) const INSTANCE_HOURS: usize = 4;
pub(super) const SPOT_INSTANCE_HOURS: usize = 5;
const SPOT_CORE_HOURS: usize = 6;
const COMMITTED: usize = 7;
const FIXED: [&str; 8] = [
    "Relative Hour",
    "Total Spot Costs",
    "OD Cost",
    "Total Cost",
    "Instance Hours",
    "Spot Instance Hours",
    "Spot CHr",
    "Commitments",
];

/// Where each block of columns begins. The first has one for each family, the others for each class.
pub(super) struct Columns {
    pub core_hours: usize,
    pub list: usize,
    pub after_ec2: usize,
    after_both: usize,
    pub count: usize,
}

impl Columns {
    pub fn new(stats: &HourlyStats) -> Self {
        let (list, classes) = (FIXED.len() + stats.families.len(), stats.classes.len());
        let [after_ec2, after_both, count] = [1, 2, 3].map(|blocks| list + blocks * classes);
        Self { core_hours: FIXED.len(), list, after_ec2, after_both, count }
    }
}

/// The cells of some columns that lie in the summary's range of hours.
pub(super) fn chosen(first: usize, last: usize) -> String {
    let [first, last] = [first, last].map(letters);
    let cell =
        |column, input| format!("INDEX({NAME}!${column}:${column},CostSummary!$B${input}+2)");
    format!("{}:{}", cell(first, 2), cell(last, 3))
}

pub(super) fn sheet(stats: &HourlyStats, plans: &Plans, columns: &Columns) -> Result<Sheet> {
    let mut sheet = Sheet::new(NAME, &[12], columns.count)?;
    let cores = stats.families.iter().map(|family| format!("{} CHr", family.name));
    let costs = ["List Cost", "after ESP", "OD Cost"]
        .into_iter()
        .flat_map(|what| stats.classes.iter().map(move |class| format!("{} {what}", class.name)));
    sheet.header(0, FIXED.map(str::to_owned).into_iter().chain(cores).chain(costs))?;
    sheet.inner.set_row_height(0, 32)?.set_freeze_panes(1, 1)?.set_repeat_rows(0, 0)?;

    let formulas: Vec<_> =
        (0..stats.classes.len()).map(|at| plans.formulas(stats, columns, at)).collect();
    let on_demand = match stats.classes.len() {
        0 => "0".to_owned(),
        _ => format!("SUM({}#:{}#)", letters(columns.after_both), letters(columns.count - 1)),
    };
    let (ec2, compute) = (plans.total_row(), plans.total_row() + 2);
    let commitments = format!("CostSummary!$B${ec2}+CostSummary!$B${compute}");
    let total = [SPOT, ON_DEMAND, COMMITTED].map(|column| letters(column) + "#").join("+");
    let committed = stats.ec2_commitments.values().sum::<f64>() + stats.compute_commitment;

    for hour in 0..stats.hours() {
        let (row, number) = (hour + 1, (hour + 2).to_string());
        let (spot, bought) = (stats.spot_cost[hour], plans.on_demand(hour));
        let mut formula = |column, text: &str, value| {
            sheet.formula((row, column), &text.replace('#', &number), value, Look::Money)
        };
        formula(ON_DEMAND, &on_demand, bought)?;
        formula(COMMITTED, &commitments, committed)?;
        formula(TOTAL, &total, spot + bought + committed)?;
        for (class, [after_ec2, after_both]) in formulas.iter().enumerate() {
            formula(columns.after_ec2 + class, after_ec2, plans.after_ec2[class][hour])?;
            formula(columns.after_both + class, after_both, plans.after_both[class][hour])?;
        }
        sheet.number((row, 0), hour as f64, Look::Count)?;
        sheet.number((row, SPOT), spot, Look::Money)?;
        sheet.number((row, INSTANCE_HOURS), stats.instance_hours[hour], Look::Amount)?;
        if let Some(hours) = &stats.spot_instance_hours {
            sheet.number((row, SPOT_INSTANCE_HOURS), hours[hour], Look::Amount)?;
            sheet.number((row, SPOT_CORE_HOURS), stats.spot_core_hours[hour], Look::Amount)?;
        }
        for (column, family) in (columns.core_hours..).zip(&stats.families) {
            sheet.number((row, column), family.core_hours[hour], Look::Amount)?;
        }
        for (column, class) in (columns.list..).zip(&stats.classes) {
            sheet.number((row, column), class.cost[hour], Look::Money)?;
        }
    }
    Ok(sheet)
}

/// A chart of some columns over all hours, if there are any.
fn over_hours(
    stats: &HourlyStats,
    (kind, title, unit): (ChartType, &str, &str),
    columns: impl IntoIterator<Item = usize>,
) -> Option<Chart> {
    let (mut chart, last) = (sheet::chart(kind, [title, FIXED[0], unit]), stats.hours() as u32);
    let mut is_empty = true;
    for column in columns.into_iter().map(narrow).filter(|_| last > 0) {
        let series = chart.add_series().set_name((NAME, 0, column));
        series.set_categories((NAME, 1, 0, last, 0)).set_values((NAME, 1, column, last, column));
        is_empty = false;
    }
    let step = u16::try_from(last.div_ceil(12).max(1)).unwrap_or(u16::MAX);
    chart.x_axis().set_label_interval(step).set_tick_interval(step);
    chart.y_axis().set_num_format("General");
    (!is_empty).then_some(chart)
}

/// What each hour costs under the commitments.
pub(super) fn cost_chart(stats: &HourlyStats) -> Option<Chart> {
    let about = (ChartType::AreaStacked, "Cost in each hour", "Dollars");
    over_hours(stats, about, [COMMITTED, ON_DEMAND, SPOT])
}

pub(super) fn chart(stats: &HourlyStats, columns: &Columns) -> Result<Sheet> {
    let mut sheet = Sheet::new("Core Hours Chart", &[12], 0)?;
    let about = (ChartType::AreaStacked, "Core hours: on demand by family, and spot", "Core Hours");
    let spot = stats.spot_instance_hours.as_ref().map(|_| SPOT_CORE_HOURS);
    if let Some(mut chart) =
        over_hours(stats, about, (columns.core_hours..columns.list).chain(spot))
    {
        sheet.inner.insert_chart(1, 1, chart.set_width(1200).set_height(600))?;
    }
    Ok(sheet)
}
