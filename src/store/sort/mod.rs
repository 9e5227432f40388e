//! Puts any number of rows in the store's order, in bounded memory.
//!
//! Each decoding thread sorts what it has gathered into a run, and cuts the run into small blocks,
//! which spill once memory is full. The blocks' first keys then divide time into periods of about
//! one part each. A period needs only the blocks that reach into it, so periods are merged
//! independently: there is no single merging thread to wait for.

mod block;
mod gather;
mod merge;
mod order;

use std::sync::atomic::AtomicUsize;

pub(super) use block::{Block, Run, RunWriter};
pub(super) use merge::{Period, lengthen, plan};
pub(super) use order::{Key, Place, Rows};

use super::Context;

/// The most rows in a part. A night's ingest rewrites whole parts, so they are kept small.
const PART_ROWS: usize = 128 << 10;

/// The sizes that keep a sort within its memory.
pub(super) struct Budget {
    /// Text that a thread decodes at a time.
    pub piece_bytes: usize,
    pub decoders: usize,
    pub mergers: usize,
    /// Rows that a thread gathers before it sorts them.
    run_bytes: usize,
    pub part_rows: usize,
    part_bytes: usize,
    /// What may still stay in memory. Blocks past it spill.
    resident: AtomicUsize,
}

impl Budget {
    /// Blocks in a part's worth of rows.
    const BLOCKS_IN_PART: usize = 32;
    /// The most blocks that may straddle the border of a period, each of which is read twice.
    const FAN_IN: usize = 64;

    pub(super) fn new(context: &Context) -> Self {
        const MIB: usize = 1 << 20;
        let limit = context.memory_limit;
        let decoders = context.workers(12 * MIB);
        let part_bytes = (limit / 24).clamp(MIB, 64 * MIB);
        // Sorting a run holds it twice, beside the text in hand and its rows. Longer runs
        // than this are slower, since they outgrow the processor's cache.
        let run_bytes = (limit / 8 / decoders).clamp(MIB, 24 * MIB);
        Self {
            piece_bytes: (run_bytes / 4).min(2 * MIB),
            decoders,
            mergers: context.workers(3 * part_bytes),
            run_bytes,
            part_rows: PART_ROWS,
            part_bytes,
            resident: AtomicUsize::new(limit / 8),
        }
    }

    /// How many rows of `row_bytes` each make a part.
    fn rows_in_part(&self, row_bytes: usize) -> usize {
        (self.part_bytes / row_bytes.max(1)).clamp(1, self.part_rows)
    }

    /// The share of a part that these rows fill.
    fn weight(&self, rows: usize, bytes: usize) -> f64 {
        (rows as f64 / self.part_rows as f64).max(bytes as f64 / self.part_bytes as f64)
    }
}
