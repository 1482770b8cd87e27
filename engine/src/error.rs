use crate::{
    cluster::Failure,
    manifest::{Diagnostics, ObjectId},
    state::StateError,
};

const OUT_OF_DATE: &str = "the plan is out of date; nothing was written:";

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
    #[error("{OUT_OF_DATE}\n  {}", .0.join("\n  "))]
    Stale(Vec<String>),
    /// A saved plan has one digest over all of these objects, so it cannot tell which of them differs.
    #[error(
        "{OUT_OF_DATE}\n  a sensitive value has changed in the sources of {}",
        .0.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")
    )]
    SensitiveValueChanged(Vec<ObjectId>),
}
