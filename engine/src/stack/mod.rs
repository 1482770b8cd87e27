//! From what the user wrote to the desired state.

mod compile;
mod defaults;
mod desired;
mod edit;
mod expr;
mod facts;
mod file;
mod inputs;
mod resolved;
mod sources;

pub use compile::CompileOptions;
pub use defaults::{Preset, read_presets};
pub(crate) use desired::no_objects;
pub use desired::{Desired, Manifests};
pub(crate) use edit::restart_cause;
pub(crate) use facts::{Facts, Search};
pub use file::{Input, InputType, Stack};
pub use inputs::{Assignment, MissingSecrets};
pub(crate) use resolved::Resolved;
pub(crate) use sources::Capabilities;
pub use sources::{FetchOptions, Mirror};
