use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{assert_converged, assert_refused, changes, corpus};
use crate::support::*;

const BUNDLES: &str = "
metadata:
  annotations: {kubectl.kubernetes.io/last-applied-configuration: as in a document that was read from a cluster}
spec:
  versionsBundles:
    - etcdadmBootstrap:
        version: v1.0.19+abcdef1
        components: {uri: https://assets.test/bootstrap-etcdadm-bootstrap/v1.0.19/bootstrap-components.yaml}
        metadata: {uri: https://assets.test/bootstrap-etcdadm-bootstrap/v1.0.19/metadata.yaml}
        controller: {uri: registry.test/etcdadm-bootstrap-provider:v1.0.19-eks-a-1}
        kubeProxy: {uri: registry.test/kube-rbac-proxy:for-bootstrap}
      etcdadmController:
        version: v1.0.28+abcdef1
        components: {uri: https://assets.test/bootstrap-etcdadm-controller/v1.0.28/bootstrap-components.yaml}
        metadata: {uri: https://assets.test/bootstrap-etcdadm-controller/v1.0.28/metadata.yaml}
        controller: {uri: registry.test/etcdadm-controller:v1.0.28-eks-a-1}
        kubeProxy: {uri: registry.test/kube-rbac-proxy:for-controller}
";
const BOOTSTRAP: &str = "etcdadm-bootstrap-provider-system";
const CONTROLLER: &str = "etcdadm-controller-system";

fn providers(sandbox: &Sandbox, mirror: &str, line: &str) -> Output {
    sandbox.write("bundles.yaml", BUNDLES);
    let inputs = "--set bundles=bundles.yaml --set clusterName=prod";
    sandbox.keelson(&format!(
        "{line} builtin:etcdadm-providers --offline --mirror 'https://assets.test={mirror}' {inputs}"
    ))
}

fn keelson(sandbox: &Sandbox, line: &str) -> Output {
    providers(sandbox, &corpus("etcdadm"), line)
}

/// Writes an inventory record, as clusterctl would.
fn record(sandbox: &Sandbox, namespace: &str, name: &str, fields: &str) {
    sandbox.write(
        "record.yaml",
        &format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: {namespace}}}}}\n---
{{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Provider, metadata: {{name: {name}, namespace: {namespace}}}, {fields}}}"
        ),
    );
    sandbox.kubectl("apply --field-manager clusterctl -f record.yaml");
}

#[test]
fn variables_are_substituted_and_images_come_from_the_bundle() {
    let sandbox = Sandbox::offline();
    for (folder, image) in
        [("bootstrap/v1.0.19", "etcdadm-bootstrap-provider"), ("controller/v1.0.28", "etcdadm-controller")]
    {
        let more = "containers: [{name: proxy, image: 'old.test/kube-rbac-proxy:0'}, {name: other, image: '${TOOL}:${TAG:=1}'}, ";
        let manifest = deployment("manager", &format!("old.test/{image}:0")).replace("containers: [", more);
        sandbox.write(&format!("assets/bootstrap-etcdadm-{folder}/bootstrap-components.yaml"), &manifest);
    }
    assert_refused(providers(&sandbox, "assets", "export"), "TOOL");
    sandbox.write("values.yaml", "inputs: {variables: {TOOL: tool}}");
    let export = providers(&sandbox, "assets", "export -o json --values values.yaml").success().json();
    let pods = export["items"].as_array().unwrap().iter().filter_map(|it| it.pointer("/spec/template/spec/containers"));
    assert_snapshot!(pods.map(|containers| format!("{containers}\n")).collect::<String>(), @r#"
    [{"name":"proxy","image":"registry.test/kube-rbac-proxy:for-bootstrap"},{"name":"other","image":"tool:1"},{"name":"main","image":"registry.test/etcdadm-bootstrap-provider:v1.0.19-eks-a-1"}]
    [{"name":"proxy","image":"registry.test/kube-rbac-proxy:for-controller"},{"name":"other","image":"tool:1"},{"name":"main","image":"registry.test/etcdadm-controller:v1.0.28-eks-a-1"}]
    "#);
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "the corpus is absent; set KEELSON_CORPUS")]
fn lives_its_life() {
    let sandbox = Sandbox::on(&TestCluster::fresh_without_webhooks());
    if sandbox.cluster().lacks("`selectableFields` in cert-manager's CRDs", 30) {
        return;
    }
    leaves_a_managed_cluster_alone(&sandbox);
    names_what_is_missing_or_unsuitable(&sandbox);
    finishes_a_half_finished_install(&sandbox);
    repairs_and_destroys(&sandbox);
    installs_only_what_is_absent(&sandbox);
}

fn leaves_a_managed_cluster_alone(sandbox: &Sandbox) {
    assert_eq!(changes(keelson(sandbox, "apply --yes -o json --set managementCluster=other")), [""; 0]);
}

fn names_what_is_missing_or_unsuitable(sandbox: &Sandbox) {
    assert_refused(keelson(sandbox, "plan"), "needs cert-manager");
    assert_refused(keelson(sandbox, "apply --yes"), "needs the Provider CRD");
    assert_eq!(sandbox.kubectl("get ns,crd -l keelson/stack -o name"), "");

    let mut crds =
        sandbox.keelson(&format!("export -o json --stack crds -f '{}'", corpus("cert-manager"))).success().json();
    crds["items"].as_array_mut().unwrap().retain(|it| it["kind"] == "CustomResourceDefinition");
    sandbox.write("crds.json", &crds.to_string());
    sandbox.kubectl(&format!("create -f crds.json -f '{}'", corpus("etcdadm/clusterctl-provider-crd.yaml")));
    eventually(|| sandbox.try_kubectl("get providers,certificates,issuers").code == 0);
    assert!(keelson(sandbox, "plan").success().stderr.contains("until the core provider"));

    record(sandbox, "capi-system", "cluster-api", "type: CoreProvider, version: v0.4.8");
    assert_refused(keelson(sandbox, "plan"), "no contract that suits Cluster API v0.4.8");
    record(sandbox, "capi-system", "cluster-api", "type: CoreProvider, version: v1.11.0");

    record(sandbox, "elsewhere", "bootstrap-etcdadm-controller", "type: BootstrapProvider");
    assert_refused(keelson(sandbox, "plan"), "etcdadm-controller is already installed in elsewhere");
    sandbox.kubectl("delete provider/bootstrap-etcdadm-controller -n elsewhere");
}

fn finishes_a_half_finished_install(sandbox: &Sandbox) {
    let proxy = Proxy::new(sandbox, |request| {
        let is_refused =
            request.is_write() && request.path.ends_with("etcdadm-controller-validating-webhook-configuration");
        if is_refused { Fault::Forbidden } else { Fault::Pass }
    });
    let controller_record = || sandbox.get(&format!("provider/bootstrap-etcdadm-controller -n {CONTROLLER}"));
    keelson(sandbox, &format!("apply --yes {}", proxy.flag())).code(1);
    assert!(sandbox.get(&format!("namespace/{CONTROLLER}")).is_some());
    assert_eq!(controller_record(), None);

    keelson(sandbox, "apply --yes --set managementCluster=prod").success();
    let record = controller_record().unwrap();
    assert_eq!(
        json!([record["providerName"], record["type"], record["version"]]),
        json!(["etcdadm-controller", "BootstrapProvider", "v1.0.28+abcdef1"])
    );
    let labelled = "get ns,crd,deploy,providers -A -o name -l clusterctl.cluster.x-k8s.io=,cluster.x-k8s.io/provider=bootstrap-etcdadm-bootstrap";
    assert_snapshot!(sandbox.kubectl(labelled), @r"
    namespace/etcdadm-bootstrap-provider-system
    customresourcedefinition.apiextensions.k8s.io/etcdadmconfigs.bootstrap.cluster.x-k8s.io
    deployment.apps/etcdadm-bootstrap-provider-controller-manager
    provider.clusterctl.cluster.x-k8s.io/bootstrap-etcdadm-bootstrap
    ");
    assert_converged(|line| keelson(sandbox, line));
    leaves_a_managed_cluster_alone(sandbox);
}

fn repairs_and_destroys(sandbox: &Sandbox) {
    let manager = format!("deploy/etcdadm-controller-controller-manager -n {CONTROLLER}");
    sandbox.kubectl(&format!("set image {manager} manager=edited:1"));
    assert!(keelson(sandbox, "drift").code(2).stdout.contains("edited:1"));
    keelson(sandbox, "apply --yes").success();
    let image = sandbox.get(&manager).unwrap().pointer("/spec/template/spec/containers/0/image").cloned();
    assert_eq!(image, Some(Value::from("registry.test/etcdadm-controller:v1.0.28-eks-a-1")));
    destroys(sandbox);
}

fn installs_only_what_is_absent(sandbox: &Sandbox) {
    record(sandbox, BOOTSTRAP, "bootstrap-etcdadm-bootstrap", "type: BootstrapProvider, version: v0.1.0");
    let foreign = || sandbox.get(&format!("provider/bootstrap-etcdadm-bootstrap -n {BOOTSTRAP}")).unwrap();
    let before = foreign();
    let made = changes(keelson(sandbox, "apply --yes -o json"));
    assert_eq!(made.len(), 14);
    assert!(made.iter().all(|change| !change.contains("etcdadm-bootstrap")), "{made:?}");
    assert_converged(|line| keelson(sandbox, line));
    destroys(sandbox);
    assert_eq!(foreign(), before);

    record(sandbox, CONTROLLER, "bootstrap-etcdadm-controller", "type: BootstrapProvider, version: v0.1.0");
    assert_eq!(changes(keelson(sandbox, "apply --yes -o json")), [""; 0]);
}

fn destroys(sandbox: &Sandbox) {
    keelson(sandbox, "destroy --yes").success();
    let kinds = "ns,crd,clusterroles,clusterrolebindings,mutatingwebhookconfigurations,validatingwebhookconfigurations";
    assert_eq!(sandbox.kubectl(&format!("get {kinds} -l keelson/stack -o name")), "");
}
