//! Kubernetes objects as users write them: reading, writing, identity, and what is sensitive.

mod delete_hooks;
mod diagnostic;
mod files;
mod generated;
mod id;
mod index;
mod json;
mod late;

pub(crate) mod limits;
pub(crate) mod names;
mod normalize;
mod object;
mod output;
mod path;
mod pod_settings;
mod policy;
mod release;
mod roll;
mod selector;
mod shape;
mod text;

pub(crate) use delete_hooks::{DeleteHooks, SensitiveCopy};
pub use diagnostic::{Condition, Diagnostic, Diagnostics, Origin};
pub(crate) use files::{manifest_files, read_bytes, read_contents, read_files, read_values};
pub(crate) use generated::{Generated, LeftValue};
pub use id::ObjectId;
pub(crate) use index::{ObjectIndex, PerObject};
pub(crate) use json::{Json, merge_maps, scalars};
pub(crate) use late::{KNOWN_AFTER_APPLY, Late, Provider, unmask_placeholders};
pub use limits::MAX_FILE_BYTES;
pub(crate) use object::{Object, split_api_version};
pub(crate) use output::{Holder, StoredOutput, StoredOutputs};
pub(crate) use path::Segment;
pub use path::{FieldPath, PathError};
pub(crate) use pod_settings::PodSettings;
pub(crate) use policy::{
    Dependency, Dialect, HELM_HOOK, Hook, HookEvent, Phase, Policy, ReadyExpressions, ReadyRule, RemovalCause, Replace,
    Role, Side, Update, Wait, is_hook, is_keep_key, keep_marker, suspension_marker,
};
pub(crate) use release::{ChartVersion, FromChart, KeptChecksums, Occasion, Progress, Release, ReleaseId, Rendered};
pub(crate) use roll::Roll;
pub use selector::ObjectSelector;
pub(crate) use shape::PLAN_KIND;
pub(crate) use shape::objects_of;
pub use text::to_yaml;
pub(crate) use text::{EditError, EditableFile, Lines, decode_file, parse_located_documents, read_values_leniently};
