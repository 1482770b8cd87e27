use crate::{cluster::Failure, manifest::Diagnostics, state::StateError};

/// Why a run could not start, or could not go on. What concerns single objects is in its plan or report instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Input(#[from] Diagnostics),
    #[error(transparent)]
    Cluster(#[from] Failure),
    #[error(transparent)]
    State(#[from] StateError),
    /// The plan has errors, blocked changes or missing rights.
    #[error("the plan cannot be applied; nothing was written")]
    NotApplicable,
    /// Each entry says what has moved.
    #[error("the plan is out of date; nothing was written:\n  {}", .0.join("\n  "))]
    Stale(Vec<String>),
}
