//! Kinds that are not served when the plan is made, and plurals that cannot be guessed.

use super::*;

fn later(object: &str) -> String {
    annotated(object, "argocd.argoproj.io/sync-wave: '1'")
}

/// Applies the objects after a stand-in for an operator, and registers `crd` once that has been written.
fn apply_after_operator(sandbox: &Sandbox, crd: &str, objects: &[&str], flags: &str) -> Output {
    sandbox.declare(&[&[&*config_map("operator", "{}")], objects].concat());
    sandbox.stack_while(&format!("apply --yes {flags}"), || {
        eventually(|| sandbox.live("cm/operator").is_some());
        sandbox.kubectl_on("create", &[crd]);
    })
}

#[test]
fn an_object_of_a_kind_that_an_operator_registers_takes_one_apply_in_either_scope() {
    for (scope, namespace) in [("Namespaced", ""), ("Cluster", "namespace: $NAME,")] {
        let sandbox = Sandbox::in_namespace();
        let one = later(&widget("one", "{}")).replace("name: one", &format!("{namespace} name: one"));
        let output = apply_after_operator(&sandbox, &WIDGET_CRD.replace("Namespaced", scope), &[&one], "").success();
        assert_eq!(output.to_string().contains("to be namespaced, it goes into $NAME"), namespace.is_empty());
        assert!(sandbox.live("widgets.$NAME.test/one").is_some());
        sandbox.assert_converged();
        sandbox.stack("destroy --yes").success();
        assert!(sandbox.live("widgets.$NAME.test/one").is_none());
    }
}

#[test]
fn two_manifests_that_turn_out_to_be_one_object_fail_and_are_rolled_back() {
    let sandbox = Sandbox::in_namespace();
    let crd = WIDGET_CRD.replace("Namespaced", "Cluster");
    let objects =
        ["$NAME", "default"].map(|it| with_metadata(&later(&widget("one", "{}")), &format!("namespace: {it}")));
    let output = apply_after_operator(&sandbox, &crd, &refs(&objects), "--rollback-on-failure").code(1);
    assert!(output.to_string().contains("makes it Widget one, which the stack has already"), "{output}");
    assert!(sandbox.live("widgets.$NAME.test/one").is_none());
    assert!(!sandbox.read(sandbox.state_file()).contains("Widget"));
}

#[test]
fn an_admission_rule_is_matched_by_the_plural_that_discovery_gives() {
    if TestCluster::shared().lacks_admission_policies() {
        return;
    }
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl_on("create", &[&WIDGET_CRD.replace("widgets", "widgetry")]);
    eventually(|| sandbox.try_kubectl("get widgetry.$NAME.test").code == 0);
    let rule = "{apiGroups: [$NAME.test], apiVersions: [v1], operations: [CREATE], resources: [widgetry]}";
    let policy =
        format!("spec: {{matchConstraints: {{resourceRules: [{rule}]}}, validations: [{{expression: 'true'}}]}}");
    let kind = "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy";
    let binding = object(&format!("{kind}Binding"), "$NAME", "spec: {policyName: $NAME, validationActions: [Deny]}");
    sandbox.declare(&[&widget("one", "{}"), &object(kind, "$NAME", &policy), &binding]);
    let plan = sandbox.shown("plan", 0);
    assert!(plan.contains("waits for ValidatingAdmissionPolicyBinding $NAME"), "{plan}");
}
