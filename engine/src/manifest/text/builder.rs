//! Builds values from the nodes that the YAML and JSON readers find: keys, merges, aliases, lines and limits.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
};

use serde_json::{Map, Value, map::Entry};

use super::{Lines, Located, LocatedDocument, scalar::Scalar};
use crate::manifest::{
    Diagnostic, Diagnostics, FieldPath, Origin, Segment,
    limits::{MAX_ALIAS_BYTES, MAX_DEPTH, MIB},
};

/// An error after which the rest of the section cannot be read.
pub(super) type Fatal = Diagnostic;

#[derive(Clone, Copy)]
pub(super) struct NodeStart {
    pub(super) line: usize,
    /// The parser's number for the node's anchor, if it has one.
    pub(super) anchor: Option<usize>,
}

/// What becomes of text that kubectl reads, but of which it drops a part, such as the first of two equal keys.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DroppedText {
    Refused,
    Accepted,
}

pub(super) struct Builder<'a> {
    pub(super) losses: DroppedText,
    file: Arc<str>,
    located: Located,
    diagnostics: &'a mut Diagnostics,
    documents: Vec<LocatedDocument>,
    copied_bytes: usize,
    draft: PartialDocument,
}

/// The counts of documents and diagnostics at the start of a section, to return to if it is parsed again.
pub(super) struct Checkpoint {
    documents: usize,
    errors: usize,
    warnings: usize,
}

/// The document being read.
#[derive(Default)]
struct PartialDocument {
    open: Vec<(Collection, NodeStart)>,
    anchors: HashMap<usize, Value>,
    lines: Lines,
    has_errors: bool,
    /// A forgotten `---` repeats every top-level key. This is set after the first, so that only one error is reported.
    repeats_top_level_key: bool,
}

enum Collection {
    List(Vec<Value>),
    Map {
        entries: Map<String, Value>,
        /// The keys that a merge brought in, which later keys may override.
        merged: HashSet<String>,
        /// The key that awaits its value, and its line.
        pending: Option<(Key, usize)>,
    },
}

enum Key {
    Name(String),
    Merge,
}

impl<'a> Builder<'a> {
    pub(super) fn new(file: &str, located: Located, losses: DroppedText, diagnostics: &'a mut Diagnostics) -> Self {
        let draft = PartialDocument::default();
        Self { losses, file: file.into(), located, diagnostics, documents: Vec::new(), copied_bytes: 0, draft }
    }

    pub(super) fn into_documents(self) -> Vec<LocatedDocument> {
        self.documents
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        let Diagnostics { errors, warnings } = &*self.diagnostics;
        Checkpoint { documents: self.documents.len(), errors: errors.len(), warnings: warnings.len() }
    }

    pub(super) fn rewind(&mut self, checkpoint: Checkpoint) {
        self.draft = PartialDocument::default();
        self.documents.truncate(checkpoint.documents);
        self.diagnostics.errors.truncate(checkpoint.errors);
        self.diagnostics.warnings.truncate(checkpoint.warnings);
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.copied_bytes > MAX_ALIAS_BYTES
    }

    pub(super) fn diagnostic(&self, line: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&Origin::new(self.file.clone(), line), message)
    }

    /// Reports an error. Reading goes on to find more errors, but the document is left out of the result.
    pub(super) fn reject(&mut self, line: usize, message: impl Into<String>, help: &str) {
        self.draft.has_errors = true;
        self.diagnostics.error(self.diagnostic(line, message).help(help));
    }

    pub(super) fn warn(&mut self, warning: Diagnostic) {
        self.diagnostics.warn(warning);
    }

    pub(super) fn abandon(&mut self, error: Fatal) {
        self.draft = PartialDocument::default();
        self.diagnostics.error(error);
    }

    /// `written` is the scalar's text before it was resolved.
    pub(super) fn scalar(&mut self, scalar: Scalar, written: &str, place: NodeStart) -> Result<(), Fatal> {
        if self.expects_key() {
            self.remember(place, &place.anchor.and_then(|_| scalar.to_value()).unwrap_or_default())?;
            return self.key(scalar, written, place.line);
        }
        self.locate(place.line);
        let value = scalar.to_value().unwrap_or_else(|| {
            self.reject(place.line, "Kubernetes has no infinite or undefined numbers", "quote the value if it is text");
            Value::Null
        });
        self.complete(value, place)
    }

    pub(super) fn open_list(&mut self, place: NodeStart) -> Result<(), Fatal> {
        self.open(Collection::List(Vec::new()), place)
    }

    pub(super) fn open_map(&mut self, place: NodeStart) -> Result<(), Fatal> {
        self.open(Collection::Map { entries: Map::new(), merged: HashSet::new(), pending: None }, place)
    }

    pub(super) fn close(&mut self) -> Result<(), Fatal> {
        match self.draft.open.pop() {
            Some((Collection::List(items), place)) => self.complete(items.into(), place),
            Some((Collection::Map { entries, .. }, place)) => self.complete(entries.into(), place),
            None => Ok(()),
        }
    }

    pub(super) fn alias(&mut self, anchor: usize, line: usize) -> Result<(), Fatal> {
        let Some(value) = self.draft.anchors.get(&anchor).cloned() else {
            return Err(self.diagnostic(line, "an alias refers to the map or list that holds it"));
        };
        self.charge(&value, line)?;
        if self.expects_key() {
            let written = match value {
                Value::String(text) => text,
                Value::Bool(_) | Value::Number(_) => value.to_string(),
                _ => return Err(self.bad_key(line)),
            };
            return self.key(Scalar::Text(&written), &written, line);
        }
        self.check_depth(depth(&value), line)?;
        self.locate(line);
        self.complete(value, NodeStart { line, anchor: None })
    }

    pub(super) fn expects_value_of_key(&self) -> bool {
        matches!(self.draft.open.last(), Some((Collection::Map { pending: Some(_), .. }, _)))
    }

    fn expects_key(&self) -> bool {
        matches!(self.draft.open.last(), Some((Collection::Map { pending: None, .. }, _)))
    }

    fn key(&mut self, scalar: Scalar, written: &str, line: usize) -> Result<(), Fatal> {
        let name =
            scalar.to_key().ok_or_else(|| self.diagnostic(line, "a key is null or empty").help("quote the key"))?;
        if name != written && !matches!(scalar, Scalar::Text(_)) && self.losses == DroppedText::Refused {
            let warning =
                self.diagnostic(line, format!("the key `{written}` is read as `{name}`, as kubectl reads it"));
            self.diagnostics.warn(warning.help("quote the key to keep its spelling"));
        }
        if let Some((Collection::Map { pending, .. }, _)) = self.draft.open.last_mut() {
            *pending = Some((if matches!(scalar, Scalar::Merge) { Key::Merge } else { Key::Name(name) }, line));
        }
        Ok(())
    }

    fn bad_key(&self, line: usize) -> Fatal {
        self.diagnostic(line, "a key must be text, not a map or a list")
            .help("if this is a template with `{{ }}`, render it first or quote the value")
    }

    fn open(&mut self, collection: Collection, place: NodeStart) -> Result<(), Fatal> {
        if self.expects_key() {
            return Err(self.bad_key(place.line));
        }
        self.check_depth(1, place.line)?;
        self.locate(place.line);
        self.draft.open.push((collection, place));
        Ok(())
    }

    fn check_depth(&self, added: usize, line: usize) -> Result<(), Fatal> {
        if self.draft.open.len() + added > MAX_DEPTH { Err(self.too_deep(line)) } else { Ok(()) }
    }

    pub(super) fn too_deep(&self, line: usize) -> Fatal {
        self.diagnostic(line, format!("maps and lists are nested more than {MAX_DEPTH} deep"))
    }

    /// Records where the value that starts on `line` was written: at its key, if it has one.
    fn locate(&mut self, mut line: usize) {
        let is_wanted = match self.located {
            Located::Documents => false,
            Located::Items => matches!(self.draft.open[..], [_, (Collection::List(_), _)]),
            Located::Nodes => true,
        };
        if self.draft.open.is_empty() {
            self.draft.lines = Lines::starting_at(line);
        } else if is_wanted {
            let mut path = FieldPath::default();
            for (collection, _) in &self.draft.open {
                match collection {
                    Collection::List(items) => path.push(Segment::Index(items.len())),
                    Collection::Map { pending: Some((Key::Name(name), _)), .. } => path.push(Segment::field(name)),
                    Collection::Map { .. } => return,
                }
            }
            if let Some((Collection::Map { pending: Some((_, key_line)), .. }, _)) = self.draft.open.last() {
                line = *key_line;
            }
            self.draft.lines.record(path, line);
        }
    }

    fn remember(&mut self, place: NodeStart, value: &Value) -> Result<(), Fatal> {
        if let Some(anchor) = place.anchor {
            self.charge(value, place.line)?;
            self.draft.anchors.insert(anchor, value.clone());
        }
        Ok(())
    }

    fn charge(&mut self, copy: &Value, line: usize) -> Result<(), Fatal> {
        self.copied_bytes += size(copy);
        if self.is_exhausted() {
            let message = format!("the file's aliases expand to more than {} MiB", MAX_ALIAS_BYTES / MIB);
            return Err(self.diagnostic(line, message).help("look for anchors that repeat other aliases many times"));
        }
        Ok(())
    }

    /// Hands a finished value to the collection that holds it, or ends the document.
    fn complete(&mut self, value: Value, place: NodeStart) -> Result<(), Fatal> {
        self.remember(place, &value)?;
        match self.draft.open.last_mut() {
            Some((Collection::List(items), _)) => items.push(value),
            Some((Collection::Map { entries, merged, pending }, _)) => match pending.take() {
                Some((Key::Name(name), line)) => match entries.entry(name) {
                    Entry::Vacant(entry) => drop(entry.insert(value)),
                    Entry::Occupied(mut entry) if merged.remove(entry.key()) => drop(entry.insert(value)),
                    Entry::Occupied(mut entry) if self.losses == DroppedText::Accepted => {
                        entry.insert(value);
                        if entry.key() == "kind" && self.draft.open.len() == 1 {
                            let message = "the key `kind` appears twice in one document; as with Helm, only the last object counts";
                            self.diagnostics.warn(self.diagnostic(line, message));
                        }
                    }
                    Entry::Occupied(entry) => {
                        let (key, is_lossless) = (mention(entry.key()), *entry.get() == value);
                        self.repeated_key(&key, is_lossless, line);
                    }
                },
                Some((Key::Merge, line)) => {
                    if let Err((message, help)) = merge(entries, merged, value, self.losses) {
                        self.reject(line, message, help);
                    }
                }
                None => {}
            },
            None => {
                let PartialDocument { lines, has_errors, .. } = mem::take(&mut self.draft);
                if !has_errors && !value.is_null() {
                    self.documents.push(LocatedDocument { value, lines });
                }
            }
        }
        Ok(())
    }

    fn repeated_key(&mut self, key: &str, is_lossless: bool, line: usize) {
        if self.draft.open.len() == 1 {
            if !mem::replace(&mut self.draft.repeats_top_level_key, true) {
                let help = "if another object starts here, put a `---` line before it; otherwise remove one";
                self.reject(line, format!("{key} appears twice in one document"), help);
            }
        } else if is_lossless {
            let warning = self.diagnostic(line, format!("{key} appears twice in one map, with the same value"));
            self.diagnostics.warn(warning.help("remove one"));
        } else {
            self.reject(line, format!("{key} appears twice in one map"), "remove one, or join their values");
        }
    }
}

/// Applies `<<: source`. Fails with a message and its help.
fn merge(
    entries: &mut Map<String, Value>,
    merged: &mut HashSet<String>,
    source: Value,
    losses: DroppedText,
) -> Result<(), (String, &'static str)> {
    let mut incoming = Map::new();
    for source in if let Value::Array(sources) = source { sources } else { vec![source] } {
        let Value::Object(source) = source else {
            return Err(("`<<` needs a map or a list of maps".into(), "quote `<<` if it is an ordinary key"));
        };
        for (key, value) in source {
            incoming.entry(key).or_insert(value);
        }
    }
    for (key, value) in incoming {
        match entries.get(&key) {
            None => {
                merged.insert(key.clone());
                entries.insert(key, value);
            }
            Some(earlier) if *earlier == value => {}
            Some(_) if losses == DroppedText::Accepted => drop(entries.insert(key, value)),
            Some(_) => {
                let message =
                    format!("{} is set before a `<<` that sets it too; tools disagree on which wins", mention(&key));
                return Err((message, "write one `<<`, first in its map; the keys after it then win"));
            }
        }
    }
    Ok(())
}

/// Quotes a key in a message only if it looks like a key: a typo such as `{password:hunter2}` puts a secret there.
fn mention(key: &str) -> String {
    let is_ordinary = key.len() <= 100 && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if is_ordinary { format!("the key `{key}`") } else { "a key".into() }
}

/// Roughly the memory that a value takes.
fn size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(entries) => entries.iter().map(|(key, value)| key.len() + size(value)).sum(),
            _ => 0,
        }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
