//! One rendering of a release. It takes several runs of Helm: to settle lookups of what the chart itself creates, to
//! find what is random, and to find what comes from a Secret.

use std::{
    collections::{BTreeMap, BTreeSet},
    panic,
    path::PathBuf,
    sync::{Mutex, PoisonError},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    Capabilities,
    draws::{self, Names},
    files::{Edit, Files, Part},
    helm::{Call, Helm, objects_of},
    lenient,
    lookups::{LookupLog, Lookups, View},
    notes::Notes,
    templates,
};
use crate::{
    cluster::{Offer, Reading},
    fields::Scrubber,
    kinds::{self, Scope},
    manifest::{Diagnostic, Diagnostics, FieldPath, Object, ObjectId},
    stack::{
        compile::taint_what_differs,
        edit::Draft,
        expr::taint::{self, Taint},
    },
};

/// The cluster, as far as the chart may know it.
#[derive(Clone, Copy)]
pub(super) enum Access<'a> {
    None,
    /// Its version and its APIs, besides those that Helm assumes.
    Capabilities(&'a Capabilities),
    Full(&'a Capabilities, &'a Lookups<'a>),
}

#[derive(Clone, Copy)]
pub(super) struct Renderer<'a> {
    pub(super) helm: &'a Helm,
    pub(super) files: &'a Files,
    pub(super) call: Call<'a>,
    pub(super) access: Access<'a>,
    pub(super) view: &'a View,
    /// That of the data of the Secrets in `view`.
    pub(super) taint: Taint,
}

#[derive(Default)]
pub(super) struct Rendering {
    pub(super) drafts: Vec<Draft>,
    pub(super) warnings: Vec<Diagnostic>,
    pub(super) log: LookupLog,
    /// The chart's own objects that it looked for and did not find.
    pub(super) not_found: BTreeSet<ObjectId>,
    /// More than values is random, so another rendering would not be like this one.
    pub(super) is_unstable: bool,
    /// The chart saw Secrets that no cluster has yet.
    pub(super) saw_new_secrets: bool,
    /// What the chart saw in the end.
    pub(super) settled_view: View,
    pub(super) names: Names,
    /// The fields that an upgrade would not have, where that has been worked out.
    pub(super) install_only: Vec<(ObjectId, FieldPath)>,
    pub(super) notes: Notes,
}

impl Rendering {
    /// What the chart gets to see when this rendering, which was made with `view`, is repeated after its apply.
    pub(super) fn view_once_applied(&self, view: &View) -> View {
        let crds = self.drafts.iter().filter(|draft| draft.id().is_crd());
        let crds = crds.map(|crd| as_applied(&Object::new(crd.body.clone(), crd.origin.clone())));
        View {
            hidden: self.not_found.clone(),
            applied: view.applied.clone().into_iter().chain(crds).collect(),
            ..view.clone()
        }
    }
}

/// What one run of Helm gave.
struct Run {
    objects: Vec<Object>,
    notes: String,
    warnings: Vec<Diagnostic>,
    log: LookupLog,
    view: View,
}

impl Run {
    fn has(&self, id: &ObjectId) -> bool {
        self.objects.iter().any(|object| object.id == *id)
    }
}

fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

impl Renderer<'_> {
    /// An error may quote the chart's values.
    pub(super) fn render(self) -> Result<Rendering, Diagnostics> {
        self.with_sorted_keys(|renderer| renderer.render_as_it_is())
    }

    fn with_sorted_keys<T>(self, render: impl FnOnce(Renderer) -> Result<T, Diagnostics>) -> Result<T, Diagnostics> {
        if !self.files.texts(&[Part::Template]).any(templates::has_unsorted_keys) {
            return render(self);
        }
        let (_folder, path) = self.copy(templates::with_sorted_keys)?;
        render(Renderer { call: Call { path: &path, ..self.call }, ..self })
    }

    fn render_as_it_is(self) -> Result<Rendering, Diagnostics> {
        let crds = self.crds()?;
        let view = &self.view_with(&crds);
        let (first, second) = both(|| self.settled(view), || self.settled_at_another_time(view));
        let (mut first, mut second) = (first?, second?);
        let seed = json!([self.call.release, self.call.namespace, self.call.revision]);
        let names = Names::of(&first.objects, &second.objects, &seed);
        names.give(&mut first.objects);
        names.give(&mut second.objects);
        let differing = draws::differing(&first.objects, &second.objects);
        let not_found = self.not_found(&first);

        let (mut drafts, mut unstable) = (Vec::new(), Vec::new());
        for (object, fields) in first.objects.into_iter().zip(differing) {
            unstable.extend(self.instability(&object, fields.as_deref()));
            let mut draft = Draft::of(object);
            for field in fields.iter().flatten() {
                field.get_mut(&mut draft.body).into_iter().for_each(|value| taint::apply(value, Taint::Drawn));
            }
            drafts.push(draft);
        }
        let secrets = first.log.secrets();
        if !secrets.is_empty() {
            let placeholders = self.run(View { has_placeholders: true, ..first.view.clone() });
            let mut placeholders = placeholders.ok().map(|run| run.objects);
            placeholders.iter_mut().for_each(|objects| names.give(objects));
            let values = taint::tainted(secrets.into(), Some(self.taint));
            taint_what_differs(&mut drafts, placeholders, &values, self.taint)?;
        }
        Ok(Rendering {
            drafts: crds.into_iter().map(Draft::of).chain(drafts).collect(),
            saw_new_secrets: first.view.applied.keys().any(ObjectId::is_secret),
            is_unstable: !unstable.is_empty(),
            warnings: [first.warnings, unstable].concat(),
            log: first.log,
            not_found,
            settled_view: first.view,
            names,
            install_only: Vec::new(),
            notes: Notes { text: first.notes, twins: vec![Some(second.notes)], secrets: Vec::new() },
        })
    }

    /// The objects alone, for comparing with those of a whole rendering.
    pub(super) fn objects(self) -> Result<Vec<Object>, Diagnostics> {
        let crds = self.crds()?;
        let run = self.with_sorted_keys(|renderer| renderer.settled(&self.view_with(&crds)))?;
        Ok(crds.into_iter().chain(run.objects).collect())
    }

    /// The notes of `rendering`, with what shows their sensitive parts. `values` are the tainted ones that it had.
    pub(super) fn traced_notes(self, rendering: &Rendering, values: &Value) -> Notes {
        let mut notes = rendering.notes.clone();
        notes.secrets = [taint::secrets(values), rendering.log.secrets()].concat();
        if !notes.is_empty() && !notes.secrets.is_empty() {
            let call = Call { values: &taint::with_placeholders(values, taint::Likeness::Characters), ..self.call };
            let view = View { has_placeholders: true, ..rendering.settled_view.clone() };
            notes.twins.push(Renderer { call, ..self }.with_sorted_keys(|it| it.run(view)).ok().map(|run| run.notes));
        }
        notes.secrets.extend(rendering.drafts.iter().flat_map(|draft| taint::secrets(&draft.body)));
        notes
    }

    /// Whether the chart or its values could use `word`.
    pub(super) fn mentions(&self, word: &str) -> bool {
        self.files.texts(&[Part::Template, Part::Values, Part::Other]).any(|text| text.contains(word))
            || self.call.values.to_string().contains(word)
    }

    /// What is in the `crds/` of the chart and of the subcharts that are on. Helm installs these before it renders.
    fn crds(self) -> Result<Vec<Object>, Diagnostics> {
        let Access::Full(capabilities, _) = self.access else { return Ok(Vec::new()) };
        if self.files.texts(&[Part::Crd]).next().is_none() {
            return Ok(Vec::new());
        }
        let (_folder, path) = self.copy(|part, bytes| (part != Part::Template).then_some(bytes.into()))?;
        let renderer =
            Renderer { call: Call { path: &path, ..self.call }, access: Access::Capabilities(capabilities), ..self };
        Ok(renderer.run(View::default())?.objects)
    }

    fn view_with(&self, crds: &[Object]) -> View {
        let mut view = self.view.clone();
        view.applied.extend(crds.iter().filter(|it| it.id.is_crd()).map(as_applied));
        view
    }

    fn copy(&self, edit: Edit) -> Result<(TempDir, PathBuf), Diagnostic> {
        let copied = TempDir::new().and_then(|folder| self.files.copy(folder.path(), edit).map(|path| (folder, path)));
        copied.map_err(|error| Diagnostic::new(format!("cannot copy the chart `{}`: {error}", self.call.shown)))
    }

    fn settled_at_another_time(self, view: &View) -> Result<Run, Diagnostics> {
        // Values may be templates too, or only look like them, so they cannot be edited.
        let in_values = self.files.texts(&[Part::Values]).any(templates::reads_the_clock);
        if in_values || templates::reads_the_clock(&self.call.values.to_string().replace("\\\"", "\"")) {
            thread::sleep(Duration::from_millis(1500));
        }
        if !self.files.texts(&[Part::Template]).any(templates::reads_the_clock) {
            return self.settled(view);
        }
        let (_folder, path) = self.copy(templates::at_another_time)?;
        Renderer { call: Call { path: &path, ..self.call }, ..self }.settled(view).or_else(|_| self.settled(view))
    }

    /// Renders the chart as it will be once its own Secrets and CRDs exist, so that the next plan is empty. A checksum of
    /// a random Secret, for one, is otherwise of another draw than the Secret.
    fn settled(self, view: &View) -> Result<Run, Diagnostics> {
        let first = self.run(view.clone())?;
        let mut coming = self.coming(&first);
        while !coming.is_empty() {
            let mut view = view.clone();
            view.applied.extend(coming.clone());
            let Ok(next) = self.run(view) else { break };
            // A chart may leave out what it finds.
            let before = coming.len();
            coming.retain(|id, _| next.has(id));
            if coming.len() == before {
                return Ok(next);
            }
        }
        Ok(first)
    }

    /// The chart's own Secrets and CRDs that it has asked about, and that lack something so far.
    fn coming(&self, run: &Run) -> BTreeMap<ObjectId, Value> {
        let is_coming = |(id, manifest): &(ObjectId, Value)| {
            let mut keys = manifest["data"].as_object().into_iter().flat_map(|data| data.keys());
            run.log.saw(id).is_some_and(|found| found.is_none_or(|found| keys.any(|key| found["data"][key].is_null())))
        };
        let secrets = run.objects.iter().filter(|it| it.id.is_secret()).map(as_applied).filter(is_coming);
        let crds = self.unserved_crds(run).into_iter().map(as_applied);
        secrets.chain(crds).filter(|(id, _)| !run.view.hidden.contains(id)).collect()
    }

    fn unserved_crds<'r>(&self, run: &'r Run) -> Vec<&'r Object> {
        let Access::Full(real, _) = self.access else { return Vec::new() };
        let capabilities = run.view.capabilities(real);
        let mut crds: Vec<_> =
            run.objects.iter().filter(|it| it.id.is_crd() && !capabilities.serves(&it.body)).collect();
        if !crds.is_empty() && !self.mentions("Capabilities") {
            crds.clear();
        }
        crds
    }

    fn not_found(&self, run: &Run) -> BTreeSet<ObjectId> {
        let Access::Full(capabilities, _) = self.access else { return BTreeSet::new() };
        let ids = run.objects.iter().map(|object| capabilities.place(&object.id, self.call.namespace));
        let crds = self.unserved_crds(run).into_iter().map(|crd| as_applied(crd).0);
        ids.filter(|id| run.log.saw(id) == Some(None)).chain(crds).collect()
    }

    /// A warning of what no apply can keep. Without a cluster, nothing can be kept.
    fn instability(&self, object: &Object, fields: Option<&[FieldPath]>) -> Option<Diagnostic> {
        let name = [FieldPath::of(&["metadata", "name"])];
        let warning = |fields| draws::instability(&object.id, &object.origin, fields);
        match (fields, self.access) {
            (Some([]), _) => None,
            (Some(fields), _) if fields.iter().any(|field| draws::is_structural(object, field)) => {
                Some(warning(fields).help("every apply will change it; set it through the chart's values"))
            }
            (Some(fields), Access::None) => {
                Some(warning(fields).help("an apply keeps the live value; an export cannot"))
            }
            (Some(_), _) => None,
            (None, _) => Some(warning(&name).help("every apply will change it; set it through the chart's values")),
        }
    }

    fn run(self, view: View) -> Result<Run, Diagnostics> {
        let log = Mutex::new(LookupLog::default());
        let printed = match self.access {
            Access::None => self.helm.template(self.call, None),
            Access::Capabilities(capabilities) => self.helm.template(self.call, Some(capabilities)),
            Access::Full(real, lookups) => {
                let read = |reading: Reading| {
                    let found = view.answer(&reading, lookups.read(&reading)?);
                    log.lock().unwrap_or_else(PoisonError::into_inner).add(reading, found.clone());
                    Ok(found)
                };
                let Capabilities { version, resources, unavailable } = &view.capabilities(real);
                self.helm.rehearse(self.call, &Offer { version, resources, unavailable, read: &read })
            }
        };
        let log = log.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut diagnostics = Diagnostics::default();
        let printed = printed.map_err(|error| diagnostics.error(error)).unwrap_or_default();
        let mut objects = objects_of(self.call.shown, self.call.namespace, &printed.manifests, &mut diagnostics);
        let scrubber = Scrubber::knowing(&log.secrets().into());
        for said in diagnostics.errors.iter_mut().chain(&mut diagnostics.warnings) {
            said.message = scrubber.clean_all(&said.message);
        }
        if !diagnostics.errors.is_empty() {
            return Err(diagnostics);
        }
        if let Access::Capabilities(cluster) | Access::Full(cluster, _) = self.access {
            lenient::drop_nameless(&mut objects, &cluster.version);
        }
        // Helm leaves it to the client to put a release's objects into its namespace.
        for object in objects.iter_mut().filter(|it| it.id.namespace.is_empty()) {
            if kinds::built_in_scope(&object.id) != Some(Scope::Cluster) {
                object.set_namespace(self.call.namespace);
            }
        }
        Ok(Run { objects, notes: printed.notes, warnings: diagnostics.warnings, log, view })
    }
}

/// The object as a lookup would find it, but for what the server adds. A CRD loses its schemas, which are large.
pub(super) fn as_applied(object: &Object) -> (ObjectId, Value) {
    let mut object = object.clone();
    object.normalize(&mut Diagnostics::default());
    if object.id.is_crd() {
        object.set_namespace("");
        let versions = object.body.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten();
        versions.filter_map(Value::as_object_mut).for_each(|version| drop(version.shift_remove("schema")));
    }
    (object.id, object.body)
}
