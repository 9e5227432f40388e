//! What can be wrong with a cluster, or with what is asked of it.

use std::fmt;

/// A cluster that cannot be read, or shaped as asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ClusterError {
    #[error("{place}{problem}")]
    File { place: Place, problem: String },
    #[error("the cluster has no nodes of the kind {kind:?}; its kinds are {}", kinds.join(", "))]
    UnknownKind { kind: String, kinds: Vec<String> },
    #[error("a cluster can have at most {} nodes", super::Cluster::MAX_NODES)]
    TooManyNodes,
    #[error("the included node {name} cannot be used: {reason}")]
    Included { name: String, reason: String },
    #[error("{included} nodes are included in every chunk, so a chunk must be larger than {size}")]
    ChunkTooSmall { included: usize, size: usize },
    #[error("the chunks would hold more than {limit} nodes between them; include fewer in each")]
    ChunksTooLarge { limit: usize },
    #[error("{usable} nodes are usable, and it takes at least {needed}{left_out}")]
    TooFewNodes { usable: usize, needed: usize, left_out: String },
    #[error("{0}")]
    Request(String),
}

/// Where in a cluster's files something is written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file, if the text came with a name.
    pub file: Option<std::sync::Arc<str>>,
    /// The line, from 1, unless the fault is the whole file's.
    pub line: Option<usize>,
}

impl Place {
    pub(super) fn at(&self, line: usize) -> Self {
        Self { file: self.file.clone(), line: Some(line) }
    }

    pub(super) fn error(&self, problem: impl ToString) -> ClusterError {
        ClusterError::File { place: self.clone(), problem: problem.to_string() }
    }
}

/// The start of a message: `site.toml, line 3: `.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}, line {line}: "),
            (Some(file), None) => write!(f, "{file}: "),
            (None, Some(line)) => write!(f, "line {line}: "),
            (None, None) => Ok(()),
        }
    }
}
