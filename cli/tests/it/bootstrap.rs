//! `keelson bootstrap` and `keelson env`.

use std::process::Stdio;

use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

const ENVIRONMENTS: &str = "../home/.config/keelson/environments.json";

/// A stack with a Namespace, a kept CRD with an object, a claim, a Secret and a Deployment.
fn write_stack(sandbox: &Sandbox, name: &str, image: &str, extra: &str) {
    let crd = WIDGET_CRD.replace("$NAME", name).replace(".test},", ".test, annotations: {keelson/keep: 'true'}},");
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let objects = [&crd, &widget("one", "{}").replace("$NAME", name), claim, &deployment("web", image)];
    sandbox.write(&format!("{name}/objects.yaml"), &objects.map(|it| format!("---\n{it}\n")).concat());
    let stack = format!(
        "apiVersion: keelson/v1\nkind: Stack\nname: {name}\nnamespace: {name}\n{extra}
inputs: {{colour: {{default: grey}}, pin: {{sensitive: true, default: none}}}}
components:
  app:
    sources: [{{path: objects.yaml}}]
    resources:
      - {{apiVersion: v1, kind: ConfigMap, metadata: {{name: look}}, data: {{colour: '${{ inputs.colour }}'}}}}
      - {{apiVersion: v1, kind: Secret, metadata: {{name: pin}}, stringData: {{pin: '${{ inputs.pin }}'}}}}"
    );
    sandbox.write(&format!("{name}/keelson.yaml"), &stack);
}

/// As a user runs it whose shell has no `KUBECONFIG`.
fn unaided(sandbox: &Sandbox, line: &str) -> Output {
    sandbox.run(sandbox.command(line).env_remove("KUBECONFIG"))
}

fn inventory(sandbox: &Sandbox) -> String {
    sandbox.kubectl("get namespaces,crds,clusterroles,clusterrolebindings,configmaps,deployments,pvc -A -o name")
}

#[test]
fn a_bootstrap_ends_in_a_working_environment_or_leaves_everything_as_it_was() {
    let sandbox = Sandbox::on(&TestCluster::fresh());
    write_stack(&sandbox, "good", "web:1", "");
    write_stack(&sandbox, "bad", "broken:1", "");
    write_stack(&sandbox, "future", "web:1", "requires: {kubernetes: '>=9.0'}");
    eventually(|| inventory(&sandbox).matches("kube-root-ca.crt").count() == 4);
    let before = inventory(&sandbox);
    let bootstrap = |line: &str| sandbox.keelson(&format!("bootstrap keelson-local {line}"));

    let refused = bootstrap("--install good --install future").code(1);
    assert!(refused.stderr.contains("needs kubernetes >=9.0") && !refused.stderr.contains("Applying"), "{refused}");

    let mut command = sandbox.command("bootstrap keelson-local --install good --install bad");
    let failing = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually(|| sandbox.get("deploy/web -n bad").is_some());
    kill_process(Pid::from_child(&failing), Signal::INT).unwrap();
    let interrupted = Output::from(failing.wait_with_output().unwrap()).code(130);
    assert_eq!(inventory(&sandbox), before, "{interrupted}");
    assert!(!sandbox.path(ENVIRONMENTS).exists());

    sandbox.write("config.yaml", "inputs: {colour: blue, pin: canary-1234}");
    bootstrap("prod --install good --config config.yaml --to kubernetes.io/os=linux --constraints cpu=10m,memory=8Mi")
        .success();
    let pod = &sandbox.get("deploy/web -n good").unwrap()["spec"]["template"]["spec"];
    assert_eq!(pod["nodeSelector"], json!({"kubernetes.io/os": "linux"}));
    assert_eq!(pod["containers"][0]["resources"]["requests"], json!({"cpu": "10m", "memory": "8Mi"}));
    let recorded = sandbox.read(ENVIRONMENTS);
    assert!(recorded.contains("blue") && !recorded.contains("canary-1234"));

    // The current environment gives the cluster, the state and the defaults, beneath a run's own values.
    let with_pin = |line: &str| {
        sandbox.run(sandbox.command(line).env_remove("KUBECONFIG").env("KEELSON_INPUT_PIN", "canary-1234"))
    };
    with_pin("plan good --detailed-exitcode").success();
    with_pin("plan builtin:bootstrap --detailed-exitcode").success();
    assert_eq!(with_pin("plan good --set colour=red -o json").json()["changes"][0]["fields"][0]["before"], "blue");
    assert!(!sandbox.path("good/.keelson").exists());

    sandbox.write("ci", &unaided(&sandbox, "env kubeconfig --read-only --duration 15m").success().stdout);
    assert!(sandbox.read("ci").contains("user: keelson-drift@prod"));
    let can = |what: &str| sandbox.try_kubectl(&format!("auth can-i {what} -A --kubeconfig ci")).code == 0;
    eventually(|| can("list widgets.good.test"));
    assert_eq!(["list deployments", "get secrets", "patch configmaps"].map(can), [true, false, false]);
    let drift = "drift --stack good --state cluster --skip Secret --kubeconfig ci";
    sandbox.keelson(drift).success();
    sandbox.kubectl("set image deploy/web main=web:2 -n good");
    sandbox.keelson(drift).code(2);

    sandbox.declare(&[WIDGET_CRD, &widget("w", "{}")]);
    let later = "-f app.yaml --stack later -n default --state cluster";
    sandbox.keelson(&format!("apply {later} --yes")).success();
    let blind = sandbox.keelson(&format!("drift {later} --kubeconfig ci")).code(1);
    assert!(blind.stderr.contains("apply builtin:bootstrap again"), "{blind}");

    let working = inventory(&sandbox);
    assert!(bootstrap("prod").code(1).stderr.contains("`prod` exists already"));
    let failed = bootstrap("second --install bad --timeout 15s").code(1);
    assert!(failed.stderr.contains("ImagePullBackOff"), "{failed}");
    // The drift role was there before, and has gained the new kind. Its stack's history has to say so.
    assert!(failed.stderr.contains("ClusterRole keelson-drift: it was there before"), "{failed}");
    let after = inventory(&sandbox);
    let is_new_revision = |it: &&str| it.contains("keelson-system.history.") && !working.contains(it);
    let (revisions, rest): (Vec<_>, Vec<_>) = after.lines().partition(is_new_revision);
    assert_eq!((revisions.len(), rest, sandbox.read(ENVIRONMENTS)), (1, working.lines().collect(), recorded));

    let kept = bootstrap("second --install bad --timeout 10s --keep-broken --no-switch").code(1);
    assert!(kept.stderr.contains("keelson destroy bad --env second"), "{kept}");
    assert!(unaided(&sandbox, "status bad --env second").success().stdout.contains("not ready"));
    assert_snapshot!(sandbox.keelson("env list"), @r"
    exit code: 0
    --- stdout
    * prod    keelson-local/keelson-local  https://127.0.0.1:$PORT
      second  keelson-local/keelson-local  https://127.0.0.1:$PORT  (broken)
    ");
    sandbox.keelson("env use second").success();
    sandbox.keelson("env remove second").success();
    assert_eq!(sandbox.keelson("env list -o json").json()["current"], Value::Null);
}

#[test]
fn a_local_cluster_that_a_failed_bootstrap_launched_is_removed_again() {
    let sandbox = Sandbox::offline();
    write_stack(&sandbox, "bad", "broken:1", "");
    let programs = sandbox.programs(&["etcd", "kube-apiserver", "kube-controller-manager"]);
    let keelson = |line: &str| sandbox.run(sandbox.command(line).env("KEELSON_PROGRAMS", &programs));
    keelson("bootstrap local --install bad --timeout 3s").code(1);
    assert_eq!(keelson("local status -o json").code(1).json()["condition"], "absent");

    let outputs = ["bootstrap local", "state list builtin:bootstrap", "env list", "local down"].map(keelson);
    let [_, state, list, _] = outputs.map(Output::success);
    assert!(
        state.stdout.contains("ServiceAccount keelson-system/keelson-drift")
            && list.stdout.starts_with("* local-localhost")
    );
}

/// Two clusters on loopback ports that nothing listens on.
fn with_clouds() -> Sandbox {
    let sandbox = Sandbox::offline();
    let kubeconfig = "apiVersion: v1\nkind: Config
clusters: [{name: east, cluster: {server: 'http://127.0.0.1:1'}}, {name: 'arn:x/west', cluster: {server: 'http://127.0.0.1:2'}}]
users: [{name: ada, user: {}}, {name: ci, user: {}}]
contexts:
  - {name: east-admin, context: {cluster: east, user: ada}}
  - {name: east-ci, context: {cluster: east, user: ci}}
  - {name: west, context: {cluster: 'arn:x/west', user: ada}}";
    sandbox.write("../home/.kube/config", kubeconfig);
    sandbox
}

#[test]
fn an_unknown_or_ambiguous_choice_gets_the_candidates_and_the_flag_that_settles_it() {
    let sandbox = with_clouds();
    let lines =
        ["--clouds", "--regions east", "", "north", "east", "east/nowhere", "east --credential bob", "local 'a b'"];
    let said =
        lines.map(|line| format!("$ bootstrap {line}\n{}", sandbox.keelson(&format!("bootstrap {line}")))).concat();
    assert_snapshot!(said, @r"
    $ bootstrap --clouds
    exit code: 0
    --- stdout
    local  (regions: localhost)
    arn:x/west  (regions: west)
    east  (regions: east-admin, east-ci)
    $ bootstrap --regions east
    exit code: 0
    --- stdout
    east-admin  (credential ada)
    east-ci  (credential ci)
    $ bootstrap 
    exit code: 1
    --- stderr
    error: name a cloud
    hint: there are: local, arn:x/west, east
    $ bootstrap north
    exit code: 1
    --- stderr
    error: there is no cloud `north`
    hint: there are: local, arn:x/west, east
    $ bootstrap east
    exit code: 1
    --- stderr
    error: the cloud `east` has several regions; there are:
      east/east-admin (credential ada)
      east/east-ci (credential ci)
    hint: name one as CLOUD/REGION, or choose with --credential
    $ bootstrap east/nowhere
    exit code: 1
    --- stderr
    error: the cloud `east` has no region `nowhere`; there are:
      east/east-admin (credential ada)
      east/east-ci (credential ci)
    hint: name one as CLOUD/REGION, or choose with --credential
    $ bootstrap east --credential bob
    exit code: 1
    --- stderr
    error: there is no credential `bob`
    hint: --credential takes: ada, ci
    $ bootstrap local 'a b'
    exit code: 1
    --- stderr
    error: `a b` cannot name an environment
    hint: use letters, digits, and - _ . @
    ");
}

#[test]
fn flags_and_kubeconfig_win_over_the_current_environment_of_a_stored_list() {
    let sandbox = with_clouds();
    let stored = include_str!("../../../testdata/formats/environments-v1.json");
    sandbox.write(ENVIRONMENTS, &stored.replace("/home/user", sandbox.home().to_str().unwrap()));
    // Opened and written again, it has lost nothing.
    let before = sandbox.read(ENVIRONMENTS);
    sandbox.keelson("env use production").success();
    assert_eq!(sandbox.read(ENVIRONMENTS), before);

    sandbox.write(
        "other",
        &sandbox.read("../home/.kube/config").replace("kind: Config", "kind: Config\ncurrent-context: west"),
    );
    let first_line = |flags: &str, variable: &str| {
        let mut command = sandbox.command(&format!("state list --stack shop {flags}"));
        sandbox.run(command.env("KUBECONFIG", variable)).code(1).stderr.lines().next().unwrap().to_owned()
    };
    assert_eq!(first_line("", ""), "Cluster: east-admin (http://127.0.0.1:1), environment production");
    assert_eq!(first_line("--context west", ""), "Cluster: west (http://127.0.0.1:2)");
    assert_eq!(first_line("", "other"), "Cluster: west (http://127.0.0.1:2)");
    assert_eq!(
        first_line("--env production", "other"),
        "Cluster: east-admin (http://127.0.0.1:1), environment production"
    );
    assert!(sandbox.keelson("export builtin:shop").success().stdout.contains("replicas: 5"));

    sandbox.write(ENVIRONMENTS, r#"{"formatVersion": 2}"#);
    assert!(sandbox.keelson("env use production").code(1).stderr.contains("format version 2"));
}
