use insta::assert_snapshot;
use serde_json::{Value, json};

use super::*;
use crate::render::markdown::tests::comment;

/// Each field is its path and its two values.
pub(in crate::render) fn change(action: &str, kind: &str, name: &str, fields: &[(&str, Value, Value)]) -> Change {
    let (group, namespace) = match kind {
        "CustomResourceDefinition" => ("apiextensions.k8s.io", ""),
        "Namespace" => ("", ""),
        "ClusterRole" => ("rbac.authorization.k8s.io", ""),
        _ => ("", "shop"),
    };
    let fields = fields.iter().map(|(path, before, after)| json!({"path": path, "before": before, "after": after}));
    let id = json!({"group": group, "kind": kind, "namespace": namespace, "name": name});
    serde_json::from_value(json!({"id": id, "action": action, "check": "server", "fields": Value::from_iter(fields)}))
        .unwrap()
}

fn page(changes: &[Change], manifest: Option<Value>, detail: Detail) -> Page {
    Page::of(|page| entries(changes, &|_| manifest.clone(), detail).iter().for_each(|it| page.append(&it.page)))
}

fn label() -> (&'static str, Value, Value) {
    ("metadata.labels.version", json!("1"), json!("2"))
}

#[test]
fn losses_come_first_crds_last_and_what_many_share_once() {
    let rule = |verb| json!({"apiGroups": ["example.com"], "resources": ["widgets", "gadgets"], "verbs": [verb]});
    let mut changes = vec![
        change("create", "CustomResourceDefinition", "widgets", &[]),
        change(
            "update",
            "ClusterRole",
            "edit",
            &[label(), ("rules", json!([rule("get")]), json!([rule("*"), rule("get")]))],
        ),
        change("update", "Pod", "web", &[label(), ("spec.containers[name=a].image", json!("web:1"), json!("web:2"))]),
        change("update", "Service", "a", &[label()]),
        change("update", "Service", "b", &[label()]),
        change("replace", "Secret", "key", &[label()]),
        change("delete", "Service", "old", &[]),
    ];
    changes.extend((0..30).map(|nth| change("update", "ConfigMap", &format!("c{nth}"), &[label()])));
    assert_snapshot!(page(&changes, None, Detail::Changes).plain(), @r#"
    ! replace Secret shop/key
        metadata.labels.version: "1" -> "2"
    - delete  Service shop/old
    ~ update  ClusterRole edit
        rules:
          + {"apiGroups":["example.com"],"resources":["widgets","gadgets"],"verbs":["*"]}
    ~ update  Pod shop/web
        spec.containers[name=a].image: "web:1" -> "web:2"
    ~ update  each of 34 objects
        metadata.labels.version: "1" -> "2"
        in ClusterRole edit
        in Pod shop/web
        in Service shop/{a, b}
        in 30 objects of the kind ConfigMap, in shop
    + create  CustomResourceDefinition widgets
    "#);
    assert_eq!(page(&changes, None, Detail::WholeObjects).plain().matches("labels.version").count(), 35);
    assert_eq!(entries(&changes, &|_| None, Detail::Changes).iter().map(|it| it.changes).sum::<usize>(), changes.len());
}

#[test]
fn a_create_shows_its_images_and_its_powers() {
    let container = |image, privileged| json!({"image": image, "securityContext": {"privileged": privileged}});
    let pod = json!({"spec": {
        "initContainers": [container("init:1", true)],
        "containers": [container("web:1", false), container("web:1", false), container("(sensitive)", false)],
        "volumes": [{"hostPath": {"path": "/"}}],
    }});
    assert_snapshot!(page(&[change("create", "Pod", "web", &[])], Some(pod), Detail::Changes).plain(), @r#"
    + create  Pod shop/web
        image: "init:1"
        image: "web:1"
        image: (sensitive)
        privileged: true
        hostPath: {"path":"/"}
    "#);
}

#[test]
fn a_schema_is_summed_up_by_what_it_drops_tightens_and_adds() {
    let none = || Value::Null;
    let edits = [
        ("properties.new.type", none(), json!("object")),
        ("properties.new.properties.inner.type", none(), json!("string")),
        ("properties.new.required", none(), json!(["inner"])),
        ("properties.description", none(), json!({"type": "string"})),
        ("properties.old.type", json!("string"), none()),
        ("properties.open.type", none(), json!("object")),
        ("properties.loose.x-kubernetes-preserve-unknown-fields", json!(true), none()),
        ("required", json!(["old", "mode"]), json!(["size"])),
        ("properties.size.maximum", json!(10), json!(5)),
        ("properties.size.default", json!(1), json!(2)),
        ("properties.size.description", json!("a"), json!("b")),
        ("properties.mode.enum", json!(["a", "b"]), json!(["a", "c"])),
        ("properties.ports.items.properties.name.maxLength", json!(10), json!(20)),
        ("x-kubernetes-validations", none(), json!([{"rule": "true"}])),
    ];
    let paths =
        edits.each_ref().map(|it| format!("spec.versions[name=v1].schema.openAPIV3Schema.properties.spec.{}", it.0));
    let mut fields: Vec<_> = paths.iter().zip(edits).map(|(path, (_, old, new))| (&**path, old, new)).collect();
    fields.push(("spec.versions[name=v1alpha1]", json!({"name": "v1alpha1"}), none()));
    fields.push(("spec.versions[name=v1].subresources.status", json!({}), none()));
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let spec = json!({"properties": {"open": open, "loose": {"type": "object"}}});
    let manifest =
        json!({"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}]}});
    let changes = [change("update", "CustomResourceDefinition", "widgets", &fields)];
    assert_snapshot!(page(&changes, Some(manifest), Detail::Changes).plain(), @r#"
    ~ update  CustomResourceDefinition widgets
        spec.versions[name=v1].subresources.status: {} -> (absent)
        versions: drops v1alpha1
        v1: drops spec.old, spec.loose (its unknown fields)
        v1: tightens spec.size (maximum 10 -> 5), spec.mode (no longer "b"), spec.size (required), spec.open (type none -> "object"), spec (validation rules)
        v1: changes spec.size (default 1 -> 2)
        v1: loosens spec.ports[].name (maxLength 10 -> 20), spec.mode (optional)
        v1: adds spec.{description, new}
        changes 1 description
    "#);
    assert_eq!(page(&changes, None, Detail::WholeObjects).plain().matches("spec.versions[").count(), fields.len());
}

#[test]
fn a_value_that_is_written_anew_is_counted_but_for_its_images_and_security_settings() {
    let text = format!("{}auth_enabled: false\n  image: web:2\n", "line\n".repeat(300));
    let changes = [change("update", "ConfigMap", "a", &[("data.a", json!("old\n"), json!(text))])];
    assert_snapshot!(page(&changes, None, Detail::Changes).plain(), @r"
    ~ update  ConfigMap shop/a
        data.a:
          302 lines added and 1 removed; --verbose shows all
          + auth_enabled: false
          +   image: web:2
    ");
    assert_eq!(page(&changes, None, Detail::WholeObjects).plain().lines().count(), 305);
    assert_eq!(comment(&page(&changes, None, Detail::Changes.in_a_comment())).matches("+ line").count(), 300);
}

#[test]
fn many_objects_are_named_for_an_image_and_in_a_comment() {
    let image = ("spec.containers[name=a].image", json!("web:1"), json!("web:2"));
    for (field, detail, is_named) in
        [(image, Detail::Changes, true), (label(), Detail::Changes, false), (label(), Detail::WholeValues, true)]
    {
        let changes = (0..21).map(|nth| change("update", "Pod", &format!("p{nth}"), std::slice::from_ref(&field)));
        let text = page(&Vec::from_iter(changes), None, detail).plain();
        assert_eq!(text.contains("shop/{p0, p1,") && text.contains("p20}"), is_named, "{text}");
    }
}

#[test]
fn a_comment_loses_nothing_while_there_is_room_and_then_what_matters_least() {
    let cut = |count: usize| {
        let paths = Vec::from_iter((0..count).map(|nth| format!("metadata.annotations.a{nth}")));
        let mut fields: Vec<_> = paths.iter().map(|path| (&**path, json!("a"), json!("b"))).collect();
        fields.push(("spec.replicas", json!(1), json!(2)));
        fields.push(("spec.containers[name=a].image", json!("web:1"), json!("web:2")));
        fields.push(("spec.containers[name=a].securityContext.privileged", Value::Null, json!(true)));
        let text = comment(&page(&[change("update", "Pod", "web", &fields)], None, Detail::Changes));
        for kept in ["Pod shop/web", "spec.replicas: 1 -> 2", "\"web:2\"", "privileged: (absent) -> true"] {
            assert!(text.contains(kept), "{kept} among {count}");
        }
        text
    };
    assert_eq!(cut(1000).matches("annotations").count(), 1000);
    let full = cut(3000);
    assert!((64_000..=65_536).contains(&full.len()), "{}", full.len());
    assert_snapshot!(full.lines().last().unwrap(), @r"**Cut to fit a comment: the least important is left out.** That is 1472 lines of labels, annotations and other background. `-o text` and `-o json` have no such limit.");
}
