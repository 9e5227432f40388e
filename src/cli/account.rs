//! Tells the user what an ingest understood, assumed and left out.

use jiff::tz::TimeZone;
use jobcast::store::{IngestReport, Selection, Store};

use super::units::{count, instant};
use super::{App, Result};

/// Skipped files that are named one by one.
const SKIPPED_SHOWN: usize = 5;

/// The whole account, for commands whose job it is to ingest.
pub fn tell(app: &App, report: &IngestReport, store: &Store, zone: Option<&TimeZone>) {
    if report.extended {
        app.note(format!(
            "extended the store {}, which now holds {}: {} read, {} unchanged; {} written, {} kept",
            store.location(),
            count(store.counts().total(), "record"),
            count(report.files, "file"),
            report.unchanged,
            count(report.parts_written, "part"),
            report.parts_kept,
        ));
    }
    if report.files > 0 {
        let formats = report
            .formats
            .iter()
            .map(|(name, &files)| format!("{} as {name}", count(files, "file")));
        let span = report.span.map(|(first, last)| {
            format!(", from {} to {}", instant(first, zone), instant(last, zone))
        });
        app.note(format!(
            "read {}{}",
            formats.collect::<Vec<_>>().join(" and "),
            span.unwrap_or_default()
        ));
    }
    if report.superseded > 0 {
        app.note(format!(
            "{} of the store gave way to later word",
            count(report.superseded, "live job")
        ));
    }
    caveats(app, report);
    report.advice().for_each(|advice| app.note(advice));
}

/// Whatever was assumed, repaired, skipped or not understood.
pub fn caveats(app: &App, report: &IngestReport) {
    report.skipped.iter().take(SKIPPED_SHOWN).for_each(|file| app.note(format!("skipped {file}")));
    if let Some(more @ 1..) = report.skipped.len().checked_sub(SKIPPED_SHOWN) {
        app.note(format!("skipped {}", count(more as u64, "more file")));
    }
    report.tally.notes().into_iter().for_each(|note| app.note(note));
    if report.duplicates > 0 {
        app.note(format!(
            "{} repeated a job that is counted already",
            count(report.duplicates, "record")
        ));
    }
    left_out(app, report.outside, report.filtered);
    report.first_rejects.iter().for_each(|reject| app.warn(reject));
    if report.rejected > 0 {
        let rejected = count(report.rejected, "record");
        app.warn(format!(
            "{rejected} could not be read; the table `rejects` has the text and reason of each"
        ));
    }
}

/// How many rows of `store` the window and the filter leave out.
pub fn selection(app: &App, store: &Store, selection: &Selection) -> Result {
    let (outside, filtered) = store.left_out(&app.context, selection)?;
    left_out(app, outside, filtered);
    Ok(())
}

fn left_out(app: &App, outside: u64, filtered: u64) {
    if outside > 0 {
        app.note(format!("{} fell outside the period of --from and --to", count(outside, "job")));
    }
    if filtered > 0 {
        app.note(format!("--where left out {}", count(filtered, "job")));
    }
}
