//! Writing batches of the job table in any [`TextFormat`].

use arrow::array::RecordBatch;

use super::columns::ExportColumns;
use super::format::TextFormat;
use super::line::LineWriter;
use super::omitted::Omitted;
use super::{hcs, sacct, swf, table};
use crate::job::{Column, Micros, SECOND};
use crate::logs::machine_size::MachineSize;

/// Writes batches of the job table as text. It keeps no state, so batches may go to any thread.
#[derive(Clone, Debug)]
pub struct Encoder {
    format: TextFormat,
    origin: Micros,
    machine: MachineSize,
}

impl Encoder {
    /// `origin` must be at or before the earliest time. It and `machine` go into an SWF header.
    pub fn new(format: TextFormat, origin: Micros, machine: &MachineSize) -> Self {
        Self {
            format,
            origin: origin.div_euclid(SECOND).saturating_mul(SECOND),
            machine: machine.clone(),
        }
    }

    /// What comes before the first row.
    pub fn header(&self) -> Vec<u8> {
        match self.format {
            TextFormat::Sacct => sacct::HEADER.into(),
            TextFormat::Swf => swf::header(self.origin, &self.machine).into(),
            TextFormat::HcsCsv => hcs::HEADER.into(),
            TextFormat::Csv => table::csv_header().into(),
            TextFormat::Jsonl => Vec::new(),
        }
    }

    /// Appends the rows of `batch` to `out`. Its columns are found by name; an absent one is null.
    pub fn encode(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Omitted {
        let columns = ExportColumns::new(batch, self.format);
        let (line, mut omitted) = (&mut LineWriter(out), Omitted::default());
        for row in (0..batch.num_rows()).map(|index| columns.row(index)) {
            let left_out = omitted.rows();
            let written = match self.format {
                TextFormat::Sacct => sacct::write(row, line, &mut omitted),
                TextFormat::Swf => swf::write(row, self.origin, line, &mut omitted),
                TextFormat::HcsCsv => hcs::write(row, line, &mut omitted),
                TextFormat::Csv => table::write_csv(row, line),
                TextFormat::Jsonl => table::write_json(row, line),
            };
            omitted.incomplete += u64::from(written.is_none());
            if matches!(self.format, TextFormat::Swf | TextFormat::HcsCsv)
                && omitted.rows() == left_out
            {
                omitted.gpus += u64::from(row.real(Column::Gpus) > Some(0.0));
            }
        }
        omitted
    }
}
