//! Delimited tables of jobs, quoted as in RFC 4180.

use std::borrow::Cow;

use super::plan::{Dialect, Plan};
use super::row::Draft;
use crate::logs::decoder::{Boundary, Context, Reader};
use crate::logs::detect::{Claim, Found, Head, Header};
use crate::logs::rows::{Fault, Rows};
use crate::logs::split::{self, Splitter, is_aside, trim, undouble, unquote};
use crate::logs::{Format, LogError};

struct Csv {
    plan: Plan,
    delimiter: String,
    /// The header, without the nameless columns that a spreadsheet leaves at its end.
    names: Vec<String>,
}

fn format_of(plan: &Plan) -> Format {
    match plan.dialect {
        Dialect::Hcs => Format::HcsCsv,
        Dialect::Batsim => Format::Batsim,
        Dialect::Own | Dialect::Other => Format::Csv,
    }
}

fn allowed(head: &Head<'_>) -> bool {
    [Format::Csv, Format::HcsCsv, Format::Batsim].into_iter().any(|format| head.allows(format))
}

pub(in crate::logs) fn claim_header(head: &Head<'_>, header: &Header<'_>) -> Claim {
    let plan = Plan::new(&header.names, head.options);
    let vouched = head.options.map.is_some() || head.options.format.is_some();
    if !allowed(head) || plan.lacking().is_some() || !(vouched || plan.is_of_jobs()) {
        return Ok(None);
    }
    let format = format_of(&plan);
    plan.check(&header.names, head.options, format)?;
    let named = header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let (delimiter, names) = (header.delimiter.clone(), header.names[..named].to_vec());
    Ok(Some(Found::new(format, Csv { plan, delimiter, names })))
}

/// Says what a table lacks that is plainly one of jobs, and that no format could read.
pub(in crate::logs) fn claim_incomplete(head: &Head<'_>) -> Claim {
    let plans = head
        .headers()
        .filter(|header| head.has_rows_for(header))
        .map(|header| (Plan::new(&header.names, head.options), header));
    let Some((plan, header)) =
        plans.min_by_key(|(plan, _)| usize::MAX - plan.bindings.len()).filter(|_| allowed(head))
    else {
        return Ok(None);
    };
    let has = |name| header.names.iter().any(|known| split::normalize(known) == name);
    if has("jobid") && (has("reason") || has("nodelistreason") || has("st")) {
        return Err(LogError::not_a_log(
            "the output of squeue, which has no finished jobs; dump sacct instead",
        ));
    }
    if plan.was_meant(head.options) && header.names.len() > 1 {
        plan.check(&header.names, head.options, format_of(&plan))?;
    }
    Ok(None)
}

impl Reader for Csv {
    fn read(&self, text: &str, _: Context, rows: &mut Rows<'_>) {
        let mut splitter = Splitter::quoted(text, &self.delimiter);
        let (mut cells, mut scratch) = (Vec::new(), String::new());
        while let Some(record) = splitter.next(&mut cells) {
            rows.begin(record);
            let mut doubled = false;
            if splitter.had_quotes {
                for cell in &mut cells {
                    *cell = unquote(trim(cell)).unwrap_or(cell);
                    doubled |= cell.as_bytes().contains(&b'"');
                }
            }
            let read = if doubled {
                let cells: Vec<Cow<'_, str>> = cells.iter().map(|cell| undouble(cell)).collect();
                self.read_row(
                    &cells.iter().map(|cell| &**cell).collect::<Vec<_>>(),
                    &mut scratch,
                    rows,
                )
            } else {
                self.read_row(&cells, &mut scratch, rows)
            };
            if let Err(fault) = read
                && !is_aside(record)
                && !self.is_header(&cells)
            {
                rows.reject(fault.unless_header(&cells, &self.names));
            }
        }
    }

    fn boundary(&self, bytes: &[u8], _: Context) -> Boundary {
        Ok(split::last_unquoted_line_end(bytes, &self.delimiter))
    }
}

impl Csv {
    fn read_row(
        &self,
        cells: &[&str],
        scratch: &mut String,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
        let blank = |cells: &[&str]| cells.iter().all(|cell| trim(cell).is_empty());
        if blank(cells) {
            return Ok(());
        }
        if !cells.get(self.names.len()..).is_some_and(blank) {
            return Err(Fault::new(format!(
                "{} fields where the header has {}",
                cells.len(),
                self.names.len()
            )));
        }
        let mut draft = Draft::default();
        for column in &self.plan.bindings {
            let cell = cells.get(column.index).copied().unwrap_or_default();
            draft.set_text(column, cell, rows)?;
        }
        draft.finish(&self.plan, scratch, rows)
    }

    /// Files that were joined end to end repeat their header.
    fn is_header(&self, cells: &[&str]) -> bool {
        cells.len() >= self.names.len()
            && self.names.iter().zip(cells).all(|(name, cell)| name == trim(cell))
    }
}
