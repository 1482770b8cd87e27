//! Taking objects over from kubectl, Helm and other stacks.

use std::collections::BTreeMap;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Clone, Copy)]
enum Installer {
    ClientSideKubectl,
    ServerSideKubectl,
    Helm,
    Stack,
    /// As in an object that is older than field management, or was restored from a backup.
    Untracked,
}

impl Installer {
    fn install(self, sandbox: &Sandbox, objects: &[String]) {
        sandbox.declare(&refs(objects));
        match self {
            Self::ClientSideKubectl => sandbox.kubectl_on("apply", &refs(objects)),
            Self::ServerSideKubectl => sandbox.kubectl_on("apply --server-side", &refs(objects)),
            Self::Helm => {
                sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
                let commented = sandbox.read("app.yaml").replace("---\n", "---\n# Not JSON.\n");
                sandbox.write("chart/templates/all.yaml", &commented);
                sandbox.run(&mut sandbox.command_for(&program("helm"), "install shop ./chart -n $NAME")).success();
            }
            Self::Stack => {
                sandbox.write("former.yaml", &sandbox.read("app.yaml"));
                former(sandbox, "apply --yes").success();
            }
            Self::Untracked => {
                sandbox.kubectl_on("create", &refs(objects));
                let wipe = r#"[{"op": "replace", "path": "/metadata/managedFields", "value": [{}]}]"#;
                sandbox.kubectl(&format!("patch -f app.yaml -n $NAME --type json -p '{wipe}'"));
            }
        }
    }
}

fn former(sandbox: &Sandbox, line: &str) -> Output {
    sandbox.keelson(&format!("{line} -f former.yaml --stack $NAME-former -n $NAME"))
}

fn application(replicas: u32, password: &str) -> Vec<String> {
    let pod =
        container("resources: {limits: {cpu: 1000m}}, ports: [{containerPort: 80}]") + "serviceAccountName: default,";
    let claims = "volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],";
    vec![
        workload("Deployment", "web", &format!("replicas: {replicas},"), &pod),
        workload("DaemonSet", "agent", "", &pod),
        workload("StatefulSet", "db", &format!("replicas: 0, {claims}"), &pod),
        workload("CronJob", "nightly", "", &pod),
        with_metadata(&workload("Job", "setup", "", &pod), "labels: {app: setup}"),
        object("Service", "web", "spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}"),
        object("Secret", "db", &format!("stringData: {{password: {password}}}")),
    ]
}

fn contents(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    let content = |it: &Value| json!([it["metadata"]["uid"], it["spec"], it["data"], it["type"]]);
    sandbox.declared_objects().iter().map(|(name, object)| (name.clone(), content(object))).collect()
}

/// Returns the distinct lines that the plan shows under its objects.
fn adopts_the_same_manifests_untouched(installer: Installer) -> String {
    let sandbox = Sandbox::in_namespace();
    installer.install(&sandbox, &application(1, "first-value"));
    let before = contents(&sandbox);
    let blocked = sandbox.shown("apply --yes", 1);
    assert_eq!(blocked.matches("blocked until --adopt").count(), before.len(), "{blocked}");

    let plan = sandbox.shown("plan --adopt", 0);
    sandbox.converge("--adopt");
    assert_eq!(contents(&sandbox), before);

    // The former installer has no say in later changes.
    sandbox.declare(&refs(&application(2, "second-value")));
    let later = sandbox.shown("plan", 0);
    assert!(!later.contains("set by"), "{later}");
    let mut lines: Vec<_> = plan.lines().filter_map(|line| line.strip_prefix("    ")).collect();
    // These name the objects that share a change.
    lines.retain(|line| !line.starts_with("in "));
    lines.sort_unstable();
    lines.dedup();
    lines.join("\n")
}

#[test]
fn objects_of_client_side_kubectl_are_adopted_untouched() {
    assert_snapshot!(adopts_the_same_manifests_untouched(Installer::ClientSideKubectl), @r#"
    metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]: (sensitive) -> (absent)
    metadata.labels["keelson/stack"]: (absent) -> "$NAME"
    note: taken over from kubectl-client-side-apply
    "#);
}

#[test]
fn objects_of_server_side_kubectl_are_adopted_untouched() {
    assert_snapshot!(adopts_the_same_manifests_untouched(Installer::ServerSideKubectl), @r#"
    metadata.labels["keelson/stack"]: (absent) -> "$NAME"
    note: taken over from kubectl
    "#);
}

#[test]
fn objects_of_helm_are_adopted_untouched() {
    assert_snapshot!(adopts_the_same_manifests_untouched(Installer::Helm), @r#"
    metadata.annotations["meta.helm.sh/release-name"]: "shop" -> (absent)
    metadata.annotations["meta.helm.sh/release-namespace"]: "$NAME" -> (absent)
    metadata.labels["app.kubernetes.io/managed-by"]: "Helm" -> (absent)
    metadata.labels["keelson/stack"]: (absent) -> "$NAME"
    note: Helm still lists it: upgrading or uninstalling shop would change or delete it
    note: taken over from the Helm release shop
    "#);
}

#[test]
fn objects_of_another_stack_are_adopted_untouched() {
    assert_snapshot!(adopts_the_same_manifests_untouched(Installer::Stack), @r#"
    metadata.labels["keelson/stack"]: "$NAME-former" -> "$NAME"
    note: taken over from the stack $NAME-former
    "#);
}

#[test]
fn objects_without_managed_fields_are_adopted_untouched() {
    assert_snapshot!(adopts_the_same_manifests_untouched(Installer::Untracked), @r#"
    metadata.labels["keelson/stack"]: (absent) -> "$NAME"
    note: taken over from someone else
    "#);
}

#[test]
fn an_adoption_removes_what_the_plan_shows_and_spares_replicas_and_secret_keys() {
    use Installer::*;
    let shown = [ClientSideKubectl, ServerSideKubectl, Helm, Stack, Untracked].map(|installer| {
        let sandbox = Sandbox::in_namespace();
        let old_pod =
            container("").replace("main", "old") + "serviceAccountName: default, terminationGracePeriodSeconds: 5,";
        let old = [
            workload("Deployment", "web", "replicas: 2, minReadySeconds: 1,", &old_pod),
            config_map("settings", "{a: old, b: old}"),
            object("Secret", "db", "stringData: {a: first-value, b: second-value}"),
        ];
        installer.install(&sandbox, &old);
        let web = workload("Deployment", "web", "", &container(""));
        sandbox.declare(&[
            &web,
            &config_map("settings", "{a: new}"),
            &object("Secret", "db", "stringData: {a: first-value}"),
        ]);
        let plan = sandbox.shown("plan --adopt", 0);
        sandbox.converge("--adopt");

        sandbox.write("twin.yaml", &format!("---\n{}", web.replacen("name: web", "name: twin", 1)));
        let mut fresh = sandbox.try_kubectl("create -f twin.yaml -n $NAME --dry-run=server -o json").success().json();
        fresh["spec"]["replicas"] = 2.into();
        assert_eq!(sandbox.field("deploy/web", "/spec"), fresh["spec"]);
        assert_eq!(sandbox.field("cm/settings", "/data"), json!({"a": "new"}));
        assert_eq!(sandbox.field("secret/db", "/data/b"), "c2Vjb25kLXZhbHVl");

        // What was spared is the stack's for the asking.
        sandbox.apply(&[&workload("Deployment", "web", "replicas: 1,", &container(""))]);
        let is_about_the_installer =
            |line: &&str| ["metadata.", "taken over", "Helm"].iter().any(|it| line.contains(it));
        plan.lines().filter(|line| !is_about_the_installer(line)).collect::<Vec<_>>().join("\n")
    });
    shown.iter().for_each(|plan| assert_eq!(plan, &shown[0]));
    assert_snapshot!(shown[0], @r#"
    > adopt   Deployment $NAME/web
        spec.minReadySeconds: 1 -> (absent)
        spec.template.spec.containers[name=old]:
          - name: old
          - image: web:1
          - resources: {}
          - terminationMessagePath: /dev/termination-log
          - terminationMessagePolicy: File
          - imagePullPolicy: IfNotPresent
        spec.template.spec.containers[name=main]:
          + name: main
          + image: web:1
          + resources: {}
          + terminationMessagePath: /dev/termination-log
          + terminationMessagePolicy: File
          + imagePullPolicy: IfNotPresent
        spec.template.spec.serviceAccountName: "default" -> (absent)
        spec.template.spec.terminationGracePeriodSeconds: 5 -> 30
    > adopt   ConfigMap $NAME/settings
        data.a: "old" -> "new"
        data.b: "old" -> (absent)
    > adopt   Secret $NAME/db
        note: data.b is not in the manifest, and stays unless fields are pruned

    Plan: 3 to adopt.
    "#);
}

#[test]
fn a_stack_neither_deletes_nor_retakes_what_another_has_adopted() {
    let sandbox = Sandbox::in_namespace();
    let secret = |keys| object("Secret", "db", &format!("stringData: {{{keys}}}"));
    let web = |spec| workload("Deployment", "web", spec, &container(""));
    Installer::Stack.install(
        &sandbox,
        &[web("replicas: 2,"), secret("a: first-value, b: second-value"), config_map("settings", "{}")],
    );
    // The adoption spares `replicas` and a key, which only the former stack declares.
    sandbox.declare(&[&web(""), &secret("a: first-value"), &config_map("settings", "{}")]);
    sandbox.converge("--adopt");
    assert_snapshot!(former(&sandbox, "plan --force-conflicts"), @r#"
    exit code: 1
    --- stdout
    > adopt   Deployment $NAME/web
        metadata.labels["keelson/stack"]: "$NAME" -> "$NAME-former"
        blocked until --adopt: it exists and belongs to the stack $NAME
    > adopt   Secret $NAME/db
        metadata.labels["keelson/stack"]: "$NAME" -> "$NAME-former"
        blocked until --adopt: it exists and belongs to the stack $NAME
    > adopt   ConfigMap $NAME/settings
        metadata.labels["keelson/stack"]: "$NAME" -> "$NAME-former"
        blocked until --adopt: it exists and belongs to the stack $NAME

    Plan: 3 to adopt, 3 blocked.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: 3 changes blocked
    hint: if that is what you want, pass --adopt=ConfigMap/$NAME/settings --adopt=Deployment/$NAME/web --adopt=Secret/$NAME/db
    "#);
    assert_snapshot!(former(&sandbox, "destroy --yes").success().stdout.replace(&sandbox.name, "$NAME").split("\n\n").next().unwrap(), @r"
    < forget  ConfigMap $NAME/settings
        note: stays in the cluster: it now belongs to the stack $NAME
    < forget  Secret $NAME/db
        note: stays in the cluster: it now belongs to the stack $NAME
    < forget  Deployment $NAME/web
        note: stays in the cluster: it now belongs to the stack $NAME
    ");
    sandbox.assert_converged();
}

#[test]
fn an_adoption_never_replaces_and_leaves_a_controllers_fields_to_force() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl_on("apply", &[&deployment("web", "web:1"), &config_map("settings", "{a: a}")]);
    sandbox.kubectl(r#"patch cm/settings -n $NAME --field-manager robot -p '{"data": {"a": "b"}}'"#);
    sandbox
        .declare(&[&deployment("web", "web:1").replace("app: web", "app: other"), &config_map("settings", "{a: a}")]);
    assert_snapshot!(sandbox.shown("plan --adopt --allow-replace", 1), @r#"
    > adopt   ConfigMap $NAME/settings
        data.a: "b" -> "a"
        metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]: (sensitive) -> (absent)
        metadata.labels["keelson/stack"]: (absent) -> "$NAME"
        note: taken over from kubectl-client-side-apply
        blocked until --force-conflicts: data.a is managed by robot

    Plan: 1 to adopt, 1 blocked, 1 in error.
    error: app.yaml:2: Deployment $NAME/web: it belongs to kubectl-client-side-apply and cannot be adopted as it is: spec.selector.matchLabels.app cannot be changed in place
      help: adopt it with a manifest that keeps those values, and change them afterwards
    error: 1 change blocked
    hint: to leave a field to its manager, name it in the annotation keelson/ignore
    hint: if that is what you want, pass --force-conflicts=ConfigMap/$NAME/settings
    "#);
}
