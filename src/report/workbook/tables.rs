//! A report's tables as a workbook, in full and with numbers as numbers.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::DataType;
use rust_xlsxwriter::{DocProperties, Workbook};

use super::WorkbookError;
use super::error::Result;
use super::sheet::{CellStyle, WorkbookSheet, column_index};
use crate::job::Column;
use crate::report::accounts::{
    Statement, StatementLine, StatementMeasure as Measure, StatementPart, StatementSum,
    StatementTotals, grouped,
};
use crate::report::cluster::ClusterView;
use crate::report::sections::owners::name_or_none;
use crate::report::signature::{REPORT_SIGNATURE, VERSION};
use crate::report::{Report, ReportError, ReportInputs, html, notes, rows, words};

/// The sheets that hold the rows of a named query: each one's name, query and `by`, and the column
/// without which it is left out.
const QUERIES: [(&str, &str, Option<&str>, Column); 3] = [
    ("Waits by queue", "wait", Some("queue"), Column::Queue),
    ("Waits by size", "wait", Some("size"), Column::Cores),
    ("Job mix", "job_mix", None, Column::Cores),
];

impl Report {
    /// The bytes of an `.xlsx` file with the tables of the log, or else of the first replay. Each
    /// lists every group, and several clusters are added up.
    pub fn workbook(&self, inputs: &ReportInputs) -> std::result::Result<Vec<u8>, ReportError> {
        let dataset = inputs.schedules().next().ok_or(ReportError::NoLog)?;
        let statement = Statement::of(dataset, self, None)?;
        let part = statement.part(|_| true);
        if part.lines.is_empty() {
            return Err(ReportError::NothingToReport);
        }
        let mut answers = Vec::new();
        for (name, query, by, _) in QUERIES.into_iter().filter(|it| dataset.has(it.3)) {
            answers.push((name, dataset.answer(query, by.map(|by| ("by", by)).as_slice())?));
        }
        if dataset.scope().cluster.is_some() {
            answers.push(("Partitions", dataset.answer("partitions", &[])?));
        }
        let title = self.title.clone().unwrap_or_else(|| html::title_of(inputs));
        let title = html::with_filter(title, dataset);
        let mut text =
            vec![title.clone(), words::period(statement.span.0, statement.span.1, &statement.zone)];
        text.extend(statement.prices.iter().map(|prices| format!("Charges are at {prices}.")));
        text.extend([&statement.energy_notes[..], &statement.notes].concat());
        text.extend(notes::of(inputs, &ClusterView::all(inputs)?));
        text.push(format!(
            "{REPORT_SIGNATURE} {VERSION}. Times are in {}.",
            words::zone(&statement.zone)
        ));

        let failed = |error| ReportError::Workbook(WorkbookError::Excel(error));
        let mut sheets = statement_sheets(&part).map_err(failed)?;
        for (name, answer) in &answers {
            sheets.push(query_sheet(name, answer, &rows::of(answer)?).map_err(failed)?);
        }
        let mut about = WorkbookSheet::new("Notes", &[120], 1).map_err(failed)?;
        for (row, line) in text.iter().enumerate() {
            about.text((row, 0), line, CellStyle::Paragraph).map_err(failed)?;
        }
        let mut book = Workbook::new();
        book.set_properties(
            &DocProperties::new().set_title(words::clip(&title, 200)).set_author("jobcast"),
        );
        sheets.into_iter().chain([about]).for_each(|sheet| book.push_worksheet(sheet.finish()));
        book.save_to_buffer().map_err(failed)
    }
}

fn statement_sheets(part: &StatementPart) -> Result<Vec<WorkbookSheet>> {
    let (statement, intervals) = (part.statement, part.intervals());
    let measures = Measure::shown(&Measure::ALL, &part.totals);
    let period = words::capital(statement.interval);
    let pattern = if statement.interval == "year" { "%Y" } else { "%Y-%m" };
    let month = |start| words::time(start, &statement.zone, pattern);
    let of_months =
        intervals.iter().map(|(own, lines)| (vec![month(own.start)], StatementTotals::of(lines)));
    let mut sheets = vec![
        summary(part, &measures)?,
        table(&format!("By {}", statement.interval), &[&period], of_months, &measures)?,
    ];
    let groups = |lines: &[&StatementLine], column: &str| {
        let groups = grouped(lines, column, part.rank()).into_iter();
        let name =
            |name: Option<&str>| name.map_or_else(|| name_or_none(None, column), str::to_owned);
        Vec::from_iter(groups.map(|group| (vec![name(group.name)], group.totals)))
    };
    let owners =
        statement.units.iter().map(String::as_str).chain(["account", "user_name", "state"]);
    let mut taken = Vec::from(["Notes", "Partitions"].map(str::to_owned));
    for column in owners.filter(|column| part.lines.iter().any(|it| it.row.text(column).is_some()))
    {
        let heading = words::heading(column);
        // A sheet's name is short, and unique whatever its case.
        let mut name = words::plural(&words::clip(&heading, 24));
        if taken.iter().any(|other| other.to_lowercase() == name.to_lowercase()) {
            name = format!("{name} {}", sheets.len());
        }
        sheets.push(table(
            taken.push_mut(name),
            &[&heading],
            groups(&part.lines, column),
            &measures,
        )?);
    }
    let (owner, mut by_month) = (part.owner(), Vec::new());
    for (own, lines) in &intervals {
        let with_month = |(name, totals)| ([vec![month(own.start)], name].concat(), totals);
        by_month.extend(groups(lines, owner).into_iter().map(with_month));
    }
    let heading = words::heading(owner);
    let name = format!("{} by {}", words::clip(&heading, 20), statement.interval);
    sheets.push(table(&name, &[&period, &heading], by_month, &measures)?);
    Ok(sheets)
}

/// Each measure over the whole period, and in the two periods that are compared.
fn summary(part: &StatementPart, measures: &[Measure]) -> Result<WorkbookSheet> {
    let mut sheet = WorkbookSheet::new("Summary", &[24, 18], 5)?;
    let (mut headings, mut totals) = (vec![String::new(), "Total".to_owned()], vec![part.totals]);
    if let Some(pair) = part.compared() {
        if part.statement.earlier.is_some() {
            (headings, totals) = (vec![String::new()], Vec::new());
        }
        headings.extend(pair.names.into_iter().chain(["Change".to_owned()]));
        totals.extend(pair.lines.iter().map(|lines| StatementTotals::of(lines)));
    }
    sheet.header(0, headings)?;
    for (row, measure) in (1..).zip(measures) {
        sheet.text((row, 0), &heading(measure), CellStyle::Text)?;
        let values = Vec::from_iter(totals.iter().map(measure.value));
        (1..)
            .zip(&values)
            .try_for_each(|(at, &value)| cell(&mut sheet, (row, at), measure, value))?;
        if let [.., now, before] = values[..]
            && let Some(change) = measure.change(now, before)
        {
            sheet.number((row, values.len() + 1), change / 100.0, CellStyle::Percent)?;
        }
    }
    Ok(sheet)
}

/// `rows` have a name under each of `keys`.
fn table(
    name: &str,
    keys: &[&str],
    rows: impl IntoIterator<Item = (Vec<String>, StatementTotals)>,
    measures: &[Measure],
) -> Result<WorkbookSheet> {
    let headings = keys.iter().map(|&key| key.to_owned()).chain(measures.iter().map(heading));
    let widths = [vec![24; keys.len()], vec![14]].concat();
    let mut sheet = WorkbookSheet::new(name, &widths, keys.len() + measures.len())?;
    sheet.header(0, headings)?;
    let mut last = 0;
    for (row, (names, totals)) in (1..).zip(rows) {
        (0..)
            .zip(&names)
            .try_for_each(|(at, name)| sheet.text((row, at), name, CellStyle::Text))?;
        for (at, measure) in (keys.len()..).zip(measures) {
            cell(&mut sheet, (row, at), measure, (measure.value)(&totals))?;
        }
        last = row;
    }
    sortable(sheet, last, keys.len() + measures.len())
}

fn query_sheet(name: &str, answer: &RecordBatch, rows: &[rows::QueryRow]) -> Result<WorkbookSheet> {
    let mut sheet = WorkbookSheet::new(name, &[16], answer.num_columns())?;
    let fields = answer.schema_ref().fields();
    sheet.header(0, fields.iter().map(|field| field.name()))?;
    for (at, field) in fields.iter().enumerate() {
        if *field.data_type() == DataType::Utf8 {
            for (row, text) in (1..).zip(answer.column(at).as_string::<i32>()) {
                sheet.text((row, at), text.unwrap_or_default(), CellStyle::Text)?;
            }
            continue;
        }
        let style =
            if field.data_type().is_integer() { CellStyle::Count } else { CellStyle::Amount };
        for (row, number) in (1..).zip(rows.iter().map(|row| row.number(field.name()))) {
            number.map_or(Ok(()), |number| sheet.number((row, at), number, style))?;
        }
    }
    sortable(sheet, rows.len(), fields.len())
}

/// Keeps the header in view, and gives it the buttons that sort and filter.
fn sortable(mut sheet: WorkbookSheet, rows: usize, columns: usize) -> Result<WorkbookSheet> {
    sheet.worksheet.set_freeze_panes(1, 0)?.autofilter(
        0,
        0,
        rows as u32,
        column_index(columns - 1),
    )?;
    Ok(sheet)
}

fn heading(measure: &Measure) -> String {
    let unit = if measure.needs == StatementSum::TotalWaitS { ", s" } else { "" };
    format!("{}{unit}", measure.heading)
}

fn cell(
    sheet: &mut WorkbookSheet,
    at: (usize, usize),
    measure: &Measure,
    value: Option<f64>,
) -> Result {
    let Some(value) = value else { return Ok(()) };
    match measure.needs {
        _ if measure.is_share => sheet.number(at, value / 100.0, CellStyle::Percent),
        StatementSum::Jobs => sheet.number(at, value, CellStyle::Count),
        StatementSum::Charge => sheet.number(at, value, CellStyle::Charge),
        _ => sheet.number(at, value, CellStyle::Amount),
    }
}
