//! Setting a stack's delete hooks aside from the objects that an apply writes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Desired;
use crate::manifest::{DeleteHooks, FieldPath, HookEvent, Object, Policy, ReleaseId, Role, SensitiveCopy};

impl Desired {
    /// The release that the object is part of. That of an object from no chart has only a component.
    pub(crate) fn release_id_of(&self, object: &Object) -> ReleaseId {
        match self.release_of(object) {
            Some(rendered) => rendered.release.id.clone(),
            None => ReleaseId { component: object.component.clone(), ..ReleaseId::default() },
        }
    }

    /// Returns the objects that remain. A hook that is for other events too is among both.
    pub(super) fn set_delete_hooks_aside(&mut self, mut remaining: Vec<(Object, Policy)>) -> Vec<(Object, Policy)> {
        let mut hooks = BTreeMap::<_, Vec<Object>>::new();
        for (object, policy) in &remaining {
            if policy.hook_of(&object.id).is_some_and(|hook| hook.is_for(HookEvent::Delete)) {
                hooks.entry(self.release_id_of(object)).or_default().push(without_placeholders(object.clone()));
            }
        }
        remaining
            .retain(|(_, policy)| !matches!(policy.role, Role::Hook(hook) if hook.phases_of_an_apply().is_empty()));
        if self.pedigree.copies.is_empty() {
            let is_for_rollback = |(hook, policy): &&(Object, Policy)| {
                policy.hook_of(&hook.id).is_some_and(|it| it.is_for(HookEvent::Rollback))
            };
            let ordinary = || remaining.iter().filter(|(_, policy)| policy.role == Role::Ordinary);
            self.pedigree.copies =
                remaining.iter().filter(is_for_rollback).flat_map(|it| copies(&it.0, ordinary())).collect();
        }
        // A saved plan has them set aside already.
        if self.delete_hooks.is_empty() {
            let gather = |(release, hooks): (ReleaseId, Vec<Object>)| {
                let ordinary = remaining.iter().filter(|(_, policy)| policy.role == Role::Ordinary).map(|it| &it.0);
                let own =
                    ordinary.filter(|it| !it.id.is_crd() && !it.id.is_namespace() && self.release_id_of(it) == release);
                let objects = own.map(|object| object.id.clone()).collect();
                let copies = hooks.iter().flat_map(|hook| copies(hook, remaining.iter())).collect();
                DeleteHooks { release, objects, hooks, copies, reached: None }
            };
            self.delete_hooks = hooks.into_iter().map(gather).collect();
        }
        remaining
    }
}

/// An unknown value is missing as a sensitive one is: the hook runs only if the files can give it by then.
fn without_placeholders(mut hook: Object) -> Object {
    for path in std::mem::take(&mut hook.late).fields {
        path.set(&mut hook.body, Value::Null);
        if !hook.sensitive.contains(&path) {
            hook.sensitive.push(path);
        }
    }
    hook
}

/// Where the cluster will have the hook's sensitive values too.
fn copies<'a>(hook: &Object, objects: impl Iterator<Item = &'a (Object, Policy)>) -> Vec<SensitiveCopy> {
    let lasts = |policy: &Policy| !matches!(policy.role, Role::Hook(hook) if hook.delete_on_success);
    let sources = objects.filter(|(_, policy)| lasts(policy)).map(|(object, _)| object);
    let fields: Vec<_> = sources.flat_map(|object| object.sensitive.iter().map(move |path| (object, path))).collect();
    let find = |to: &FieldPath| {
        let value = to.get(&hook.body).filter(|value| !value.is_null())?;
        fields.iter().find_map(|(source, from)| {
            let copy = SensitiveCopy { to: (hook.id.clone(), to.clone()), from: (source.id.clone(), (*from).clone()) };
            (copy.read(&source.body).as_ref() == Some(value)).then_some(copy)
        })
    };
    hook.sensitive.iter().filter_map(find).collect()
}
