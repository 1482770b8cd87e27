use serde_json::json;

use super::*;

fn mended(text: &str) -> (Vec<Value>, Vec<String>) {
    let mut diagnostics = Diagnostics::default();
    let objects =
        without_repeats(read("chart/templates/a.yaml", text.as_bytes(), &mut diagnostics), "ns", &mut diagnostics);
    assert_eq!(diagnostics.to_string(), "");
    (objects.into_iter().map(|it| it.body).collect(), diagnostics.warnings.into_iter().map(|it| it.message).collect())
}

fn pod(container: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: p, labels: {{app: a}}}}, spec: {{containers: [{container}]}}}}"
    )
}

#[test]
fn an_overridden_variable_stays_only_for_those_that_use_it() {
    let env = "[{name: A, value: '1'}, {name: B, value: $$(A)}, {name: A, value: '2'}, {name: A, value: '$(A):3'}]";
    let (objects, warnings) = mended(&pod(&format!("{{env: {env}}}")));
    let expected = json!([
        {"name": "B", "value": "$$(A)"}, {"name": "A_EARLIER", "value": "2"}, {"name": "A", "value": "$(A_EARLIER):3"},
    ]);
    assert_eq!((&objects[0]["spec"]["containers"][0]["env"], warnings), (&expected, Vec::new()));
}

#[test]
fn a_pull_secret_without_a_name_is_dropped_only_for_a_server_that_would_trip_over_it() {
    for (kubernetes, expected) in
        [("v1.29.4-eks-1", json!([{"name": "a"}])), ("v1.30.3", json!([{"name": ""}, {"name": "a"}]))]
    {
        let text = pod("").replace("containers", "imagePullSecrets: [{name: ''}, {name: a}], containers");
        let mut objects = read("chart/templates/a.yaml", text.as_bytes(), &mut Diagnostics::default());
        drop_nameless(&mut objects, kubernetes);
        assert_eq!(objects[0].body["spec"]["imagePullSecrets"], expected);
    }
}

#[test]
fn what_used_a_ports_second_name_gets_its_number() {
    let container = "{ports: [{name: web, containerPort: 80}, {name: stats, containerPort: 80, protocol: TCP}],
      readinessProbe: {httpGet: {port: stats}}}";
    let service = |app| {
        format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: {app}}}, spec: {{selector: {{app: {app}}}, ports: [{{port: 1, targetPort: stats}}]}}}}"
        )
    };
    let (objects, warnings) = mended(&[pod(container), service("a"), service("b")].join("\n---\n"));
    let ports = json!([{"name": "web", "containerPort": 80, "protocol": "TCP"}]);
    assert_eq!(
        objects[0]["spec"]["containers"][0],
        json!({"ports": ports, "readinessProbe": {"httpGet": {"port": 80}}})
    );
    assert_eq!([1, 2].map(|at| objects[at]["spec"]["ports"][0]["targetPort"].clone()), [json!(80), json!("stats")]);
    assert_eq!(warnings, ["Pod p has two names for one port, and only the first is applied"]);
}

#[test]
fn a_repeat_that_the_server_refuses_is_left_to_be_reported() {
    let (objects, _) = mended(&pod("{volumeMounts: [{name: a, mountPath: /x}, {name: b, mountPath: /x}]}"));
    assert_eq!(objects[0]["spec"]["containers"][0].items("volumeMounts").len(), 2);
}

#[test]
fn an_object_that_is_lost_is_named() {
    let map = |rest: &str| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {rest}\n");
    let joined = map("{name: a}") + &map("{name: b}");
    let (objects, warnings) = mended(&format!("{joined}---\n{}", map("{name: b, namespace: ns}\ndata: {k: v}")));
    assert_eq!((objects.len(), &objects[0]["data"]), (1, &json!({"k": "v"})));
    let expected = [
        "the key `kind` appears twice in one document; as with Helm, only the last object counts",
        "the chart has ConfigMap ns/b twice; the one in chart/templates/a.yaml:8 is used",
    ];
    assert_eq!(warnings, expected);
}
