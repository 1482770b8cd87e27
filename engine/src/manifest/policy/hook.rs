//! The hooks of Argo CD, Helm and Kluctl.

use serde_json::Value;

use super::{Role, annotations::Annotations};
use crate::manifest::Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hook {
    pub(crate) phase: Phase,
    pub(crate) on_install: bool,
    pub(crate) on_upgrade: bool,
    /// Lower weights run first within a phase.
    pub(crate) weight: i64,
    pub(crate) delete_on_success: bool,
    pub(crate) delete_on_failure: bool,
}

/// Before, among or after the ordinary objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Pre,
    Sync,
    Post,
}

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Install(Phase),
    Upgrade(Phase),
    Apply(Phase),
    /// Not a hook after all.
    Ordinary,
    /// Not meant to be applied.
    Skipped,
    Unsupported,
}

#[derive(Clone, Copy, PartialEq)]
enum Cleanup {
    OnSuccess,
    OnFailure,
    BeforeCreation,
}

struct Dialect {
    key: &'static str,
    events: &'static [(&'static str, Event)],
    weight: Option<&'static str>,
    cleanup: &'static str,
}

/// The first dialect that an object speaks decides.
const DIALECTS: &[Dialect] = &[
    Dialect {
        key: "argocd.argoproj.io/hook",
        events: &[
            ("PreSync", Event::Apply(Phase::Pre)),
            ("Sync", Event::Apply(Phase::Sync)),
            ("PostSync", Event::Apply(Phase::Post)),
            ("Skip", Event::Skipped),
            ("SyncFail", Event::Unsupported),
            ("PreDelete", Event::Unsupported),
            ("PostDelete", Event::Unsupported),
        ],
        weight: None,
        cleanup: "argocd.argoproj.io/hook-delete-policy",
    },
    Dialect {
        key: "helm.sh/hook",
        events: &[
            ("pre-install", Event::Install(Phase::Pre)),
            ("post-install", Event::Install(Phase::Post)),
            ("pre-upgrade", Event::Upgrade(Phase::Pre)),
            ("post-upgrade", Event::Upgrade(Phase::Post)),
            ("pre-delete", Event::Unsupported),
            ("post-delete", Event::Unsupported),
            ("pre-rollback", Event::Unsupported),
            ("post-rollback", Event::Unsupported),
            ("test", Event::Skipped),
            ("test-success", Event::Skipped),
            ("test-failure", Event::Skipped),
            ("crd-install", Event::Ordinary),
        ],
        weight: Some("helm.sh/hook-weight"),
        cleanup: "helm.sh/hook-delete-policy",
    },
    Dialect {
        key: "kluctl.io/hook",
        events: &[
            ("pre-deploy", Event::Apply(Phase::Pre)),
            ("post-deploy", Event::Apply(Phase::Post)),
            ("pre-deploy-initial", Event::Install(Phase::Pre)),
            ("post-deploy-initial", Event::Install(Phase::Post)),
            ("pre-deploy-upgrade", Event::Upgrade(Phase::Pre)),
            ("post-deploy-upgrade", Event::Upgrade(Phase::Post)),
        ],
        weight: Some("kluctl.io/hook-weight"),
        cleanup: "kluctl.io/hook-delete-policy",
    },
];

const CLEANUPS: &[(&str, Cleanup)] = &[
    ("hook-succeeded", Cleanup::OnSuccess),
    ("hook-failed", Cleanup::OnFailure),
    ("before-hook-creation", Cleanup::BeforeCreation),
    ("HookSucceeded", Cleanup::OnSuccess),
    ("HookFailed", Cleanup::OnFailure),
    ("BeforeHookCreation", Cleanup::BeforeCreation),
];

impl Event {
    fn phase(self) -> Option<Phase> {
        match self {
            Self::Install(phase) | Self::Upgrade(phase) | Self::Apply(phase) => Some(phase),
            Self::Ordinary | Self::Skipped | Self::Unsupported => None,
        }
    }
}

/// Whether a manifest or live object carries any tool's hook annotation.
pub(crate) fn is_hook(body: &Value) -> bool {
    DIALECTS.iter().any(|dialect| body.annotation(dialect.key).is_some_and(|events| !events.is_empty()))
}

/// A hook without a weight of its own takes its `wave`.
pub(super) fn role(annotations: &mut Annotations, wave: i64) -> Role {
    let spoken = |dialect: &'static Dialect| (dialect, annotations.choices(dialect.key, dialect.events));
    let Some((dialect, events)) = DIALECTS.iter().map(spoken).find(|(_, events)| !events.is_empty()) else {
        return Role::Ordinary;
    };
    let any = |wanted: fn(Event) -> bool| events.iter().any(|(_, event)| wanted(*event));
    if any(|event| event == Event::Ordinary) {
        return Role::Ordinary;
    }
    let phases = || events.iter().filter_map(|(_, event)| event.phase());
    let unsupported: Vec<&str> =
        events.iter().filter(|(_, event)| *event == Event::Unsupported).map(|(name, _)| *name).collect();
    if !unsupported.is_empty() {
        let outcome = if phases().next().is_none() { ", so it is left out" } else { "" };
        annotations.warn(&format!("keelson does not run {} hooks{outcome}", unsupported.join(" or ")));
    }
    let Some(phase) = phases().min() else { return Role::Omitted };
    if phases().any(|other| other != phase) {
        let when = if phase == Phase::Pre { "before" } else { "among" };
        annotations.warn(&format!("this hook names several phases; it runs once, {when} the ordinary objects"));
    }
    let cleanups = annotations.choices(dialect.cleanup, CLEANUPS);
    let cleans = |wanted| cleanups.iter().any(|(_, cleanup)| *cleanup == wanted);
    Role::Hook(Hook {
        phase,
        on_install: any(|event| matches!(event, Event::Install(_) | Event::Apply(_))),
        on_upgrade: any(|event| matches!(event, Event::Upgrade(_) | Event::Apply(_))),
        weight: dialect.weight.and_then(|key| annotations.integer(key)).unwrap_or(wave),
        delete_on_success: cleans(Cleanup::OnSuccess),
        delete_on_failure: cleans(Cleanup::OnFailure),
    })
}
