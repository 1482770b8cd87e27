/// `place` is the state's file, or its place in the cluster. A state that is refused is left untouched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    #[error("cannot read the state {place}: {cause}")]
    Unreadable { place: String, cause: String },
    #[error("cannot write the state {place}: {cause}")]
    Unwritable { place: String, cause: String },
    #[error("the state {place} is damaged: {cause}")]
    Torn { place: String, cause: String },
    #[error("the state {place} has format version {found}, and this keelson knows only {known}")]
    NewerFormat { place: String, found: u64, known: u64 },
    #[error("the state {place} belongs to the stack `{found}`, not to `{expected}`")]
    OtherStack { place: String, found: String, expected: String },
    #[error("the state {place} belongs to another cluster: {found}, while this is {expected}")]
    OtherCluster { place: String, found: String, expected: String },
    #[error("the state {place} is locked by {holder}")]
    Locked { place: String, holder: String },
    #[error("this run has lost its lock on the state {place}, and has stopped writing: {cause}")]
    LockLost { place: String, cause: String },
    #[error("there is no state at {place}")]
    Missing { place: String },
    #[error("there is another state at {place} already")]
    Occupied { place: String },
}
