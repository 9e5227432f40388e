//! The decoders and encoders, through their public interface.

mod formats;
mod properties;
mod traps;
mod untidy;
mod writing;

use arrow::array::{Array, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::DataType;
use arrow::util::display::array_value_to_string;

use super::*;
use crate::job::schema;

/// Each fixture holds the same two jobs, and whatever else is awkward in its format.
const FIXTURES: &[(&str, Format)] = &[
    ("sacct.psv", Format::Sacct),
    ("sacct-fixed.txt", Format::Sacct),
    ("sacct.json", Format::SlurmJson),
    ("jobcomp.txt", Format::Jobcomp),
    ("lsb.acct", Format::Lsf),
    ("pbs.log", Format::Pbs),
    ("accounting", Format::GridEngine),
    ("accounting.jsonl", Format::GridEngine),
    ("condor-history", Format::Htcondor),
    ("vovsql.txt", Format::Accelerator),
    ("trace.swf", Format::Swf),
    ("batsim.csv", Format::Batsim),
    ("uberun.txt", Format::Uberun),
    ("hcs.csv", Format::HcsCsv),
    ("jobs.jsonl", Format::Jsonl),
];

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{}/test_files/logs/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

#[derive(Debug, PartialEq)]
struct Log {
    format: Format,
    records: RecordBatch,
    rejects: Vec<Reject>,
    tally: Tally,
}

fn try_read(
    bytes: impl AsRef<[u8]>,
    options: &LogOptions,
    piece_bytes: usize,
) -> Result<Log, LogError> {
    let (decoder, pieces) = open(bytes.as_ref(), options, piece_bytes)?;
    let (mut batches, mut rejects, mut tally) = (Vec::new(), Vec::new(), Tally::default());
    for piece in pieces {
        let decoded = decoder.decode(&piece?);
        batches.push(decoded.records);
        rejects.extend(decoded.rejects);
        tally.merge(&decoded.tally);
    }
    Ok(Log {
        format: decoder.format(),
        records: concat_batches(&schema(), &batches).unwrap(),
        rejects,
        tally,
    })
}

fn read(bytes: impl AsRef<[u8]>) -> Log {
    read_with(bytes, &LogOptions::default())
}

fn read_with(bytes: impl AsRef<[u8]>, options: &LogOptions) -> Log {
    try_read(bytes, options, 1 << 20).unwrap()
}

fn refusal(bytes: impl AsRef<[u8]>) -> LogError {
    try_read(bytes, &LogOptions::default(), 1 << 20).unwrap_err()
}

impl Log {
    /// Each row as the named columns between bars, with times in epoch seconds.
    fn rows(&self, columns: &str) -> Vec<String> {
        let cell = |name, row| {
            let array = self.records.column_by_name(name).unwrap().slice(row, 1);
            let is_time = matches!(array.data_type(), DataType::Timestamp(..));
            let array = if is_time { cast(&array, &DataType::Int64).unwrap() } else { array };
            let text = array_value_to_string(&array, 0).unwrap();
            match text.parse::<f64>() {
                Ok(micros) if is_time => (micros / 1e6).to_string(),
                Ok(real) if array.data_type() == &DataType::Float64 => real.to_string(),
                _ => text,
            }
        };
        let row =
            |row| columns.split(' ').map(|name| cell(name, row)).collect::<Vec<_>>().join("|");
        (0..self.records.num_rows()).map(row).collect()
    }

    fn notes(&self) -> String {
        self.tally.notes().join("\n")
    }
}
