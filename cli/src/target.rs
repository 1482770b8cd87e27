//! What a command works on: a stack file, which is compiled once the cluster is known, or plain manifests.

use std::path::Path;

use keelson_engine::{
    cluster::Cluster,
    stack::{CompileOptions, Desired, InputType, MissingSecrets, Stack},
    state::Store,
};

use crate::{
    args::{Place, Session},
    environment::Environment,
    error::CommandError,
    ui::Ui,
};

pub(crate) struct Target {
    content: Content,
    hand_tools: Vec<String>,
}

pub(crate) enum Content {
    Manifests(Desired),
    Stack(Stack, Box<CompileOptions>),
}

/// The sensitive inputs that get a made-up value unless they are given.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StandIns {
    None,
    Required,
    All,
}

/// Valid as hexadecimal and as Base64.
const STAND_IN: &str = "0123456789abcdef0123456789abcdef";

impl Content {
    pub(crate) fn in_namespace(self, namespace: Option<&str>) -> Result<Self, CommandError> {
        match (self, namespace) {
            (Self::Manifests(desired), Some(namespace)) => Ok(Self::Manifests(desired.with_namespace(namespace)?)),
            (content, _) => Ok(content),
        }
    }
}

impl Target {
    pub(crate) fn new(content: Content, hand_tools: &[String]) -> Self {
        Self { content, hand_tools: hand_tools.into() }
    }

    pub(crate) fn name(&self) -> &str {
        match &self.content {
            Content::Manifests(desired) => desired.name(),
            Content::Stack(stack, _) => stack.name(),
        }
    }

    pub(crate) fn stack(&self) -> Option<&Stack> {
        if let Content::Stack(stack, _) = &self.content { Some(stack) } else { None }
    }

    /// Where its default state goes.
    pub(crate) fn folder(&self) -> &Path {
        self.stack().map_or(Path::new(""), Stack::folder)
    }

    pub(crate) fn within(mut self, environment: Option<&Environment>) -> Self {
        if let (Content::Stack(stack, options), Some(environment)) = (&mut self.content, environment) {
            environment.configure(stack.name(), options);
        }
        self
    }

    /// Lets it pass over what is given for `other` alone.
    pub(crate) fn share_inputs_with(&mut self, other: &Self) {
        if let Content::Stack(_, options) = &mut self.content {
            options.sibling = other.stack().cloned();
        }
    }

    pub(crate) fn tolerating_missing_secrets(mut self) -> Self {
        if let Content::Stack(_, options) = &mut self.content {
            options.missing_secrets = MissingSecrets::Tolerate;
        }
        self
    }

    /// Without a session, lookups are taken as absent.
    pub(crate) async fn desired(self, session: Option<&Session>) -> Result<Desired, CommandError> {
        let Self { content, hand_tools } = self.within(session.and_then(|session| session.environment.as_ref()));
        let desired = match (content, session) {
            (Content::Manifests(desired), _) => desired,
            (Content::Stack(stack, options), Some(session)) => {
                stack.compile(&options, &session.cluster, &session.store).await?
            }
            (Content::Stack(stack, options), None) => stack.compile_offline(&options).await?,
        };
        Ok(desired.with_hand_tools(&hand_tools))
    }

    /// Compiles it for a throwaway cluster: with no environment, and without writing the lock file.
    pub(crate) async fn rehearsed(
        &self,
        cluster: &Cluster,
        store: &Store,
        stand_ins: StandIns,
    ) -> Result<Desired, CommandError> {
        let desired = match &self.content {
            Content::Manifests(desired) => desired.clone(),
            Content::Stack(stack, options) => {
                let mut options = options.clone();
                options.fetch.read_only_lock = true;
                let open = stack.inputs().filter(|(_, input)| {
                    let is_wanted =
                        stand_ins == StandIns::All || (stand_ins == StandIns::Required && input.is_required());
                    let has_value = input.default.is_some() || input.is_generated();
                    is_wanted && !has_value && input.sensitive && input.r#type == InputType::String
                });
                options.defaults.extend(open.map(|(name, _)| (name.into(), STAND_IN.into())));
                stack.compile(&options, cluster, store).await?
            }
        };
        Ok(desired.with_hand_tools(&self.hand_tools))
    }

    /// For commands that go by the state, and so can do without secrets and, if need be, without the objects.
    pub(crate) async fn desired_if_possible(self, session: &Session, ui: &Ui) -> Result<Desired, CommandError> {
        let nothing = Desired::named(self.name())?.with_hand_tools(&self.hand_tools);
        match self.tolerating_missing_secrets().desired(Some(session)).await {
            Err(error) if session.store.read().await.is_ok_and(|state| state.is_some()) => {
                let first = error.diagnostics.first().map(|first| first.message.as_str()).unwrap_or_default();
                ui.warn(format_args!("going by the state alone, since the stack does not compile: {first}"));
                Ok(nothing)
            }
            compiled => compiled,
        }
    }
}

/// Where the stack file wants the state.
pub(crate) fn state_of(stack: &Stack) -> Option<Place> {
    let Ok(place) = stack.state()?.parse::<Place>();
    Some(place.starting_at(stack.folder()))
}
