//! Values that are known only after apply. The tests stand in for the load balancer and for operators.

mod charts;
mod inputs;
mod offline;
mod outputs;

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use crate::support::*;

const GATEWAY: &str = "
lookups:
  gateway: {apiVersion: v1, kind: Service, name: gateway, until: has(object.status.loadBalancer.ingress)}
let:
  ip: ${ lookups.gateway.status.loadBalancer.ingress[0].ip }
outputs:
  url: https://${ ip }/
rollOnChange: true
components:
  edge:
    resources:
      - {apiVersion: v1, kind: Service, metadata: {name: gateway}, spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}}
  app:
    resources:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: client}, data: {url: 'https://${ ip }/', mode: fast}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {mode: fast}}
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 0
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: main, image: 'web:1', envFrom: [{configMapRef: {name: client}}]}]}
    patches:
      - target: {kind: Deployment}
        merge: {spec: {template: {spec: {containers: [{name: main, env: [{name: GATEWAY, value: '${ ip }'}]}]}}}}";

impl Sandbox {
    fn give_address(&self, ip: &str) {
        let status = format!(r#"{{"status": {{"loadBalancer": {{"ingress": [{{"ip": "{ip}"}}]}}}}}}"#);
        self.kubectl(&format!("patch service gateway -n $NAME --subresource status --type merge -p '{status}'"));
    }

    /// Starts an apply, and returns once it says that it waits for a lookup.
    fn until_it_waits(&self, line: &str) -> Child {
        let mut run = self
            .command(&format!("{line} --yes --events"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut events = BufReader::new(run.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        assert!(events.any(|event| event.contains(r#""waiting""#) && event.contains("lookups.")));
        run
    }

    #[track_caller]
    fn assert_settled(&self) {
        for line in ["plan --detailed-exitcode", "plan --detailed-exitcode --full", "drift"] {
            self.keelson(line).success();
        }
    }

    #[track_caller]
    fn printed(&self, line: &str, code: i32) -> String {
        let output = self.keelson(line).code(code);
        let lines = output.stdout.lines().chain(output.stderr.lines().filter(|line| !line.starts_with("Cluster: ")));
        output.normalize(&lines.map(|line| format!("{line}\n")).collect::<String>())
    }
}

#[track_caller]
fn finish(run: Child) -> Output {
    run.wait_with_output().unwrap().into()
}

#[test]
fn one_saved_plan_waits_for_an_address_and_fills_in_nothing_else() {
    let sandbox = Sandbox::in_namespace().with_stack(GATEWAY);
    let proxy = Proxy::passing(&sandbox);
    let planned = sandbox.printed(&format!("plan --out saved.json {}", proxy.flag()), 0);
    let planned = planned.trim_end().trim_end_matches(|it: char| it.is_ascii_digit());
    insta::assert_snapshot!(planned, @r#"
    Component edge:
    + create  Service $NAME/gateway

    Component app:
    + create  ConfigMap $NAME/client  (deferred)
        data.url: (absent) -> (known after apply)
    + create  ConfigMap $NAME/plain
    + create  Deployment $NAME/web  (deferred)
        spec.template.spec.containers[name=main].env[name=GATEWAY].value: (absent) -> (known after apply)
        spec.template.metadata.annotations["roll.keelson/ConfigMap.client"]: (absent) -> (known after apply)
        image: "web:1"
      output  url: (absent) -> (known after apply)

    2 deferred: waits for a value from Service $NAME/gateway
    Plan: 4 to create, 2 deferred.
    Saved. Apply it with: keelson apply saved.json --kubeconfig $HOME/proxy-
    "#);

    // Neither a known field nor the way to an unknown one may have changed since.
    sandbox.stack_file(&GATEWAY.replace("/', mode: fast", "/', mode: slow"));
    insta::assert_snapshot!(sandbox.printed("apply saved.json --yes", 1), @r"
    error: the plan is out of date; nothing was written:
      ConfigMap $NAME/client now differs from the plan in data.mode, which was known
    hint: plan again
    ");
    sandbox.stack_file(&GATEWAY.replace("'https://", "'http://"));
    insta::assert_snapshot!(sandbox.printed("apply saved.json --yes", 1), @r"
    error: the plan is out of date; nothing was written:
      the stack now computes a value that is known only after apply in another way
    hint: plan again
    ");
    assert!(sandbox.live("service/gateway").is_none());

    sandbox.stack_file(&GATEWAY.replace("name: plain}, data: {mode: fast", "name: plain}, data: {mode: edited"));
    let run = sandbox.until_it_waits(&format!("apply saved.json {}", proxy.flag()));
    let is_about_client = |request: &Request| request.method != "GET" && request.path.ends_with("/client");
    assert_eq!(proxy.count(is_about_client), 0);
    sandbox.give_address("10.9.8.7");
    finish(run).success();
    let sent: Vec<_> = proxy.requests().into_iter().filter(is_about_client).map(|it| it.is_dry_run()).collect();
    assert_eq!(sent, [true, false]);
    assert_eq!(sandbox.field("configmap/client", "/data/url"), "https://10.9.8.7/");
    assert_eq!(sandbox.field("deploy/web", "/spec/template/spec/containers/0/env/0/value"), "10.9.8.7");
    assert_eq!(sandbox.field("configmap/plain", "/data/mode"), "fast");
    assert_eq!(sandbox.keelson("output --name url").success().stdout, "https://10.9.8.7/\n");
    sandbox.stack_file(GATEWAY);
    sandbox.assert_settled();

    // The live Service meets `until`, but its successor will have another address.
    sandbox
        .stack_file(&GATEWAY.replace("type: LoadBalancer,", "type: LoadBalancer, loadBalancerClass: example.com/a,"));
    let inner = sandbox.field("service/gateway", "/spec/clusterIP");
    insta::assert_snapshot!(sandbox.printed("plan --allow-replace", 0).replace(inner.as_str().unwrap(), "$IP"), @r#"
    Component edge:
    ! replace Service $NAME/gateway
        spec.clusterIP: "$IP" -> (known after apply)
        spec.clusterIPs: ["$IP"] -> (known after apply)
        spec.loadBalancerClass: (absent) -> "example.com/a"  (forces replacement)

    Component app:
    ~ update  ConfigMap $NAME/client  (deferred)
        data.url: "https://10.9.8.7/" -> (known after apply)
    ~ update  Deployment $NAME/web  (deferred)
        spec.template.metadata.annotations["roll.keelson/ConfigMap.client"]: "79d5aa28d7dde102694a7c84028be5bd" -> (known after apply)
        spec.template.spec.containers[name=main].env[name=GATEWAY].value: "10.9.8.7" -> (known after apply)
        note: its pods restart because ConfigMap client changes
      output  url: "https://10.9.8.7/" -> (known after apply)

    2 deferred: waits for a value from Service $NAME/gateway
    Plan: 2 to update, 1 to replace, 1 unchanged, 2 deferred.
    "#);
    let run = sandbox.until_it_waits("apply --allow-replace");
    sandbox.give_address("10.1.1.1");
    finish(run).success();
    assert_eq!(sandbox.field("configmap/client", "/data/url"), "https://10.1.1.1/");
    sandbox.assert_settled();
}

#[test]
fn a_value_that_does_not_come_stops_its_branch_and_a_kill_is_mended_by_the_next_apply() {
    let sandbox = Sandbox::in_namespace().with_stack(GATEWAY);
    let failed = sandbox.keelson("apply --yes --timeout 1s -o json").code(1);
    let result = &failed.json()["result"];
    let ids = |list: &str| Vec::from_iter(result[list].as_array().unwrap().iter().map(|it| it["id"]["name"].clone()));
    assert_eq!((ids("done").len(), ids("failed"), ids("notTried")), (2, vec!["client".into()], vec!["web".into()]));
    insta::assert_snapshot!(failed.normalize(result["failed"][0]["reason"].as_str().unwrap()), @"Service $NAME/gateway gave `lookups.gateway` no value in $TIME: `has(object.status.loadBalancer.ingress)` does not hold yet");
    sandbox.keelson("output --name url").code(1);

    let mut run = sandbox.until_it_waits("apply");
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(sandbox.live("configmap/client").is_none());
    sandbox.give_address("10.9.8.7");
    sandbox.keelson("apply --yes").success();
    assert_eq!(sandbox.field("configmap/client", "/data/url"), "https://10.9.8.7/");
    sandbox.assert_settled();

    // The first revision never got its value, so it has a hole there.
    insta::assert_snapshot!(sandbox.printed("plan --revision 1", 0), @r#"
    Going back to revision 1:
      output  url: "https://10.9.8.7/" -> (known after apply)
      note    ConfigMap $NAME/client: keeps its live value in data.url
      note    Deployment $NAME/web: keeps its live value in spec.template.spec.containers[name=main].env[name=GATEWAY].value, spec.template.metadata.annotations["roll.keelson/ConfigMap.client"]

    Plan: 1 output to record, 4 unchanged.
    warning: revision 1 did not succeed
      help: the last that was seen to be ready is revision 3
    "#);

    assert!(sandbox.printed("history --revision 1", 0).contains("data.url: (absent) -> (known after apply)\n"));

    // While the address is gone, what was made from it stays.
    sandbox.kubectl(r#"patch service gateway -n $NAME --subresource status --type merge -p '{"status": null}'"#);
    insta::assert_snapshot!(sandbox.printed("drift --fail-on-unapplied", 1), @r"
    No drift: 4 objects in sync.
    Not compared with the files, which need a value that is unknown now: ConfigMap $NAME/client and 1 more.
    error: 2 objects could not be compared with the files
    hint: `keelson plan` shows which values are unknown
    ");
    sandbox.keelson("drift").success();
    sandbox.kubectl("delete service gateway -n $NAME");
    let plan = sandbox.keelson("plan -o json").success().json();
    let actions = Vec::from_iter(plan["changes"].as_array().unwrap().iter().map(|it| it["action"].as_str().unwrap()));
    assert_eq!(actions, ["create", "update", "update"]);
    sandbox.keelson("destroy --yes").success();
    assert!(sandbox.live("configmap/client").is_none());
    assert!(!sandbox.read(sandbox.state_file()).contains("outputs"));
}

#[test]
fn a_lookup_follows_an_update_in_the_same_apply_and_a_refused_value_is_never_written() {
    let stack = |port: &str| {
        format!(
            "
lookups: {{source: {{apiVersion: v1, kind: ConfigMap, name: source, until: has(object.data.port)}}}}
outputs: {{port: '${{ lookups.source.data.port }}'}}
components:
  app:
    resources:
      - {{apiVersion: v1, kind: ConfigMap, metadata: {{name: source}}, data: {{port: '{port}'}}}}
      - {{apiVersion: v1, kind: Service, metadata: {{name: user}}, spec: {{ports: [{{port: '${{ int(lookups.source.data.port) }}'}}]}}}}"
        )
    };
    let sandbox = Sandbox::in_namespace();
    for port in [80, 81] {
        sandbox.stack_file(&stack(&port.to_string()));
        sandbox.keelson("apply --yes").success();
        assert_eq!(sandbox.field("service/user", "/spec/ports/0/port"), port);
    }
    sandbox.assert_settled();
    sandbox.stack_file(&stack("99999"));
    let failed = sandbox.keelson("apply --yes --rollback-on-failure").code(1);
    assert!(failed.stderr.contains("with its values filled in, the server refuses it"), "{failed}");
    assert_eq!(sandbox.field("service/user", "/spec/ports/0/port"), 81);
    assert_eq!(sandbox.field("configmap/source", "/data/port"), "81");

    // A revision has the values that were filled in, and the outputs.
    sandbox.keelson("rollback --to 1 --yes").success();
    assert_eq!(sandbox.field("service/user", "/spec/ports/0/port"), 80);
    assert_eq!(sandbox.printed("output --name port", 0), "80\n");
    sandbox.stack_file(&stack("80"));
    sandbox.assert_settled();
}

#[test]
fn a_late_key_takes_no_field_from_another_field_manager_unseen() {
    let stack = |ports: &str| {
        format!(
            "
lookups: {{source: {{apiVersion: v1, kind: ConfigMap, name: source, until: has(object.data.port)}}}}
components:
  app: {{resources: [{{apiVersion: v1, kind: Service, metadata: {{name: user}}, spec: {{ports: [{{name: a, port: 80}}, {ports}]}}}}]}}"
        )
    };
    let sandbox = Sandbox::in_namespace().with_stack(&stack(""));
    sandbox.keelson("apply --yes").success();
    let theirs = "{apiVersion: v1, kind: Service, metadata: {name: user, namespace: $NAME}, spec: {ports: [{name: theirs, port: 81}]}}";
    sandbox.kubectl_on("apply --server-side --field-manager operator", &[theirs]);
    sandbox.stack_file(&stack("{name: ours, port: '${ int(lookups.source.data.port) }'}"));
    let run = sandbox.until_it_waits("apply");
    sandbox.kubectl_on("apply", &[&config_map("source", "{port: '81'}")]);
    let failed = finish(run).code(1);
    let error = failed.stderr.lines().find(|line| line.starts_with("error")).unwrap();
    insta::assert_snapshot!(error.replace(&sandbox.expand("$NAME"), "$NAME"), @"error: Service $NAME/user: with its values filled in, it would overwrite spec.ports[port=81,protocol=TCP].name, set by operator, which the plan did not show; plan again");
    assert_eq!(sandbox.field("service/user", "/spec/ports/1/name"), "theirs");
}

/// Every file in the working folder that keelson has written, as one text.
fn stored(sandbox: &Sandbox) -> String {
    let plan = fs::read_to_string(sandbox.path("saved.json")).unwrap_or_default();
    let packs = fs::read_dir(sandbox.path(&format!("{}.history", sandbox.state_file()))).unwrap();
    let packs: String = packs.map(|pack| fs::read_to_string(pack.unwrap().path()).unwrap()).collect();
    plan + &sandbox.read(sandbox.state_file()) + &packs
}
