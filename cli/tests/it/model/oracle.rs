//! Judges a plan by the cluster before and after its apply.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::catalog::RESOURCES;
use super::path::{Path, tidy};
use crate::support::Sandbox;

const MASKED: &str = "(sensitive)";
const UNKNOWN: &str = "(known after apply)";

/// Objects by [`key`].
pub(super) type Objects = BTreeMap<String, Value>;

/// Such as `Service/web`, for an object or for the `id` of a change.
pub(super) fn key(object: &Value) -> String {
    let name = object.get("metadata").unwrap_or(object)["name"].as_str().unwrap();
    format!("{}/{name}", object["kind"].as_str().unwrap())
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn uid(object: &Value) -> &Value {
    &object["metadata"]["uid"]
}

pub(super) fn path_of(field: &Value) -> Path {
    Path::parse(field["path"].as_str().unwrap())
}

pub(super) fn snapshot(sandbox: &Sandbox) -> Objects {
    let list = sandbox.try_kubectl(&format!("get {RESOURCES} -n $NAME -o json")).success().json();
    items(&list["items"]).iter().map(|object| (key(object), object.clone())).collect()
}

/// The object without what the server and its controllers keep in it.
pub(super) fn content(object: &Value) -> Value {
    let mut content = object.clone();
    for path in [
        "status",
        "metadata.uid",
        "metadata.resourceVersion",
        "metadata.generation",
        "metadata.creationTimestamp",
        r#"metadata.annotations["deployment.kubernetes.io/revision"]"#,
        // An alias of serviceAccountName.
        "spec.template.spec.serviceAccount",
        "spec.jobTemplate.spec.template.spec.serviceAccount",
    ] {
        Path::parse(path).remove(&mut content);
    }
    tidy(&mut content);
    content
}

/// The cluster went from `before` to `after` by these changes and no others.
pub(super) fn assert_changed_as_planned(changes: &[Value], before: &Objects, after: &Objects) {
    let planned: BTreeMap<_, _> = changes.iter().map(|change| (key(&change["id"]), change)).collect();
    assert_eq!(planned.len(), changes.len(), "an object is in the plan twice");
    for key in before.keys().chain(after.keys()).chain(planned.keys()) {
        let change = planned.get(key).copied().unwrap_or(&Value::Null);
        match (change["action"].as_str(), before.get(key), after.get(key)) {
            (Some("create"), None, Some(_)) | (Some("delete"), Some(_), None) | (Some("forget"), None, None) => {}
            (None | Some("forget"), Some(before), Some(after)) => {
                assert_eq!((uid(before), content(before)), (uid(after), content(after)), "{key} changed unannounced");
            }
            (Some(action @ ("update" | "adopt" | "replace")), Some(before), Some(after)) => {
                assert_eq!(uid(before) != uid(after), action == "replace", "the uid of {key} after its {action}");
                assert_fields(key, items(&change["fields"]), before, after);
            }
            (action, before, after) => panic!("{key}: the plan said {action:?}, but {before:?} became {after:?}"),
        }
    }
}

fn assert_fields(key: &str, fields: &[Value], before: &Value, after: &Value) {
    let [was, is] = [("before", before), ("after", after)].map(|(side, object)| {
        let mut rest = object.clone();
        let (orders, values): (Vec<_>, Vec<_>) = fields.iter().partition(|field| field["reordered"] == true);
        for field in values {
            let actual = path_of(field).get(object).unwrap_or(&Value::Null);
            assert!(shows(&field[side], actual), "{key}: {side} the apply it was {actual}, but the plan said {field}");
            path_of(field).remove(&mut rest);
        }
        for field in orders {
            let list = path_of(field).get_mut(&mut rest).and_then(Value::as_array_mut).unwrap();
            assert_eq!(list.iter().map(label).collect::<Value>(), field[side], "{key}: the order {side} {field}");
            list.sort_by_key(label);
        }
        content(&rest)
    });
    assert!(was == is, "{key} changed in fields that the plan did not list:\n{was}\n{is}");
    for field in fields.iter().filter(|field| !field["after"].to_string().contains(UNKNOWN)) {
        assert_ne!(path_of(field).get(before), path_of(field).get(after), "{key}: {field} did not change");
    }
}

fn label(item: &Value) -> String {
    match item.get("port") {
        Some(port) => format!("{port}/{}", item["protocol"].as_str().unwrap()),
        None => item["name"].as_str().unwrap().into(),
    }
}

/// Whether the value in a plan stands for the actual one.
fn shows(shown: &Value, actual: &Value) -> bool {
    match (shown, actual) {
        (Value::Object(shown), Value::Object(map)) => {
            shown.len() == map.len() && shown.iter().all(|(key, value)| shows(value, &actual[key]))
        }
        (Value::Array(shown), Value::Array(actual)) => {
            shown.len() == actual.len() && shown.iter().zip(actual).all(|(shown, actual)| shows(shown, actual))
        }
        _ => shown == actual || ((shown == MASKED || shown == UNKNOWN) && !actual.is_null()),
    }
}

/// Whether `live` has all that is `declared`, with the items of lists in the same order.
pub(super) fn holds(live: &Value, declared: &Value) -> bool {
    match declared {
        Value::Object(map) => map.iter().all(|(key, value)| holds(&live[key], value)),
        Value::Array(declared) => {
            let mut live = items(live).iter();
            declared.iter().all(|declared| live.any(|item| holds(item, declared)))
        }
        _ => live == declared,
    }
}

#[test]
fn the_oracle_objects_to_every_kind_of_false_plan() {
    let cluster = |a, b| Objects::from([("K/n".into(), json!({"metadata": {"uid": "1"}, "a": a, "b": b}))]);
    let accepts = |action: &str, fields: Value| {
        let change = json!({"id": {"kind": "K", "name": "n"}, "action": action, "fields": fields});
        std::panic::catch_unwind(|| assert_changed_as_planned(&[change], &cluster(1, 1), &cluster(2, 1))).is_ok()
    };
    let field = |path, before, after| json!({"path": path, "before": before, "after": after});
    assert!(accepts("update", json!([field("a", 1, 2)])));
    assert!(!accepts("update", json!([])));
    assert!(!accepts("update", json!([field("a", 0, 2)])));
    assert!(!accepts("update", json!([field("a", 1, 3)])));
    assert!(!accepts("update", json!([field("a", 1, 2), field("b", 1, 1)])));
    for action in ["create", "replace", "delete", "forget"] {
        assert!(!accepts(action, json!([field("a", 1, 2)])), "{action}");
    }
}
