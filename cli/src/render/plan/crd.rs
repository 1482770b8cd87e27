//! A change to a CRD's versions, summed up by what it drops, tightens, loosens and adds.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use keelson_engine::plan::FieldChange;
use serde_json::Value;

use crate::render::{
    Page, counted, grouped,
    style::{DIM, GREEN, RED, YELLOW},
    weight::Weight,
};

/// More harmless findings than this are counted by the field that they are under.
const MOST_NAMED: usize = 30;
/// A structural schema gives each field one of these.
const TYPE_KEYWORDS: [&str; 3] = ["type", "x-kubernetes-int-or-string", PRESERVES];
const PRESERVES: &str = "x-kubernetes-preserve-unknown-fields";
const RULES: &str = "x-kubernetes-validations";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Drops,
    Tightens,
    Changes,
    Loosens,
    Adds,
}

impl Effect {
    fn wording(self) -> (&'static str, Style, Weight) {
        match self {
            Self::Drops => ("drops", RED, Weight::Critical),
            Self::Tightens => ("tightens", YELLOW, Weight::Object),
            Self::Changes => ("changes", YELLOW, Weight::Field),
            Self::Loosens => ("loosens", Style::new(), Weight::Background),
            Self::Adds => ("adds", GREEN, Weight::Background),
        }
    }
}

/// The way from a schema's root to a part of it, such as `properties`, `spec`, `items`.
type Node<'a> = Vec<&'a str>;

/// One keyword of one part of a schema.
struct Edit<'a> {
    node: Node<'a>,
    keyword: &'a str,
    /// The last name, if the change is inside the keyword's value.
    inner: Option<&'a str>,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
}

#[derive(Default)]
pub(super) struct Summary<'a> {
    /// What happens to whole versions.
    versions: BTreeSet<(Effect, String)>,
    edits: Vec<(String, Edit<'a>)>,
    has_new_columns: bool,
}

impl<'a> Summary<'a> {
    /// Whether the field is one that it sums up.
    pub(super) fn take(&mut self, field: &'a FieldChange) -> bool {
        let path = field.path.to_string();
        let version = path.strip_prefix("spec.versions[name=").and_then(|rest| rest.split_once(']'));
        let is_plain = !field.sensitive && !field.forces_replacement && field.manager.is_none();
        let Some((version, _)) = version.filter(|_| is_plain) else { return false };
        let (before, after) = (field.before.as_ref(), field.after.as_ref());
        let (effect, verb) = match (&Vec::from_iter(field.path.names())[2..], after.map(|it| it == true)) {
            (["schema", "openAPIV3Schema", names @ ..], _) => {
                self.flatten(version, names.to_vec(), before, after);
                return true;
            }
            (["additionalPrinterColumns", ..], _) => {
                self.has_new_columns = true;
                return true;
            }
            (["deprecationWarning"], _) | (["storage"], Some(false)) => return true,
            ([], None) => (Effect::Drops, "drops"),
            ([], _) if before.is_some() => return false,
            ([], _) if after.is_some_and(|it| it["storage"] == true) => (Effect::Adds, "adds and stores"),
            ([], _) => (Effect::Adds, "adds"),
            (["served"], Some(false)) => (Effect::Drops, "stops serving"),
            (["served"], Some(true)) => (Effect::Adds, "serves"),
            (["storage"], Some(true)) => (Effect::Changes, "stores"),
            (["deprecated"], Some(true)) => (Effect::Changes, "deprecates"),
            _ => return false,
        };
        self.versions.insert((effect, format!("{verb} {version}")));
        true
    }

    fn flatten(&mut self, version: &str, names: Node<'a>, before: Option<&'a Value>, after: Option<&'a Value>) {
        let mut rest = &names[..];
        loop {
            rest = match rest {
                ["properties", _, rest @ ..] | ["items", rest @ ..] => rest,
                ["additionalProperties", rest @ ..] if !rest.is_empty() || before.or(after).is_some_and(is_map) => rest,
                _ => break,
            };
        }
        if let [] | ["properties"] = rest {
            let keys = [before, after].into_iter().filter_map(|it| it?.as_object()).flat_map(|map| map.keys());
            for key in BTreeSet::from_iter(keys) {
                let [before, after] = [before, after].map(|it| it?.get(key));
                if before != after {
                    self.flatten(version, [&names[..], &[key.as_str()]].concat(), before, after);
                }
            }
        } else {
            let (node, inner) = (names[..names.len() - rest.len()].to_vec(), rest[1..].last().copied());
            self.edits.push((version.into(), Edit { node, keyword: rest[0], inner, before, after }));
        }
    }

    /// `manifest` is the new CRD. It tells a new field from one that only gets a type.
    pub(super) fn write(&self, manifest: Option<&Value>, page: &mut Page) {
        if let Some((worst, _)) = self.versions.first() {
            let ((_, style, weight), all) = (worst.wording(), self.versions.iter().map(|(_, text)| &**text));
            page.weigh(weight.max(Weight::Object));
            page.line(4, style, format!("versions: {}", Vec::from_iter(all).join(", ")));
        }
        let (mut found, mut reworded) = (BTreeMap::<_, Vec<&str>>::new(), 0);
        for (version, edits) in grouped(self.edits.iter().map(|(version, edit)| (&**version, edit))) {
            let versions = manifest.and_then(|it| it["spec"]["versions"].as_array()).into_iter().flatten();
            let schema = versions.filter(|it| it["name"] == version).map(|it| &it["schema"]["openAPIV3Schema"]).next();
            for finding in findings(&edits, schema, &mut reworded) {
                found.entry(finding).or_default().push(version);
            }
        }
        let found = found.into_iter().map(|((effect, how, field), versions)| ((effect, versions), (how, field)));
        for ((effect, versions), fields) in grouped(found) {
            let (verb, style, weight) = effect.wording();
            page.weigh(weight);
            page.line(4, style, format!("{}: {verb} {}", versions.join(", "), listed(effect, fields)));
        }
        let trifles = [
            (reworded > 0).then(|| counted(reworded, "description")),
            self.has_new_columns.then(|| "kubectl's columns".into()),
        ];
        if let trifles @ [_, ..] = &Vec::from_iter(trifles.into_iter().flatten())[..] {
            page.weigh(Weight::Background);
            page.line(4, DIM, format!("changes {}", trifles.join(" and ")));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.versions.is_empty() && self.edits.is_empty() && !self.has_new_columns
    }
}

fn is_map(value: &Value) -> bool {
    value.is_object()
}

/// Each effect, with how it comes about and the field that it is on. What is inside a new or dropped field is left out.
fn findings(edits: &[&Edit], schema: Option<&Value>, reworded: &mut usize) -> BTreeSet<(Effect, String, String)> {
    let mut whole = BTreeMap::new();
    for (node, own) in grouped(edits.iter().map(|edit| (&edit.node[..], *edit))) {
        let now = schema.map(|schema| node.iter().fold(schema, |it, key| &it[*key]));
        let has_type = |it: &&Edit| it.keyword == "type" || (now.is_some() && TYPE_KEYWORDS.contains(&it.keyword));
        if node.is_empty() || !own.iter().any(has_type) {
            continue;
        }
        let is_edited = |key: &String| own.iter().any(|it| it.keyword == key) || !TYPE_KEYWORDS.contains(&&**key);
        let kept = now.and_then(Value::as_object);
        if own.iter().all(|it| it.before.is_none()) && kept.is_none_or(|it| it.keys().all(is_edited)) {
            whole.insert(node, Effect::Adds);
        } else if own.iter().all(|it| it.after.is_none()) && kept.is_none() {
            whole.insert(node, Effect::Drops);
        }
    }
    let mut found = BTreeSet::new();
    for edit in edits {
        let outermost = (1..=edit.node.len()).find_map(|length| whole.get_key_value(&edit.node[..length]));
        match (outermost, edit.keyword, edit.inner) {
            (Some((node, effect)), ..) => drop(found.insert((*effect, String::new(), field_name(node)))),
            (_, "description" | "title" | "example" | "externalDocs", _) | (_, RULES, Some("message")) => {
                *reworded += 1;
            }
            (_, "required", _) => {
                for (effect, how, names) in
                    [(Effect::Tightens, "required", edit.gained()), (Effect::Loosens, "optional", edit.lost())]
                {
                    let nodes = names.into_iter().filter_map(Value::as_str);
                    let nodes = nodes.map(|name| [&edit.node[..], &["properties", name]].concat());
                    let nodes = nodes.filter(|node| whole.get(&node[..]) != Some(&Effect::Drops));
                    found.extend(nodes.map(|node| (effect, how.into(), field_name(&node))));
                }
            }
            _ => {
                let (effect, how) = edit.effect();
                found.insert((effect, how, field_name(&edit.node)));
            }
        }
    }
    found
}

impl Edit<'_> {
    /// In doubt, it tightens.
    fn effect(&self) -> (Effect, String) {
        let Self { keyword, before, after, .. } = *self;
        let shown = |value: Option<&Value>| value.map_or("none".into(), Value::to_string);
        let both = format!("{keyword} {} -> {}", shown(before), shown(after));
        let listed = |values: Vec<&Value>| Vec::from_iter(values.into_iter().map(Value::to_string)).join(", ");
        let is_on = after.is_some_and(|it| it != false);
        let tightens_if = |is_tighter| if is_tighter { Effect::Tightens } else { Effect::Loosens };
        match (keyword, before.and_then(Value::as_f64).zip(after.and_then(Value::as_f64))) {
            (PRESERVES, _) if !is_on => (Effect::Drops, "its unknown fields".into()),
            (PRESERVES | "nullable" | "additionalProperties" | "x-kubernetes-int-or-string", _) => {
                (tightens_if(!is_on), both)
            }
            ("default" | "x-kubernetes-list-type" | "x-kubernetes-list-map-keys" | "x-kubernetes-map-type", _) => {
                (Effect::Changes, both)
            }
            (RULES, _) => (tightens_if(!self.gained().is_empty()), "validation rules".into()),
            ("enum", _) if before.is_some_and(Value::is_array) && after.is_some() => match self.lost() {
                lost if lost.is_empty() => (Effect::Loosens, format!("allows {}", listed(self.gained()))),
                lost => (Effect::Tightens, format!("no longer {}", listed(lost))),
            },
            (_, Some((old, new))) if keyword.starts_with("max") => (tightens_if(new < old), both),
            (_, Some((old, new))) if keyword.starts_with("min") => (tightens_if(new > old), both),
            ("pattern" | "allOf" | "anyOf" | "oneOf" | "not", _) => (tightens_if(is_on), keyword.into()),
            _ => (tightens_if(is_on), both),
        }
    }

    fn gained(&self) -> Vec<&Value> {
        only_in(self.after, self.before)
    }

    fn lost(&self) -> Vec<&Value> {
        only_in(self.before, self.after)
    }
}

/// A value that is no list is one item of the keyword's.
fn only_in<'a>(one: Option<&'a Value>, other: Option<&'a Value>) -> Vec<&'a Value> {
    let items = |value: Option<&'a Value>| match value {
        Some(Value::Array(items)) => &items[..],
        other => other.map(std::slice::from_ref).unwrap_or_default(),
    };
    items(one).iter().filter(|item| !items(other).contains(item)).collect()
}

/// As an object of the kind has it, such as `spec.ports[].name`.
fn field_name(mut node: &[&str]) -> String {
    let mut name = String::new();
    while let [first, rest @ ..] = node {
        node = rest;
        match (*first, rest) {
            ("properties", [field, rest @ ..]) => {
                name += &format!(".{field}");
                node = rest;
            }
            ("items", _) => name += "[]",
            _ => name += ".*",
        }
    }
    name.strip_prefix('.').unwrap_or("the object").into()
}

/// Each field comes with how it is affected.
fn listed(effect: Effect, fields: Vec<(String, String)>) -> String {
    if fields.len() > MOST_NAMED && effect >= Effect::Loosens {
        let tops = fields.iter().map(|(_, field)| Vec::from_iter(field.split('.').take(2)).join("."));
        return format!("{} in {}", counted(fields.len(), "field"), braced(BTreeSet::from_iter(tops)));
    }
    let with_how = |(how, fields): (String, Vec<String>)| match &*how {
        "" => braced(fields),
        how => format!("{} ({how})", braced(fields)),
    };
    Vec::from_iter(grouped(fields).into_iter().map(with_how)).join(", ")
}

/// Siblings share their parent, as in `spec.{a, b}`.
fn braced(fields: impl IntoIterator<Item = String>) -> String {
    let parted = fields.into_iter().map(|mut field| {
        let name = field.split_off(field.rfind('.').map_or(0, |at| at + 1));
        (field, name)
    });
    Vec::from_iter(grouped(parted).into_iter().map(|(parent, names)| super::sharing(&parent, &names))).join(", ")
}
