use insta::assert_snapshot;
use serde_json::Value;

use crate::support::{Output, Sandbox};

const KEY: &str = "0123456789abcdef";
const AGENT: &str = "deploy/$NAME-cluster-agent";

fn datadog(sandbox: &Sandbox, line: &str) -> Output {
    let line = format!("{line} builtin:datadog-cluster-agent --set name=$NAME --set namespace=$NAME");
    sandbox.run(sandbox.command(&line).env("KEELSON_INPUT_API_KEY", KEY))
}

/// Each object's kind and name, then the agent's image and variables.
fn outline(line: &str, values: &str) -> String {
    let sandbox = Sandbox::offline();
    sandbox.write("values.yaml", values);
    let exported =
        sandbox.keelson(&format!("export builtin:datadog-cluster-agent -o json --values values.yaml {line}"));
    let exported = exported.success().json();
    let objects = exported["items"].as_array().unwrap();
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut lines: Vec<_> =
        objects.iter().map(|it| format!("{} {}", text(&it["kind"]), text(&it["metadata"]["name"]))).collect();
    let deployment = objects.iter().find(|it| it["kind"] == "Deployment").unwrap();
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    lines.push(text(&container["image"]));
    for variable in container["env"].as_array().unwrap() {
        let value = variable.get("value").unwrap_or(&variable["valueFrom"]);
        lines.push(format!("{}={}", text(&variable["name"]), text(value)));
    }
    lines.join("\n")
}

const NO_FEATURES: &str = "--set admissionController=false --set clusterChecks=false --set eventCollection=false \
    --set kubeStateMetricsCore=false --set orchestratorExplorer=false";

#[test]
fn an_api_key_alone_gives_the_five_default_features() {
    assert_snapshot!(outline("", "inputs: {apiKey: key}"), @r#"
    ConfigMap datadog-install-info
    Service datadog-cluster-agent
    Secret datadog-secret
    Secret datadog-token
    ServiceAccount datadog-cluster-agent
    Role datadog-cluster-agent
    RoleBinding datadog-cluster-agent
    ClusterRole datadog-cluster-agent
    ClusterRoleBinding datadog-cluster-agent
    Service datadog-admission-controller
    ClusterRole datadog-datadog-event-dca
    ClusterRoleBinding datadog-datadog-event-dca
    ConfigMap datadog-kube-state-metrics-core-config
    ClusterRole datadog-datadog-ksm-core-dca
    ClusterRoleBinding datadog-datadog-ksm-core-dca
    ConfigMap datadog-orchestrator-explorer-config
    ClusterRole datadog-datadog-orch-exp-dca
    ClusterRoleBinding datadog-datadog-orch-exp-dca
    Deployment datadog-cluster-agent
    gcr.io/datadoghq/cluster-agent:7.55.2
    DD_POD_NAME={"fieldRef":{"fieldPath":"metadata.name"}}
    DD_CLUSTER_AGENT_KUBERNETES_SERVICE_NAME=datadog-cluster-agent
    DD_LEADER_ELECTION=true
    DD_KUBE_RESOURCES_NAMESPACE=datadog
    DD_HEALTH_PORT=5555
    DD_AUTH_TOKEN_FILE_PATH=/etc/datadog-agent/auth/token
    DD_CLUSTER_AGENT_SERVICE_ACCOUNT_NAME=datadog-cluster-agent
    DD_INSTRUMENTATION_INSTALL_TYPE=k8s_manual
    DD_SITE=datadoghq.com
    DD_LOG_LEVEL=info
    DD_CLUSTER_AGENT_AUTH_TOKEN={"secretKeyRef":{"key":"token","name":"datadog-token"}}
    DD_API_KEY={"secretKeyRef":{"key":"api_key","name":"datadog-secret"}}
    DD_ADMISSION_CONTROLLER_ENABLED=true
    DD_ADMISSION_CONTROLLER_MUTATE_UNLABELLED=false
    DD_ADMISSION_CONTROLLER_SERVICE_NAME=datadog-admission-controller
    DD_ADMISSION_CONTROLLER_WEBHOOK_NAME=datadog-webhook
    DD_ADMISSION_CONTROLLER_CONTAINER_REGISTRY=gcr.io/datadoghq
    DD_ADMISSION_CONTROLLER_INJECT_CONFIG_MODE=socket
    DD_ADMISSION_CONTROLLER_INJECT_CONFIG_LOCAL_SERVICE_NAME=datadog-agent
    DD_CLUSTER_CHECKS_ENABLED=true
    DD_EXTRA_CONFIG_PROVIDERS=kube_services kube_endpoints
    DD_EXTRA_LISTENERS=kube_services kube_endpoints
    DD_COLLECT_KUBERNETES_EVENTS=true
    DD_LEADER_LEASE_NAME=datadog-leader-election
    DD_CLUSTER_AGENT_TOKEN_NAME=datadog-token
    DD_KUBE_STATE_METRICS_CORE_ENABLED=true
    DD_KUBE_STATE_METRICS_CORE_CONFIGMAP_NAME=datadog-kube-state-metrics-core-config
    DD_ORCHESTRATOR_EXPLORER_ENABLED=true
    DD_ORCHESTRATOR_EXPLORER_CONTAINER_SCRUBBING_ENABLED=true
    "#);
}

#[test]
fn global_settings_and_external_metrics_work_with_secrets_and_an_account_made_elsewhere() {
    let values = "inputs: {name: dd, apiSecretName: keys, appSecretName: keys, clusterAgentTokenSecretName: keys,
        site: datadoghq.eu, clusterName: prod, tags: ['team:a'], podLabelsAsTags: {app: service},
        createRbac: false, serviceAccountName: mine, externalMetricsServer: true}";
    assert_snapshot!(outline(NO_FEATURES, values), @r#"
    ConfigMap dd-install-info
    Service dd-cluster-agent
    Service dd-cluster-agent-metrics-server
    ClusterRoleBinding dd-cluster-agent-auth-delegator
    Deployment dd-cluster-agent
    APIService v1beta1.external.metrics.k8s.io
    ClusterRole dd-cluster-agent-metrics-reader
    ClusterRoleBinding dd-cluster-agent-metrics-reader
    eu.gcr.io/datadoghq/cluster-agent:7.55.2
    DD_POD_NAME={"fieldRef":{"fieldPath":"metadata.name"}}
    DD_CLUSTER_AGENT_KUBERNETES_SERVICE_NAME=dd-cluster-agent
    DD_LEADER_ELECTION=true
    DD_KUBE_RESOURCES_NAMESPACE=datadog
    DD_HEALTH_PORT=5555
    DD_AUTH_TOKEN_FILE_PATH=/etc/datadog-agent/auth/token
    DD_CLUSTER_AGENT_SERVICE_ACCOUNT_NAME=mine
    DD_INSTRUMENTATION_INSTALL_TYPE=k8s_manual
    DD_SITE=datadoghq.eu
    DD_LOG_LEVEL=info
    DD_CLUSTER_AGENT_AUTH_TOKEN={"secretKeyRef":{"key":"token","name":"keys"}}
    DD_API_KEY={"secretKeyRef":{"key":"api_key","name":"keys"}}
    DD_CLUSTER_NAME=prod
    DD_TAGS=["team:a"]
    DD_KUBERNETES_POD_LABELS_AS_TAGS={"app":"service"}
    DD_APP_KEY={"secretKeyRef":{"key":"app_key","name":"keys"}}
    DD_EXTERNAL_METRICS_PROVIDER_ENABLED=true
    DD_EXTERNAL_METRICS_PROVIDER_PORT=8443
    DD_EXTERNAL_METRICS_PROVIDER_USE_DATADOGMETRIC_CRD=true
    DD_EXTERNAL_METRICS_PROVIDER_WPA_CONTROLLER=false
    "#);
}

#[test]
fn each_key_has_one_source_and_the_api_key_is_required() {
    let sandbox = Sandbox::offline();
    sandbox.write("values.yaml", "inputs: {appKey: key, appSecretName: keys}");
    assert_snapshot!(sandbox.keelson("export builtin:datadog-cluster-agent --values values.yaml"), @r"
    exit code: 1
    --- stderr
    error: builtin:datadog-cluster-agent:86: give either apiKey or apiSecretName
    error: builtin:datadog-cluster-agent:88: give appKey or appSecretName, not both
    ");
}

#[test]
fn it_installs_keeps_its_token_undoes_a_hand_edit_and_is_destroyed() {
    let sandbox = Sandbox::new();
    let applied = datadog(&sandbox, "apply --yes --create-namespace").success();
    assert!(!applied.to_string().contains(KEY));
    let token = || sandbox.live("secret/$NAME-token").unwrap()["data"]["token"].clone();
    let first_token = token();
    datadog(&sandbox, "plan --detailed-exitcode --full").success();

    sandbox.kubectl(&format!("set env {AGENT} -n $NAME DD_SITE=example.test"));
    assert_snapshot!(datadog(&sandbox, "drift -o json").code(2).json()["drift"][0]["fields"][0]["path"], @r#""spec.template.spec.containers[name=cluster-agent].env[name=DD_SITE].value""#);
    assert_snapshot!(datadog(&sandbox, "plan --set eventCollection=false"), @r#"
    exit code: 0
    --- stdout
    Since the last apply:
      input eventCollection: true -> false

    Component cluster-agent:
    - delete  ClusterRole $NAME-$NAME-event-dca
    - delete  ClusterRoleBinding $NAME-$NAME-event-dca
    ~ update  Deployment $NAME/$NAME-cluster-agent
        spec.template.spec.containers[name=cluster-agent].env[name=DD_SITE].value: "example.test" -> "datadoghq.com"  (set by kubectl-set)
        spec.template.spec.containers[name=cluster-agent].env[name=DD_COLLECT_KUBERNETES_EVENTS]: {"name":"DD_COLLECT_KUBERNETES_EVENTS","value":"true"} -> (absent)
        spec.template.spec.containers[name=cluster-agent].env[name=DD_LEADER_LEASE_NAME]: {"name":"DD_LEADER_LEASE_NAME","value":"$NAME-leader-election"} -> (absent)
        spec.template.spec.containers[name=cluster-agent].env[name=DD_CLUSTER_AGENT_TOKEN_NAME]: {"name":"DD_CLUSTER_AGENT_TOKEN_NAME","value":"$NAME-token"} -> (absent)

    Plan: 1 to update, 2 to delete, 17 unchanged.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    "#);
    datadog(&sandbox, "apply --yes --set eventCollection=false").success();
    datadog(&sandbox, "drift --set eventCollection=false").success();
    assert_eq!(token(), first_token);

    datadog(&sandbox, "destroy --yes").success();
    assert_eq!(sandbox.live(AGENT), None);
    assert!(!sandbox.kubectl("get clusterroles,clusterrolebindings -o name").contains(&sandbox.name));
}

#[test]
fn overrides_beat_settings_and_disabling_beats_the_features() {
    let sandbox = Sandbox::in_namespace();
    let readme = include_str!("../../../plans/datadog-cluster-agent/README.md");
    sandbox.write("example.yaml", readme.split("```").find_map(|block| block.strip_prefix("yaml")).unwrap());
    datadog(&sandbox, "apply --yes --values example.yaml").success();
    let spec = &sandbox.live("deploy/agent").unwrap()["spec"];
    let pod = &spec["template"]["spec"];
    assert_eq!(spec["replicas"], 2);
    assert_eq!(pod["tolerations"][0]["key"], "monitoring");
    let variables = pod["containers"][0]["env"].as_array().unwrap().iter();
    let levels: Vec<_> = variables.filter(|it| it["name"] == "DD_LOG_LEVEL").map(|it| &it["value"]).collect();
    assert_eq!(levels, ["debug"]);

    sandbox.write("off.yaml", "overrides: {cluster-agent: {disabled: true}}");
    assert_snapshot!(datadog(&sandbox, "plan --values off.yaml"), @r"
    exit code: 0
    --- stdout
    Component cluster-agent:
    - delete  ConfigMap $NAME/$NAME-install-info
    - delete  ConfigMap $NAME/$NAME-kube-state-metrics-core-config
    - delete  ConfigMap $NAME/$NAME-orchestrator-explorer-config
    - delete  Secret $NAME/$NAME-secret
    - delete  Secret $NAME/$NAME-token
    - delete  Service $NAME/datadog-admission-controller
    - delete  Service $NAME/$NAME-cluster-agent
    - delete  ServiceAccount $NAME/$NAME-cluster-agent
    - delete  Deployment $NAME/agent
    - delete  ClusterRole $NAME-cluster-agent
    - delete  ClusterRole $NAME-$NAME-event-dca
    - delete  ClusterRole $NAME-$NAME-ksm-core-dca
    - delete  ClusterRole $NAME-$NAME-orch-exp-dca
    - delete  ClusterRoleBinding $NAME-cluster-agent
    - delete  ClusterRoleBinding $NAME-$NAME-event-dca
    - delete  ClusterRoleBinding $NAME-$NAME-ksm-core-dca
    - delete  ClusterRoleBinding $NAME-$NAME-orch-exp-dca
    - delete  Role $NAME/$NAME-cluster-agent
    - delete  RoleBinding $NAME/$NAME-cluster-agent
      note    component cluster-agent: OverrideConflict: an override disables it, although it is required by: admission-controller, cluster-checks, event-collection, kube-state-metrics-core, orchestrator-explorer

    Plan: 19 to delete.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");
    datadog(&sandbox, "apply --yes --values off.yaml").success();
    assert_eq!(sandbox.live("deploy/agent"), None);
    assert_eq!(sandbox.kubectl("get roles,rolebindings -n $NAME -o name"), "");
    assert!(!sandbox.kubectl("get clusterroles,clusterrolebindings -o name").contains(&sandbox.name));
    datadog(&sandbox, "plan --detailed-exitcode --values off.yaml").success();
}
