//! From a parsed document to objects: flattens Lists, and refuses what is not a Kubernetes object.

use std::{path::Path, sync::Arc};

use serde_json::Value;

use super::{Diagnostic, Diagnostics, FieldPath, Json, Lines, Object, ObjectId, Origin, Segment, split_api_version};
use crate::kinds;

/// The `kind` of a plan file.
pub(crate) const PLAN_KIND: &str = "keelson-plan";

/// The object that `value` is, or the items of the List that it is. One with an error is reported and left out.
pub(crate) fn objects_of(value: Value, origin: Origin, diagnostics: &mut Diagnostics) -> Vec<Object> {
    located_objects_of(value, &origin.file, &Lines::starting_at(origin.line), diagnostics)
}

pub(super) fn located_objects_of(
    mut value: Value,
    file: &Arc<str>,
    lines: &Lines,
    diagnostics: &mut Diagnostics,
) -> Vec<Object> {
    let origin = Origin::new(file.clone(), lines.start());
    if let Some((message, help)) = other_format(&value, file) {
        diagnostics.error(Diagnostic::at(&origin, message).help(help));
        return Vec::new();
    }
    if !is_list(&value) {
        return Vec::from_iter(object_of(value, origin, diagnostics));
    }
    let Value::Array(items) = value["items"].take() else {
        let error = Diagnostic::at(&origin, format!("the `items` of a {} must be a list", value.text("kind")));
        diagnostics.error(error.help("write `items: []` if there are none"));
        return Vec::new();
    };
    let item_kind = value.text("kind").strip_suffix("List").unwrap_or_default();
    let objects = items.into_iter().enumerate().filter_map(|(index, mut item)| {
        let origin = Origin::new(file.clone(), lines.line_of(&FieldPath::of(&["items"]).child(Segment::Index(index))));
        // The server leaves the type out of the items of a ConfigMapList and the like.
        if let Value::Object(fields) = &mut item
            && !item_kind.is_empty()
            && !fields.contains_key("apiVersion")
            && !fields.contains_key("kind")
        {
            fields.shift_insert(0, "apiVersion".into(), value["apiVersion"].clone());
            fields.shift_insert(1, "kind".into(), item_kind.into());
        }
        object_of(item, origin, diagnostics)
    });
    objects.collect()
}

/// Whether the document is a list of objects. A custom kind may end in `List` too, as `AllowList` does, but its objects
/// have names.
fn is_list(value: &Value) -> bool {
    let kind = value.text("kind");
    let (group, _) = split_api_version(value.text("apiVersion"));
    let is_custom = || kinds::is_custom(&ObjectId::new(group, kind, "", ""));
    let is_object = || value.get("items").is_none() || (is_custom() && !value.at("metadata.name").is_null());
    kind == "List" || (kind.ends_with("List") && !is_object())
}

/// Recognises the files that often lie among manifests. None is skipped: with prune, that could delete objects.
fn other_format(value: &Value, file: &str) -> Option<(&'static str, &'static str)> {
    let (group, _) = split_api_version(value.text("apiVersion"));
    let stem = Path::new(file).file_stem().unwrap_or_default();
    let lacks = |field| value.is_object() && value.get(field).is_none();
    let is_kustomization = stem.eq_ignore_ascii_case("kustomization") || value["kind"] == "Kustomization";
    if value.get("sops").is_some() && !crate::kinds::is_decrypted_in_cluster(value.text("kind")) {
        Some((
            "the document is encrypted with SOPS, and its ciphertext would be applied as it is",
            "give keelson the file just as `sops` wrote it, not through another program",
        ))
    } else if group == "kustomize.config.k8s.io"
        || (is_kustomization && lacks("apiVersion") && value["metadata"].is_null())
    {
        Some((
            "this is a kustomization, not a manifest",
            "build its folder with `-k DIR`, or name the manifests one by one",
        ))
    } else if group == "keelson" {
        Some((
            "this is a keelson stack file, not a manifest",
            "name it without `-f`, as in `keelson plan DIR`, and keep it out of the folders that it reads manifests from",
        ))
    } else if value["kind"] == PLAN_KIND && lacks("apiVersion") {
        Some((
            "this is a keelson plan file, not a manifest",
            "apply it without `-f`, as in `keelson apply FILE`, and keep it out of the folders that hold manifests",
        ))
    } else if lacks("kind") && value.get("lineage").is_some() && value.get("formatVersion").is_some() {
        Some(("this is a keelson state file, not a manifest", "keep it out of the folders that hold manifests"))
    } else if stem == "Chart" && lacks("kind") {
        Some((
            "this is a Helm chart, not a manifest",
            "render it first, as in `helm template DIR | keelson plan -f - --stack NAME`",
        ))
    } else if lacks("apiVersion") && lacks("kind") {
        Some((
            "this is not a manifest: it has neither `apiVersion` nor `kind`",
            "add them, or keep the file out of the input: move it, start its name with a dot, or name the manifests one by one",
        ))
    } else {
        None
    }
}

fn object_of(value: Value, origin: Origin, diagnostics: &mut Diagnostics) -> Option<Object> {
    let errors = problems(&value);
    if errors.is_empty() {
        return Some(Object::new(value, origin));
    }
    diagnostics.errors.extend(errors.into_iter().map(|error| Diagnostic { origin: Some(origin.clone()), ..error }));
    None
}

fn problems(value: &Value) -> Vec<Diagnostic> {
    if !value.is_object() {
        let error = Diagnostic::new(format!("expected a Kubernetes object, found {}", type_name(value)));
        let help = "an object is a map with `apiVersion`, `kind` and `metadata`; put `---` lines between objects";
        return vec![error.help(help)];
    }
    if is_list(value) {
        return vec![Diagnostic::new("a List cannot hold another List").help("move its items into the outer one")];
    }
    if value.get("sops").is_some() {
        return Vec::from_iter(other_format(value, "").map(|(message, help)| Diagnostic::new(message).help(help)));
    }
    let mut errors = Vec::from_iter(api_version(value).err());
    errors.extend(kind(value).err());
    match &value["metadata"] {
        Value::Object(_) | Value::Null => {
            errors.extend(name(value).err());
            if !(value.at("metadata.namespace").is_null() || value.at("metadata.namespace") == "") {
                errors.extend(path_segment(value, "metadata.namespace").err());
            }
            errors.extend(["labels", "annotations"].into_iter().flat_map(|field| text_map(value, field)));
        }
        other => errors.push(wrong_type("metadata", "a map", other)),
    }
    errors
}

fn required_text<'a>(value: &'a Value, field: &str) -> Result<&'a str, Diagnostic> {
    match value.at(field) {
        Value::String(text) if text.is_empty() => Err(Diagnostic::new(format!("`{field}` is empty"))),
        Value::String(text) => Ok(text),
        Value::Null => Err(Diagnostic::new(format!("`{field}` is missing"))),
        other => Err(wrong_type(field, "a string", other)),
    }
}

fn api_version(value: &Value) -> Result<(), Diagnostic> {
    let text = required_text(value, "apiVersion")?;
    let is_well_formed = match text.split_once('/') {
        Some((group, version)) => group.split('.').all(is_label) && is_label(version),
        None => is_label(text),
    };
    if is_well_formed {
        return Ok(());
    }
    Err(Diagnostic::new("`apiVersion` is malformed")
        .help("write a version such as `v1`, or a group and one: `apps/v1`"))
}

fn kind(value: &Value) -> Result<(), Diagnostic> {
    let text = required_text(value, "kind")?;
    if is_label(text) && text.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Ok(());
    }
    Err(Diagnostic::new("`kind` is malformed").help("write a name such as `ConfigMap`, without spaces or a group"))
}

/// A DNS label in any letter case, as kinds, versions and the parts of a group are.
fn is_label(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && !(text.is_empty() || text.starts_with('-') || text.ends_with('-'))
}

fn name(value: &Value) -> Result<(), Diagnostic> {
    if value.text("metadata.name").is_empty() && !value.text("metadata.generateName").is_empty() {
        let error = Diagnostic::new("`metadata.generateName` would make a new object on every run");
        return Err(error.help("give the object a `metadata.name`"));
    }
    path_segment(value, "metadata.name")
}

/// Names become part of a URL, where these would address something else.
fn path_segment(value: &Value, field: &str) -> Result<(), Diagnostic> {
    let text = required_text(value, field)?;
    if matches!(text, "." | "..") || text.contains(['/', '%']) || text.contains(char::is_control) {
        let message = format!("`{field}` cannot be `.` or `..`, or hold `/`, `%` or a control character");
        return Err(Diagnostic::new(message));
    }
    Ok(())
}

fn text_map(value: &Value, field: &str) -> Vec<Diagnostic> {
    let path = FieldPath::of(&["metadata", field]);
    match &value["metadata"][field] {
        Value::Null => Vec::new(),
        Value::Object(entries) => entries
            .iter()
            .filter(|(_, value)| !value.is_string())
            .map(|(key, value)| wrong_type(&path.child(Segment::field(key)).to_string(), "a string", value))
            .collect(),
        other => vec![wrong_type(&path.to_string(), "a map", other)],
    }
}

/// Names the type that was found, never the value.
pub(super) fn wrong_type(field: &str, expected: &str, found: &Value) -> Diagnostic {
    let error = Diagnostic::new(format!("`{field}` must be {expected}, not {}", type_name(found)));
    match found {
        Value::Bool(_) | Value::Number(_) if expected == "a string" => error.help("quote the value"),
        Value::Null => error.help("write \"\" for an empty value, or remove the key"),
        _ => error,
    }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use crate::manifest::{Diagnostics, read_bytes};

    fn read(documents: &[&str]) -> String {
        let mut diagnostics = Diagnostics::default();
        let objects = read_bytes("f", documents.join("\n---\n").as_bytes(), &mut diagnostics);
        objects.iter().map(|object| format!("{} {object:?}\n", object.api_version())).collect::<String>()
            + &diagnostics.to_string()
    }

    #[test]
    fn lists_are_flattened_and_lookalikes_are_not() {
        assert_snapshot!(read(&[
            "kind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: a, namespace: ns}}",
            "{\"apiVersion\": \"v1\", \"kind\": \"ConfigMapList\", \"items\": [\n{\"metadata\": {\"name\": \"b\"}}]}",
            "{apiVersion: v1, kind: List, items: []}",
            "{apiVersion: x.io/v1, kind: Cart, metadata: {name: c}, items: []}",
            "{apiVersion: x.io/v1, kind: AllowList, metadata: {name: d}, items: []}",
            "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: 'e:f'}}",
        ]), @r"
        v1 Pod ns/a (f:3)
        v1 ConfigMap b (f:6)
        x.io/v1 Cart c (f:10)
        x.io/v1 AllowList d (f:12)
        kustomize.toolkit.fluxcd.io/v1 Kustomization e:f (f:14)
        ");
    }

    #[test]
    fn kinds_and_versions_must_be_names() {
        let read = |version: &str, kind: &str| {
            read(&[&format!("{{apiVersion: '{version}', kind: '{kind}', metadata: {{name: a}}}}")])
        };
        for kind in [" ConfigMap", "ConfigMap ", "Config Map", "Deployment.apps", "a/b", "1a", "a-", "Pöd"] {
            assert!(read("v1", kind).starts_with("f:1: `kind` is malformed"), "{kind}");
        }
        for version in [" v1", "/v1", "apps/", "apps.v1", "a..b/v1", "a./v1", "a/v1.0", "a/v1-"] {
            assert!(read(version, "Pod").starts_with("f:1: `apiVersion` is malformed"), "{version}");
        }
        assert_eq!(read("3scale.a-b.io/v1beta-1", "s3-Bucket"), "3scale.a-b.io/v1beta-1 s3-Bucket a (f:1)\n");
    }

    #[test]
    fn every_misshapen_object_is_reported_in_line_order() {
        assert_snapshot!(read(&[
            "- a",
            "{kind: 1, metadata: []}",
            "a: [",
            "{apiVersion: a/b/c, kind: '', metadata: {name: 7, namespace: no}}",
            "{apiVersion: v1, kind: Pod, metadata: {generateName: a-}}",
            "{apiVersion: v1, kind: Pod, metadata: {name: .., namespace: a/b}}",
            "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {a.b/c: 1.0, d: null}, annotations: x}}",
            "{apiVersion: v1, kind: Secret, metadata: {name: a}, sops: {}}",
            "{kind: List, items: null}",
            "kind: List\nitems:\n- {kind: List, items: []}\n- null",
        ]), @r#"
        f:1: expected a Kubernetes object, found a list
          help: an object is a map with `apiVersion`, `kind` and `metadata`; put `---` lines between objects
        f:3: `apiVersion` is missing
        f:3: `kind` must be a string, not a number
          help: quote the value
        f:3: `metadata` must be a map, not a list
        f:5: invalid YAML or JSON at column 4: unclosed bracket
        f:7: `apiVersion` is malformed
          help: write a version such as `v1`, or a group and one: `apps/v1`
        f:7: `kind` is empty
        f:7: `metadata.name` must be a string, not a number
          help: quote the value
        f:7: `metadata.namespace` must be a string, not a boolean
          help: quote the value
        f:9: `metadata.generateName` would make a new object on every run
          help: give the object a `metadata.name`
        f:11: `metadata.name` cannot be `.` or `..`, or hold `/`, `%` or a control character
        f:11: `metadata.namespace` cannot be `.` or `..`, or hold `/`, `%` or a control character
        f:13: `metadata.labels["a.b/c"]` must be a string, not a number
          help: quote the value
        f:13: `metadata.labels.d` must be a string, not null
          help: write "" for an empty value, or remove the key
        f:13: `metadata.annotations` must be a map, not a string
        f:15: the document is encrypted with SOPS, and its ciphertext would be applied as it is
          help: give keelson the file just as `sops` wrote it, not through another program
        f:17: the `items` of a List must be a list
          help: write `items: []` if there are none
        f:21: a List cannot hold another List
          help: move its items into the outer one
        f:22: expected a Kubernetes object, found null
          help: an object is a map with `apiVersion`, `kind` and `metadata`; put `---` lines between objects
        "#);
    }
}
