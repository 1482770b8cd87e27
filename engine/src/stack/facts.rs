//! What a stack may ask of the cluster while it is compiled. Errors are messages for the user.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Capabilities, LookedUp, Reader};
use crate::manifest::{LeftValue, ObjectId, Release};

pub(crate) struct Search<'a> {
    pub(crate) api_version: &'a str,
    pub(crate) kind: &'a str,
    /// Empty for all. It plays no part for a cluster-scoped kind.
    pub(crate) namespace: &'a str,
    pub(crate) name: Option<&'a str>,
    pub(crate) selector: &'a str,
}

/// What the state says, as far as compiling needs it.
#[derive(Default)]
pub(crate) struct Recorded {
    pub(crate) releases: Vec<Release>,
    pub(crate) objects: BTreeMap<ObjectId, RecordedObject>,
    /// By input, the generated values in Secrets that have left the stack and stayed in the cluster.
    pub(crate) left_values: BTreeMap<String, LeftValue>,
}

pub(crate) struct RecordedObject {
    pub(crate) component: String,
    /// False while its creation is only intended.
    pub(crate) exists: bool,
    /// The digest of what was last sent.
    pub(crate) sent: Option<String>,
    /// The key of each generated input that it holds.
    pub(crate) generated: BTreeMap<String, String>,
}

/// The calls block, so they are made on the compiler's own threads.
pub(crate) trait Facts: Send + Sync {
    /// The address of the API server.
    fn server(&self) -> &str;

    /// The namespace of the kubeconfig context.
    fn namespace(&self) -> &str;

    fn capabilities(&self) -> Result<&Capabilities, String>;

    /// The matching objects. An empty result proves that there are none; a failure to find out is an error.
    fn look_up(&self, search: &Search) -> Result<Vec<Value>, String>;

    /// The same, for a lookup that the user has written. What it finds goes into the manifests.
    fn look_up_for(&self, reader: Reader, search: &Search) -> Result<Vec<Value>, String>;

    /// All that [`Self::look_up_for`] has found so far.
    fn looked_up(&self) -> Vec<LookedUp>;

    /// Some of the stack's own objects, each at the given API version, in few requests. This is no lookup: the plan reads
    /// them again, and reports those that cannot be read, which are `None` here like those that are absent.
    fn observe(&self, wanted: &BTreeMap<ObjectId, &str>) -> Result<Vec<Option<Value>>, String>;

    /// The named schemas of an API version's OpenAPI document. Null if the server gives none.
    fn open_api_schemas(&self, _api_version: &str) -> Result<Value, String> {
        Ok(Value::Null)
    }

    /// A Secret that is gone, as far as the copy has it that an unfinished replacement left.
    fn copy_of(&self, _secret: &ObjectId) -> Result<Option<Value>, String> {
        Ok(None)
    }

    fn recorded(&self) -> Result<&Recorded, String>;

    /// Whether the state has objects of that component.
    fn has_installed(&self, component: &str) -> Result<bool, String> {
        Ok(self.recorded()?.objects.values().any(|object| object.component == component))
    }
}
