use serde_json::Value;

use crate::support::{Sandbox, eventually};

fn sandbox_with_namespace() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.kubectl("create namespace $NAME");
    eventually(|| sandbox.get("serviceaccount/default -n $NAME").is_some());
    sandbox
}

fn reaches(sandbox: &Sandbox, what: &str, pointer: &str, expected: impl Into<Value>) {
    let expected = expected.into();
    eventually(|| sandbox.get(&format!("{what} -n $NAME")).is_some_and(|it| it.pointer(pointer) == Some(&expected)));
}

#[test]
fn workloads_become_ready_and_jobs_end() {
    let sandbox = sandbox_with_namespace();
    sandbox.write(
        "workloads.yaml",
        "
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      initContainers: [{name: setup, image: setup}, {name: sidecar, image: sidecar, restartPolicy: Always}]
      containers: [{name: agent, image: agent}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: fails}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {keelson/simulate: fail}}
    spec: {restartPolicy: Never, containers: [{name: task, image: task}]}
",
    );
    sandbox.kubectl("apply -f workloads.yaml -n $NAME");
    sandbox.kubectl("create deployment web --image web:1 --replicas 20 -n $NAME");
    sandbox.kubectl("create job succeeds --image task -n $NAME");

    reaches(&sandbox, "daemonset/agent", "/status/numberAvailable", 1);
    reaches(&sandbox, "deployment/web", "/status/availableReplicas", 20);
    sandbox.kubectl("wait job/succeeds --for condition=Complete --timeout 2m -n $NAME");
    sandbox.kubectl("wait job/fails --for condition=Failed --timeout 2m -n $NAME");
    assert_eq!(sandbox.kubectl("get pods -n $NAME -o jsonpath={..podIP}"), "");

    sandbox.kubectl("delete deployment,daemonset,job --all -n $NAME");
    eventually(|| sandbox.kubectl("get pods -n $NAME -o name").is_empty());
}

#[test]
fn a_broken_image_is_reported_until_it_is_replaced() {
    let sandbox = sandbox_with_namespace();
    sandbox.kubectl("run web --image broken:1 -n $NAME");
    reaches(&sandbox, "pod/web", "/status/containerStatuses/0/state/waiting/reason", "ImagePullBackOff");
    let warnings = sandbox.kubectl("get events -n $NAME --field-selector type=Warning -o jsonpath={..message}");
    assert_eq!(warnings, r#"Failed to pull image "broken:1": not found"#);

    sandbox.kubectl("set image pod/web web=web:2 -n $NAME");
    reaches(&sandbox, "pod/web", "/status/containerStatuses/0/ready", true);
}

#[test]
fn service_accounts_have_only_the_rights_they_are_given() {
    let sandbox = sandbox_with_namespace();
    let rules = "[{apiGroups: [''], resources: [pods], verbs: [get, list]}]";
    let (everywhere, confined) = (sandbox.user(rules), sandbox.user_in("$NAME", rules));
    let may = |user: &str, line: &str| sandbox.try_kubectl(&format!("{line} --kubeconfig {user}")).code == 0;

    assert!(may(&everywhere, "get pods --all-namespaces") && !may(&everywhere, "get secrets"));
    assert!(may(&confined, "get pods") && !may(&confined, "get pods --all-namespaces"));
}
