//! From a stack file and a user's inputs to the desired state.

mod charts;
mod checks;
mod component;
mod first_release;
mod from_secret;
mod generated;
mod late;
mod load;
mod outputs;
mod pace;
mod rules;
mod selection;
mod sensitive;
mod skipped;
mod source;
mod teardown;
mod values;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use serde_json::{Map, Value};
use tokio::{runtime::Handle, sync::oneshot};

use super::{
    Assignment, Desired, Facts, FetchOptions, Given, KustomizeOptions, MissingSecrets, Parameters, Pedigree, Stack,
    chart::Charts,
    edit::{EvaluatedSettings, roll_on_change},
    expr::{Evaluator, Externals, taint, unknown},
    file::{Place, single_document},
    inputs::{InputValues, gather},
    late::{
        Replay,
        fields::{note_providers, tie_draws},
        inputs::UnknownInputs,
    },
    pedigree::sources_digest,
    schemas::OwnSchemas,
    sources::{Fetcher, decrypt_if_encrypted},
};
use crate::{
    cluster::Cluster,
    fields::Scrubber,
    manifest::{Diagnostic, Diagnostics, names::check_namespace},
    observe::live_facts,
    state::Store,
};
use selection::Inclusion;
pub(super) use sensitive::taint_what_differs;

/// Far more than any stack needs whose charts do not keep changing what other charts look up.
const MOST_PASSES: usize = 32;

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct CompileOptions {
    /// Input values, as text, with the lowest precedence. Those that the stack does not declare are ignored.
    pub defaults: Vec<(String, String)>,
    /// Environment variables: `KEELSON_INPUT_<NAME>` sets an input, and a source may ask for others to be substituted.
    pub environment: BTreeMap<String, String>,
    /// Values files, later ones winning.
    pub values: Vec<PathBuf>,
    /// What a project gives. It wins over `values`, and `assignments` win over it.
    pub(crate) given: Vec<Given>,
    pub assignments: Vec<Assignment>,
    pub missing_secrets: MissingSecrets,
    /// Another version of the stack. Values for inputs and components that only that version has are ignored.
    pub sibling: Option<Stack>,
    /// Takes the place of the stack's own namespace.
    pub namespace: Option<String>,
    /// Added to the stack's settings.
    pub node_selector: Vec<(String, String)>,
    pub requests: Vec<(String, String)>,
    pub fetch: FetchOptions,
    /// For every `kustomize` source. What is set here wins over the stack file.
    pub kustomize: KustomizeOptions,
    /// Run Helm even for a chart whose rendering is cached.
    pub(crate) rerender: bool,
    /// The state is to record a digest of the stack file, which a promotion compares.
    pub(crate) is_promotable: bool,
    /// What lookups find in place of the live objects.
    pub(crate) foreseen: super::Foreseen,
    /// A chart sees the kinds that they bring.
    pub(crate) neighbours: std::sync::Arc<super::Neighbours>,
    pub(crate) purpose: Purpose,
    pub(crate) replay: Replay,
    pub(crate) overlay: super::Overlay,
    pub(crate) read_ahead: super::ReadAhead,
    /// In a project, those of `values` that no other instance has. Any other file may serve several instances.
    pub(crate) own_values: Option<Vec<PathBuf>>,
}

/// What a compilation is for.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Purpose {
    #[default]
    Apply,
    /// Only the verdict of the checks, for a run that may lack inputs. No source is read, and there are no objects.
    Checks,
    /// The objects of a destroy, whose checks have been run by themselves.
    Teardown,
}

impl Stack {
    /// Compiles it for a cluster: with its lookups, and with the values that were generated for it before.
    pub async fn compile(
        &self,
        options: &CompileOptions,
        cluster: &Cluster,
        store: &Store,
    ) -> Result<Desired, Diagnostics> {
        pace::in_turn(self.compile_with(options, Some(live_facts(cluster, store, &self.name, options)))).await
    }

    /// Compiles it without a cluster: lookups are taken as absent.
    pub async fn compile_offline(&self, options: &CompileOptions) -> Result<Desired, Diagnostics> {
        self.compile_with(options, None).await
    }

    fn fetcher(&self, options: &FetchOptions) -> Result<Fetcher, Diagnostic> {
        let own = self.folder().join(Self::LOCK_FILE);
        match &self.foreign {
            Some(foreign) => Fetcher::new(options, Some(foreign.lock_file.clone()))?.with_pins_of(&own),
            None => Fetcher::new(options, Some(own)),
        }
    }

    pub(crate) async fn compile_with(
        &self,
        options: &CompileOptions,
        facts: Option<Box<dyn Facts>>,
    ) -> Result<Desired, Diagnostics> {
        self.compile_sharing(options, facts.map(Into::into)).await
    }

    pub(super) async fn compile_sharing(
        &self,
        options: &CompileOptions,
        facts: Option<Arc<dyn Facts>>,
    ) -> Result<Desired, Diagnostics> {
        let (stack, mut options, runtime, (sender, result)) =
            (self.clone(), options.clone(), Handle::current(), oneshot::channel());
        if stack.is_foreign() {
            options.environment.clear();
            options.kustomize = KustomizeOptions { hides_environment: true, ..KustomizeOptions::default() };
        }
        let compile = move || {
            let fetcher = stack.fetcher(&options.fetch)?.into();
            let shared_facts = facts.clone();
            let (facts, components) = (facts.as_deref(), stack.file.components.keys().map(String::as_str).collect());
            let charts = Charts::new(&stack.name, components, facts, !options.rerender)
                .taking(options.replay.turns.clone())
                .into();
            Compiler {
                stack: &stack,
                options: &options,
                facts,
                shared_facts,
                runtime,
                fetcher,
                charts,
                downloads: RefCell::default(),
                schemas: OwnSchemas::default(),
            }
            .compile()
        };
        let started = std::thread::Builder::new()
            .stack_size(crate::expression::STACK_BYTES)
            .spawn(move || drop(sender.send(compile())));
        started.map_err(|error| Diagnostic::new(format!("cannot start a thread: {error}")))?;
        result.await.unwrap_or_else(|_| {
            Err(Diagnostic::new("the compiler stopped unexpectedly; this is a fault in keelson").into())
        })
    }
}

struct Compiler<'a> {
    stack: &'a Stack,
    options: &'a CompileOptions,
    facts: Option<&'a dyn Facts>,
    /// The same, for compiling again during the apply.
    shared_facts: Option<Arc<dyn Facts>>,
    runtime: Handle,
    fetcher: RefCell<Fetcher>,
    charts: RefCell<Charts<'a>>,
    downloads: RefCell<charts::Downloads>,
    schemas: OwnSchemas,
}

impl Compiler<'_> {
    fn compile(&self) -> Result<Desired, Diagnostics> {
        let mut found = Diagnostics { errors: Vec::new(), warnings: self.stack.warnings.clone() };
        let replay = &self.options.replay;
        let mut given = replay.inputs.clone().unwrap_or_else(|| {
            let mut given = gather(self.stack, self.options, &mut found);
            self.read_from_secrets(&mut given, &mut found);
            given
        });
        if self.options.purpose == Purpose::Checks {
            return self.run_checks(&given, found);
        }
        let unknown_inputs = UnknownInputs::take_from(&mut given.inputs, &replay.hidden);
        if replay.inputs.is_none() {
            found.warnings.extend(self.stack.forgotten_overrides(self.options));
            self.generate(&mut given, &mut found);
        }
        let (mut desired, mut diagnostics) = self.passes(&mut given, &mut found);
        generated::mark_holders(&given, &mut desired.objects);
        desired.policies = crate::policy::Declared::InFiles(self.stack.policies.clone());
        self.charts.borrow().conclude(&mut desired, &mut diagnostics);
        generated::mark_drawn(&mut desired.objects);
        let sources = self.stack.file.inputs.values().filter_map(|input| input.from_secret.as_ref());
        desired.secrets_read = sources.map(|secret| secret.name.clone()).collect();
        desired.lookups = self.facts.map(Facts::looked_up).unwrap_or_default();
        let plain = given.inputs.iter().filter(|(name, value)| {
            self.stack.file.inputs.get(*name).is_some_and(|input| !input.sensitive)
                && taint::of(value).is_none()
                && !unknown::is_in(value)
        });
        let repeats_a_secret = |text: String| desired.scrubber.clean_all(&text) != text;
        let plain = plain.filter(|(_, value)| !repeats_a_secret(value.to_string()));
        desired.parameters = Parameters::of_inputs(plain, &desired.objects);
        self.conclude_late(&mut desired, given, unknown_inputs);
        late::hide_tokens(&mut diagnostics);
        found.errors.append(&mut diagnostics.errors);
        found.warnings.append(&mut diagnostics.warnings);
        if found.errors.is_empty() {
            found.errors.extend(self.fetcher.borrow().save_lock().err());
        }
        match self.options.purpose {
            Purpose::Teardown => teardown::salvage(self.stack, desired, found),
            _ => desired.unless_errors(found).map(|desired| {
                let sources = self.options.is_promotable.then(|| sources_digest(self.stack, &desired.scrubber));
                Desired { pedigree: Pedigree { sources, ..Pedigree::of_stack(self.stack) }, ..desired }
            }),
        }
    }

    /// Only the compiled stack shows which Secret holds a generated value, whether a chart is being upgraded, and which
    /// CRDs the stack has.
    fn passes(&self, given: &mut InputValues, found: &mut Diagnostics) -> (Desired, Diagnostics) {
        let mut has_read_back = false;
        for _ in 0..MOST_PASSES {
            let (desired, diagnostics) = self.pass(given);
            if self.schemas.learn(&desired.objects) {
                continue;
            }
            let has_errors = !diagnostics.errors.is_empty();
            if found.errors.is_empty() && !has_errors && !has_read_back {
                has_read_back = true;
                if self.read_back(given, &desired, found) {
                    continue;
                }
            }
            match found.errors.is_empty().then(|| self.charts.borrow_mut().revise(&desired, has_errors)) {
                Some(Ok(true)) => continue,
                Some(Err(cause)) => found.error(Diagnostic::new(cause)),
                Some(Ok(false)) | None => {}
            }
            return (desired, diagnostics);
        }
        let error = Diagnostic::new("the stack's charts look up each other's objects, and keep changing them");
        (Desired::empty(&self.stack.name), error.help("set those values through the charts' values").into())
    }

    fn pass(&self, given: &InputValues) -> (Desired, Diagnostics) {
        self.charts.borrow_mut().begin_pass();
        let evaluator = Evaluator::new(self.stack, &given.inputs, self);
        let file = &self.stack.file;
        evaluator.check_names();
        evaluator.check_awaited_lookups();
        evaluator.check_expressions(&self.stack.document, &self.stack.root);
        self.check_versions(&evaluator);
        let mut desired = Desired {
            namespace: self.namespace(&evaluator),
            components: file.components.iter().map(|(name, it)| (name.clone(), it.depends_on.clone())).collect(),
            hand_tools: file.hand_tools.clone(),
            ..Desired::empty(&self.stack.name)
        };
        let selection = self.select(&evaluator, given, &mut desired.conditions);
        let (built, others): (Vec<_>, Vec<_>) = selection.into_iter().partition(|it| it.inclusion == Inclusion::Built);
        desired
            .skipped
            .extend(others.iter().filter(|it| it.inclusion != Inclusion::Removed).map(|it| it.name.to_owned()));
        let layers = || built.iter().flat_map(|component| &component.layers);

        // Stop before downloading anything: a failed check says more than the errors that would follow from it.
        let checks =
            [(&file.checks, &self.stack.root)].into_iter().chain(layers().map(|(layer, place)| (&layer.checks, place)));
        if checks
            .filter(|_| self.options.purpose != Purpose::Teardown)
            .map(|(checks, place)| checks::refuse(&evaluator, checks, place))
            .fold(false, |any, refuses| any | refuses)
        {
            return (desired, evaluator.diagnostics.into_inner());
        }
        let mut settings = EvaluatedSettings::of(&evaluator).unwrap_or_default();
        settings.node_selector.extend(self.options.node_selector.iter().cloned());
        settings
            .requests
            .extend(self.options.requests.iter().map(|(name, amount)| (name.clone(), amount.as_str().into())));
        let plans: Vec<_> = built.iter().map(|component| self.plan_reads(&evaluator, component)).collect();
        let urls: Vec<_> = plans.iter().flat_map(|plan| plan.urls()).collect();
        self.runtime.block_on(self.fetcher.borrow_mut().fetch_all(&urls));
        for (component, plan) in built.iter().zip(plans) {
            let overrides = given.overrides.get(component.name).map_or(&[][..], Vec::as_slice);
            desired.objects.extend(self.build(&evaluator, component, plan, &settings, overrides));
        }

        for component in others.iter().filter(|it| it.inclusion == Inclusion::Skipped) {
            desired.skipped_objects.insert(component.name.into(), self.objects_if_built(component, given, &settings));
        }

        rules::add(&evaluator, &mut desired.objects);
        desired.fail_fast =
            evaluator.holds(file.fail_fast.as_ref(), false, &self.stack.root, "failFast", &[]) == Some(true);
        evaluator.unless_any(self.charts.borrow_mut().settle(&mut desired).err().map(Diagnostic::new));
        tie_draws(&mut desired.objects, std::mem::take(&mut evaluator.late.borrow_mut().in_releases));
        let by_default = evaluator
            .holds(file.roll_on_change.as_ref(), false, &self.stack.root, "rollOnChange", &[])
            .unwrap_or(false);
        let rolls = |it: &&selection::Selected| {
            evaluator.holds(it.component.roll_on_change.as_ref(), by_default, &it.place, "rollOnChange", &[])
                == Some(true)
        };
        let rolling: BTreeSet<_> = built.iter().filter(rolls).map(|component| component.name).collect();
        let namespace = evaluator.namespace().unwrap_or_default();
        roll_on_change(&mut desired.objects, &self.stack.name, &namespace, &self.schemas, |object| {
            rolling.contains(&*object.component)
        });
        if self.options.purpose == Purpose::Apply {
            outputs::add(&evaluator, &mut desired);
        }
        desired.late = evaluator.late.take().unknowns;
        note_providers(&mut desired.objects, &desired.late);
        desired.guessed_atomic = self.schemas.guessed_atomic.take();
        let mut secrets = evaluator.secrets.take();
        secrets.extend(given.inputs.values().flat_map(taint::secrets).chain(self.charts.borrow().secrets()));
        desired.scrubber = Scrubber::knowing(&secrets.into()).into();
        (desired, evaluator.diagnostics.into_inner())
    }

    fn namespace(&self, evaluator: &Evaluator) -> Option<String> {
        let namespace = evaluator.own_namespace()??;
        match check_namespace(&namespace) {
            Ok(()) => Some(namespace),
            Err(refusal) => evaluator.fail(self.stack.root.key("namespace").error(refusal.to_string())),
        }
    }

    /// The bytes at a URL, or at a path from the stack's folder.
    fn contents(&self, location: &str) -> Result<Vec<u8>, Diagnostic> {
        if !crate::download::is_url(location) {
            return self.options.overlay.read(&self.stack.locate(location)?);
        }
        self.runtime.block_on(self.fetcher.borrow_mut().fetch_all(&[location.into()]));
        self.fetcher.borrow().get(location).map(|bytes| bytes.to_vec())
    }
}

impl Externals for Compiler<'_> {
    fn facts(&self) -> Option<&dyn Facts> {
        self.facts
    }

    fn schemas(&self) -> &OwnSchemas {
        &self.schemas
    }

    fn replay(&self) -> Option<&Replay> {
        Some(&self.options.replay)
    }

    fn chosen_namespace(&self) -> Option<&str> {
        self.options.namespace.as_deref()
    }

    fn document(&self, location: &str, place: &Place) -> Result<Value, Vec<Diagnostic>> {
        let name = source::shown(location);
        let read = self.contents(location).and_then(|bytes| decrypt_if_encrypted(&name, bytes));
        let (bytes, encrypted) = read.map_err(|error| vec![source::blame(error, place)])?;
        let mut diagnostics = Diagnostics::default();
        let (mut document, _) = single_document(&name, &bytes, &mut diagnostics).ok_or(diagnostics.errors)?;
        for path in encrypted {
            path.get_mut(&mut document).into_iter().for_each(|value| taint::apply(value, taint::Taint::Sensitive));
        }
        taint::expose(&mut document);
        Ok(document)
    }
}

/// Takes the sensitive values in `tainted` out of what a program or a parser has said about them.
fn scrub(diagnostics: &mut Diagnostics, tainted: &Map<String, Value>) {
    let scrubber = Scrubber::knowing(&taint::secrets(&tainted.clone().into()).into());
    for diagnostic in diagnostics.errors.iter_mut().chain(&mut diagnostics.warnings) {
        [&mut diagnostic.message]
            .into_iter()
            .chain(&mut diagnostic.help)
            .for_each(|text| *text = scrubber.clean_all(text));
    }
}
