//! How a command ends: its exit code, and its errors as the user sees them.

mod project;

use std::{collections::BTreeMap, fmt::Display, process::ExitCode};

use keelson_engine::{
    Error,
    cluster::{ConnectError, Failure},
    history::HistoryError,
    local::{FetchError, LocalError},
    manifest::{Diagnostic, Diagnostics},
    plan::{Approval, Plan},
    state::StateError,
};
use serde_json::{Value, json};

use crate::render::{
    consent::{flags_for, lossless_ways, missing_rights},
    counted, markdown,
};

#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Success = 0,
    Failure = 1,
    /// Drift was found, or changes are pending.
    Differences = 2,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// What went wrong, with hints on what to do next.
pub(crate) struct CommandError {
    /// Errors in the input, which have a place.
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) messages: Vec<String>,
    pub(crate) hints: Vec<String>,
    pub(crate) exit: Exit,
    /// In a project, the instances that each hint is about.
    subjects: BTreeMap<String, Vec<String>>,
}

impl CommandError {
    pub(crate) fn new(message: impl Display) -> Self {
        Self::all([message])
    }

    pub(crate) fn all(messages: impl IntoIterator<Item = impl Display>) -> Self {
        let messages = messages.into_iter().map(|message| message.to_string()).collect();
        Self { diagnostics: Vec::new(), messages, hints: Vec::new(), exit: Exit::Failure, subjects: BTreeMap::new() }
    }

    pub(crate) fn of(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, ..Self::all([""; 0]) }
    }

    /// The plan's errors and blocked changes.
    pub(crate) fn objections(plan: &Plan) -> Self {
        let mut error = Self::of(plan.errors().to_vec());
        let blocked: Vec<_> = plan.changes().iter().filter(|change| !change.blocked.is_empty()).collect();
        if !blocked.is_empty() {
            error.messages.push(format!("{} blocked", counted(blocked.len(), "change")));
            error.hints.extend(lossless_ways(&blocked));
            let needs = blocked.iter().flat_map(|change| change.blocked.iter().map(|it| (&change.id, &it.needs)));
            let flags = flags_for(needs.filter(|(_, needs)| **needs != Approval::SensitiveValue));
            error.hints.extend((!flags.is_empty()).then(|| format!("if that is what you want, pass {flags}")));
        }
        error
    }

    /// For a saved plan whose sources cannot be read.
    pub(crate) fn in_sensitive_sources(self) -> Self {
        self.hint("a plan holds no sensitive values, so their sources are read again")
    }

    pub(crate) fn interrupted() -> Self {
        Self { exit: Exit::Interrupted, ..Self::new("interrupted") }
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub(crate) fn to_markdown(&self, command: &str) -> String {
        let errors = self.diagnostics.iter().map(ToString::to_string).chain(self.messages.iter().cloned());
        markdown::failure(command, &Vec::from_iter(errors), &self.hints)
    }

    pub(crate) fn to_json(&self) -> Value {
        let messages = self.messages.iter().map(|message| json!({ "message": message }));
        self.diagnostics.iter().map(|diagnostic| json!(diagnostic)).chain(messages).collect()
    }
}

impl From<std::io::Error> for CommandError {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

impl From<Diagnostics> for CommandError {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::of(diagnostics.errors)
    }
}

impl From<ConnectError> for CommandError {
    fn from(error: ConnectError) -> Self {
        let shown = Self::new(&error);
        match error {
            ConnectError::NoKubeconfig { .. } => {
                shown.hint("pass --kubeconfig FILE, or try the local cluster with --local")
            }
            ConnectError::NoContext { .. } | ConnectError::UnknownContext { .. } => {
                shown.hint("choose one with --context")
            }
            _ => shown,
        }
    }
}

impl From<Failure> for CommandError {
    fn from(failure: Failure) -> Self {
        Self::new(failure)
    }
}

impl From<StateError> for CommandError {
    fn from(error: StateError) -> Self {
        let shown = Self::new(&error);
        match error {
            StateError::Torn { .. } => shown.hint(
                "it was left untouched; restore it from its backup, or move it away and run `keelson state recover`",
            ),
            StateError::NewerFormat { .. } => shown.hint("use the newer keelson that wrote it"),
            StateError::OtherStack { .. } => shown.hint("check --stack and --state"),
            StateError::OtherCluster { .. } => {
                shown.hint("check --context and --state; if that cluster is gone, move the state away")
            }
            StateError::Occupied { .. } => shown.hint(
                "to go on with that one, name it with --state; `keelson state recover` adds what only this one lists",
            ),
            StateError::Missing { .. } => shown.hint("check --state; `keelson state recover` rebuilds a lost one"),
            StateError::Locked { .. } => {
                shown.hint("wait for it with --lock-timeout 5m; a dead run's lock lapses by itself")
            }
            _ => shown,
        }
    }
}

impl From<HistoryError> for CommandError {
    fn from(error: HistoryError) -> Self {
        Self::new(&error).hint(match error {
            HistoryError::Empty => "it starts with the next apply that changes something",
            HistoryError::NoGoodRevision { .. } => {
                "`keelson history` lists the revisions, and --to N chooses any of them"
            }
            HistoryError::Unreadable { .. } => "choose another revision, or apply the files of that one",
            HistoryError::SeveralStates { .. } => "choose one with --state cluster:NAMESPACE",
            _ => "`keelson history` lists the revisions",
        })
    }
}

impl From<Error> for CommandError {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(diagnostics) => diagnostics.into(),
            Error::State(error) => error.into(),
            Error::History(error) => error.into(),
            Error::Stale(_) => Self::new(error).hint("plan again"),
            Error::LacksConsent { ref needs, ref objects, .. } => Self::new(&error)
                .hint(format!("if that is what you want, plan again with {}", flags_for(objects.iter().zip(needs)))),
            Error::SensitiveValueChanged(_) => {
                Self::new(error).hint("give the apply the same sensitive inputs as the plan, or plan again")
            }
            Error::SensitiveSources(diagnostics) => Self::from(diagnostics).in_sensitive_sources(),
            Error::Refused(plan) => {
                let mut error = Self::objections(&plan);
                error.messages.extend(missing_rights(&plan));
                error.hint("nothing was written")
            }
            Error::ObjectsWithoutState { ref elsewhere, .. } if !elsewhere.is_empty() => {
                let flags = Vec::from_iter(elsewhere.iter().map(|place| format!("--state {place}"))).join(" or ");
                Self::new(error).hint(format!("the cluster has a state of that name; if it is this one, pass {flags}"))
            }
            Error::ObjectsWithoutState { .. } => Self::new(error)
                .hint("check the working folder and --state; if the state is lost, run `keelson state recover`"),
            Error::ProjectRefused(plan) => Self::of_refused_project(*plan),
            Error::InProject { instance, error, .. } => Self::of_instances(vec![(instance, Self::from(*error))]),
            Error::Interrupted => Self::interrupted(),
            other => Self::new(other),
        }
    }
}

impl From<LocalError> for CommandError {
    fn from(error: LocalError) -> Self {
        let hint = match &error {
            LocalError::Fetch { cause: FetchError::WrongChecksum { .. }, .. } => {
                "the download was discarded; try again, and check any proxy or mirror on the way"
            }
            LocalError::Fetch { .. } => {
                "try again, install micromamba, or put the program in a folder and set KEELSON_PROGRAMS to that folder"
            }
            LocalError::ForeignFolder(_) | LocalError::NotThrowaway(_) => {
                "set KEELSON_LOCAL_DIR to a new or empty folder"
            }
            LocalError::OtherVersion { .. } => {
                "set KEELSON_LOCAL_DIR to a new folder for a second cluster, or remove this one and its data with `keelson local down`"
            }
            LocalError::ProgramOfOtherVersion { .. } => "unset KEELSON_PROGRAMS, or choose no version",
            LocalError::Start(_) | LocalError::Process { .. } => {
                "if the cluster's data is at fault, `keelson local down` removes it"
            }
            _ => return Self::new(error),
        };
        Self::new(error).hint(hint)
    }
}
