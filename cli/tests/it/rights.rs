//! Users with few rights.

use insta::assert_snapshot;

use crate::support::*;

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}";

#[test]
fn an_admin_of_one_namespace_can_plan_apply_recover_and_destroy_there() {
    for state in ["", "--state cluster:$NAME"] {
        let sandbox = Sandbox::in_namespace();
        let tenant = sandbox.user_in("$NAME", "[]");
        sandbox
            .kubectl("create rolebinding admin --clusterrole admin --serviceaccount kube-system:$NAME-user-1 -n $NAME");
        eventually(|| sandbox.try_kubectl(&format!("auth can-i create deployments --kubeconfig {tenant}")).code == 0);
        let keelson =
            |line: &str| sandbox.keelson(&format!("{line} -f app.yaml --stack $NAME --kubeconfig {tenant} {state}"));

        sandbox.declare(&[&deployment("web", "web:1"), SECRET, &config_map("old", "{}")]);
        assert_eq!(keelson("plan -o json").success().json()["changes"][0]["check"], "server");
        keelson("apply --yes").success();
        sandbox.declare(&[&deployment("web", "web:2"), SECRET]);
        keelson("apply --yes").success();
        keelson("state forget deploy/web").success();
        assert!(keelson("state recover").success().stdout.ends_with("Recovered 1 object.\n"));
        keelson("plan --detailed-exitcode").success();
        keelson("drift").success();
        keelson("destroy --yes").success();
        assert_eq!(["deploy/web", "secret/db", "cm/old"].map(|what| sandbox.live(what)), [None, None, None]);
    }
}

#[test]
fn what_may_not_be_read_is_unknown_and_never_absent_or_in_sync() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[SECRET, &config_map("a", "{}")]);
    let user = format!("--kubeconfig {}", sandbox.user("[{apiGroups: [''], resources: [configmaps], verbs: ['*']}]"));
    assert_snapshot!(sandbox.stack(&format!("drift {user}")), @r#"
    exit code: 1
    --- stdout
    ? unknown  Secret $NAME/db: secrets "db" is forbidden: User "system:serviceaccount:kube-system:$NAME-user-1" cannot get resource "secrets" in API group "" in the namespace "$NAME"

    Incomplete: 1 unknown, 1 object in sync.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: 1 object could not be checked
    hint: to leave a kind out on purpose, pass --skip KIND
    "#);
    sandbox.stack(&format!("drift --skip Secret {user}")).success();
    assert_eq!(sandbox.stack(&format!("plan -o json {user}")).code(1).json()["changes"], serde_json::json!([]));

    sandbox.declare(&[&config_map("a", "{}")]);
    assert_snapshot!(sandbox.stack(&format!("apply --yes {user}")), @r#"
    exit code: 1
    --- stdout
    Plan: 1 unchanged, 1 in error.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: Secret $NAME/db: cannot tell whether it still exists: secrets "db" is forbidden: User "system:serviceaccount:kube-system:$NAME-user-1" cannot get resource "secrets" in API group "" in the namespace "$NAME"
      help: if it is no longer this stack's concern, forget it in the state
    hint: nothing was written
    "#);
    assert!(sandbox.stack("state list").stdout.contains("Secret"));
}

#[test]
fn missing_write_rights_are_all_in_the_plan_and_stop_the_apply_before_it_writes() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&deployment("web", "web:1"), SECRET]);
    let rules = READ_ONLY.replace("}]", "}, {apiGroups: [''], resources: [configmaps], verbs: ['*']}]");
    let user = format!("--kubeconfig {}", sandbox.user(&rules));
    sandbox.declare(&[
        &deployment("web", "web:2"),
        &config_map("allowed", "{}"),
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: new}}",
    ]);
    assert_snapshot!(sandbox.stack(&format!("plan {user}")), @r#"
    exit code: 0
    --- stdout
    - delete  Secret $NAME/db
    ~ update  Deployment $NAME/web  (unchecked: the user may not dry-run it)
        spec.template.spec.containers[name=main].image: "web:1" -> "web:2"
    + create  ConfigMap $NAME/allowed
    + create  ServiceAccount $NAME/new  (unchecked: the user may not dry-run it)

    Plan: 2 to create, 1 to update, 1 to delete.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    warning: applying this plan takes rights that this user lacks:
      delete secrets in namespace $NAME
      create serviceaccounts in namespace $NAME
      patch serviceaccounts in namespace $NAME
      patch deployments.apps in namespace $NAME
    "#);
    sandbox.stack(&format!("apply --yes {user}")).code(1);
    assert!(sandbox.live("cm/allowed").is_none());
}
