//! Writing the job table as text that [`open`](super::open) reads back.

mod cells;
mod hcs;
mod sacct;
mod swf;
mod table;
mod view;

use arrow::array::RecordBatch;

use self::cells::Line;
pub(super) use self::cells::is_formula;
use self::view::View;
use super::Machine;
use super::options::choices;
use crate::job::{Micros, SECOND};

choices! {
    /// A format that can be written.
    TextFormat {
        /// What `sacct --parsable2` prints, with a header and in UTC.
        Sacct = "sacct",
        /// The Standard Workload Format. It holds no live jobs, and numbers in place of names.
        Swf = "swf",
        /// The job CSV of the HPC Cost Simulator. It holds only jobs that ran.
        HcsCsv = "hcs-csv",
        /// Every column of the job table, as CSV.
        Csv = "csv",
        /// Every column of the job table, as one JSON object a line.
        Jsonl = "jsonl",
    }
}

/// What a format could not hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Omitted {
    /// Jobs left out because they never started.
    pub never_started: u64,
    /// Jobs left out because they had not ended.
    pub live: u64,
    /// Jobs left out because they lack a value that the format needs.
    pub incomplete: u64,
    /// Values in which a character that the format cannot escape became `_`.
    pub altered: u64,
}

impl Omitted {
    /// How many rows were left out.
    pub fn rows(&self) -> u64 {
        self.never_started + self.live + self.incomplete
    }

    /// Adds the counts of another batch.
    pub fn merge(&mut self, other: &Self) {
        self.never_started += other.never_started;
        self.live += other.live;
        self.incomplete += other.incomplete;
        self.altered += other.altered;
    }

    /// One sentence for each count that is not zero.
    pub fn notes(&self) -> Vec<String> {
        [
            (
                self.never_started,
                "Jobs that never started were left out, since the format would show them as run",
            ),
            (self.live, "Jobs that had not ended were left out, since the format cannot hold them"),
            (
                self.incomplete,
                "Jobs that lack the times or cores which the format needs were left out",
            ),
            (self.altered, "Characters that the format cannot escape became underscores"),
        ]
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, sentence)| format!("{sentence} ({count})."))
        .collect()
    }
}

/// Writes batches of the job table as text. It keeps no state, so batches may go to any thread.
#[derive(Clone, Debug)]
pub struct Encoder {
    format: TextFormat,
    origin: Micros,
    machine: Machine,
}

impl Encoder {
    /// `origin` must be at or before the earliest time. It and `machine` go into an SWF header.
    pub fn new(format: TextFormat, origin: Micros, machine: &Machine) -> Self {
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
        let view = View::new(batch);
        let (line, mut omitted) = (&mut Line(out), Omitted::default());
        for row in (0..batch.num_rows()).map(|index| view.row(index)) {
            let written = match self.format {
                TextFormat::Sacct => sacct::write(row, line, &mut omitted),
                TextFormat::Swf => swf::write(row, self.origin, line, &mut omitted),
                TextFormat::HcsCsv => hcs::write(row, line, &mut omitted),
                TextFormat::Csv => table::write_csv(row, line),
                TextFormat::Jsonl => table::write_json(row, line),
            };
            omitted.incomplete += u64::from(written.is_none());
        }
        omitted
    }
}
