//! From what the user wrote to the desired state.

mod compile;
mod defaults;
mod desired;
mod edit;
mod export;
mod expr;
mod facts;
mod file;
mod inputs;
mod outline;
mod rehearsal;
mod resolved;
mod sources;

pub use compile::CompileOptions;
pub use defaults::{Preset, read_presets};
pub use desired::{Condition, Desired, Manifests};
pub(crate) use desired::{check_namespace, no_objects};
pub(crate) use edit::restart_cause;
pub use export::{Export, Secrets};
pub(crate) use facts::{Facts, Search};
pub use file::{Input, InputType, Stack};
pub use inputs::{Assignment, MissingSecrets};
pub use outline::{Outline, OutlineEdge, OutlineNode};
pub(crate) use outline::{unknown_component, unknown_object};
pub(crate) use resolved::{Resolved, Subject, scale_target};
pub(crate) use sources::Capabilities;
pub use sources::{FetchOptions, Mirror};
