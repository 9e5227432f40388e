//! The sheets that say what the costs rest on, and what is missing from them.

use super::Result;
use super::sheet::{Look, Sheet};
use crate::study::{HourlyStats, UnplacedJob};

const WIDTH: u16 = 110;

pub(super) fn config(stats: &HourlyStats) -> Result<Sheet> {
    let mut sheet = Sheet::new("Config", &[34, WIDTH], 2)?;
    let notes =
        stats.notes.iter().enumerate().map(|(at, note)| (if at == 0 { "Notes" } else { "" }, note));
    let settings = stats.settings.iter().map(|(name, value)| (*name, value));
    for (row, (name, value)) in settings.chain(notes).enumerate() {
        sheet.text((row, 0), name, Look::Text)?;
        sheet.text((row, 1), value, Look::Paragraph)?;
        // Not every reader makes a row as high as its wrapped text. 27 lines are Excel's most.
        let lines = value.chars().count().div_ceil(usize::from(WIDTH) - 10).clamp(1, 27);
        sheet.inner.set_row_height(row as u32, 15 * lines as u32)?;
    }
    Ok(sheet)
}

pub(super) fn unplaced(jobs: &[UnplacedJob]) -> Result<Sheet> {
    let mut sheet = Sheet::new("Unplaced", &[24, 14], 6)?;
    sheet.header(0, ["Job id", "Hosts", "Cores", "Memory (GB)", "GPUs", "Core Hours"])?;
    for (row, job) in (1..).zip(jobs) {
        sheet.text((row, 0), job.job_id.as_deref().unwrap_or_default(), Look::Text)?;
        let sizes = [job.hosts.into(), job.cores, job.mem_mib / 1024.0, job.gpus];
        (1..).zip(sizes).try_for_each(|(at, size)| sheet.number((row, at), size, Look::Count))?;
        sheet.number((row, 5), job.core_hours, Look::Amount)?;
    }
    Ok(sheet)
}
