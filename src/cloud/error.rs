//! What can be wrong with prices, or with the choices made among them.

/// A price table or a configuration that cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum CloudError {
    #[error("{file}: {why}")]
    File { file: String, why: String },
    #[error("{table} has no prices for the region {region:?}; it has {known}")]
    Region { table: String, region: String, known: String },
    #[error("{table} has no instance type in {region} that {wanted}")]
    NoCandidates { table: String, region: String, wanted: String },
    #[error("{pattern:?} is not a usable regular expression: {why}")]
    Pattern { pattern: String, why: String },
    #[error("{0}")]
    Setting(String),
    #[error("{what} is past the limit of {limit}")]
    Limit { what: String, limit: &'static str },
}

impl CloudError {
    pub(super) fn in_file(file: &str, why: impl ToString) -> Self {
        Self::File { file: file.to_owned(), why: why.to_string().trim_end().to_owned() }
    }
}
