//! Prints the notes and warnings of one replay.

use jobcast::report::Describe;
use jobcast::study::{Fidelity, ReplayReport};

use super::hints;
use crate::cli::App;

/// How far to trust the replay. This is printed before any other note.
pub fn print_fidelity(app: &App, report: &ReplayReport) {
    print_with_causes(app, report.fidelity.describe(), &report.fidelity);
}

/// Prints `text`, which describes `fidelity`, and then each likely cause on a line of its own.
pub(super) fn print_with_causes(app: &App, text: String, fidelity: &Fidelity) {
    let text = hints::with_causes(text, fidelity.likely_causes().iter());
    if fidelity.is_warning() { app.warn(text) } else { app.note(text) }
}

/// What the replay assumed, and the jobs that it could not run.
pub fn print_assumptions(app: &App, report: &ReplayReport) {
    report.assumptions().iter().for_each(|assumption| app.note(hints::sentence(assumption)));
    report.rejections().iter().for_each(|rejection| app.warn(rejection.describe()));
    if report.reused {
        app.note("nothing has changed since the last replay, whose result was kept");
    }
}
