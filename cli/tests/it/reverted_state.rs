//! A state that is behind the cluster, as after `git revert`.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

/// Applies `first` and then `second`, and puts the files and the state back.
fn reverted(first: &[&str], second: &[&str]) -> Sandbox {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(first);
    let state = sandbox.read(sandbox.state_file());
    sandbox.apply(second);
    sandbox.declare(first);
    sandbox.write(sandbox.state_file(), &state);
    sandbox
}

fn move_to_another_machine(sandbox: &Sandbox) {
    std::fs::remove_dir_all(sandbox.home().join(".cache")).unwrap();
}

#[test]
fn the_fast_plan_is_the_full_one_and_an_unlisted_object_is_named() {
    let extra = object("ServiceAccount", "extra", "");
    let sandbox = reverted(&[&config_map("a", "{k: v}")], &[&config_map("a", "{k: v, debug: 'on'}"), &extra]);
    move_to_another_machine(&sandbox);
    let plan = sandbox.stack("plan -o json").success().json();
    assert_eq!(plan, sandbox.stack("plan -o json --full").success().json());
    assert_eq!(plan["changes"][0]["fields"][0]["path"], "data.debug");
    assert_eq!(plan["notices"][0]["id"]["name"], "extra");
    assert_eq!(sandbox.stack("plan -o json --read-only").json()["changes"][0]["fields"][0]["path"], "data.debug");
    assert_snapshot!(sandbox.shown("drift", 2), @r"
    ~ modified ConfigMap $NAME/a
        data.debug: expected (absent), actual (sensitive)  (by keelson/$NAME)

    Drift: 1 modified, 0 objects in sync.
    ServiceAccount $NAME/extra was applied under this stack's name, but the state does not list it.
    ");

    sandbox.stack("state recover").success();
    sandbox.converge("");
    assert_eq!((sandbox.field("cm/a", "/data"), sandbox.live("sa/extra")), (json!({"k": "v"}), None));
}

#[test]
fn what_only_the_later_apply_made_a_workload_use_is_pruned_in_the_run_that_reverts_it() {
    let web = |config| {
        workload("Deployment", "web", "", &container(&format!("envFrom: [{{configMapRef: {{name: {config}}}}}]")))
    };
    let sandbox = reverted(&[&config_map("old", "{}"), &web("old")], &[&config_map("new", "{}"), &web("new")]);
    sandbox.stack("state recover").success();
    sandbox.converge("");
    assert!(sandbox.live("cm/new").is_none());
}

#[test]
fn a_later_apply_that_only_added_an_object_is_noticed() {
    let a = config_map("a", "{}");
    let sandbox = reverted(&[&a], &[&a, &object("ServiceAccount", "extra", "")]);
    assert_snapshot!(sandbox.shown("plan", 0), @r"
      note    ServiceAccount $NAME/extra: it was applied under this stack's name, but the state does not list it, so it stays

    No changes: 1 object up to date.
    warning: the state is behind the cluster, or another instance has this stack's name
      help: if the unlisted objects are this one's, `keelson state recover` adds them
    ");
}

#[test]
fn what_a_list_shows_anyway_is_named_at_no_cost() {
    let many: Vec<_> = (0..11).map(|number| config_map(&format!("c{number}"), "{}")).collect();
    let sandbox = reverted(&refs(&many[1..]), &refs(&many));
    move_to_another_machine(&sandbox);
    let proxy = Proxy::passing(&sandbox);
    let run = |line: &str| sandbox.stack(&format!("{line} -o json {}", proxy.flag())).success().json();
    assert_eq!(run("plan")["notices"][0]["id"]["name"], "c0");
    assert_eq!(run("drift")["unlisted"][0]["name"], "c0");
    assert_eq!(proxy.count(|request| request.query.contains("labelSelector")), 2);
}

#[test]
fn an_unlisted_object_that_comes_back_to_be_replaced_is_recovered_first() {
    let (a, service) =
        (config_map("a", "{}"), |more| object("Service", "s", &format!("spec: {{ports: [{{port: 80}}]{more}}}")));
    let sandbox = reverted(&[&a], &[&a, &service("")]);
    move_to_another_machine(&sandbox);
    sandbox.declare(&[&a, &service(", clusterIP: None")]);
    let refused = sandbox.shown("plan --adopt --allow-replace", 1);
    assert!(
        refused.contains("help: if it is this instance's, run `keelson state recover`; if not, adopt"),
        "{refused}"
    );
    sandbox.stack("state recover").success();
    sandbox.converge("--allow-replace");
}

#[test]
fn an_unlisted_object_outlives_an_owner_that_is_pruned() {
    let [a, owner, later] = ["a", "owner", "later"].map(|name| config_map(name, "{}"));
    let sandbox = reverted(&[&a, &owner], &[&a, &owner, &later]);
    let uid = sandbox.field("cm/owner", "/metadata/uid");
    let patch = json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid}]}});
    sandbox.kubectl(&format!("patch cm/later -n $NAME --field-manager operator --type merge -p '{patch}'"));
    let applied = sandbox.apply(&[&a]);
    assert!(applied.stdout.contains("later stays, and first loses its ownerReference"), "{applied}");
    assert!(sandbox.live("cm/later").is_some_and(|live| live["metadata"]["ownerReferences"].is_null()));
}
