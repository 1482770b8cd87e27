//! What goes along with a deletion, what still needs the object, and whether it was the stack's to delete.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {user: app}}";
const ANCHOR: &str = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: anchor}}";
const ENDPOINTS: &str = "{apiVersion: v1, kind: Endpoints, metadata: {name: db},
  subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}";
const KEEP: &str = "keelson/keep: 'true'";

fn stdout(output: Output) -> String {
    output.normalize(&output.stdout)
}

fn reference_to(sandbox: &Sandbox, owner: &str, is_controller: bool) -> serde_json::Value {
    let owner = sandbox.live(owner).unwrap();
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": is_controller})
}

/// Does what an operator would.
fn give_owner(sandbox: &Sandbox, dependent: &str, owner: &str, is_controller: bool) {
    let patch = json!({"metadata": {"ownerReferences": [reference_to(sandbox, owner, is_controller)]}});
    sandbox.kubectl(&format!("patch {dependent} -n $NAME --field-manager operator --type merge -p '{patch}'"));
}

/// Whether the object exists, and the garbage collector has no reason to change that.
fn is_safe(sandbox: &Sandbox, what: &str) -> bool {
    sandbox.live(what).is_some_and(|live| live["metadata"]["ownerReferences"].is_null())
}

fn using(kind: &str, name: &str, spec: &str, config: &str) -> String {
    workload(kind, name, spec, &container(&format!("envFrom: [{{configMapRef: {{name: {config}}}}}]")))
}

#[test]
fn a_declared_or_kept_object_outlives_its_owners() {
    let sandbox = Sandbox::in_namespace();
    let [forgotten, kept] = ["forgotten", "kept"].map(|name| annotated(&SECRET.replace("login", name), KEEP));
    let owner = config_map("owner", "{}");
    sandbox.apply(&[&owner, SECRET, &forgotten, &kept]);
    sandbox.apply(&[&owner, SECRET, &kept]);
    sandbox.kubectl_on("create", &[&config_map("middle", "{}")]);
    give_owner(&sandbox, "cm/middle", "cm/owner", true);
    give_owner(&sandbox, "secret/login", "cm/middle", false);
    give_owner(&sandbox, "secret/kept", "cm/owner", true);
    give_owner(&sandbox, "secret/forgotten", "cm/owner", false);
    assert_snapshot!(stdout(sandbox.apply(&[SECRET])), @r"
    - delete  ConfigMap $NAME/owner
        note: the cluster deletes ConfigMap $NAME/middle with it
        note: Secret $NAME/forgotten stays, and first loses its ownerReference
        note: Secret $NAME/kept stays, and first loses its ownerReference
        note: Secret $NAME/login stays, and first loses its ownerReference
    < forget  Secret $NAME/kept
        note: stays in the cluster: it is marked keelson/keep

    Plan: 1 to delete, 1 to forget, 1 unchanged.
    Done: 1 deleted, 1 forgotten.
    ");
    eventually(|| sandbox.live("cm/middle").is_none());
    assert!(["login", "kept", "forgotten"].iter().all(|name| is_safe(&sandbox, &format!("secret/{name}"))));
    sandbox.assert_converged();
}

#[test]
fn an_object_outlives_a_chain_of_owners_that_are_all_pruned() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("top", "{}"), &object("rbac.authorization.k8s.io/v1 Role", "middle", ""), SECRET]);
    give_owner(&sandbox, "role/middle", "cm/top", false);
    give_owner(&sandbox, "secret/login", "role/middle", false);
    // Whichever is deleted first takes the other along.
    assert_snapshot!(stdout(sandbox.apply(&[SECRET])), @r"
    - delete  ConfigMap $NAME/top
        note: Secret $NAME/login stays, and first loses its ownerReference
    - delete  Role $NAME/middle
        note: Secret $NAME/login stays, and first loses its ownerReference

    Plan: 2 to delete, 1 unchanged.
    Done: 2 deleted.
    ");
    assert!(is_safe(&sandbox, "secret/login"));
}

#[test]
fn an_object_outlives_an_owner_that_is_replaced_or_cluster_scoped() {
    let sandbox = Sandbox::in_namespace();
    let frozen = |value| object("ConfigMap", "frozen", &format!("immutable: true, data: {{k: {value}}}"));
    let role = object("rbac.authorization.k8s.io/v1 ClusterRole", "$NAME", "");
    sandbox.apply(&[&frozen("a"), &role, SECRET, ANCHOR]);
    give_owner(&sandbox, "secret/login", "cm/frozen", false);
    give_owner(&sandbox, "sa/anchor", "clusterrole/$NAME", false);
    sandbox.declare(&[&frozen("b"), SECRET, ANCHOR]);
    for format in ["json", "markdown"] {
        let plan = sandbox.stack(&format!("plan --allow-replace -o {format}")).success();
        assert_eq!(plan.stdout.matches("stays, and first loses its ownerReference").count(), 2, "{plan}");
    }
    sandbox.converge("--allow-replace");
    assert!(is_safe(&sandbox, "secret/login") && is_safe(&sandbox, "sa/anchor"));
}

#[test]
fn endpoints_are_written_again_after_their_service_and_keep_it_from_being_pruned() {
    let sandbox = Sandbox::in_namespace();
    let service = |spec| object("Service", "db", &format!("spec: {{{spec} ports: [{{port: 80}}]}}"));
    sandbox.apply(&[ENDPOINTS, &service("")]);
    sandbox.declare(&[ENDPOINTS, &service("clusterIP: None,")]);
    let plan = sandbox.stack("plan --allow-replace --target Service/db --out db.plan").success();
    assert!(plan.stdout.contains("so it is created again"), "{plan}");
    let applied = sandbox.keelson("apply db.plan --yes").success();
    assert_eq!(applied.progress("created"), ["Endpoints db"]);
    assert_eq!(sandbox.field("endpoints/db", "/subsets/0/addresses/0/ip"), "192.0.2.1");
    sandbox.assert_converged();

    assert_snapshot!(stdout(sandbox.apply(&[ENDPOINTS])), @r"
      note    Service $NAME/db: not pruned yet: the cluster would delete Endpoints $NAME/db with it

    No changes: 1 object up to date.
    ");
    sandbox.stack("destroy --yes").success();
    assert!(sandbox.live("service/db").is_none());
}

#[test]
fn a_config_map_stays_until_the_last_pod_of_a_partition_has_let_go() {
    let sandbox = Sandbox::in_namespace();
    let declare = |config: &str, partition: u32| {
        let spec = format!("replicas: 2, updateStrategy: {{rollingUpdate: {{partition: {partition}}}}},");
        sandbox.apply(&[&config_map(config, "{}"), &using("StatefulSet", "db", &spec, config)])
    };
    declare("cfg-1", 0);
    for _ in 0..2 {
        let applied = stdout(declare("cfg-2", 1));
        assert!(applied.contains("ConfigMap $NAME/cfg-1: not pruned yet: Pod $NAME/db-0 still uses it"), "{applied}");
        assert!(sandbox.live("cm/cfg-1").is_some() && sandbox.stack("state list").stdout.contains("cfg-1"));
    }
    assert_eq!(declare("cfg-2", 0).progress("deleted"), ["ConfigMap cfg-1"]);
    sandbox.assert_converged();
}

#[test]
fn a_config_map_stays_for_a_workload_that_is_not_targeted() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("cfg-1", "{}"), &using("Deployment", "web", "", "cfg-1")]);
    sandbox.declare(&[&config_map("cfg-2", "{}"), &using("Deployment", "web", "", "cfg-2")]);
    assert_snapshot!(stdout(sandbox.stack("apply --yes --target cm/cfg-1 --target cm/cfg-2").success()), @r"
    + create  ConfigMap $NAME/cfg-2
      note    ConfigMap $NAME/cfg-1: not pruned yet: Deployment $NAME/web still uses it

    Plan: 1 to create.
    Done: 1 created.
    ");
    assert_eq!(sandbox.stack("apply --yes").success().progress("deleted"), ["ConfigMap cfg-1"]);
}

#[test]
fn a_rollout_that_is_not_awaited_postpones_the_prune() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("cfg-1", "{}"), &using("Deployment", "web", "", "cfg-1")]);
    let broken = using("Deployment", "web", "", "cfg-2").replace("web:1", "broken:1");
    sandbox.declare(&[&config_map("cfg-2", "{}"), &broken]);
    let applied = sandbox.stack("apply --yes --no-wait").success();
    assert!(applied.stderr.contains("not deleted yet, because") && sandbox.live("cm/cfg-1").is_some(), "{applied}");
}

#[test]
fn an_owner_stays_for_a_dependent_that_a_declared_workload_uses_and_else_names_all_that_go() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl_on("create", &[&config_map("made", "{}"), &object("ServiceAccount", "made", "")]);
    let web = using("Deployment", "web", "", "made");
    sandbox.apply(&[ANCHOR, SECRET, &web]);
    ["cm/made", "sa/made"].iter().for_each(|made| give_owner(&sandbox, made, "sa/anchor", true));
    assert_snapshot!(stdout(sandbox.apply(&[SECRET, &web])), @r"
      note    ServiceAccount $NAME/anchor: not pruned yet: Deployment $NAME/web still uses ConfigMap $NAME/made, which goes with it

    No changes: 2 objects up to date.
    ");
    assert_snapshot!(stdout(sandbox.apply(&[SECRET])), @r"
    - delete  ServiceAccount $NAME/anchor
        note: the cluster deletes ConfigMap $NAME/made with it
        note: the cluster deletes ServiceAccount $NAME/made with it
    - delete  Deployment $NAME/web

    Plan: 2 to delete, 1 unchanged.
    Done: 2 deleted.
    ");
}

#[test]
fn an_object_whose_prune_is_postponed_outlives_its_owner() {
    let note = "note: ConfigMap $NAME/cfg-1 stays, and first loses its ownerReference";
    // A workload that is left out shows in the plan, and a rollout that hangs only in the apply.
    for (flags, is_foreseen) in [("--target cm/cfg-1 --target sa/anchor", true), ("--no-wait", false)] {
        let sandbox = Sandbox::in_namespace();
        sandbox.apply(&[ANCHOR, &config_map("cfg-1", "{}"), &using("Deployment", "web", "", "cfg-1")]);
        give_owner(&sandbox, "cm/cfg-1", "sa/anchor", false);
        let broken = using("Deployment", "web", "", "cfg-2").replace("web:1", "broken:1");
        sandbox.declare(&[&config_map("cfg-2", "{}"), &broken]);
        let applied = sandbox.stack(&format!("apply --yes {flags}")).success();
        assert_eq!(applied.progress("deleted"), ["ServiceAccount anchor"]);
        assert!(is_safe(&sandbox, "cm/cfg-1"), "{applied}");
        assert_eq!(stdout(applied).contains(note), is_foreseen);
    }
}

#[test]
fn someone_elses_workload_blocks_a_destroy_unless_its_reference_is_optional() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("needed", "{}"), &config_map("extra", "{}")]);
    let theirs = [using("CronJob", "a", "", "needed"), using("CronJob", "b", "", "extra, optional: true")];
    sandbox.kubectl_on("create", &refs(&theirs));
    assert_snapshot!(stdout(sandbox.stack("destroy --yes").code(1)), @r"
    - delete  ConfigMap $NAME/extra
    - delete  ConfigMap $NAME/needed
        blocked until --allow-delete ConfigMap/$NAME/needed: CronJob $NAME/a still uses it

    Plan: 2 to delete, 1 blocked.
    ");
    sandbox.stack("destroy --yes --allow-delete cm/needed").success();
    assert!(sandbox.live("cm/needed").is_none());
}

#[test]
fn an_object_that_was_adopted_in_part_loses_our_fields_and_stays() {
    let sandbox = Sandbox::in_namespace();
    let node = object("Node", "$NAME", "spec: {unschedulable: true, taints: [{key: test, effect: NoSchedule}]}");
    sandbox.kubectl_on("create --field-manager kubelet", &[&node, &config_map("shared", "{theirs: x}")]);
    sandbox.kubectl_on("create", &[&config_map("whole", "{k: v}")]);
    let label = with_metadata(&object("Node", "$NAME", ""), "labels: {pool: blue}");
    sandbox.declare(&[ANCHOR, &label, &config_map("shared", "{ours: x}"), &config_map("whole", "{k: v}")]);
    sandbox.converge("--adopt");
    let applied = stdout(sandbox.apply(&[ANCHOR]));
    let node = sandbox.get("node/$NAME");
    sandbox.try_kubectl("delete node/$NAME");
    assert_snapshot!(applied, @r"
    - delete  ConfigMap $NAME/whole
    < forget  ConfigMap $NAME/shared
        note: stays in the cluster: it was never this stack's as a whole; it loses data.ours
    < forget  Node $NAME
        note: stays in the cluster: it was never this stack's as a whole; it loses metadata.labels.pool

    Plan: 1 to delete, 2 to forget, 1 unchanged.
    Done: 1 deleted, 2 forgotten.
    ");
    assert!(!node.unwrap().to_string().contains("pool"));
    assert_eq!(sandbox.field("cm/shared", "/data"), json!({"theirs": "x"}));
    assert!(!sandbox.live("cm/shared").unwrap().to_string().contains("keelson"));
}

#[test]
fn an_object_that_a_controller_has_made_its_own_is_forgotten_unless_that_goes_too() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[ANCHOR, SECRET, &config_map("parent", "{}"), &config_map("child", "{}")]);
    give_owner(&sandbox, "secret/login", "sa/anchor", true);
    give_owner(&sandbox, "cm/child", "cm/parent", true);
    assert_snapshot!(stdout(sandbox.apply(&[ANCHOR])), @r"
    - delete  ConfigMap $NAME/child
    - delete  ConfigMap $NAME/parent
    < forget  Secret $NAME/login
        note: stays in the cluster: ServiceAccount anchor has become its controller

    Plan: 2 to delete, 1 to forget, 1 unchanged.
    Done: 2 deleted, 1 forgotten.
    ");
    assert!(sandbox.live("secret/login").is_some());
}

#[test]
fn an_owner_that_does_not_exist_is_refused() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl_on("create", &[&config_map("owner", "{}")]);
    let real = reference_to(&sandbox, "cm/owner", false);
    for (field, value, fault) in [("uid", "0-0", "owner has another uid"), ("name", "nobody", "nobody does not exist")]
    {
        let mut reference = real.clone();
        reference[field] = value.into();
        sandbox.declare(&[&with_metadata(SECRET, &format!("ownerReferences: [{reference}]"))]);
        let refused = sandbox.stack("apply --yes").code(1);
        assert!(refused.stderr.contains(&format!("its owner ConfigMap {fault}, so the garbage")), "{refused}");
    }
    sandbox.apply(&[&with_metadata(SECRET, &format!("ownerReferences: [{real}]"))]);
}

/// A ServiceAccount that may do anything in the namespace, by a role of its own.
fn deployer(role: &str) -> [String; 3] {
    let binding = format!(
        "roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: {role}}},
  subjects: [{{kind: ServiceAccount, name: deployer}}]"
    );
    [
        object("ServiceAccount", "deployer", ""),
        object(
            "rbac.authorization.k8s.io/v1 Role",
            role,
            "rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]",
        ),
        object("rbac.authorization.k8s.io/v1 RoleBinding", "deployer", &binding),
    ]
}

fn as_deployer(sandbox: &Sandbox) -> String {
    let mut config = sandbox.cluster().config();
    config["users"][0]["user"] = json!({"token": sandbox.kubectl("create token deployer -n $NAME").trim()});
    let flag = format!("--kubeconfig {}", sandbox.write("deployer.json", &config.to_string()).display());
    eventually(|| sandbox.try_kubectl(&format!("get cm -n $NAME {flag}")).code == 0);
    flag
}

#[test]
fn the_callers_own_access_goes_last_and_is_not_replaced() {
    let sandbox = Sandbox::in_namespace();
    let first = annotated(&config_map("first", "{}"), "argocd.argoproj.io/sync-wave: '-1'");
    let declare = |role| sandbox.declare(&[refs(&deployer(role)), vec![&first, &deployment("web", "web:1")]].concat());
    declare("all");
    sandbox.converge("");
    let flag = as_deployer(&sandbox);

    declare("everything");
    let blocked = sandbox.stack(&format!("apply --yes --allow-replace {flag}")).code(1);
    assert!(blocked.stdout.contains("own access depends on it, so it could not be created again"), "{blocked}");

    let destroyed = sandbox.stack(&format!("destroy --yes {flag}")).success();
    assert_eq!(destroyed.stdout.matches("own access depends on it, so it goes last").count(), 3, "{destroyed}");
    assert_eq!(destroyed.progress("deleted")[..2], ["Deployment web", "ConfigMap first"]);
    eventually(|| ["sa/deployer", "role/all", "rolebinding/deployer"].iter().all(|it| sandbox.live(it).is_none()));
    assert_eq!(sandbox.stack("state list").stdout, "");
}

#[test]
fn a_caller_can_destroy_the_namespace_that_holds_their_access() {
    let sandbox = Sandbox::new();
    let grant = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, name: deployer, namespace: $NAME}]";
    let binding = object("rbac.authorization.k8s.io/v1 ClusterRoleBinding", "$NAME", grant);
    sandbox.declare(&[NAMESPACE, SECRET, &object("ServiceAccount", "deployer", ""), &binding]);
    sandbox.stack("apply --yes --state cluster:default").success();
    sandbox.stack(&format!("destroy --yes --state cluster:default {}", as_deployer(&sandbox))).success();
    eventually(|| sandbox.get("namespace/$NAME").is_none() && sandbox.get("clusterrolebinding/$NAME").is_none());
}

#[test]
fn what_other_tools_would_leave_alone_is_left_alone() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("argo", "{k: v}"), &config_map("flux", "{k: v}")]);
    sandbox.kubectl("annotate cm/flux -n $NAME kustomize.toolkit.fluxcd.io/reconcile=disabled");
    sandbox.kubectl(r#"patch cm/flux -n $NAME -p '{"data": {"k": "fix"}}'"#);
    let skipped = annotated(&config_map("argo", "{k: new}"), "argocd.argoproj.io/hook: Skip");
    assert_snapshot!(stdout(sandbox.apply(&[&skipped, &config_map("flux", "{k: new}")])), @r"
    < forget  ConfigMap $NAME/argo
        note: stays in the cluster: it is marked argocd.argoproj.io/hook
      note    ConfigMap $NAME/flux: left alone: it is marked kustomize.toolkit.fluxcd.io/reconcile in the cluster

    Plan: 1 to forget.
    Done: 1 forgotten.
    ");
    assert_eq!(["cm/argo", "cm/flux"].map(|it| sandbox.field(it, "/data/k")), ["v", "fix"]);
    sandbox.kubectl("annotate cm/flux -n $NAME kustomize.toolkit.fluxcd.io/reconcile-");
    sandbox.converge("--force-conflicts");
    assert_eq!(sandbox.field("cm/flux", "/data/k"), "new");
}

#[test]
fn what_cannot_be_told_from_a_skipped_components_is_not_pruned() {
    let components = |frozen: &str, others: &[&str]| {
        let others: Vec<_> = others.iter().map(|name| config_map(name, "{}")).collect();
        format!("\ncomponents:\n  frozen: {{{frozen}}}\n  other: {{resources: [{}]}}", others.join(", "))
    };
    let resources = |names: &[&str]| {
        format!("resources: [{}]", names.iter().map(|it| config_map(it, "{}") + ",").collect::<String>())
    };
    let sandbox = Sandbox::in_namespace().with_stack(&components(&resources(&["own"]), &["moved", "dropped", "stays"]));
    sandbox.keelson("apply --yes").success();

    // A chart is not rendered for a skipped component, so it could have any object.
    let sandbox = sandbox.with_stack(&components("skip: true, sources: [{helm: {chart: ./chart}}]", &["stays"]));
    assert_eq!(sandbox.keelson("plan --detailed-exitcode").success().stdout.matches("not pruned yet").count(), 2);

    let sandbox = sandbox.with_stack(&components(&format!("skip: true, {}", resources(&["own", "moved"])), &["stays"]));
    let applied = sandbox.keelson("apply --yes").success();
    assert!(
        applied.stdout.contains("moved: not pruned yet: it may belong to the skipped component frozen"),
        "{applied}"
    );
    assert_eq!(applied.progress("deleted"), ["ConfigMap dropped"]);

    std::fs::remove_dir_all(sandbox.path(".keelson")).unwrap();
    sandbox.keelson("state recover").success();
    sandbox.keelson("apply --yes").success();
    assert!(sandbox.live("cm/own").is_some() && sandbox.live("cm/moved").is_some());
}

#[test]
fn what_is_put_into_every_namespace_does_not_guard_it() {
    let sandbox = Sandbox::new();
    sandbox.apply(&[NAMESPACE]);
    sandbox.kubectl_on(
        "create",
        &[&config_map("istio-ca-root-cert", "{}"), &config_map("openshift-service-ca.crt", "{}")],
    );
    sandbox.kubectl_on("create", &[&config_map("istio-settings", "{}")]);
    let blocked = stdout(sandbox.stack("destroy --yes").code(1));
    assert!(blocked.contains("not this stack's: ConfigMap $NAME/istio-settings\n"), "{blocked}");
    sandbox.stack("destroy --yes --allow-delete cm/istio-settings").success();
}

#[test]
fn the_plan_says_that_a_failed_prune_is_not_rolled_back() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&with_metadata(&config_map("old", "{}"), "finalizers: [example.test/hold]")]);
    sandbox.declare(&[&config_map("new", "{}")]);
    assert_snapshot!(stdout(sandbox.stack("apply --yes --rollback-on-failure --timeout 1s").code(1)), @r"
    - delete  ConfigMap $NAME/old
    + create  ConfigMap $NAME/new

    Plan: 1 to create, 1 to delete.
    Rollback is armed: if a write or a wait fails, what was changed is restored and what was created is deleted.
    Pruning comes last, once all else is ready. If it fails, nothing is rolled back.
    Done:
      created ConfigMap $NAME/new
    Failed:
      ConfigMap $NAME/old: not gone after $TIME: held by the finalizer example.test/hold
    Failed: 1 created, 1 failed, 0 not tried.
    ");
    assert!(sandbox.live("cm/new").is_some());
}

#[test]
fn a_rollback_leaves_what_a_workload_that_stays_uses() {
    let sandbox = Sandbox::in_namespace();
    let kept = annotated(&using("Deployment", "web", "", "used"), KEEP);
    sandbox.declare(&[
        &config_map("used", "{}"),
        &config_map("unused", "{}"),
        &kept,
        &simulated_job("check", "fail", ""),
    ]);
    sandbox.stack("apply --yes --rollback-on-failure").code(1);
    assert!(sandbox.live("cm/used").is_some() && sandbox.live("cm/unused").is_none());
}

#[test]
fn a_dependent_of_a_kind_that_the_stack_does_not_have_is_found() {
    let sandbox = Sandbox::in_namespace();
    let (owner, kept) = (config_map("owner", "{}"), object("rbac.authorization.k8s.io/v1 Role", "kept", ""));
    sandbox.apply(&[SECRET, &owner, &annotated(&kept, KEEP)]);
    sandbox.apply(&[SECRET, &owner]);
    give_owner(&sandbox, "role/kept", "cm/owner", false);
    sandbox.apply(&[SECRET]);
    assert!(is_safe(&sandbox, "role/kept"));

    sandbox.write("other.yaml", &deployment("theirs", "web:1"));
    sandbox.keelson("apply -f other.yaml --stack other-$NAME -n $NAME --yes --no-wait").success();
    give_owner(&sandbox, "deploy/theirs", "secret/login", false);
    let blocked = stdout(sandbox.stack("destroy --yes").code(1));
    assert!(blocked.contains("the cluster would delete Deployment $NAME/theirs with it"), "{blocked}");
}

#[test]
fn an_installers_object_that_a_fragment_adopted_stays() {
    let sandbox = Sandbox::in_namespace();
    let service = object("Service", "web", "spec: {ports: [{port: 80}]}");
    sandbox.kubectl_on("create", &[&service, &deployment("web", "web:1"), &deployment("whole", "web:1")]);
    let fragments = [
        annotated(&object("Service", "web", ""), "team: a"),
        object("apps/v1 Deployment", "web", "spec: {replicas: 2}"),
    ];
    sandbox.declare(&[ANCHOR, &fragments[0], &fragments[1], &deployment("whole", "web:1")]);
    sandbox.stack("apply --yes --adopt").success();
    assert_eq!(sandbox.apply(&[ANCHOR]).progress("deleted"), ["Deployment whole"]);
    assert_eq!(sandbox.field("service/web", "/spec/ports/0/port"), 80);
    assert_eq!(sandbox.field("deploy/web", "/spec/template/spec/containers/0/image"), "web:1");
}

#[test]
fn an_account_that_old_pods_keep_keeps_its_rights() {
    let sandbox = Sandbox::in_namespace();
    let database = |account: &str, partition: u32| {
        let spec = format!("replicas: 2, updateStrategy: {{rollingUpdate: {{partition: {partition}}}}},");
        workload("StatefulSet", "db", &spec, &format!("serviceAccountName: {account}, {}", container("")))
    };
    sandbox.apply(&[refs(&deployer("all")), vec![&database("deployer", 0)]].concat());
    let applied = stdout(sandbox.apply(&[ANCHOR, &database("anchor", 1)]));
    assert_eq!(applied.matches("not pruned yet: Pod $NAME/db-0 still uses it").count(), 3, "{applied}");
    assert_eq!(sandbox.apply(&[ANCHOR, &database("anchor", 0)]).progress("deleted").len(), 3);
}

#[test]
fn a_binding_inside_a_namespace_is_enough_to_destroy_it() {
    let sandbox = Sandbox::new();
    sandbox.apply(&[refs(&deployer("all")), vec![NAMESPACE, SECRET]].concat());
    sandbox.stack(&format!("destroy --yes {}", as_deployer(&sandbox))).success();
    eventually(|| sandbox.get("namespace/$NAME").is_none());
}
