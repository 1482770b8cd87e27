//! A plan that is applied later. It is made again from the manifests that it holds, and goes ahead only if that does
//! nothing but what was shown: so every check and guard holds at the time of the apply.

mod breach;
mod expectation;
mod format;
mod late;
mod lookups;
mod seal;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::Value;

use super::{
    Action, Check, Coverage, Goal, Known, Plan, PlanOptions, PlanView, Work,
    passes::{destroy_within, plan_within},
    view::{self, Shown},
};
use crate::{
    Error,
    cluster::Cluster,
    manifest::{Diagnostic, Diagnostics, KNOWN_AFTER_APPLY, Object, ObjectId, Origin, PLAN_KIND as KIND},
    observe::identify,
    policy::{Declared, Policies},
    stack::{Desired, Parameters, Source},
    state::Store,
};
use breach::{Breach, breaches, by_id};
use expectation::{Expectation, state_difference};
use format::{Header, Stored};
use seal::Seal;

/// Version 2 adds placeholders, which an older keelson would send to the cluster. A plan without any is of version 1.
const FORMAT_VERSION: u64 = 2;
/// Long enough for a timestamp to differ between two dry runs.
const CLOCK_TICK: Duration = Duration::from_millis(1100);

/// The stack, compiled once more. It is awaited only if it is needed. `None` if its files are not at hand.
pub(crate) trait Sources: Future<Output = Result<Option<Desired>, Diagnostics>> {}
impl<F: Future<Output = Result<Option<Desired>, Diagnostics>>> Sources for F {}

/// It holds no sensitive values.
pub struct SavedPlan(Stored);

impl Plan {
    /// Whether `text` would give a sensitive value away, so that it must not be part of an `invocation`.
    pub fn is_sensitive(&self, text: &str) -> bool {
        self.scrubber.is_surely_in(text)
    }

    pub fn save(&self, invocation: Value) -> Result<SavedPlan, Error> {
        let mut saved = self.stored()?;
        let covered = saved.covered();
        let seal = Seal::over(self.resolved.objects().iter().filter(|object| covered.contains(&object.id)))?;
        if saved.omits_lookups || !saved.desired.lookups.is_empty() {
            saved.lookup_seal = saved.seal_for_lookups()?;
        }
        saved.late_seal = saved.has_unknowns().then(|| saved.seal_of(&saved.desired.late));
        saved.desired.objects.iter_mut().for_each(|object| object.body = object.blanked());
        saved.desired.pedigree.commit = saved.desired.pedigree.commit();
        saved.desired.keep_only_stored_outputs();
        Ok(SavedPlan(Stored { invocation, seal, shown: Some(Shown::of(self).into()), ..saved }))
    }

    /// Still has the sensitive values.
    fn stored(&self) -> Result<Stored, Error> {
        if !self.is_sound() {
            return Err(Error::NotApplicable);
        }
        let changed: BTreeSet<_> = self.changes.iter().map(|change| &change.id).collect();
        let objects = self.resolved.objects();
        let needs_tending = |object: &Object, work: &Work| match work {
            Work::Keep { entry: Some(_), .. } | Work::Keep { ready: false, .. } => true,
            // The state has to learn which settings were held back.
            Work::Keep { .. } => !object.pod_settings.are_given(),
            _ => false,
        };
        let kept =
            objects.iter().zip(&self.steps).filter(|(it, step)| needs_tending(it, &step.work)).map(|it| &it.0.id);
        let gone = self.removals.iter().map(|removal| &removal.id).filter(|id| !changed.contains(id));
        let tended: Vec<_> = kept.chain(gone).chain(self.delete_hooks.ids()).cloned().collect();
        let mut desired = self.goal.files(&self.resolved).desired.clone();
        let omits_lookups = lookups::omit_sensitive(&mut desired.lookups, &self.scrubber);
        Ok(Stored {
            kind: KIND.into(),
            format_version: if self.unknowns().is_empty() { 1 } else { FORMAT_VERSION },
            invocation: Value::Null,
            cluster: self.state.cluster.clone(),
            state: self.state.version(),
            consent: self.options.consent.clone(),
            policies: self.policies().clone(),
            validation: self.options.validation,
            destroys: matches!(self.goal, Goal::Destroy { .. }),
            partial: self.is_partial(),
            changes: self.changes.clone(),
            unchanged: self.unchanged(),
            shown: None,
            expectations: Expectation::all(self)?,
            seal: None,
            lookup_seal: None,
            late_seal: None,
            omits_lookups,
            tended,
            desired,
        })
    }
}

/// Makes `plan` again, after time has passed. It is [`Error::Stale`] if that would do something else than `plan` shows.
pub(crate) async fn recheck(
    plan: Plan,
    cluster: &Cluster,
    store: &Store,
    sources: impl Sources,
) -> Result<Plan, Error> {
    let mut stored = plan.stored()?;
    drop(plan);
    stored.check_cluster(cluster).await?;
    let moved = stored.moved_lookups(cluster).await?;
    if !moved.is_empty() {
        stored.lookup_seal = stored.seal_for_lookups()?;
        stored.check_lookups(moved, sources.await, cluster, store).await?;
    }
    stored.plan_again(cluster, store).await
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
        let start = crate::host::decode_start(bytes, 64).replace(char::is_whitespace, "");
        start.contains(&format!("{{\"kind\":\"{KIND}\""))
    }

    /// `name` says where the bytes came from, for errors.
    pub fn decode(bytes: &[u8], name: &str) -> Result<Self, Diagnostics> {
        let refusal = |message: String| Diagnostic::at(&Origin::new(name, 0), message);
        let damaged =
            |cause: String| refusal(format!("this is no plan file, or it is damaged: {cause}")).help("plan again");
        let text = crate::host::decode(bytes).map_err(|error| damaged(error.to_string()))?;
        let header: Header = serde_json::from_str(&text).map_err(|error| damaged(error.to_string()))?;
        if header.kind == KIND && header.format_version > FORMAT_VERSION {
            let message = format!(
                "the plan has format version {}, and this keelson knows only {FORMAT_VERSION}",
                header.format_version
            );
            return Err(refusal(message).help("use the newer keelson that wrote it").into());
        }
        let mut saved: Stored = serde_json::from_str(&text).map_err(|error| damaged(error.to_string()))?;
        saved.desired.keep_only_stored_outputs();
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

    /// The plan as it was shown when it was made. It needs neither a cluster nor the files.
    pub fn view(&self) -> PlanView<'_> {
        let Stored { desired, shown, .. } = &self.0;
        let mut changes = self.0.changes.clone();
        let fields = changes.iter_mut().flat_map(|change| &mut change.fields);
        for field in fields.filter(|field| field.after.as_ref().is_some_and(|it| it == KNOWN_AFTER_APPLY)) {
            field.known = Known::AfterApply;
        }
        let objects = desired.objects.iter().map(|object| (&object.id, object)).collect();
        PlanView {
            stack: self.stack(),
            server: &self.0.cluster.server,
            changes: changes.into(),
            unchanged: self.0.unchanged,
            is_resumed: true,
            destroys: self.0.destroys,
            restores: self.restores(),
            holes: &desired.pedigree.holes,
            conditions: &desired.conditions,
            errors: &[],
            remarks: shown.as_ref().map(|shown| shown.remarks.clone()).unwrap_or_default(),
            source: view::Source::Saved { objects, shown: shown.as_deref() },
        }
    }

    /// Holds it against more policies than it was made with, and waives more.
    pub fn with_policies(mut self, policies: &Policies, waive: &[String]) -> Self {
        self.0.policies.extend(policies);
        self.0.consent.waive.extend_from_slice(waive);
        self
    }

    pub(crate) fn parameters(&self) -> &Parameters {
        &self.0.desired.parameters
    }

    pub(crate) fn neighbours(&self) -> &std::sync::Arc<crate::stack::Neighbours> {
        &self.0.desired.neighbours
    }

    /// The revision that it goes back to, if it is a rollback. Its sensitive values then come from the cluster.
    pub fn restores(&self) -> Option<u64> {
        self.0.desired.pedigree.restores
    }

    pub fn invocation(&self) -> &Value {
        &self.0.invocation
    }

    /// Whether [`Self::resume`] needs the stack's sources for sensitive values.
    pub fn needs_sensitive_values(&self) -> bool {
        self.0.seal.is_some() && self.restores().is_none()
    }

    /// Whether it needs them for those, or to fill in values that are known only after apply. Only an
    /// [`Instance`](crate::instance::Instance) can do the latter.
    pub fn needs_sources(&self) -> bool {
        self.needs_sensitive_values() || self.0.has_unknowns()
    }

    /// What its sources have to be compiled without.
    pub(crate) fn unknown_sources(&self) -> BTreeMap<String, Source> {
        self.0.desired.late.sources.clone()
    }

    /// The plan, ready to apply, or [`Error::Stale`] with what has moved. Only sensitive values are taken from `sources`;
    /// one that differs is [`Error::SensitiveValueChanged`]. If a looked-up object has changed, `sources` also shows
    /// whether that matters, and without them it does.
    pub async fn resume(self, cluster: &Cluster, store: &Store, sources: Option<Desired>) -> Result<Plan, Error> {
        self.resume_from(cluster, store, async { Ok(sources) }).await
    }

    pub(crate) async fn resume_from(
        self,
        cluster: &Cluster,
        store: &Store,
        sources: impl Sources,
    ) -> Result<Plan, Error> {
        let mut saved = self.0;
        saved.check_cluster(cluster).await?;
        if saved.changes.is_empty() && saved.is_overtaken(store).await? {
            return Box::pin(saved.into_idle_plan(cluster, store)).await;
        }
        let moved = saved.moved_lookups(cluster).await?;
        let sources =
            if saved.seal.is_some() || saved.has_unknowns() || !moved.is_empty() { sources.await } else { Ok(None) };
        if !moved.is_empty() {
            Box::pin(saved.check_lookups(moved, sources.clone(), cluster, store)).await?;
        }
        let covered = saved.covered();
        let late_sources = saved.has_unknowns().then(|| sources.clone());
        if let Some(seal) = &saved.seal {
            seal.restore(&mut saved.desired, &covered, sources.map_err(Error::SensitiveSources)?)?;
        }
        let late_sources = match late_sources.map(|sources| saved.take_recipe(sources?)).transpose() {
            // An apply since then makes generated values known, which looks like a change to the files.
            Err(Error::Stale(reasons)) => {
                let now = Box::pin(store.read()).await?.and_then(|state| state.version());
                return Err(Error::Stale(state_difference(saved.state, now, store).map_or(reasons, |it| vec![it])));
            }
            taken => taken?,
        };
        late::unless_departed(Box::pin(saved.plan_again(cluster, store)).await?, late_sources)
    }
}

impl Stored {
    fn covered(&self) -> BTreeSet<ObjectId> {
        self.changes.iter().map(|change| &change.id).chain(&self.tended).cloned().collect()
    }

    async fn check_cluster(&self, cluster: &Cluster) -> Result<(), Error> {
        let identity = identify(cluster).await?;
        if identity.is(&self.cluster) {
            return Ok(());
        }
        Err(Error::Stale(vec![format!("it was made for the cluster {}, and this is {identity}", self.cluster)]))
    }

    /// Whether another run has written the plan's state since.
    async fn is_overtaken(&self, store: &Store) -> Result<bool, Error> {
        let now = store.read().await?.and_then(|state| state.version());
        Ok(match (&self.state, now) {
            (Some((lineage, then)), Some((same, now))) => *lineage == same && *then != now,
            (then, now) => then.is_none() && now.is_some(),
        })
    }

    /// A plan without changes stays true whatever has been applied since. But what it would record is out of date.
    async fn into_idle_plan(mut self, cluster: &Cluster, store: &Store) -> Result<Plan, Error> {
        self.tended.clear();
        let desired = self.take_desired()?;
        let mut idle = self.plan(desired, cluster, store).await?;
        if let Coverage::Resumed { partial, .. } = &mut idle.coverage {
            *partial = true;
        }
        Ok(idle)
    }

    fn take_desired(&mut self) -> Result<Desired, Diagnostics> {
        let nothing = Desired::named(self.desired.name())?;
        Ok(std::mem::replace(&mut self.desired, nothing))
    }

    async fn plan(&self, desired: Desired, cluster: &Cluster, store: &Store) -> Result<Plan, Error> {
        let Self { validation, partial, unchanged, .. } = *self;
        let changed = self.changes.iter().map(|change| change.id.clone()).collect();
        let coverage = Coverage::Resumed { ids: self.covered(), changed, validation, partial, unchanged };
        let options = PlanOptions { consent: self.consent.clone(), ..PlanOptions::default() };
        let desired = Desired { policies: Declared::Exactly(self.policies.clone()), ..desired };
        match self.destroys {
            true => Box::pin(destroy_within(cluster, desired, store, &options, coverage)).await,
            false => Box::pin(plan_within(cluster, desired, store, &options, coverage)).await,
        }
    }

    async fn plan_again(mut self, cluster: &Cluster, store: &Store) -> Result<Plan, Error> {
        let desired = self.take_desired()?;
        let fresh = self.plan(desired, cluster, store).await?;
        if let Some(difference) = state_difference(self.state.clone(), fresh.state.version(), store) {
            return Err(Error::Stale(vec![difference]));
        }
        // It is refused as it stands, which says all that a policy has against it.
        if fresh.is_stopped_by_a_policy() {
            return Ok(fresh);
        }
        // Taking the lock has made the state's Namespace, if the plan was to.
        let made = store.namespace().map(ObjectId::of_namespace);
        let made = made.filter(|id| self.changes.iter().any(|it| it.id == *id && it.action == Action::Create));
        let mut found = breaches(&self.changes, &self.expectations, &fresh, made.as_ref())?;
        if found.iter().any(|breach| matches!(breach, Breach::Value { .. })) {
            tokio::time::sleep(CLOCK_TICK).await;
            let again = self.plan(fresh.goal.files(&fresh.resolved).desired.clone(), cluster, store).await?;
            // An object in error has no change to compare with.
            let changes = by_id(again.changes());
            found.retain(|breach| !again.errors().is_empty() || breach.recurs_in(&changes));
        }
        if found.is_empty() {
            return Ok(fresh);
        }
        let reasons = found.into_iter().map(Breach::describe).collect();
        // A plan that cannot ask the server would not find these blockers the next time either.
        let unchecked: BTreeSet<_> =
            self.changes.iter().filter(|it| it.check == Check::None && it.reason.is_some()).map(|it| &it.id).collect();
        let blockers = fresh
            .changes()
            .iter()
            .filter(|it| it.action != Action::Adopt && unchecked.contains(&it.id))
            .flat_map(|it| it.blocked.iter().map(|blocker| (it.id.clone(), blocker.needs.clone())));
        let (objects, needs): (Vec<_>, Vec<_>) = blockers.unzip();
        Err(if needs.is_empty() { Error::Stale(reasons) } else { Error::LacksConsent { reasons, needs, objects } })
    }
}
