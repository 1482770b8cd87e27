//! Kubernetes objects as users write them: reading, writing, identity, and what is sensitive.

mod diagnostic;
mod id;
mod json;
pub(crate) mod kinds;
mod object;
mod path;

pub use diagnostic::{Diagnostic, Diagnostics, Origin};
pub use id::ObjectId;
pub(crate) use json::Json;
pub use object::Object;
pub(crate) use object::split_api_version;
pub use path::{FieldPath, PathError};
pub(crate) use path::Step;
