//! Creating objects where a resourceVersion is refused on a create.

use serde_json::{Value, json};

use crate::support::*;

/// With an admission policy that refuses it, in words that do not name it.
fn strict() -> Option<Sandbox> {
    if TestCluster::shared().lacks_admission_policies() {
        return None;
    }
    let sandbox = Sandbox::in_namespace();
    let policy = "spec: {validations: [{expression: '!has(object.metadata.resourceVersion)', message: no thanks}],
      matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAME}}, resourceRules: [
        {apiGroups: ['', apps], apiVersions: ['*'], operations: [CREATE], resources: [configmaps, deployments]}]}}";
    let binding = "spec: {policyName: $NAME, validationActions: [Deny]}";
    sandbox.kubectl_on(
        "create",
        &[
            &object("admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy", "$NAME", policy),
            &object("admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding", "$NAME", binding),
        ],
    );
    sandbox.write("probe.yaml", &format!("---\n{}", config_map("probe, resourceVersion: '1'", "{}")));
    let probe = "apply --server-side --dry-run=server -f probe.yaml -n $NAME";
    eventually(|| sandbox.try_kubectl(probe).stderr.contains("no thanks"));
    Some(sandbox)
}

fn managers(sandbox: &Sandbox, what: &str) -> Value {
    let entries = sandbox.field(what, "/metadata/managedFields");
    let entries = entries.as_array().unwrap().iter().filter(|it| it["subresource"].is_null());
    entries.map(|it| it["operation"].clone()).collect()
}

#[test]
fn objects_are_created_where_a_resource_version_is_refused_and_are_then_like_any_other() {
    let Some(sandbox) = strict() else { return };
    let proxy = Proxy::passing(&sandbox);
    sandbox.declare(&[&config_map("a", "{k: v, later: gone}"), &deployment("web", "web:1")]);
    sandbox.stack(&format!("apply --yes {}", proxy.flag())).success();
    let posts = |is_dry_run| {
        proxy.count(|it| it.method == "POST" && it.path.ends_with("/configmaps") && it.is_dry_run() == is_dry_run)
    };
    assert_eq!((posts(true), posts(false)), (1, 1));
    assert_eq!([managers(&sandbox, "cm/a"), managers(&sandbox, "deploy/web")], [json!(["Apply"]), json!(["Apply"])]);
    sandbox.assert_converged();
    sandbox.apply(&[&config_map("a", "{k: w}")]);
    assert_eq!(sandbox.field("cm/a", "/data"), json!({"k": "w"}));
}

#[test]
fn a_create_without_a_resource_version_leaves_alone_what_someone_made_meanwhile() {
    let Some(sandbox) = strict() else { return };
    let mut theirs = Some(sandbox.command_for(&program("kubectl"), "create cm a --from-literal theirs=1 -n $NAME"));
    let proxy = Proxy::new(&sandbox, move |it| {
        if let Some(mut theirs) = theirs.take_if(|_| it.is_write() && it.method == "POST") {
            Output::from(theirs.output().unwrap()).success();
        }
        Fault::Pass
    });
    sandbox.declare(&[&config_map("a", "{ours: '1'}")]);
    let stopped = sandbox.stack(&format!("apply --yes {}", proxy.flag())).code(1);
    assert!(stopped.stdout.contains("someone else has created it"), "{stopped}");
    assert_eq!(sandbox.field("cm/a", "/data"), json!({"theirs": "1"}));
}

#[test]
fn a_create_that_is_cut_off_halfway_is_finished() {
    let Some(sandbox) = strict() else { return };
    let is_post = |it: &Request| it.is_write() && it.method == "POST";
    let mut lost = Some(Fault::DropReply);
    let proxy = Proxy::new(&sandbox, move |it| lost.take_if(|_| is_post(it)).unwrap_or(Fault::Pass));
    sandbox.declare(&[&config_map("a", "{k: v}")]);
    sandbox.stack(&format!("apply --yes {}", proxy.flag())).success();
    assert_eq!(managers(&sandbox, "cm/a"), json!(["Apply"]));

    let mut has_posted = false;
    proxy.start_over(move |it| {
        let fault = if has_posted && it.is_write() { Fault::Forbidden } else { Fault::Pass };
        has_posted |= is_post(it);
        fault
    });
    sandbox.declare(&[&config_map("b", "{k: v, later: gone}")]);
    sandbox.stack(&format!("apply --yes {}", proxy.flag())).code(1);
    assert_eq!(managers(&sandbox, "cm/b"), json!(["Apply", "Update"]));
    sandbox.apply(&[&config_map("b", "{k: w}")]);
    assert_eq!((sandbox.field("cm/b", "/data"), managers(&sandbox, "cm/b")), (json!({"k": "w"}), json!(["Apply"])));
}
