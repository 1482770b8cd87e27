//! Changes that the server will not make in place.

use insta::assert_snapshot;

use crate::support::*;

/// The manifests before and after: `<old|new>` stands for either text.
fn editions(manifests: &[String]) -> [Vec<String>; 2] {
    let edition = |manifest: &String, nth: usize| {
        let pieces = manifest.split(['<', '>']).enumerate();
        pieces.map(|(index, piece)| if index % 2 == 0 { piece } else { piece.split('|').nth(nth).unwrap() }).collect()
    };
    [0, 1].map(|nth| manifests.iter().map(|manifest| edition(manifest, nth)).collect())
}

/// Applies the old edition, and declares the new one.
fn edit(sandbox: &Sandbox, manifests: &[String]) {
    let [old, new] = editions(manifests);
    sandbox.declare(&refs(&old));
    sandbox.stack("apply --yes --no-wait").success();
    sandbox.declare(&refs(&new));
}

fn uids(sandbox: &Sandbox) -> Vec<String> {
    sandbox.declared_objects().values().map(|object| object["metadata"]["uid"].to_string()).collect()
}

#[test]
fn every_kind_of_immutable_field_is_named_and_replaced_only_with_consent() {
    let sandbox = Sandbox::in_namespace();
    sandbox.install_typed_widgets();
    // A bare Pod is refused until its account exists.
    eventually(|| sandbox.live("sa/default").is_some());
    let class = |name, entries| object("storage.k8s.io/v1 StorageClass", name, entries);
    let claims = "volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: <1|2>Gi}}}}],";
    edit(
        &sandbox,
        &[
            workload("Deployment", "web", "minReadySeconds: <1|2>,", &container("")).replace("app: web", "app: <a|b>"),
            workload("DaemonSet", "agent", "", &container("")).replace("app: agent", "app: <c|d>"),
            workload("StatefulSet", "db", &format!("replicas: 0, minReadySeconds: <1|2>, {claims}"), &container("")),
            object("Pod", "bare", &format!("spec: {{{}}}", container("args: [<a|b>]"))),
            object("Service", "headless", "spec: {<|clusterIP: None,> ports: [{port: 80}]}"),
            object(
                "rbac.authorization.k8s.io/v1 RoleBinding",
                "readers",
                "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: <view|edit>}",
            ),
            object("ConfigMap", "frozen", "immutable: true, data: {a: <a|b>}"),
            object("ConfigMap", "thawed", "immutable: <true|false>"),
            object("Secret", "typed", "type: <a|b>"),
            class("$NAME-a", "provisioner: <a|b>, parameters: {speed: <slow|fast>}"),
            class("$NAME-b", "provisioner: a, volumeBindingMode: <Immediate|WaitForFirstConsumer>"),
            object("scheduling.k8s.io/v1 PriorityClass", "$NAME", "value: <1|2>, description: <a|b>"),
            widget("rule", "{fixed: <a|b>, text: <a|b>}"),
            widget("own-words", "{once: <a|b>}"),
        ],
    );
    let (before, address) = (uids(&sandbox), sandbox.field("svc/headless", "/spec/clusterIP"));
    assert_snapshot!(sandbox.shown("apply --yes", 1).replace(address.as_str().unwrap(), "$ADDRESS"), @r#"
    ! replace Deployment $NAME/web
        spec.minReadySeconds: 1 -> 2
        spec.selector.matchLabels.app: "a" -> "b"  (forces replacement)
        spec.template.metadata.labels.app: "a" -> "b"
        blocked until --allow-replace: spec.selector.matchLabels.app cannot be changed in place
    ! replace DaemonSet $NAME/agent
        spec.selector.matchLabels.app: "c" -> "d"  (forces replacement)
        spec.template.metadata.labels.app: "c" -> "d"
        blocked until --allow-replace: spec.selector.matchLabels.app cannot be changed in place
    ! replace StatefulSet $NAME/db
        spec.minReadySeconds: 1 -> 2
        spec.volumeClaimTemplates[0].spec.resources.requests.storage: "1Gi" -> "2Gi"  (forces replacement)
        note: its pods restart; existing claims are neither resized nor changed
        blocked until --allow-replace: spec.volumeClaimTemplates[0].spec.resources.requests.storage cannot be changed in place
    ! replace Pod $NAME/bare
        spec.containers[name=main].args: ["a"] -> ["b"]  (forces replacement)
        blocked until --allow-replace: spec.containers[name=main].args cannot be changed in place
    ! replace Service $NAME/headless
        spec.clusterIP: "$ADDRESS" -> "None"  (forces replacement)
        spec.clusterIPs: ["$ADDRESS"] -> ["None"]
        spec.ipFamilies: ["IPv4"] -> ["IPv4","IPv6"]
        spec.ipFamilyPolicy: "SingleStack" -> "RequireDualStack"
        blocked until --allow-replace: spec.clusterIP cannot be changed in place
    ! replace RoleBinding $NAME/readers
        roleRef.name: "view" -> "edit"  (forces replacement)
        blocked until --allow-replace: roleRef.name cannot be changed in place
    ! replace ConfigMap $NAME/frozen
        data.a: "a" -> "b"  (forces replacement)
        blocked until --allow-replace: data.a cannot be changed in place
    ! replace ConfigMap $NAME/thawed
        immutable: true -> false  (forces replacement)
        blocked until --allow-replace: immutable cannot be changed in place
    ! replace Secret $NAME/typed
        type: "a" -> "b"  (forces replacement)
        blocked until --allow-replace: type cannot be changed in place
    ! replace StorageClass $NAME-a
        parameters.speed: "slow" -> "fast"  (forces replacement)
        provisioner: "a" -> "b"  (forces replacement)
        blocked until --allow-replace: parameters.speed, provisioner cannot be changed in place
    ! replace StorageClass $NAME-b
        volumeBindingMode: "Immediate" -> "WaitForFirstConsumer"  (forces replacement)
        blocked until --allow-replace: volumeBindingMode cannot be changed in place
    ! replace PriorityClass $NAME
        description: "a" -> "b"
        value: 1 -> 2  (forces replacement)
        blocked until --allow-replace: value cannot be changed in place
    ! replace Widget $NAME/rule
        spec.fixed: "a" -> "b"  (forces replacement)
        spec.text: "a" -> "b"
        blocked until --allow-replace: spec.fixed cannot be changed in place
    ! replace Widget $NAME/own-words
        spec.once: "a" -> "b"  (forces replacement)
        blocked until --allow-replace: spec.once cannot be changed in place

    Plan: 14 to replace, 14 blocked.
    error: 14 changes blocked
    hint: to keep an object, undo the change that forces its replacement
    hint: if that is what you want, pass --allow-replace=ConfigMap/$NAME/frozen --allow-replace=ConfigMap/$NAME/thawed --allow-replace=DaemonSet/$NAME/agent --allow-replace=Deployment/$NAME/web --allow-replace=Pod/$NAME/bare --allow-replace=PriorityClass/$NAME --allow-replace=RoleBinding/$NAME/readers --allow-replace=Secret/$NAME/typed --allow-replace=Service/$NAME/headless --allow-replace=StatefulSet/$NAME/db --allow-replace=StorageClass/$NAME-a --allow-replace=StorageClass/$NAME-b --allow-replace=Widget/$NAME/own-words --allow-replace=Widget/$NAME/rule
    hint: nothing was written
    "#);
    assert_eq!(uids(&sandbox), before);
    sandbox.converge("--allow-replace");
    assert!(uids(&sandbox).iter().all(|uid| !before.contains(uid)));
}

#[test]
fn a_finished_jobs_new_image_is_one_line_and_its_old_pods_go() {
    let sandbox = Sandbox::in_namespace();
    let job = workload("Job", "migrate", "", &container("env: [{name: A, value: a}], resources: {limits: {cpu: 0.5}}"));
    sandbox.apply(&[&job]);
    sandbox.declare(&[&job.replace("web:1", "web:2")]);
    assert_snapshot!(sandbox.shown("plan --allow-replace", 0), @r#"
    ! replace Job $NAME/migrate
        spec.template.spec.containers[name=main].image: "web:1" -> "web:2"  (forces replacement)

    Plan: 1 to replace.
    "#);
    sandbox.converge("--allow-replace");
    eventually(|| sandbox.kubectl("get pods -n $NAME -o jsonpath={..spec.containers[*].image}") == "web:2");
}

#[test]
fn nothing_is_replaced_by_an_invalid_object() {
    let sandbox = Sandbox::in_namespace();
    edit(
        &sandbox,
        &[
            workload("Deployment", "web", "replicas: <1|-1>,", &container("")).replace("app: web", "app: <a|b>"),
            object("ConfigMap", "frozen", "immutable: true, data: {<a|'a b'>: a}"),
        ],
    );
    let before = uids(&sandbox);
    assert_snapshot!(sandbox.shown("apply --yes --allow-replace", 1), @r#"
    Plan: 2 in error.
    error: app.yaml:2: Deployment $NAME/web: Deployment.apps "web" is invalid: spec.replicas: Invalid value: -1: must be greater than or equal to 0
    error: app.yaml:4: ConfigMap $NAME/frozen: ConfigMap "frozen" is invalid: data[a b]: Invalid value: "a b": a valid config key must consist of alphanumeric characters, '-', '_' or '.' (e.g. 'key.name',  or 'KEY_NAME',  or 'key-name', regex used for validation is '[-._a-zA-Z0-9]+')
    hint: nothing was written
    "#);
    assert_eq!(uids(&sandbox), before);
}

#[test]
fn what_the_old_object_holds_does_not_count_against_the_new_one() {
    let sandbox = Sandbox::in_namespace();
    let service = |entries: &str| object("Service", "web", &format!("spec: {{type: NodePort, {entries}}}"));
    let frozen = |value: &str| object("Secret", "frozen", &format!("type: {value}"));
    sandbox.apply(&[&service("ports: [{port: 80}]"), &frozen("a")]);
    sandbox.kubectl("create quota full -n $NAME --hard secrets=1,services=1,services.nodeports=1");
    eventually(|| sandbox.field("quota/full", "/status/used/secrets") == "1");

    // The server hands out addresses from the upper part of its range first.
    let port = sandbox.field("svc/web", "/spec/ports/0/nodePort");
    sandbox.declare(&[
        &service(&format!("clusterIP: 127.96.0.77, ports: [{{port: 80, nodePort: {port}}}]")),
        &frozen("b"),
    ]);
    let before = uids(&sandbox);
    sandbox.converge("--allow-replace");
    assert!(uids(&sandbox).iter().all(|uid| !before.contains(uid)));
    assert_eq!(sandbox.field("svc/web", "/spec/ports/0/nodePort"), port);

    // One that needs more than the old one frees could not be created.
    eventually(|| sandbox.kubectl("get quota/full -n $NAME -o jsonpath={.status.used.*}") == "1 1 1");
    sandbox.declare(&[
        &service("clusterIP: 127.96.0.78, ports: [{name: a, port: 80}, {name: b, port: 81}]"),
        &frozen("b"),
    ]);
    // Older servers quote a list as Go writes it.
    let shown = sandbox.shown("plan --allow-replace", 1).replace(r#"[]string{"127.96.0.78"}"#, r#"["127.96.0.78"]"#);
    assert_snapshot!(shown, @r#"
    Plan: 1 unchanged, 1 in error.
    warning: Service $NAME/web: it cannot be replaced either: services "web" is forbidden: exceeded quota: full, requested: services=1,services.nodeports=2, used: services=1,services.nodeports=1, limited: services=1,services.nodeports=1
    error: app.yaml:2: Service $NAME/web: Service "web" is invalid: spec.clusterIPs[0]: Invalid value: ["127.96.0.78"]: may not change once set
    "#);
}

#[test]
fn replacing_storage_or_a_definition_needs_consent_by_name() {
    let sandbox = Sandbox::in_namespace();
    let claim = |name: &str, class: &str, size: &str| {
        let spec = format!(
            "spec: {{storageClassName: {class}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}}}"
        );
        object("PersistentVolumeClaim", name, &spec)
    };
    let volume = |name: &str| {
        let spec = format!(
            "spec: {{storageClassName: {name}, accessModes: [ReadWriteOnce], capacity: {{storage: 2Gi}}, csi: {{driver: none.test, volumeHandle: {name}}}}}"
        );
        object("PersistentVolume", name, &spec)
    };
    sandbox.kubectl_on("create", &[&volume("$NAME-a"), &volume("$NAME-b")]);
    edit(
        &sandbox,
        &[
            claim("moved", "<$NAME-x|$NAME-y>", "1Gi"),
            claim("unbound", "$NAME-x", "<1|2>Gi"),
            claim("shrunk", "$NAME-a", "<2|1>Gi"),
            claim("grown", "$NAME-b", "<2|3>Gi"),
            WIDGET_CRD.replace("Namespaced", "<Namespaced|Cluster>"),
        ],
    );
    eventually(|| ["pvc/shrunk", "pvc/grown"].iter().all(|claim| sandbox.field(claim, "/status/phase") == "Bound"));
    assert_snapshot!(sandbox.shown("plan --allow-replace", 1), @r#"
    ! replace PersistentVolumeClaim $NAME/moved
        spec.storageClassName: "$NAME-x" -> "$NAME-y"  (forces replacement)
        blocked until --allow-delete PersistentVolumeClaim/$NAME/moved: deleting it can destroy the data on the volume
    ! replace PersistentVolumeClaim $NAME/unbound
        spec.resources.requests.storage: "1Gi" -> "2Gi"  (forces replacement)
        blocked until --allow-delete PersistentVolumeClaim/$NAME/unbound: deleting it can destroy the data on the volume
    ! replace PersistentVolumeClaim $NAME/shrunk
        spec.resources.requests.storage: "2Gi" -> "1Gi"  (forces replacement)
        blocked until --allow-delete PersistentVolumeClaim/$NAME/shrunk: deleting it can destroy the data on the volume
    ! replace PersistentVolumeClaim $NAME/grown
        spec.resources.requests.storage: "2Gi" -> "3Gi"  (forces replacement)
        blocked until --allow-delete PersistentVolumeClaim/$NAME/grown: deleting it can destroy the data on the volume
    ! replace CustomResourceDefinition widgets.$NAME.test
        spec.scope: "Namespaced" -> "Cluster"  (forces replacement)
        blocked until --allow-delete CustomResourceDefinition/widgets.$NAME.test: replacing it deletes everything that it holds

    Plan: 5 to replace, 5 blocked.
    warning: PersistentVolumeClaim $NAME/grown: persistentvolumeclaims "grown" is forbidden: only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize
    error: 5 changes blocked
    hint: if that is what you want, pass --allow-delete CustomResourceDefinition/widgets.$NAME.test --allow-delete PersistentVolumeClaim/$NAME/grown --allow-delete PersistentVolumeClaim/$NAME/moved --allow-delete PersistentVolumeClaim/$NAME/shrunk --allow-delete PersistentVolumeClaim/$NAME/unbound
    "#);
}

#[test]
fn a_policy_against_updates_is_an_error_and_no_reason_to_replace() {
    if TestCluster::shared().lacks_admission_policies() {
        return;
    }
    let sandbox = Sandbox::in_namespace();
    edit(&sandbox, &[config_map("invalid", "{a: <a|b>}"), config_map("forbidden", "{a: <a|b>}")]);
    let policy = object(
        "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy",
        "$NAME",
        "spec: {matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAME}},
          resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]},
        validations: [{expression: \"object.metadata.name != 'invalid'\", message: frozen until Monday},
          {expression: \"object.metadata.name != 'forbidden'\", message: ask first, reason: Forbidden}]}",
    );
    let binding = object(
        "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding",
        "$NAME",
        "spec: {policyName: $NAME, validationActions: [Deny]}",
    );
    sandbox.kubectl_on("create", &[&policy, &binding]);
    eventually(|| sandbox.try_kubectl("label cm/invalid a=b -n $NAME --dry-run=server").stderr.contains("Monday"));
    let before = uids(&sandbox);
    assert_snapshot!(sandbox.shown("apply --yes --allow-replace", 1), @r#"
    Plan: 2 in error.
    error: app.yaml:2: ConfigMap $NAME/invalid: configmaps "invalid" is forbidden: ValidatingAdmissionPolicy '$NAME' with binding '$NAME' denied request: frozen until Monday
    error: app.yaml:4: ConfigMap $NAME/forbidden: configmaps "forbidden" is forbidden: ValidatingAdmissionPolicy '$NAME' with binding '$NAME' denied request: ask first
    hint: nothing was written
    "#);
    assert_eq!(uids(&sandbox), before);
}

#[test]
fn a_webhook_against_updates_is_quoted_beside_the_replacement() {
    let sandbox = Sandbox::in_namespace();
    edit(&sandbox, &[config_map("settings", "{fixed: <a|b>, free: <a|b>}")]);
    let webhook = Webhook::up(|request| {
        let [old, new] = ["oldObject", "object"].map(|form| &request[form]["data"]["fixed"]);
        match request["operation"] == "UPDATE" && old != new {
            true => Admission::Invalid("fixed is set once".into()),
            false => Admission::Allow,
        }
    });
    sandbox.kubectl_on("create", &[&webhook.configuration("Validating", "configmaps")]);
    webhook.await_in_force(&sandbox, &config_map("probe", "{}"));
    assert_snapshot!(sandbox.shown("plan", 1), @r#"
    ! replace ConfigMap $NAME/settings
        data.fixed: "a" -> "b"  (forces replacement)
        data.free: "a" -> "b"
        blocked until --allow-replace: data.fixed cannot be changed in place

    Plan: 1 to replace, 1 blocked.
    warning: ConfigMap $NAME/settings: admission webhook "hook.$NAME.test" denied the request: fixed is set once
    error: 1 change blocked
    hint: to keep an object, undo the change that forces its replacement
    hint: if that is what you want, pass --allow-replace=ConfigMap/$NAME/settings
    "#);
    sandbox.converge("--allow-replace");
}

#[test]
fn dropping_a_stored_version_is_an_error_that_says_what_to_do() {
    let sandbox = Sandbox::in_namespace();
    edit(&sandbox, &[WIDGET_CRD.replace("name: v1,", "name: <v2|v1>,")]);
    let shown = sandbox.shown("apply --yes --allow-replace --allow-delete CustomResourceDefinition", 1);
    // Older servers say it more briefly.
    let reason = "missing from spec.versions; v2 was previously a storage version, and must remain in spec.versions until a \
        storage migration ensures no data remains persisted in v2 and removes v2 from status.storedVersions";
    assert_snapshot!(shown.replace(reason, "must appear in spec.versions"), @r#"
    Plan: 1 in error.
    error: app.yaml:2: CustomResourceDefinition widgets.$NAME.test: CustomResourceDefinition.apiextensions.k8s.io "widgets.$NAME.test" is invalid: status.storedVersions[0]: Invalid value: "v2": must appear in spec.versions
      help: keep that version in spec.versions; to drop it, first rewrite the objects in another storage version and remove it from status.storedVersions
    hint: nothing was written
    "#);
}

#[test]
fn a_refusal_of_a_field_that_does_not_change_is_no_reason_to_replace() {
    let sandbox = Sandbox::in_namespace();
    let rule = "x-kubernetes-validations: [{rule: 'self.text == oldSelf.text || self.mode != \"locked\"', fieldPath: .mode, message: unlock it first}],";
    let crd = TYPED_WIDGET_CRD.replace("spec: {type: object,", &format!("spec: {{type: object, {rule}"));
    sandbox.kubectl_on("create", &[&crd]);
    eventually(|| sandbox.try_kubectl("get widgets.$NAME.test").code == 0);
    edit(&sandbox, &[widget("one", "{mode: locked, text: <a|b>}")]);
    assert_snapshot!(sandbox.shown("plan --allow-replace", 1), @r#"
    Plan: 1 in error.
    error: app.yaml:2: Widget $NAME/one: Widget.$NAME.test "one" is invalid: spec.mode: Invalid value: "object": unlock it first
      help: the manifest does not change what the server names; put that right in the cluster, or change the manifest to agree with it
    "#);
}

#[test]
fn a_long_plan_has_every_field_and_its_replacement_first() {
    let sandbox = Sandbox::in_namespace();
    let keys: String = (10..40).map(|key| format!("k{key}: <a|b>, ")).collect();
    let lines: String = (0..50).map(|line| format!("{line}\\n")).collect();
    edit(
        &sandbox,
        &[
            object("ConfigMap", "big", &format!("data: {{{keys} <|a: \"{lines}\">}}")),
            with_metadata(&object("Secret", "typed", "type: <a|b>"), &format!("labels: {{{keys}}}")),
        ],
    );
    let short = sandbox.shown("plan --allow-replace", 0);
    let landmarks: Vec<_> = short.lines().filter(|line| !line.contains(".k") && !line.contains(" + ")).collect();
    assert_snapshot!(landmarks.join("\n"), @r#"
    ! replace Secret $NAME/typed
        type: "a" -> "b"  (forces replacement)
    ~ update  ConfigMap $NAME/big
        data.a:

    Plan: 1 to update, 1 to replace.
    "#);
    assert_eq!((short.matches(" -> ").count(), short.matches(" + ").count()), (30 + 31, 50));

    let whole = sandbox.shown("plan --allow-replace --verbose", 0);
    assert_eq!((whole.matches(" -> ").count(), whole.matches(" + ").count()), (30 + 31, 50));
    let json = sandbox.stack("plan --allow-replace -o json").success().json();
    assert_eq!(json["changes"][0]["fields"].as_array().unwrap().len(), 31);
}

#[test]
fn of_very_many_changed_fields_only_those_seen_to_force_a_replacement_are_marked() {
    let sandbox = Sandbox::in_namespace();
    let labels: String = (10..30).map(|key| format!("k{key}: <a|b>, ")).collect();
    let set = workload("StatefulSet", "db", "replicas: 0, serviceName: <a|b>,", &container(""));
    edit(&sandbox, &[set.replace("labels: {app", &format!("labels: {{{labels} app"))]);
    let plan = sandbox.shown("plan --allow-replace", 0);
    let marked: Vec<_> = plan.lines().filter(|line| line.contains("forces replacement")).map(str::trim).collect();
    assert_eq!(marked, [r#"spec.serviceName: "a" -> "b"  (forces replacement)"#]);
    assert!(plan.contains("updates to statefulset spec for fields other than"), "{plan}");
}
