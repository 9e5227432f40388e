//! What a trial reading of the top of a log shows of how it spells dates and numbers.

use super::rows::Fault;
use super::{DateOrder, DecimalMark, LogError, LogOptions};

/// Evidence for one of two conventions.
pub(super) struct Evidence<T> {
    /// The convention of the first value that can be read in only one way.
    shown: Option<T>,
    /// The line and fault of the first value that can be read in both.
    doubted: Option<(u64, String)>,
}

impl<T> Default for Evidence<T> {
    fn default() -> Self {
        Self { shown: None, doubted: None }
    }
}

impl<T> Evidence<T> {
    pub(super) fn saw(&mut self, convention: T) {
        self.shown.get_or_insert(convention);
    }

    pub(super) fn doubt(&mut self, line: u64, fault: &Fault) {
        self.doubted.get_or_insert_with(|| (line, fault.0.to_string()));
    }

    pub(super) fn is_blank(&self) -> bool {
        self.shown.is_none() && self.doubted.is_none()
    }

    fn is_open(&self) -> bool {
        self.shown.is_none() && self.doubted.is_some()
    }

    fn verdict(self) -> Result<Option<T>, LogError> {
        match (self.shown, self.doubted) {
            (None, Some((line, reason))) => Err(LogError::Ambiguous { line, reason }),
            (shown, _) => Ok(shown),
        }
    }
}

#[derive(Default)]
pub(super) struct Survey {
    pub date_order: Evidence<DateOrder>,
    pub decimal_mark: Evidence<DecimalMark>,
    /// Shown by any time in plain numbers that cannot be a spreadsheet's count of days.
    pub not_serial: Evidence<()>,
    /// Shown by any row of sacct that is not a step.
    pub has_jobs: Evidence<()>,
}

impl Survey {
    /// Whether reading further could settle something.
    pub(super) fn is_open(&self) -> bool {
        self.date_order.is_open()
            || self.decimal_mark.is_open()
            || self.not_serial.is_open()
            || self.has_jobs.is_open()
    }

    /// Fills in the options that the user left open, or says which of them is needed.
    pub(super) fn conclude(self, options: &mut LogOptions) -> Result<(), LogError> {
        options.date_order = options.date_order.or(self.date_order.verdict()?);
        options.decimal_mark = options.decimal_mark.or(self.decimal_mark.verdict()?);
        self.not_serial.verdict().and(self.has_jobs.verdict()).map(drop)
    }
}
