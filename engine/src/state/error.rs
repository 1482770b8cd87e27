/// `place` is the state's file, or its place in the cluster. A state that is refused is left untouched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    #[error("cannot read the state {place}: {cause}")]
    #[non_exhaustive]
    Unreadable { place: String, cause: String },
    #[error("cannot write the state {place}: {cause}")]
    #[non_exhaustive]
    Unwritable { place: String, cause: String },
    #[error("the state {place} is damaged: {cause}")]
    #[non_exhaustive]
    Torn { place: String, cause: String },
    #[error("the state {place} has format version {found}, and this keelson knows only {known}")]
    #[non_exhaustive]
    NewerFormat { place: String, found: u64, known: u64 },
    #[error("the state {place} belongs to the stack `{found}`, not to `{expected}`")]
    #[non_exhaustive]
    OtherStack { place: String, found: String, expected: String },
    #[error("the state {place} belongs to another cluster: {found}, while this is {expected}")]
    #[non_exhaustive]
    OtherCluster { place: String, found: String, expected: String },
    #[error("the state {place} is locked by {holder}")]
    #[non_exhaustive]
    Locked { place: String, holder: String },
    #[error("this run has lost its lock on the state {place}, and has stopped writing: {cause}")]
    #[non_exhaustive]
    LockLost { place: String, cause: String },
    #[error("there is no state at {place}")]
    #[non_exhaustive]
    Missing { place: String },
    #[error("there is another state at {place} already")]
    #[non_exhaustive]
    Occupied { place: String },
}
