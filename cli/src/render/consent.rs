//! What a plan lacks in order to go ahead.

use std::collections::{BTreeMap, BTreeSet};

use keelson_engine::{
    manifest::ObjectId,
    plan::{Action, Approval, Change, Plan, RbacPermission},
};

/// More objects than this are not named for one flag in a hint.
const MOST_NAMED: usize = 20;

pub(crate) fn flag_for(approval: &Approval) -> String {
    match approval {
        Approval::CreateNamespace => "--create-namespace".into(),
        Approval::Adopt => "--adopt".into(),
        Approval::ForceConflicts => "--force-conflicts".into(),
        Approval::Replace => "--allow-replace".into(),
        Approval::DeleteKind(kind) => format!("--allow-delete {kind}"),
        Approval::Delete(id) => format!("--allow-delete {}", selector(id)),
        Approval::ChangeNamespace(_) => "--allow-namespace-change".into(),
        Approval::PruneFields => "--prune-fields".into(),
        Approval::Waive(policy) => format!("--waive {policy}"),
        Approval::SensitiveValue => "its value is back in the cluster".into(),
        other => format!("{other:?}"),
    }
}

/// The flag for that object alone, if the usual one covers the whole stack.
pub(crate) fn narrow_flag_for(approval: &Approval, id: &ObjectId) -> Option<String> {
    matches!(approval, Approval::Adopt | Approval::ForceConflicts | Approval::Replace | Approval::PruneFields)
        .then(|| format!("{}={}", flag_for(approval), selector(id)))
}

fn selector(id: &ObjectId) -> String {
    match &*id.namespace {
        "" => format!("{}/{}", id.kind, id.name),
        namespace => format!("{}/{namespace}/{}", id.kind, id.name),
    }
}

/// The flags that allow all this, and as little else as a line has room for.
pub(crate) fn flags_for<'a>(needs: impl IntoIterator<Item = (&'a ObjectId, &'a Approval)>) -> String {
    let mut flags = BTreeMap::<_, BTreeSet<_>>::new();
    for (id, approval) in needs {
        flags.entry(flag_for(approval)).or_default().extend(narrow_flag_for(approval, id));
    }
    let mut remarks = String::new();
    let shown = |(flag, narrow): (String, BTreeSet<String>)| match narrow.first() {
        None => vec![flag],
        Some(first) if narrow.len() > MOST_NAMED => {
            remarks += &format!("; {flag} covers {} objects here, and {first} only that one", narrow.len());
            vec![flag]
        }
        Some(_) => Vec::from_iter(narrow),
    };
    flags.into_iter().flat_map(shown).collect::<Vec<_>>().join(" ") + &remarks
}

/// The ways on that lose nothing, and so need no consent.
pub(crate) fn lossless_ways(blocked: &[&Change]) -> Vec<String> {
    let way = |change: &Change, needs: &Approval| match (needs, change.action) {
        (Approval::ChangeNamespace(namespace), _) => {
            Some((0, format!("to work on the stack where it is, pass -n {namespace}")))
        }
        (Approval::Delete(id), Action::Delete) if (&*id.group, &*id.kind) != ("", "Stack") => {
            Some((1, format!("to leave an object in the cluster, run `keelson state forget {}`", selector(&change.id))))
        }
        (Approval::Replace, Action::Replace) => {
            Some((2, "to keep an object, undo the change that forces its replacement".into()))
        }
        (Approval::ForceConflicts, _) => {
            Some((3, "to leave a field to its manager, name it in the annotation keelson/ignore".into()))
        }
        (Approval::PruneFields, _) => {
            Some((4, "to keep what was added by hand, make the manifest agree with it".into()))
        }
        (Approval::SensitiveValue, _) => Some((5, Approval::RESTORE_VALUE.into())),
        _ => None,
    };
    let ways = blocked.iter().flat_map(|change| change.blocked.iter().filter_map(|it| way(change, &it.needs)));
    // One of each, about the first object that it helps.
    BTreeMap::from_iter(ways.rev()).into_values().collect()
}

pub(crate) fn missing_rights(plan: &Plan) -> Option<String> {
    lacking(plan.missing_rights())
}

pub(super) fn lacking<'a>(rights: impl Iterator<Item = &'a RbacPermission>) -> Option<String> {
    let rights: Vec<_> = rights.map(|right| format!("\n  {right}")).collect();
    (!rights.is_empty()).then(|| format!("applying this plan takes rights that this user lacks:{}", rights.concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_names_each_object_unless_there_are_too_many() {
        let ids: Vec<_> = (10..40).map(|at| ObjectId::new("", "Node", "", &format!("n{at}"))).collect();
        let flags = |count: usize| {
            let adoptions = ids[..count].iter().map(|id| (id, &Approval::Adopt));
            flags_for(adoptions.chain([(&ids[0], &Approval::CreateNamespace), (&ids[0], &Approval::Adopt)]))
        };
        assert_eq!(flags(2), "--adopt=Node/n10 --adopt=Node/n11 --create-namespace");
        assert_eq!(
            flags(30),
            "--adopt --create-namespace; --adopt covers 30 objects here, and --adopt=Node/n10 only that one"
        );
    }
}
