//! What a change of a CRD's schema does to the objects of its kind.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

const BOTH: &str = "a: {type: integer}, b: {type: string}";
const ONLY_A: &str = "a: {type: integer}";

fn crd(properties: &str) -> String {
    let schema = format!("properties: {{spec: {{type: object, properties: {{{properties}}}}}}}");
    WIDGET_CRD.replace("x-kubernetes-preserve-unknown-fields: true", &schema)
}

#[test]
fn a_field_that_a_manifest_still_sets_cannot_leave_its_crd() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&crd(BOTH), &widget("ours", "{a: 1, b: x}")]);
    sandbox.declare(&[&crd(ONLY_A), &widget("ours", "{a: 1, b: x}")]);
    assert_snapshot!(sandbox.shown("apply --yes --allow-delete crd", 1), @r"
    ~ update  CustomResourceDefinition widgets.$NAME.test
        v1: drops spec.b
        note: drops spec.b from Widget $NAME/ours

    Some changes are summed up; --verbose shows every field of every object.
    Plan: 1 to update, 1 unchanged, 1 in error.
    error: app.yaml:6: Widget $NAME/ours: it sets spec.b, which its CRD will not have
      help: take that out of the manifest, or have it in the CRD at app.yaml:2
    hint: nothing was written
    ");

    // Its removal from the object is then shown there, and needs no consent.
    sandbox.declare(&[&crd(ONLY_A), &widget("ours", "{a: 1}")]);
    sandbox.converge("");
}

#[test]
fn a_crd_change_names_what_it_drops_or_invalidates_in_others_objects_and_blocks_the_loss() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&crd(&format!("{BOTH}, c: {{type: string, default: auto}}"))]);
    sandbox.kubectl_on("create", &[&widget("big", "{a: 9}"), &widget("theirs", "{a: 1, b: x}")]);
    sandbox.declare(&[&crd("a: {type: integer, maximum: 5}")]);
    assert_snapshot!(sandbox.shown("apply --yes", 1), @r"
    ~ update  CustomResourceDefinition widgets.$NAME.test
        v1: drops spec.{b, c}
        v1: tightens spec.a (maximum none -> 5)
        note: drops spec.b from Widget $NAME/theirs
        note: makes spec.a invalid (maximum) in Widget $NAME/big
        blocked until --allow-delete CustomResourceDefinition/widgets.$NAME.test: it deletes data from Widget $NAME/theirs

    Some changes are summed up; --verbose shows every field of every object.
    Plan: 1 to update, 1 blocked.
    error: 1 change blocked
    hint: if that is what you want, pass --allow-delete CustomResourceDefinition/widgets.$NAME.test
    hint: nothing was written
    ");

    let user = sandbox.user("[{apiGroups: [apiextensions.k8s.io], resources: ['*'], verbs: ['*']}]");
    let blind = sandbox.shown(&format!("plan --kubeconfig {user}"), 1);
    assert!(blind.contains("there is no telling which objects have them"), "{blind}");

    sandbox.converge("--allow-delete CustomResourceDefinition/widgets.$NAME.test");
    eventually(|| sandbox.field("widgets.$NAME.test/theirs", "/spec") == json!({"a": 1}));
}
