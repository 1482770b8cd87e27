//! What annotations ask for, in keelson's spelling and in those of other tools.

use insta::assert_snapshot;

use crate::support::*;

const KEEP_MARKERS: [(&str, &str); 9] = [
    ("keelson/keep", "true"),
    ("helm.sh/resource-policy", "keep"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    ("cli-utils.sigs.k8s.io/on-remove", "keep"),
    ("client.lifecycle.config.k8s.io/deletion", "detach"),
    ("kapp.k14s.io/delete-strategy", "orphan"),
    ("kluctl.io/skip-delete", "true"),
    ("action.timoni.sh/prune", "disabled"),
];

fn marked(name: &str, annotations: &str) -> String {
    annotated(&config_map(name, "{}"), annotations)
}

fn hook(name: &str, annotations: &str) -> String {
    annotated(&simulated_job(name, "succeed", ""), annotations)
}

fn strs(objects: &[String]) -> Vec<&str> {
    objects.iter().map(String::as_str).collect()
}

fn names(sandbox: &Sandbox, kind: &str) -> Vec<String> {
    let list = sandbox.kubectl(&format!("get {kind} -n $NAME -o jsonpath={{.items[*].metadata.name}}"));
    list.split_whitespace().filter(|name| !["kube-root-ca.crt", "default"].contains(name)).map(Into::into).collect()
}

/// The progress lines without the slow waits, which depend on the machine.
fn steps(output: &Output) -> String {
    let text = output.normalize(&output.stderr);
    let is_step =
        |line: &&str| ["created", "updated", "replaced", "deleted", "failed"].iter().any(|it| line.starts_with(it));
    text.lines().filter(is_step).collect::<Vec<_>>().join("\n")
}

#[test]
fn every_keep_marker_holds_whether_it_was_declared_or_added_by_hand() {
    let sandbox = Sandbox::in_namespace();
    let mut objects = vec![config_map("plain", "{}"), config_map("labelled", "{}")];
    for (number, (key, value)) in KEEP_MARKERS.iter().enumerate() {
        objects.push(marked(&format!("declared-{number}"), &format!("{key}: '{value}'")));
        objects.push(config_map(&format!("by-hand-{number}"), "{}"));
    }
    sandbox.apply(&strs(&objects));
    for (number, (key, value)) in KEEP_MARKERS.iter().enumerate() {
        sandbox.kubectl(&format!("annotate cm/by-hand-{number} {key}={value} -n $NAME"));
    }
    sandbox.kubectl("label cm/labelled kustomize.toolkit.fluxcd.io/prune=Disabled -n $NAME");
    assert_eq!(sandbox.apply(&[&config_map("other", "{}")]).progress("deleted"), ["ConfigMap plain"]);
    sandbox.assert_converged();
    assert_eq!(names(&sandbox, "cm").len(), objects.len());
}

#[test]
fn a_destroy_spares_what_is_kept_with_its_namespace_and_crd() {
    let sandbox = Sandbox::new();
    let pruned_never = marked("prune-false", "argocd.argoproj.io/sync-options: Prune=false");
    sandbox.apply(&[NAMESPACE, WIDGET_CRD, &widget("a", "{}"), &pruned_never]);
    // The marker counts although it was never applied.
    sandbox.declare(&[&annotated(&widget("a", "{}"), "keelson/keep: 'true'")]);
    let destroyed = sandbox.stack("destroy --yes").success();
    assert_snapshot!(destroyed.normalize(&destroyed.stdout), @r"
    - delete  ConfigMap $NAME/prune-false
    < forget  Widget $NAME/a
        note: stays in the cluster: it is marked keelson/keep
    < forget  Namespace $NAME
        note: stays in the cluster: it holds objects that stay
    < forget  CustomResourceDefinition widgets.$NAME.test
        note: stays in the cluster: it holds objects that stay

    Plan: 1 to delete, 3 to forget.
    Done: 1 deleted, 3 forgotten.
    ");
    assert!(sandbox.live("widgets.$NAME.test/a").is_some());
}

#[test]
fn helm_hooks_run_in_order_and_only_when_something_changes() {
    let sandbox = Sandbox::in_namespace();
    let apply = |value: &str| {
        sandbox.apply(&[
            &hook("after", "helm.sh/hook: 'post-install,post-upgrade'"),
            &config_map("app", &format!("{{k: {value}}}")),
            &hook("second", "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '10'"),
            &hook("install", "helm.sh/hook: pre-install, helm.sh/hook-weight: '-5'"),
            &hook("upgrade", "helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '9'"),
            &hook("test", "helm.sh/hook: test"),
        ])
    };
    assert_snapshot!(steps(&apply("old")), @r"
    created   Job $NAME/install
    created   Job $NAME/second
    created   ConfigMap $NAME/app
    created   Job $NAME/after
    ");
    sandbox.assert_converged();
    assert_snapshot!(steps(&apply("new")), @r"
    created   Job $NAME/upgrade
    replaced  Job $NAME/second
    updated   ConfigMap $NAME/app
    replaced  Job $NAME/after
    ");
    sandbox.assert_converged();
    sandbox.stack("destroy --yes").success();
    assert!(names(&sandbox, "jobs").is_empty());
}

#[test]
fn argo_hooks_follow_phases_and_waves_and_a_prune_is_a_change() {
    let sandbox = Sandbox::in_namespace();
    let objects = [
        hook("after", "argocd.argoproj.io/hook: PostSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded"),
        hook("among", "argocd.argoproj.io/hook: Sync, argocd.argoproj.io/sync-wave: '1'"),
        marked("late", "argocd.argoproj.io/sync-wave: '2'"),
        hook("before", "argocd.argoproj.io/hook: PreSync"),
        hook("skipped", "argocd.argoproj.io/hook: Skip"),
        config_map("early", "{}"),
    ];
    assert_snapshot!(steps(&sandbox.apply(&strs(&objects))), @r"
    created   Job $NAME/before
    created   ConfigMap $NAME/early
    created   Job $NAME/among
    created   ConfigMap $NAME/late
    created   Job $NAME/after
    ");
    sandbox.assert_converged();
    assert_snapshot!(steps(&sandbox.apply(&strs(&objects[..5]))), @r"
    replaced  Job $NAME/before
    replaced  Job $NAME/among
    created   Job $NAME/after
    deleted   ConfigMap $NAME/early
    ");
    sandbox.assert_converged();
}

#[test]
fn a_failed_hook_holds_up_the_rest_and_runs_again_as_part_of_the_same_install() {
    let sandbox = Sandbox::in_namespace();
    let declare = |fate| {
        let migrate = simulated_job("migrate", fate, "").replace("containers:", "serviceAccountName: app, containers:");
        sandbox.declare(&[
            &annotated(&migrate, "helm.sh/hook: pre-install"),
            "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}",
            &config_map("app", "{}"),
            &hook("after", "helm.sh/hook: post-install"),
            &hook("upgrade", "helm.sh/hook: pre-upgrade"),
        ]);
    };
    declare("fail");
    for _ in 0..2 {
        assert_eq!(sandbox.stack("apply --yes").code(1).progress("failed"), ["Job migrate"]);
        assert!(names(&sandbox, "cm").is_empty());
    }
    declare("succeed");
    assert_snapshot!(steps(&sandbox.stack("apply --yes").success()), @r"
    replaced  Job $NAME/migrate
    created   ConfigMap $NAME/app
    created   Job $NAME/after
    ");
    sandbox.assert_converged();
}

#[test]
fn a_hook_that_runs_again_gets_the_hook_objects_that_it_needs() {
    let sandbox = Sandbox::in_namespace();
    let policy = "helm.sh/hook: 'post-install,post-upgrade', helm.sh/hook-delete-policy: 'hook-succeeded,hook-failed'";
    let run = |fate, image| {
        let job = simulated_job("job", fate, "").replace("containers:", "serviceAccountName: job, containers:");
        sandbox.declare(&[
            &config_map("app", "{}"),
            &annotated("{apiVersion: v1, kind: ServiceAccount, metadata: {name: job}}", policy),
            &annotated(&job.replace("job:1", image), policy),
        ]);
        sandbox.stack("apply --yes --timeout 30s")
    };
    run("fail", "job:1").code(1);
    assert!(names(&sandbox, "jobs").is_empty());
    for image in ["job:1", "job:2"] {
        assert!(run("succeed", image).success().progress("created").contains(&"Job job".into()));
        assert!(names(&sandbox, "jobs,serviceaccounts").is_empty());
        sandbox.assert_converged();
    }
}

#[test]
fn a_change_to_one_hook_is_a_change_for_the_others() {
    let sandbox = Sandbox::in_namespace();
    let apply = |script: &str| {
        sandbox.apply(&[
            &config_map("app", "{}"),
            &annotated(&config_map("script", &format!("{{run: {script}}}")), "kluctl.io/hook: pre-deploy"),
            &hook("job", "kluctl.io/hook: pre-deploy, kluctl.io/hook-weight: '1'"),
        ])
    };
    apply("old");
    assert_snapshot!(steps(&apply("new")), @r"
    updated   ConfigMap $NAME/script
    replaced  Job $NAME/job
    ");
    sandbox.assert_converged();
}

#[test]
fn a_hook_that_is_a_secret_follows_its_value() {
    let sandbox = Sandbox::in_namespace();
    for (value, stored) in [("old", "b2xk"), ("new", "bmV3")] {
        let secret = format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, stringData: {{k: {value}}}}}");
        sandbox.apply(&[&config_map("app", "{}"), &annotated(&secret, "helm.sh/hook: 'pre-install,pre-upgrade'")]);
        assert_eq!(sandbox.live("secret/db").unwrap()["data"]["k"], stored);
        sandbox.assert_converged();
    }
}

#[test]
fn a_keep_marker_beats_a_hooks_delete_policy() {
    let sandbox = Sandbox::in_namespace();
    let policy = "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded";
    sandbox.apply(&[&marked("spent", policy), &marked("kept", &format!("{policy}, keelson/keep: 'true'"))]);
    assert_eq!(names(&sandbox, "cm"), ["kept"]);
    sandbox.assert_converged();
}

#[test]
fn hooks_that_keelson_does_not_run_are_left_out_with_a_warning() {
    let sandbox = Sandbox::in_namespace();
    let applied = sandbox.apply(&[
        &hook("cleanup", "argocd.argoproj.io/hook: SyncFail"),
        &hook("undo", "helm.sh/hook: pre-rollback"),
        &marked("local", "config.kubernetes.io/local-config: 'true'"),
        &marked("ordinary", "helm.sh/hook: crd-install"),
    ]);
    assert_snapshot!(applied, @r"
    exit code: 0
    --- stdout
    + create  ConfigMap $NAME/ordinary

    Plan: 1 to create.
    Done: 1 created.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    warning: app.yaml:2: Job $NAME/cleanup: keelson does not run SyncFail hooks, so it is left out
    created   ConfigMap $NAME/ordinary
    ");
}

#[test]
fn every_declared_order_is_followed_and_reversed_on_delete() {
    for [first, second, third] in [
        ["argocd.argoproj.io/sync-wave: '-1'", "", "werf.io/weight: '10'"],
        [
            "",
            "config.kubernetes.io/depends-on: apps/namespaces/$NAME/Deployment/first",
            "werf.io/deploy-dependency-a: 'state=ready,kind=ConfigMap,name=second'",
        ],
        [
            "kapp.k14s.io/change-rule: upsert before upserting middle",
            "kapp.k14s.io/change-group: middle",
            "kapp.k14s.io/change-rule.a: upsert after upserting middle",
        ],
    ] {
        let sandbox = Sandbox::in_namespace();
        let third = with_metadata(&marked("third", third), "finalizers: [example.test/hold]");
        let applied =
            sandbox.apply(&[&third, &marked("second", second), &annotated(&deployment("first", "web:1"), first)]);
        assert_eq!(applied.progress("created"), ["Deployment first", "ConfigMap second", "ConfigMap third"]);
        assert!(applied.stderr.find("ready ").unwrap() < applied.stderr.find("second").unwrap(), "{applied}");
        let release = || {
            eventually(|| sandbox.is_terminating("cm/third"));
            sandbox.finalize("cm/third");
        };
        let destroyed = sandbox.stack_while("destroy --yes", release).success();
        assert_eq!(destroyed.progress("deleted"), ["ConfigMap third", "ConfigMap second", "Deployment first"]);
    }
}

#[test]
fn an_annotation_can_allow_or_demand_a_replacement() {
    let sandbox = Sandbox::in_namespace();
    let apply = |value: &str| {
        let object = |name, immutable: bool, annotation| {
            annotated(&config_map(name, &format!("{{k: {value}}}, immutable: {immutable}")), annotation)
        };
        sandbox.apply(&[
            &object("flux", true, "kustomize.toolkit.fluxcd.io/force: enabled"),
            &object("kapp", true, "kapp.k14s.io/update-strategy: fallback-on-replace"),
            &object("always", false, "kapp.k14s.io/update-strategy: always-replace"),
            &object("needless", false, "kustomize.toolkit.fluxcd.io/force: enabled"),
        ])
    };
    apply("old");
    let second = apply("new");
    assert_eq!((second.progress("replaced").len(), second.progress("updated")), (3, vec!["ConfigMap needless".into()]));
    sandbox.assert_converged();
}

#[test]
fn an_object_that_is_created_once_is_never_updated_but_comes_back() {
    let sandbox = Sandbox::in_namespace();
    let apply = |value: &str| {
        let object = |name, annotation| annotated(&config_map(name, &format!("{{k: {value}}}")), annotation);
        sandbox.apply(&[
            &object("flux", "kustomize.toolkit.fluxcd.io/ssa: IfNotPresent"),
            &object("kapp", "kapp.k14s.io/update-strategy: skip"),
        ])
    };
    apply("old");
    sandbox.kubectl(r#"patch cm/flux -n $NAME -p '{"data": {"k": "by hand"}}'"#);
    sandbox.assert_converged();
    sandbox.kubectl("delete cm/kapp -n $NAME");
    apply("new");
    assert_eq!(["cm/flux", "cm/kapp"].map(|it| sandbox.live(it).unwrap()["data"]["k"].clone()), ["by hand", "new"]);
    sandbox.assert_converged();
}

#[test]
fn merge_keeps_added_fields_even_when_fields_are_pruned() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&marked("a", "kustomize.toolkit.fluxcd.io/ssa: Merge")]);
    sandbox.kubectl("label cm/a added=yes -n $NAME");
    sandbox.stack("apply --yes --prune-fields").success();
    assert_eq!(sandbox.live("cm/a").unwrap()["metadata"]["labels"]["added"], "yes");
    sandbox.assert_converged();
}

#[test]
fn an_object_that_is_not_awaited_holds_up_nothing() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[
        &annotated(&deployment("a", "broken:1"), "keelson/wait: 'false'"),
        &annotated(&deployment("b", "broken:1"), "kapp.k14s.io/disable-wait: ''"),
        &marked("after", "argocd.argoproj.io/sync-wave: '1'"),
        &annotated(WIDGET_CRD, "keelson/wait: 'false'"),
        &widget("a", "{}"),
    ]);
    sandbox.stack("apply --yes --timeout 1s").success();
}

#[test]
fn an_untouched_object_is_neither_applied_nor_deleted() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("applied", "{k: old}"), &config_map("other", "{}")]);
    let applied = sandbox.apply(&[
        &annotated(&config_map("applied", "{k: new}"), "kustomize.toolkit.fluxcd.io/reconcile: disabled"),
        &marked("never", "kustomize.toolkit.fluxcd.io/ssa: Ignore"),
        &config_map("other", "{}"),
    ]);
    assert_snapshot!(applied.normalize(&applied.stdout), @r"
    < forget  ConfigMap $NAME/applied
        note: stays in the cluster: it is marked kustomize.toolkit.fluxcd.io/reconcile

    Plan: 1 to forget, 1 unchanged.
    Done: 1 forgotten.
    ");
    sandbox.assert_converged();
    sandbox.keelson("destroy --stack $NAME --yes").success();
    assert_eq!(names(&sandbox, "cm"), ["applied"]);
    assert_eq!(sandbox.live("cm/applied").unwrap()["data"]["k"], "old");
}
