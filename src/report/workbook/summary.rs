//! The sheets that add up the chosen hours.

use rust_xlsxwriter::{ChartType, DataValidation, DataValidationRule};

use super::Result;
use super::hourly::{self, Columns, chosen};
use super::plans::{FIRST_COMMITMENT, Plans};
use super::sheet::{self, Look, Sheet, letters};
use crate::study::HourlyStats;

const FAMILIES: &str = "InstanceFamilySummary";

/// Lines of a label and a value, one below the other.
struct Form {
    sheet: Sheet,
    /// The last row written, as a formula counts it.
    row: usize,
}

impl Form {
    fn heading(&mut self, text: &str) -> Result {
        self.row += 1;
        self.sheet.text((self.row - 1, 0), text, Look::Heading)
    }

    /// Returns the value's cell.
    fn line(
        &mut self,
        label: &str,
        formula: Option<&str>,
        value: f64,
        look: Look,
    ) -> Result<String> {
        let style = if let Look::Total = look { Look::Heading } else { Look::Text };
        self.sheet.text((self.row, 0), label, style)?;
        match formula {
            Some(formula) => self.sheet.formula((self.row, 1), formula, value, look)?,
            None => self.sheet.number((self.row, 1), value, look)?,
        }
        self.row += 1;
        Ok(format!("B{}", self.row))
    }

    /// A line with the sum of a column of the hourly sheet.
    fn sum(&mut self, label: &str, column: usize, value: f64, look: Look) -> Result<String> {
        self.line(label, Some(&format!("SUM({})", chosen(column, column))), value, look)
    }
}

pub(super) fn costs(stats: &HourlyStats, plans: &Plans, columns: &Columns) -> Result<Sheet> {
    let mut form = Form { sheet: Sheet::new("CostSummary", &[44, 16, 3], 3)?, row: 0 };
    let committed = inputs(&mut form, stats, plans)?;
    let sum = |hours: &[f64]| hours.iter().sum::<f64>();

    form.row += 1;
    form.heading("Costs over those hours")?;
    let (spot, bought) = (sum(&stats.spot_cost), plans.after_both.iter().map(|it| sum(it)).sum());
    let first = form.sum("Total Spot", hourly::SPOT, spot, Look::Money)?;
    let on_demand = form.sum("Total OD", hourly::ON_DEMAND, bought, Look::Money)?;
    let (mut total, mut plan_cells) = (spot + bought, on_demand);
    let other: f64 = stats.other_costs.values().sum();
    for (label, (cell, each)) in ["Total ESP", "Total CSP"].into_iter().zip(committed) {
        let cost = each * stats.hours().max(1) as f64;
        let cell = form.line(label, Some(&format!("(B3-B2+1)*{cell}")), cost, Look::Money)?;
        (total, plan_cells) = (total + cost, format!("{plan_cells}-{cell}"));
    }
    for (name, &cost) in &stats.other_costs {
        let share = format!("{cost}*(B3-B2+1)/{}", stats.hours().max(1));
        form.line(&format!("Total {name}, spread evenly"), Some(&share), cost, Look::Money)?;
    }
    form.line("Total", Some(&format!("SUM({first}:B{})", form.row)), total + other, Look::Total)?;
    if !stats.classes.is_empty() {
        let saved = format!("SUM({})-{plan_cells}", chosen(columns.list, columns.after_ec2 - 1));
        let list: f64 = stats.classes.iter().map(|class| sum(&class.cost)).sum();
        form.line("Saved by the commitments", Some(&saved), list - (total - spot), Look::Money)?;
    }

    form.row += 1;
    let all = sum(&stats.instance_hours);
    let cell = form.sum("Total Instance Hours", hourly::INSTANCE_HOURS, all, Look::Amount)?;
    if let Some(spot) = stats.spot_instance_hours.as_deref().map(sum) {
        let column = hourly::SPOT_INSTANCE_HOURS;
        let rest = format!(
            "{cell}-{}",
            form.sum("Total Spot Instance Hours", column, spot, Look::Amount)?
        );
        form.line("Total OnDemand Instance Hours", Some(&rest), all - spot, Look::Amount)?;
    }

    form.row += 1;
    let mut remarks = vec![
        "Change the yellow cells, and the rest follows. jobcast's --commit best finds the cheapest commitments.",
    ];
    if !stats.unplaced.is_empty() {
        remarks.push("Some jobs fit no instance type, and are missing from these costs: see the sheet Unplaced.");
    }
    remarks.push("The sheet Config says what these costs assume, and what they leave out.");
    for (row, remark) in (form.row..).zip(remarks) {
        form.sheet.text((row, 0), remark, Look::Text)?;
    }
    if let Some(mut chart) = hourly::cost_chart(stats) {
        form.sheet.inner.insert_chart(
            0,
            3,
            chart.set_height(20 * (form.row as u32 - 1).min(22)),
        )?;
    }
    Ok(form.sheet)
}

/// Writes the cells that may be changed. Returns the cell and the amount of each plan's commitment.
fn inputs(form: &mut Form, stats: &HourlyStats, plans: &Plans) -> Result<[(String, f64); 2]> {
    let last = stats.hours().saturating_sub(1);
    form.heading("Hours")?;
    form.line("First hour to analyze", None, 0.0, Look::InputHour)?;
    form.line("Last hour to analyze", None, last as f64, Look::InputHour)?;
    form.row += 1;
    form.heading("EC2 Savings Plan (ESP) Hourly Commits:")?;
    debug_assert_eq!(form.row + 1, FIRST_COMMITMENT);
    for &(family, amount) in &plans.ec2 {
        form.line(family, None, amount, Look::InputMoney)?;
    }
    // The heading is part of the range, which so has a cell even if there is no family.
    let formula = format!("SUM(B{}:B{})", FIRST_COMMITMENT - 1, form.row);
    let ec2 = stats.ec2_commitments.values().sum();
    let total = form.line("ESP Hourly Commit", Some(&formula), ec2, Look::Total)?;
    form.row += 1;
    let compute =
        form.line("CSP Hourly Commit", None, stats.compute_commitment, Look::InputMoney)?;

    let hours =
        DataValidation::new().allow_whole_number(DataValidationRule::Between(0, last as i32));
    let money =
        DataValidation::new().allow_decimal_number(DataValidationRule::GreaterThanOrEqualTo(0.0));
    form.sheet.inner.add_data_validation(1, 1, 2, 1, &hours)?;
    form.sheet.inner.add_data_validation(
        FIRST_COMMITMENT as u32 - 1,
        1,
        form.row as u32 - 1,
        1,
        &money,
    )?;
    Ok([(total, ec2), (compute, stats.compute_commitment)])
}

pub(super) fn families(stats: &HourlyStats, columns: &Columns) -> Result<Sheet> {
    let mut sheet = Sheet::new(FAMILIES, &[18, 16], 8)?;
    let measures =
        ["Core Hours", "OD Cost"].map(|it| ["Min", "Avg", "Max"].map(|of| format!("{of} {it}")));
    let names = measures.iter().flatten().map(String::as_str);
    sheet.header(0, std::iter::once("Instance Family").chain(names).chain(["Total OD Cost"]))?;
    for (index, family) in stats.families.iter().enumerate() {
        let (row, column) = (index + 1, columns.core_hours + index);
        let classes = (0..stats.classes.len()).filter(|&at| stats.classes[at].family == index);
        let costs: Vec<_> =
            classes.map(|at| chosen(columns.list + at, columns.list + at)).collect();
        sheet.text((row, 0), &family.name, Look::Text)?;
        for (first, cells, values, look) in [
            (1, chosen(column, column), &family.core_hours, Look::Amount),
            (4, costs.join("+"), &family.cost, Look::Money),
        ] {
            let least = values.iter().copied().reduce(f64::min).unwrap_or(0.0);
            let most = values.iter().copied().fold(0.0, f64::max);
            let mean = values.iter().sum::<f64>() / values.len().max(1) as f64;
            for (at, (function, value)) in
                (first..).zip([("MIN", least), ("AVERAGE", mean), ("MAX", most)])
            {
                // SUMPRODUCT makes a sum of ranges go row by row, with no array formula.
                sheet.formula(
                    (row, at),
                    &format!("SUMPRODUCT({function}({cells}))"),
                    value,
                    look,
                )?;
            }
        }
        let total = format!("SUM({})", costs.join(","));
        sheet.formula((row, 7), &total, family.cost.iter().sum(), Look::Money)?;
    }
    let last = stats.families.len();
    if last > 0 {
        let formula = format!("SUM({0}2:{0}{1})", letters(7), last + 1);
        sheet.text((last + 1, 0), "Total", Look::Heading)?;
        sheet.formula((last + 1, 7), &formula, stats.list_cost().iter().sum(), Look::Total)?;
        let about = ["On-demand cost at list prices", "Instance Family", "Dollars"];
        let (mut chart, last) = (sheet::chart(ChartType::Column, about), last as u32);
        let series = chart.add_series().set_categories((FAMILIES, 1, 0, last, 0));
        series.set_values((FAMILIES, 1, 7, last, 7));
        chart.legend().set_hidden();
        sheet.inner.insert_chart(last + 3, 0, &chart)?.set_print_fit_to_pages(1, 1);
    }
    Ok(sheet)
}
