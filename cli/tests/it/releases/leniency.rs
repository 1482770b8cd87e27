//! What Helm installs, keelson installs.

use serde_json::json;

use super::*;

const SLOPPY_MAP: &str = "apiVersion: v1
kind: ConfigMap
metadata:
  name: map
  labels: {tier: a, tier: b, empty: null}
  annotations:
    none:
data:
  lost: x
data:
  early: own
  <<: {early: merged}
  on: key
  tagged: !nothing";

const SLOPPY_WORKLOAD: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0,
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web, app: web}}, spec: {
    imagePullSecrets: [{name: a}, {name: a}, {name: null}, null],
    hostAliases: [{ip: 192.0.2.1, hostnames: [a]}, {ip: 192.0.2.1, hostnames: [b]}],
    containers: [{name: main, image: 'web:1', env: [{name: A, value: '1'}, {name: A, value: '2'}],
      ports: [{containerPort: 80, protocol: null}, {containerPort: 80, name: web}]}]}}}}";

const SLOPPY_SERVICE: &str =
    "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80, protocol: ''}]}}";

#[test]
fn repeated_keys_and_null_labels_are_read_as_helm_reads_them() {
    for helm in ["helm3", "helm4"] {
        let [ours, control] = [(); 2].map(|()| Release::with(helm, &[SLOPPY_MAP]));
        control.helm("install app ./chart");
        assert!(!ours.converge("").stderr.contains("warning"));
        for field in ["/data", "/metadata/labels/tier", "/metadata/labels/empty", "/metadata/annotations/none"] {
            assert_eq!(ours.field("cm/map", field), control.field("cm/map", field), "{helm} {field}");
        }
    }
}

#[test]
fn repeated_list_items_that_helm_3_installs_are_applied_with_their_meaning() {
    let templates = [SLOPPY_WORKLOAD, SLOPPY_SERVICE];
    Release::with("helm3", &templates).helm("install app ./chart");
    with_each_helm(&templates, |release| {
        release.converge("");
        let pod = release.field("deploy/web", "/spec/template/spec");
        assert_eq!(pod["containers"][0]["env"], json!([{"name": "A", "value": "2"}]));
        assert_eq!(pod["containers"][0]["ports"], json!([{"containerPort": 80, "name": "web", "protocol": "TCP"}]));
        assert_eq!(pod["hostAliases"], json!([{"ip": "192.0.2.1", "hostnames": ["a", "b"]}]));
        let is_old = release.cluster().is_older_than(30);
        assert_eq!(pod["imagePullSecrets"], if is_old { json!([{"name": "a"}]) } else { json!([{"name": "a"}, {}]) });
    });
}

#[test]
fn one_crd_in_two_subcharts_is_installed_once() {
    for helm in ["helm3", "helm4"] {
        let [ours, control] = [(); 2].map(|()| Release::with(helm, &[&widget("w", "{}")]));
        for (release, subchart) in [&ours, &control].into_iter().flat_map(|it| [(it, "a"), (it, "b")]) {
            release.write(
                &format!("chart/charts/{subchart}/Chart.yaml"),
                &format!("{{apiVersion: v2, name: {subchart}, version: 1.0.0}}"),
            );
            release.write(&format!("chart/charts/{subchart}/crds/widgets.yaml"), &format!("# CRD\n{WIDGET_CRD}\n"));
        }
        control.helm("install app ./chart");
        ours.keelson("validate").success();
        ours.converge("");
        assert!(ours.live("widgets.$NAME.test/w").is_some());
    }
}

#[test]
fn an_object_given_twice_and_a_bad_hook_weight_are_only_warned_of() {
    let hook = annotated(&config_map("hook", "{}"), "helm.sh/hook: pre-install, helm.sh/hook-weight: heavy");
    let release = Release::new(&[&config_map("a", "{from: first}"), &config_map("a", "{from: last}"), &hook]);
    let said = release.converge("").stderr;
    assert!(said.contains("twice; the one in chart/templates/1.yaml is used") && said.contains("`heavy`"), "{said}");
    assert_eq!(release.data("cm/a", "from"), "last");
}

#[test]
fn a_field_that_the_kind_lacks_is_left_out_with_a_warning() {
    let workload =
        deployment("web", "web:1").replace("name: main", "name: main, fsGroup: 3, resources: {limits: {cpu: 1}}");
    let templates = [&*workload, &with_metadata(&config_map("map", "{any: key}"), "owner: me")];
    Release::with("helm3", &templates).helm("install app ./chart");
    let release = Release::new(&templates);
    let said = release.converge("").stderr;
    for field in ["spec.template.spec.containers[0].fsGroup", "metadata.owner"] {
        assert!(said.contains(&format!("the cluster knows no field `{field}`, so it is left out")), "{said}");
    }
    assert_eq!(said.matches("knows no field").count(), 2);
    assert_eq!(release.data("cm/map", "any"), "key");
}

#[test]
fn two_releases_in_one_stack_share_their_crd() {
    let release = Release::new(&[&widget("'{{ .Release.Name }}'", "{}")]);
    release.write("chart/crds/widgets.yaml", &format!("# CRD\n{WIDGET_CRD}\n"));
    let stack = release.read("keelson.yaml").replace("app: {", "app: {dependsOn: [base], ");
    release.write("keelson.yaml", &format!("{stack}  base: {{sources: [{{helm: {{chart: ./chart}}}}]}}\n"));
    assert!(!release.converge("").stderr.contains("warning"));
    assert!(["app", "base"].iter().all(|name| release.live(&format!("widgets.$NAME.test/{name}")).is_some()));
}
