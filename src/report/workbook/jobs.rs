//! The sheets of jobs by memory and run time.

use rust_xlsxwriter::ChartType;

use super::Result;
use super::sheet::{self, Look, Sheet, letters, narrow};
use crate::study::{Bucket, Buckets};

const CORNER: &str = "Memory Size (GB)";
/// The most series that Excel draws in one chart.
const MAX_SERIES: usize = 255;

struct Measure {
    sheet: &'static str,
    name: &'static str,
    unit: &'static str,
    of: fn(&Bucket) -> f64,
}

const MEASURES: [Measure; 3] = [
    Measure { sheet: "JobCounts", name: "Job count", unit: "Jobs", of: |it| it.jobs as f64 },
    Measure {
        sheet: "JobDurations",
        name: "Total duration",
        unit: "Minutes",
        of: |it| it.run_s / 60.0,
    },
    Measure {
        sheet: "JobWaitTimes",
        name: "Total wait time",
        unit: "Minutes",
        of: |it| it.wait_s / 60.0,
    },
];

/// One sheet with all measures, and one with a chart for each.
pub(super) fn sheets(buckets: &Buckets) -> Result<Vec<Sheet>> {
    let mut all = table("JobStats", buckets, &MEASURES)?;
    all.text(
        (buckets.memory.len() + 4, 0),
        "Memory is for each host. Times are in minutes.",
        Look::Text,
    )?;
    let mut sheets = vec![all];
    for measure in &MEASURES {
        let mut sheet = table(measure.sheet, buckets, std::slice::from_ref(measure))?;
        let title = format!("{} by memory and run time", measure.name);
        let mut chart = sheet::chart(ChartType::ColumnStacked, [&title, CORNER, measure.unit]);
        let (name, last) = (measure.sheet, buckets.memory.len() as u32 + 1);
        for column in (1..=buckets.run.len().min(MAX_SERIES)).map(narrow) {
            let series = chart.add_series().set_name((name, 0, column)).set_gap(40);
            series
                .set_categories((name, 2, 0, last, 0))
                .set_values((name, 2, column, last, column));
        }
        sheet.inner.insert_chart(last + 3, 0, &chart)?.set_print_fit_to_pages(1, 1);
        sheets.push(sheet);
    }
    Ok(sheets)
}

/// Two rows of headers, a row for each range of memory, and totals below and to the right.
fn table(name: &str, buckets: &Buckets, measures: &[Measure]) -> Result<Sheet> {
    let (runs, bottom) = (buckets.run.len(), buckets.memory.len() + 2);
    let column = |run: usize, measure: usize| 1 + run * measures.len() + measure;
    let mut sheet = Sheet::new(name, &[18, 15], column(runs + 1, 0))?;
    sheet.inner.set_row_height(0, 32)?;
    sheet.header(0, [CORNER])?;
    sheet.header(1, [""])?;
    for (row, range) in (2..).zip(&buckets.memory) {
        sheet.text((row, 0), &format!("{range} GB"), Look::Text)?;
    }
    sheet.text((bottom, 0), "Total", Look::Heading)?;
    for (index, measure) in measures.iter().enumerate() {
        for run in 0..=runs {
            let (at, mut total) = (column(run, index), 0.0);
            let range =
                buckets.run.get(run).map_or("Total".to_owned(), |it| format!("{it} Minutes"));
            sheet.text((0, at), if index == 0 { &range } else { "" }, Look::Header)?;
            sheet.text((1, at), measure.name, Look::Header)?;
            for (row, cells) in (2..).zip(&buckets.cells) {
                let value =
                    cells.get(run).map_or_else(|| cells.iter().map(measure.of).sum(), measure.of);
                if run < runs {
                    sheet.number((row, at), value, Look::Count)?;
                } else {
                    let (first, last) = (letters(1), letters(column(runs, 0) - 1));
                    let (own, line) = (letters(at), row + 1);
                    let formula =
                        format!("SUMIF({first}$2:{last}$2,{own}$2,{first}{line}:{last}{line})");
                    sheet.formula((row, at), &formula, value, Look::Count)?;
                }
                total += value;
            }
            let formula = format!("SUM({0}3:{0}{bottom})", letters(at));
            sheet.formula((bottom, at), &formula, total, Look::Count)?;
        }
    }
    Ok(sheet)
}
