//! Any bytes, in whichever format they seem to be: no panic, the same result however they are cut,
//! and every export of the rows reads back with none rejected.

#![no_main]

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use jobcast_fuzz::job::schema;
use jobcast_fuzz::logs::{Encoder, LogOptions, Machine, Reject, Tally, TextFormat, open};

fn read(
    bytes: &[u8],
    options: &LogOptions,
    piece_bytes: usize,
) -> Option<(RecordBatch, Vec<Reject>, Tally)> {
    let (decoder, pieces) = open(bytes, options, piece_bytes).ok()?;
    let (mut batches, mut rejects, mut tally) = (Vec::new(), Vec::new(), Tally::default());
    for piece in pieces {
        let decoded = decoder.decode(&piece.ok()?);
        batches.push(decoded.records);
        rejects.extend(decoded.rejects);
        tally.merge(&decoded.tally);
    }
    Some((concat_batches(&schema(), &batches).unwrap(), rejects, tally))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut options = LogOptions::default();
    if bytes.len() % 2 == 1 {
        options.timezone = jiff::tz::TimeZone::posix("CST6CDT,M3.1.1/8,M11.1.0").ok();
    }
    let whole = read(bytes, &options, 1 << 20);
    assert_eq!(whole, read(bytes, &options, 1 + bytes.len() / 3));
    if let Some((records, ..)) = whole {
        let format = TextFormat::ALL[bytes.len() % TextFormat::ALL.len()];
        let encoder = Encoder::new(format, 0, &Machine::default());
        let mut text = encoder.header();
        let written = records.num_rows() - encoder.encode(&records, &mut text).rows() as usize;
        let back =
            read(&text, &LogOptions::default(), 1 << 20).map_or(0, |(back, ..)| back.num_rows());
        assert_eq!(back, written, "{}", String::from_utf8_lossy(&text));
    }
});
