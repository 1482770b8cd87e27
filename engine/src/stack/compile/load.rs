//! Reading a source into objects, which are then filtered and moved.

use std::path::PathBuf;

use serde_json::Value;

use super::{
    Compiler, scrub,
    sensitive::{taint_what_differs, untraced},
    source::{Read, SourceKind, blame},
};
use crate::{
    host::redacted,
    manifest::{Diagnostic, Diagnostics, Object, Origin, decode_file},
    stack::{
        chart::Charts,
        edit::{Draft, Matcher, relocate},
        expr::{
            Evaluator,
            taint::{self, Likeness},
        },
        file::Target,
        late::templates::StandIns,
        sources::{kustomize, local_files, read_local, read_text, substitute},
    },
};

impl Compiler<'_> {
    pub(super) fn read(&self, evaluator: &Evaluator, read: &Read) -> Option<Vec<Draft>> {
        let values = read.values.clone().map(Value::Object);
        let mut diagnostics = Diagnostics::default();
        let mut drafts = match values.as_ref().and_then(StandIns::of) {
            Some(stand_ins) => self.render_with_stand_ins(evaluator, read, stand_ins, &mut diagnostics),
            None => self.render(read, values.as_ref(), &mut diagnostics),
        };
        drafts.iter_mut().for_each(|draft| draft.uses.clone_from(&read.uses));
        read.values.iter().for_each(|values| scrub(&mut diagnostics, values));
        diagnostics.warnings.into_iter().for_each(|warning| evaluator.warn(warning));
        evaluator.unless_any(diagnostics.errors.into_iter().map(|error| blame(error, &read.place)))?;

        let locals: Vec<_> = read.item.iter().map(|item| ("item", item)).collect();
        let matchers = |key, targets| -> Option<Vec<_>> {
            read.place
                .each::<Target>(key, targets)
                .map(|(target, place)| Matcher::new(evaluator, target, place, &locals))
                .collect()
        };
        let (include, exclude) =
            (matchers("include", &read.source.include)?, matchers("exclude", &read.source.exclude)?);
        let any = |matchers: &[Matcher], draft: &Draft| matchers.iter().any(|it| it.matches(&draft.body) == Some(true));
        drafts.retain(|draft| (include.is_empty() || any(&include, draft)) && !any(&exclude, draft));
        read.moved_to.iter().for_each(|namespace| relocate(&mut drafts, namespace));
        Some(drafts)
    }

    /// `values` are tainted, and known.
    pub(super) fn render(&self, read: &Read, values: Option<&Value>, diagnostics: &mut Diagnostics) -> Vec<Draft> {
        let mut drafts: Vec<_> = if let SourceKind::Helm { .. } = read.what {
            let values = values.unwrap_or(&Value::Null);
            let (drafts, mut warnings) = self.with_chart(read, values, diagnostics, Charts::read);
            diagnostics.warnings.append(&mut warnings);
            drafts
        } else {
            let objects = self.load(read, values.map(taint::plain).as_ref(), diagnostics);
            objects.into_iter().map(Draft::of).collect()
        };
        drafts.iter_mut().for_each(|draft| draft.origin = self.stack.presentable(draft.origin.clone()));
        if let Some((values, taint)) = values.and_then(|values| Some((values, taint::of(values)?))) {
            let render = |likeness| {
                let mut said = Diagnostics::default();
                let objects = self.load(read, Some(&taint::with_placeholders(values, likeness)), &mut said);
                said.errors.is_empty().then_some(objects)
            };
            let placeholders = [Likeness::Characters, Likeness::Syntax].into_iter().find_map(render);
            if placeholders.is_none() && diagnostics.errors.is_empty() {
                diagnostics.warn(untraced(&read.place));
            }
            diagnostics.errors.extend(taint_what_differs(&mut drafts, placeholders, values, taint).err());
        }
        drafts
    }

    pub(super) fn load(&self, read: &Read, values: Option<&Value>, diagnostics: &mut Diagnostics) -> Vec<Object> {
        let at = read.place.origin();
        let local = match self.local_path(&read.what) {
            Ok(path) => path,
            Err(error) => {
                diagnostics.error(error);
                return Vec::new();
            }
        };
        let texts = match (&read.what, values) {
            (SourceKind::Path(_), None) if self.options.overlay.is_empty() => {
                let early = self.options.read_ahead.take(&local, diagnostics);
                return early.unwrap_or_else(|| read_local(&local, &at, diagnostics));
            }
            (SourceKind::Kustomize(_, options), _) => {
                return kustomize(&local, self.options.kustomize.or(*options), &at, diagnostics);
            }
            (SourceKind::Helm { .. }, _) => {
                return self.with_chart(read, values.unwrap_or(&Value::Null), diagnostics, Charts::variant);
            }
            (SourceKind::Url(url), _) => {
                vec![(redacted(url), self.fetcher.borrow().get(url).map(|bytes| bytes.to_vec()))]
            }
            (SourceKind::Path(_), _) => {
                let files = local_files(&local, &at, diagnostics).into_iter();
                files.map(|file| (file.to_string_lossy().into(), self.options.overlay.read(&file))).collect()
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

    /// Empty for a URL, and for a chart, which is located when it is rendered.
    fn local_path(&self, source: &SourceKind) -> Result<PathBuf, Diagnostic> {
        match source {
            SourceKind::Path(path) => self.stack.locate(path),
            SourceKind::Kustomize(folder, options) => {
                let folder = self.stack.locate(folder)?;
                self.stack.foreign.iter().try_for_each(|it| it.check_kustomization(&folder, *options))?;
                Ok(folder)
            }
            SourceKind::Url(_) | SourceKind::Helm { .. } => Ok(PathBuf::new()),
        }
    }

    fn substituted(&self, name: &str, bytes: Vec<u8>, variables: Option<&Value>) -> Result<Vec<u8>, Diagnostic> {
        let Some(variables) = variables else { return Ok(bytes) };
        let whole_file = Origin::new(name, 0);
        let text = decode_file(name, &bytes)?;
        let lookup = |name: &str| match &variables[name] {
            Value::Null => self.options.environment.get(name).cloned(),
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        substitute(&text, &lookup)
            .map(String::into_bytes)
            .map_err(|error| Diagnostic { origin: Some(whole_file), ..error })
    }
}
