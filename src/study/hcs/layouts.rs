//! hpc-cost-simulator's CSV files. Their costs are at list prices, before any commitment.

use std::fmt::Write;

use super::{Buckets, HourlyStats};

pub(super) const HOUR: &str = "Relative Hour";
pub(super) const ON_DEMAND: &str = "Total OnDemand Costs";
pub(super) const SPOT: &str = "Total Spot Costs";
pub(super) const INSTANCE_HOURS: &str = "Instance Hours";

/// Which of hpc-cost-simulator's programs wrote `hourly_stats.csv`. They differ in its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HcsLayout {
    /// `JobAnalyzer.py`.
    Analyzer,
    /// `ModelComputeCluster.py`.
    Cluster,
}

impl HourlyStats {
    /// The text of `hourly_stats.csv`.
    pub fn hourly_csv(&self, layout: HcsLayout) -> Vec<u8> {
        let mut columns = vec![(ON_DEMAND.to_owned(), self.list_cost())];
        if layout == HcsLayout::Analyzer {
            columns.push((SPOT.to_owned(), self.spot_cost.clone()));
            columns.push((INSTANCE_HOURS.to_owned(), self.instance_hours.clone()));
            columns.extend(self.families.iter().map(|it| (it.name.clone(), it.cost.clone())));
        } else {
            let cores = |hour| self.families.iter().map(|it| it.core_hours[hour]).sum();
            let cores = (0..self.hours()).map(cores).collect();
            columns.insert(0, ("OnDemand Core Hours".to_owned(), cores));
            columns.push(("Spot Core Hours".to_owned(), self.spot_core_hours.clone()));
            columns.push(("Spot Costs".to_owned(), self.spot_cost.clone()));
            for family in &self.families {
                columns.push((format!("{} Core Hours", family.name), family.core_hours.clone()));
                columns.push((format!("{} OnDemand Costs", family.name), family.cost.clone()));
            }
        }
        let decimals = if layout == HcsLayout::Analyzer { 6 } else { 10 };
        table(HOUR, (0..self.hours()).map(|hour| hour.to_string()), &columns, decimals)
    }

    /// The text of `summary_stats.csv`.
    pub fn summary_stats_csv(&self) -> Vec<u8> {
        let sum = |hours: &[f64]| hours.iter().sum::<f64>();
        let (all, spot) = (sum(&self.instance_hours), self.spot_instance_hours.as_deref().map(sum));
        let totals = [
            (INSTANCE_HOURS, all),
            ("OnDemand Instance Hours", spot.map_or(f64::NAN, |spot| all - spot)),
            ("OnDemand Costs", sum(&self.list_cost())),
            ("Spot Instance Hours", spot.unwrap_or(f64::NAN)),
            ("Spot Costs", sum(&self.spot_cost)),
        ];
        let families =
            self.families.iter().map(|it| (format!("{} OD Costs", it.name), sum(&it.cost)));
        let totals =
            totals.into_iter().map(|(name, total)| (name.to_owned(), total)).chain(families);
        let hours = self.hours().max(1) as f64;
        let columns: Vec<_> = totals.map(|(name, sum)| (name, vec![sum, sum / hours])).collect();
        table("", ["Total", "Hourly average"].map(str::to_owned).into_iter(), &columns, 6)
    }
}

impl Buckets {
    /// The text of `summary.csv`. Its odd first lines are kept, since readers skip them by count.
    pub fn summary_csv(&self) -> Vec<u8> {
        let note = "Note: All memory sizes are in GB, all times are in MINUTES (not hours)";
        let mut text = format!("\n{note}\n{:16}\nMemorySize,", "");
        text.extend(self.run.iter().map(|range| format!("{range} Minutes,<--,<--,")));
        text +=
            &format!("\n,{}\n", "Job count,Total duration,Total wait time,".repeat(self.run.len()));
        for (range, cells) in self.memory.iter().zip(&self.cells) {
            text += &format!("{range}GB,");
            for cell in cells {
                let [run, wait] = [cell.run_s, cell.wait_s].map(|seconds| seconds / 60.0);
                write!(text, "{},{run},{wait},", cell.jobs).expect("a string takes any text");
            }
            text.push('\n');
        }
        text.into()
    }
}

/// A row for each label. What is not a number stays empty.
fn table(
    corner: &str,
    labels: impl Iterator<Item = String>,
    columns: &[(String, Vec<f64>)],
    decimals: i32,
) -> Vec<u8> {
    let mut builder = csv::WriterBuilder::new();
    let mut out = builder.terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    let scale = 10_f64.powi(decimals);
    // A family's name comes from a file, and must not become a formula.
    let names = columns.iter().map(|(name, _)| match name.starts_with(['=', '+', '-', '@']) {
        true => format!("'{name}"),
        false => name.clone(),
    });
    let rows = labels.enumerate().map(|(row, label)| {
        let cells = columns.iter().map(|(_, values)| (values[row] * scale).round() / scale + 0.0);
        let cells =
            cells.map(|value| if value.is_nan() { String::new() } else { value.to_string() });
        std::iter::once(label).chain(cells).collect()
    });
    let header: Vec<_> = std::iter::once(corner.to_owned()).chain(names).collect();
    for record in std::iter::once(header).chain(rows) {
        out.write_record(record).expect("the rows are of one length, and go to memory");
    }
    out.into_inner().expect("it goes to memory")
}
