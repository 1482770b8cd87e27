//! One entry of `sources`: evaluated, read, filtered and moved.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::{Compiler, scrub};
use crate::{
    download::redacted,
    manifest::{Diagnostic, Diagnostics, Object, Origin, read_contents},
    stack::{
        edit::{Draft, Matcher, relocate},
        expr::{
            Locals, Nulls, Scope,
            taint::{self, Taint},
        },
        file::{Place, Source, Target},
        sources::{Chart, helm, kustomize, local_files, read_local, read_text, substitute},
    },
};

pub(in crate::stack) fn is_url(location: &str) -> bool {
    location.starts_with("https://") || location.starts_with("http://")
}

pub(super) fn shown(location: &str) -> String {
    if is_url(location) { redacted(location) } else { location.into() }
}

/// Points an error about a file or URL as a whole at the line that names it.
pub(super) fn blame(error: Diagnostic, place: &Place) -> Diagnostic {
    match &error.origin {
        Some(origin) if origin.line > 0 => error,
        Some(origin) => {
            Diagnostic { origin: Some(place.origin()), message: format!("{origin}: {}", error.message), ..error }
        }
        None => Diagnostic { origin: Some(place.origin()), ..error },
    }
}

#[derive(PartialEq)]
enum What {
    Path(String),
    Url(String),
    Kustomize(String),
    Helm { chart: String, repo: Option<String>, version: Option<String>, release: String, namespace: String },
}

pub(super) struct Read<'a> {
    source: &'a Source,
    place: Place,
    item: Option<Value>,
    what: What,
    /// Helm's values, or the variables to substitute. Tainted.
    values: Option<Map<String, Value>>,
    moved_to: Option<String>,
}

impl<'a> Read<'a> {
    /// One for each distinct turn of the source's `forEach`. `None` stands for an error.
    pub(super) fn all(
        scope: &Scope,
        source: &'a Source,
        place: &Place,
        component: &str,
        namespace: Option<&str>,
    ) -> Vec<Option<Self>> {
        let Some(turns) = scope.turns(source.for_each.as_ref(), place) else { return vec![None] };
        let mut reads: Vec<Option<Self>> = Vec::new();
        for item in turns {
            let locals: Vec<_> = item.iter().map(|item| ("item", item)).collect();
            let evaluated = match scope.holds(source.when.as_ref(), true, place, "when", &locals) {
                Some(false) => continue,
                is_on => is_on.and_then(|_| Self::evaluate(scope, source, place, &locals, component, namespace)),
            };
            let is_filtered = !source.include.is_empty() || !source.exclude.is_empty();
            let repeats = |new: &Self| {
                reads
                    .iter()
                    .flatten()
                    .any(|it| (&it.what, &it.values, &it.moved_to) == (&new.what, &new.values, &new.moved_to))
            };
            if is_filtered || !evaluated.as_ref().is_some_and(repeats) {
                reads.push(evaluated.map(|read| Self { item: item.clone(), ..read }));
            }
        }
        reads
    }

    fn evaluate(
        scope: &Scope,
        source: &'a Source,
        place: &Place,
        locals: Locals,
        component: &str,
        namespace: Option<&str>,
    ) -> Option<Self> {
        let text = |template: &str, key| scope.text(template, &place.key(key), locals);
        let map =
            |template: &Value, place: Place, what: &str| match scope.render(template, &place, locals, Nulls::Keep)? {
                Value::Bool(false) => Some(None),
                Value::Null | Value::Bool(true) => Some(Some(Map::new())),
                value if value.is_object() && taint::unwrap(&value).is_none() => Some(value.as_object().cloned()),
                _ => scope.fail(place.error(format!("this must be {what}"))),
            };
        let variables = source
            .substitute
            .as_ref()
            .map_or(Some(None), |it| map(it, place.key("substitute"), "true, or a map of variables"));
        let moved_to = scope.optional_text(&source.namespace, place, "namespace", locals)?;
        let (what, values) = match (&source.path, &source.url, &source.kustomize, &source.helm) {
            (Some(path), None, None, None) => {
                (text(path, "path").map(|it| if is_url(&it) { What::Url(it) } else { What::Path(it) })?, variables?)
            }
            (None, Some(url), None, None) => (What::Url(text(url, "url")?), variables?),
            (None, None, Some(_), None) | (None, None, None, Some(_)) if source.substitute.is_some() => {
                return scope.fail(place.key("substitute").error("`substitute` works on a `path` or a `url` only"));
            }
            (None, None, Some(folder), None) => (What::Kustomize(text(folder, "kustomize")?), None),
            (None, None, None, Some(chart)) => {
                let place = place.key("helm");
                let values = map(&chart.values, place.key("values"), "a map");
                let optional = |template, key| scope.optional_text(template, &place, key, locals);
                let named = optional(&chart.namespace, "namespace")?.or(moved_to.clone()).or(namespace.map(Into::into));
                let what = What::Helm {
                    chart: scope.text(&chart.chart, &place.key("chart"), locals)?,
                    repo: optional(&chart.repo, "repo")?,
                    version: optional(&chart.version, "version")?,
                    release: optional(&chart.release, "release")?.unwrap_or_else(|| component.into()),
                    namespace: named.or_else(|| scope.namespace())?,
                };
                (what, values?)
            }
            _ => return scope.fail(place.error("a source needs exactly one of `path`, `url`, `kustomize` and `helm`")),
        };
        Some(Self { source, place: place.clone(), item: None, what, values, moved_to })
    }

    pub(super) fn url(&self) -> Option<String> {
        if let What::Url(url) = &self.what { Some(url.clone()) } else { None }
    }

    pub(super) fn is_repeated(&self) -> bool {
        self.item.is_some()
    }
}

impl Compiler<'_> {
    pub(super) fn read(&self, scope: &Scope, read: &Read) -> Option<Vec<Draft>> {
        let values = read.values.clone().map(Value::Object);
        let mut diagnostics = Diagnostics::default();
        let objects = self.load(read, values.as_ref().map(taint::plain).as_ref(), &mut diagnostics);
        let mut drafts: Vec<_> = objects.into_iter().map(Draft::of).collect();
        drafts.iter_mut().for_each(|draft| draft.origin = self.stack.presentable(draft.origin.clone()));
        if let Some((values, taint)) = values.as_ref().and_then(|values| Some((values, taint::of(values)?))) {
            let decoys = self.load(read, Some(&taint::decoy(values)), &mut Diagnostics::default());
            taint_what_differs(&mut drafts, decoys, values, taint);
        }
        read.values.iter().for_each(|values| scrub(&mut diagnostics, values));
        diagnostics.warnings.into_iter().for_each(|warning| scope.warn(warning));
        scope.unless_any(diagnostics.errors.into_iter().map(|error| blame(error, &read.place)))?;

        let locals: Vec<_> = read.item.iter().map(|item| ("item", item)).collect();
        let matchers = |key, targets| -> Option<Vec<_>> {
            read.place
                .each::<Target>(key, targets)
                .map(|(target, place)| Matcher::new(scope, target, place, &locals))
                .collect()
        };
        let (include, exclude) =
            (matchers("include", &read.source.include)?, matchers("exclude", &read.source.exclude)?);
        let any = |matchers: &[Matcher], draft: &Draft| matchers.iter().any(|it| it.matches(&draft.body) == Some(true));
        drafts.retain(|draft| (include.is_empty() || any(&include, draft)) && !any(&exclude, draft));
        read.moved_to.iter().for_each(|namespace| relocate(&mut drafts, namespace));
        Some(drafts)
    }

    fn load(&self, read: &Read, values: Option<&Value>, diagnostics: &mut Diagnostics) -> Vec<Object> {
        let at = read.place.origin();
        let texts = match (&read.what, values) {
            (What::Path(path), None) => return read_local(&self.stack.locate(path), &at, diagnostics),
            (What::Kustomize(folder), _) => return kustomize(&self.stack.locate(folder), &at, diagnostics),
            (What::Helm { .. }, _) => {
                return self.render_chart(&read.what, values.unwrap_or(&Value::Null), &at, diagnostics);
            }
            (What::Url(url), _) => vec![(redacted(url), self.fetcher.borrow().get(url).map(|bytes| bytes.to_vec()))],
            (What::Path(path), Some(_)) => {
                let files = local_files(&self.stack.locate(path), &at, diagnostics).into_iter();
                files.map(|file| (file.to_string_lossy().into(), read_contents(&file))).collect()
            }
        };
        let mut objects = Vec::new();
        for (name, bytes) in texts {
            match bytes.and_then(|bytes| self.substituted(&name, bytes, values)) {
                Ok(bytes) => objects.extend(read_text(&name, &bytes, diagnostics)),
                Err(error) => diagnostics.error(error),
            }
        }
        objects
    }

    fn substituted(&self, name: &str, bytes: Vec<u8>, variables: Option<&Value>) -> Result<Vec<u8>, Diagnostic> {
        let Some(variables) = variables else { return Ok(bytes) };
        let whole_file = Origin::new(name, 0);
        let text = String::from_utf8(bytes)
            .map_err(|_| Diagnostic::at(&whole_file, "only UTF-8 text can be substituted in"))?;
        let lookup = |name: &str| match &variables[name] {
            Value::Null => self.options.environment.get(name).cloned(),
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        substitute(&text, &lookup)
            .map(String::into_bytes)
            .map_err(|error| Diagnostic { origin: Some(whole_file), ..error })
    }

    fn render_chart(&self, what: &What, values: &Value, at: &Origin, diagnostics: &mut Diagnostics) -> Vec<Object> {
        let What::Helm { chart, repo, version, release, namespace } = what else { return Vec::new() };
        let capabilities = match self.facts.map(|facts| facts.capabilities()).transpose() {
            Ok(capabilities) => capabilities,
            Err(cause) => {
                diagnostics.error(Diagnostic::new(cause));
                return Vec::new();
            }
        };
        let path = self.stack.locate(chart);
        let is_local = repo.is_none() && (path.exists() || chart.starts_with('.'));
        let chart = if is_local { path.to_string_lossy() } else { chart.into() };
        let (repo, version, offline) = (repo.as_deref(), version.as_deref(), self.options.fetch.offline);
        let mut objects = helm(
            &Chart { chart: &chart, repo, version, release, namespace, values, offline },
            capabilities,
            at,
            diagnostics,
        );
        // Helm leaves it to the client to put a release's objects into its namespace.
        for object in objects.iter_mut().filter(|it| it.id.namespace.is_empty()) {
            if crate::manifest::kinds::built_in_scope(&object.id) != Some(crate::manifest::kinds::Scope::Cluster) {
                object.set_namespace(namespace);
            }
        }
        objects
    }
}

/// Nothing can follow a secret through a template or a text substitution. So the source is read again with decoys,
/// and whatever comes out differently is sensitive. Where that fails, so is whatever holds a secret or may be its digest.
fn taint_what_differs(drafts: &mut [Draft], decoys: Vec<Object>, values: &Value, taint: Taint) {
    fn walk(value: &mut Value, decoy: Option<&Value>, secrets: &[String], taint: Taint) {
        let is_wrapped = taint::unwrap(value).is_some();
        match value {
            Value::Object(map) if !is_wrapped => {
                map.iter_mut().for_each(|(key, it)| walk(it, decoy.map(|it| &it[key]), secrets, taint))
            }
            Value::Array(items) => {
                items.iter_mut().enumerate().for_each(|(at, it)| walk(it, decoy.map(|it| &it[at]), secrets, taint))
            }
            _ => {
                let plain = taint::plain(value);
                let text = plain.as_str().map_or_else(|| plain.to_string(), Into::into);
                let is_suspect = || {
                    secrets.iter().any(|it| text.contains(it))
                        || (text.len() >= 32 && text.chars().all(|c| c.is_ascii_hexdigit()))
                };
                if decoy.map_or_else(is_suspect, |decoy| *decoy != plain) {
                    taint::apply(value, taint);
                }
            }
        }
    }
    let words = taint::secrets(values).into_iter().map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
    let secrets: Vec<String> =
        words.filter(|it| !it.is_empty()).flat_map(|it| [BASE64_STANDARD.encode(&it), it]).collect();
    let decoys: HashMap<_, _> = decoys.into_iter().map(|object| (object.id, object.body)).collect();
    for draft in drafts {
        let decoy = decoys.get(&draft.id());
        walk(&mut draft.body, decoy, &secrets, taint);
    }
}
