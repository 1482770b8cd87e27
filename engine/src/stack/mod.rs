//! From what the user wrote to the desired state.

mod desired;
mod export;
mod resolved;

pub use export::{Export, Secrets};

pub use desired::{Desired, Manifests};
pub(crate) use desired::{check_namespace, no_objects};
pub(crate) use resolved::{Resolved, Subject, scale_target};
