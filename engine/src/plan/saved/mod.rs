//! A plan that is applied later. It is made again from the manifests that it holds, and goes ahead only if that gives
//! the same plan on the same objects: so every check and guard holds at the time of the apply.

mod expectation;
mod format;
mod seal;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Action, Plan, PlanOptions, Work, plan, plan_destroy};
use crate::{
    Error,
    cluster::Cluster,
    manifest::{Diagnostic, Diagnostics, ObjectId, Origin, PLAN_KIND as KIND},
    observe::identify,
    stack::Desired,
    state::Store,
};
use expectation::{Expectation, differences};
use format::{Header, Stored};
use seal::Seal;

const FORMAT_VERSION: u64 = 1;

/// It holds no sensitive values.
pub struct SavedPlan(Stored);

impl Plan {
    pub fn save(&self, invocation: Value) -> Result<SavedPlan, Error> {
        if !self.is_sound() {
            return Err(Error::NotApplicable);
        }
        let changed: BTreeSet<_> = self.changes.iter().map(|change| &change.id).collect();
        let objects = self.resolved.objects();
        let needs_tending =
            |work: &Work| matches!(work, Work::Keep { entry: Some(_), .. } | Work::Keep { ready: false, .. });
        let kept =
            objects.iter().zip(&self.steps).filter(|(_, step)| needs_tending(&step.work)).map(|(object, _)| &object.id);
        let gone = self.removals.iter().map(|removal| &removal.id).filter(|id| !changed.contains(id));
        let tended: Vec<_> = kept.chain(gone).cloned().collect();
        let in_play: BTreeSet<_> = changed.iter().copied().chain(&tended).collect();

        let mut desired = self.destroyed.as_ref().unwrap_or(&self.resolved).desired.clone();
        desired.objects.iter_mut().for_each(|object| object.body = object.blanked());
        Ok(SavedPlan(Stored {
            kind: KIND.into(),
            format_version: FORMAT_VERSION,
            invocation,
            cluster: self.state.cluster.clone(),
            state: self.state.version(),
            consent: self.options.consent.clone(),
            destroys: self.destroyed.is_some(),
            partial: self.options.partial,
            changes: self.changes.clone(),
            unchanged: self.unchanged(),
            expectations: Expectation::all(self)?,
            seal: Seal::over(objects.iter().filter(|object| in_play.contains(&object.id)))?,
            tended,
            desired,
        }))
    }
}

impl SavedPlan {
    /// The size beyond which a file should be neither read nor written.
    pub const MAX_BYTES: usize = 1024 * 1024 * 1024;

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec_pretty(&self.0).expect("a plan has only strings as keys");
        bytes.push(b'\n');
        bytes
    }

    /// Whether `bytes` start as a plan file does, whole or not.
    pub fn is_one(bytes: &[u8]) -> bool {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(64)]).replace(char::is_whitespace, "");
        start.contains(&format!("{{\"kind\":\"{KIND}\""))
    }

    /// `name` says where the bytes came from, for errors.
    pub fn decode(bytes: &[u8], name: &str) -> Result<Self, Diagnostics> {
        let refusal = |message: String| Diagnostic::at(&Origin::new(name, 0), message);
        let damaged =
            |cause: String| refusal(format!("this is no plan file, or it is damaged: {cause}")).help("plan again");
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let header: Header = serde_json::from_slice(bytes).map_err(|error| damaged(error.to_string()))?;
        if header.kind == KIND && header.format_version > FORMAT_VERSION {
            let message = format!(
                "the plan has format version {}, and this keelson knows only {FORMAT_VERSION}",
                header.format_version
            );
            return Err(refusal(message).help("use the newer keelson that wrote it").into());
        }
        let saved: Stored = serde_json::from_slice(bytes).map_err(|error| damaged(error.to_string()))?;
        Desired::named(saved.desired.name())?;
        match saved.desired.objects.iter().find(|object| !object.is_what_its_id_says()) {
            Some(object) => Err(damaged(format!("the manifest of {} is not of that object", object.id)).into()),
            None if saved.kind != KIND || saved.format_version == 0 => {
                Err(damaged("its header is wrong".into()).into())
            }
            None => Ok(Self(saved)),
        }
    }

    pub fn stack(&self) -> &str {
        self.0.desired.name()
    }

    pub fn invocation(&self) -> &Value {
        &self.0.invocation
    }

    /// Whether [`Self::resume`] needs the stack's sources.
    pub fn needs_sensitive_values(&self) -> bool {
        self.0.seal.is_some()
    }

    /// The plan, ready to apply, or [`Error::Stale`] with what has moved. Only sensitive values are taken from `sources`;
    /// one that differs is [`Error::SensitiveValueChanged`].
    pub async fn resume(self, cluster: &Cluster, store: &Store, sources: Option<Desired>) -> Result<Plan, Error> {
        let saved = self.0;
        let Stored { mut desired, changes, expectations, .. } = saved;
        let identity = identify(cluster).await?;
        if !identity.is(&saved.cluster) {
            return Err(Error::Stale(vec![format!(
                "it was made for the cluster {}, and this is {identity}",
                saved.cluster
            )]));
        }
        let only: BTreeSet<_> = changes.iter().map(|change| change.id.clone()).chain(saved.tended).collect();
        if let Some(seal) = &saved.seal {
            seal.restore(&mut desired, &only, sources)?;
        }
        let options =
            PlanOptions { consent: saved.consent, partial: saved.partial, only: Some(only), ..PlanOptions::default() };
        let fresh = match saved.destroys {
            true => plan_destroy(cluster, desired, store, &options).await?,
            false => plan(cluster, desired, store, &options).await?,
        };
        let moved = match (saved.state, fresh.state.version()) {
            (then, now) if then == now => {
                // Taking the lock has made the state's Namespace, if the plan was to.
                let made = store.namespace().map(ObjectId::of_namespace);
                let made = made.filter(|id| changes.iter().any(|it| it.id == *id && it.action == Action::Create));
                differences(&changes, &expectations, &fresh, made.as_ref())?
            }
            (Some((lineage, then)), Some((same, now))) if lineage == same => {
                vec![format!("the state has been written since: its serial was {then} and is {now}")]
            }
            (None, _) => vec!["there was no state, and now there is one".into()],
            (_, None) => vec![format!("the state that it was made from is not at {store}")],
            _ => vec![format!("the state at {store} is not the one that it was made from")],
        };
        if moved.is_empty() {
            Ok(Plan { unchanged_when_saved: Some(saved.unchanged), ..fresh })
        } else {
            Err(Error::Stale(moved))
        }
    }
}
