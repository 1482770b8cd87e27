use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::{Object, ObjectId};
use crate::kinds;

/// The generated values whose only copy a Secret is. It has the names of inputs, and nothing of their values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Generated {
    /// The key in the Secret of each input.
    pub(crate) keys: BTreeMap<String, String>,
    /// It has a value that a chart drew at random, or, after a recovery, one that may have been generated.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) drawn: bool,
    /// The PersistentVolumeClaims of the workloads that use them. A trailing `*` stands for a pod's number.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) claims: BTreeSet<String>,
}

/// A generated value in a Secret that has left the stack and stayed in the cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeftValue {
    pub(crate) secret: ObjectId,
    pub(crate) key: String,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) claims: BTreeSet<String>,
}

impl Generated {
    pub(crate) fn is_empty(&self) -> bool {
        self.keys.is_empty() && !self.drawn
    }

    /// Marks as drawn each chosen Secret that a workload with claims uses. A certificate does not unlock data.
    pub(crate) fn mark_drawn(objects: &mut [Object], is_chosen: impl Fn(&Object) -> bool) {
        let is_chosen = |it: &Object| it.id.is_secret() && it.body["type"] != "kubernetes.io/tls" && is_chosen(it);
        if !objects.iter().any(is_chosen) {
            return;
        }
        // By name, since objects may not have their namespace yet.
        let mut claims: HashMap<String, BTreeSet<String>> = HashMap::new();
        for user in objects.iter() {
            for secret in kinds::configuration_of(user).filter(ObjectId::is_secret) {
                claims.entry(secret.name).or_default().extend(kinds::mounted_claims(user));
            }
        }
        for secret in objects.iter_mut().filter(|it| is_chosen(it)) {
            if let Some(claims) = claims.get(&secret.id.name).filter(|it| !it.is_empty()) {
                secret.generated.drawn = true;
                secret.generated.claims.extend(claims.iter().cloned());
            }
        }
    }

    /// Whether the data in the claim of that name may be of no use without these values.
    pub(crate) fn unlocks(&self, claim: &str) -> bool {
        let stem = claim.trim_end_matches(|c: char| c.is_ascii_digit());
        self.claims.contains(claim) || (stem != claim && self.claims.contains(&format!("{stem}*")))
    }
}
