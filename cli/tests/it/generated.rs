//! A generated password has one copy, and no run loses or replaces it without a word.

use std::process::Stdio;

use serde_json::Value;

use crate::support::*;

const ENV: &str = "env: [{name: P, valueFrom: {secretKeyRef: {name: login, key: password}}}]";

fn secret(name: &str, key: &str, rest: &str) -> String {
    object("Secret", name, &format!("{rest} stringData: {{{key}: '${{ inputs.password }}'}}"))
}

fn database() -> String {
    let claims = "volumeClaimTemplates: [{metadata: {name: data},
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],";
    workload("StatefulSet", "db", claims, &container(ENV))
}

fn declare(sandbox: &Sandbox, db: &[&str], web: &[&str]) {
    let [db, web] = [db, web].map(|objects| objects.join(", ").replace('\n', " "));
    let header = "apiVersion: keelson/v1\nkind: Stack\nname: $NAME\nnamespace: $NAME";
    let inputs = "inputs: {password: {sensitive: true, generate: {}}}";
    let components = format!("components:\n  db: {{resources: [{db}]}}\n  web: {{resources: [{web}]}}");
    sandbox.write("keelson.yaml", &format!("{header}\n{inputs}\n{components}\n"));
}

fn password(sandbox: &Sandbox) -> Value {
    sandbox.field("secret/login", "/data/password")
}

#[test]
fn a_password_is_carried_over_when_its_secret_or_key_is_renamed() {
    let sandbox = Sandbox::in_namespace();
    declare(&sandbox, &[&secret("login", "password", "")], &[]);
    sandbox.keelson("apply --yes").success();
    let first = password(&sandbox);

    declare(&sandbox, &[&secret("renamed", "password", "")], &[]);
    let early = sandbox.keelson("apply --yes --target secret/login").success();
    assert!(early.stdout.contains("not pruned yet: its generated value is not in Secret"), "{early}");
    assert_eq!(sandbox.keelson("apply --yes").success().progress("deleted"), ["Secret login"]);
    declare(&sandbox, &[&secret("renamed", "pw", "")], &[]);
    sandbox.keelson("apply --yes").success();
    assert_eq!(sandbox.field("secret/renamed", "/data/pw"), first);
    assert!(!sandbox.read(sandbox.state_file()).contains(first.as_str().unwrap()));
}

#[test]
fn a_rename_is_blocked_where_the_state_does_not_say_which_secret_had_the_password() {
    let sandbox = Sandbox::in_namespace();
    declare(&sandbox, &[&secret("login", "password", "")], &[]);
    sandbox.keelson("apply --yes").success();
    std::fs::remove_dir_all(sandbox.path(".keelson")).unwrap();
    declare(&sandbox, &[&secret("renamed", "password", "")], &[]);
    sandbox.keelson("state recover").success();
    let blocked = sandbox.keelson("apply --yes").code(1);
    assert!(blocked.stdout.contains("cannot be carried over from Secret"), "{blocked}");
    assert!(sandbox.keelson("plan --allow-replace").success().stdout.contains("input `password` gets a new value"));
}

/// Kills an apply once it has deleted the Secret `login`, and returns its command line.
fn kill_replacement(sandbox: &Sandbox) -> String {
    let is_creation = |it: &Request| it.is_write() && it.method != "DELETE" && it.path.ends_with("/login");
    let proxy = Proxy::new(sandbox, move |request| if is_creation(request) { Fault::Hang } else { Fault::Pass });
    let apply = format!("apply --yes --allow-replace --state {}", sandbox.state_file());
    let mut command = sandbox.command(&format!("{apply} {}", proxy.flag()));
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| proxy.count(is_creation) > 0);
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(sandbox.live("secret/login").is_none());
    apply
}

#[test]
fn a_replacement_that_is_killed_halfway_keeps_the_password_wherever_that_came_from() {
    let sandbox = Sandbox::in_namespace();
    declare(&sandbox, &[&secret("login", "password", "")], &[]);
    sandbox.keelson("apply --yes").success();
    let (first, secrets) = (password(&sandbox), || sandbox.kubectl("get secrets -n $NAME -o name"));

    let lookup = "lookups: {old: {apiVersion: v1, kind: Secret, name: login}}";
    for (round, (source, data)) in [
        ("inputs: {password: {sensitive: true, generate: {}}}", "stringData: {password: '${ inputs.password }'}"),
        (
            "inputs: {password: {sensitive: true, fromSecret: {name: login, key: password}}}",
            "stringData: {password: '${ inputs.password }'}",
        ),
        (lookup, "data: {password: '${ lookups.old.data.password }'}"),
    ]
    .into_iter()
    .enumerate()
    {
        let login = object("Secret", "login", &format!("type: example.test/{round}, {data}"));
        let header = "apiVersion: keelson/v1\nkind: Stack\nname: $NAME\nnamespace: $NAME";
        sandbox.write("keelson.yaml", &format!("{header}\n{source}\ncomponents: {{db: {{resources: [{login}]}}}}\n"));
        kill_replacement(&sandbox);
        sandbox.keelson("plan --out again.plan").success();
        sandbox.keelson("apply again.plan --yes").success();
        assert_eq!((password(&sandbox), secrets().trim()), (first.clone(), "secret/login"), "{source}");
    }

    declare(&sandbox, &[&secret("login", "password", "")], &[]);
    let whole = sandbox.keelson("apply --yes --allow-replace").success();
    assert!(whole.stdout.contains("until it exists again, its values are kept in Secret "), "{whole}");
    assert_eq!((password(&sandbox), secrets().trim()), (first, "secret/login"));
    sandbox.keelson("plan --detailed-exitcode").success();
}

#[test]
fn a_killed_replacement_whose_copy_is_lost_too_does_not_make_up_a_new_password() {
    let sandbox = Sandbox::in_namespace();
    declare(&sandbox, &[&secret("login", "password", "")], &[]);
    sandbox.keelson("apply --yes").success();
    declare(&sandbox, &[&secret("login", "password", "type: example.test/login,")], &[]);
    let apply = kill_replacement(&sandbox);
    sandbox.kubectl("delete secrets --all -n $NAME");

    let blocked = sandbox.keelson(&apply).code(1);
    assert!(blocked.stdout.contains("has lost the value of input `password`, so it will be new"), "{blocked}");
    assert!(sandbox.live("secret/login").is_none());
    sandbox.keelson(&format!("{apply} --allow-delete secret/login")).success();
}

#[test]
fn a_run_that_may_make_up_for_a_lost_password_can_be_killed_and_run_again() {
    let sandbox = Sandbox::in_namespace();
    declare(&sandbox, &[&secret("login", "password", "")], &[]);
    sandbox.keelson("apply --yes").success();
    sandbox.kubectl("delete secret login -n $NAME");
    let apply = kill_replacement(&sandbox);

    assert!(sandbox.keelson("apply --yes").code(1).stdout.contains("blocked until --allow-replace"));
    assert!(sandbox.keelson(&apply).success().stdout.contains("input `password` gets a new value"));
}

#[test]
fn a_claim_that_a_rollback_leaves_keeps_its_password() {
    let sandbox = Sandbox::in_namespace();
    let (login, failing) = (secret("login", "password", ""), simulated_job("check", "fail", ""));
    declare(&sandbox, &[&login], &[&failing]);
    sandbox.keelson("apply --yes --rollback-on-failure").code(1);
    assert!(sandbox.live("secret/login").is_none());

    declare(&sandbox, &[&login, &database()], &[&failing]);
    let failed = sandbox.keelson("apply --yes --rollback-on-failure").code(1);
    assert!(failed.stdout.contains("data-db-0 may need its generated value"), "{failed}");
    let first = password(&sandbox);
    declare(&sandbox, &[&login, &database()], &[]);
    sandbox.keelson("apply --yes").success();
    assert_eq!(password(&sandbox), first);
}

#[test]
fn a_claim_that_a_prune_or_a_destroy_leaves_keeps_its_password() {
    let sandbox = Sandbox::in_namespace();
    let (login, other) = (secret("login", "password", ""), config_map("other", "{}"));
    declare(&sandbox, &[&login, &database()], &[&other]);
    sandbox.keelson("apply --yes").success();
    let first = password(&sandbox);

    declare(&sandbox, &[], &[&other]);
    let pruned = sandbox.keelson("apply --yes").success();
    assert!(pruned.stdout.contains("login: not pruned yet: the data in PersistentVolumeClaim"), "{pruned}");
    sandbox.keelson("plan --detailed-exitcode").success();
    assert_eq!(sandbox.keelson("destroy --yes").success().progress("forgotten"), ["Secret login"]);
    assert_eq!(password(&sandbox), first);
}

#[test]
fn a_password_that_a_destroy_leaves_for_a_claim_is_carried_over_to_a_renamed_secret() {
    let (sandbox, elsewhere) = (Sandbox::in_namespace(), Sandbox::in_namespace());
    declare(&sandbox, &[&secret("login", "password", ""), &database()], &[]);
    sandbox.keelson("apply --yes").success();
    let first = password(&sandbox);
    assert_eq!(sandbox.keelson("destroy --yes").success().progress("forgotten"), ["Secret login"]);

    let renamed = secret("renamed", "pw", "");
    declare(&sandbox, &[&renamed], &[]);
    let destroyed = sandbox.read(sandbox.state_file());
    sandbox.keelson("apply --yes").success();
    assert_eq!(sandbox.field("secret/renamed", "/data/pw"), first);

    sandbox.write(sandbox.state_file(), &destroyed);
    declare(&sandbox, &[&with_metadata(&renamed, &format!("namespace: {}", elsewhere.name))], &[]);
    sandbox.keelson("apply --yes").success();
    assert_ne!(elsewhere.field("secret/renamed", "/data/pw"), first);
}

#[test]
fn a_target_stores_a_new_password_before_it_uses_it() {
    let sandbox = Sandbox::in_namespace();
    let user = object("Secret", "dsn", "stringData: {url: 'db://${ inputs.password }'}");
    declare(&sandbox, &[&secret("login", "password", ""), &config_map("rest", "{}")], &[&user]);
    let applied = sandbox.keelson("apply --yes --target web").success();
    assert_eq!(applied.progress("created"), ["Secret login", "Secret dsn"]);
    sandbox.keelson("plan --detailed-exitcode --target web").success();
}

#[test]
fn a_password_that_moves_stays_in_its_old_secret_until_the_new_one_has_it() {
    let sandbox = Sandbox::in_namespace();
    declare(&sandbox, &[&secret("login", "password", "")], &[]);
    sandbox.keelson("apply --yes").success();
    let first = password(&sandbox);

    let (emptied, heir) = (object("Secret", "login", "stringData: {user: app}"), secret("heir", "password", ""));
    declare(&sandbox, &[&emptied, &annotated(&heir, "argocd.argoproj.io/sync-wave: '1'")], &[]);
    let blocked = sandbox.keelson("apply --yes").code(1);
    assert!(blocked.stdout.contains("heir, which is written later, so a failure would lose it"), "{blocked}");

    declare(&sandbox, &[&emptied], &[&heir]);
    let is_creation = |request: &Request| request.is_write() && request.path.ends_with("/heir");
    let proxy = Proxy::new(&sandbox, move |request| if is_creation(request) { Fault::Forbidden } else { Fault::Pass });
    sandbox.keelson(&format!("apply --yes --state {} {}", sandbox.state_file(), proxy.flag())).code(1);
    assert!(proxy.count(is_creation) > 0);
    assert_eq!(password(&sandbox), first);

    sandbox.keelson("apply --yes").success();
    assert_eq!((sandbox.field("secret/heir", "/data/password"), password(&sandbox)), (first, Value::Null));
}

#[test]
fn a_claim_keeps_its_password_after_a_recovery_with_or_without_the_secret_in_the_files() {
    let sandbox = Sandbox::in_namespace();
    let (login, other) = (secret("login", "password", ""), config_map("other", "{}"));
    let recover = || {
        std::fs::remove_dir_all(sandbox.path(".keelson")).unwrap();
        sandbox.keelson("state recover").success();
    };
    let assert_held = || {
        let plan = sandbox.keelson("plan").success();
        assert!(plan.stdout.contains("login: not pruned yet: the data in PersistentVolumeClaim"), "{plan}");
    };
    declare(&sandbox, &[&login, &database()], &[&other]);
    sandbox.keelson("apply --yes").success();
    recover();
    declare(&sandbox, &[], &[&other]);
    assert_held();
    recover();
    assert_held();
}

/// A stack whose database has run, so that its claim exists.
fn with_data() -> Sandbox {
    let sandbox = Sandbox::in_namespace();
    apply(&sandbox, &[&secret("login", "password", ""), &database()]);
    sandbox
}

fn apply(sandbox: &Sandbox, objects: &[&str]) -> Output {
    declare(sandbox, objects, &[]);
    sandbox.keelson("apply --yes").success()
}

#[test]
fn a_password_stays_for_its_claim_long_after_the_workload_has_gone() {
    let forgotten = |sandbox: &Sandbox| sandbox.keelson("destroy --yes").success().progress("forgotten");
    let (sandbox, renamed) = (with_data(), secret("renamed", "password", ""));
    apply(&sandbox, &[&secret("login", "password", "")]);
    std::fs::remove_dir_all(sandbox.path(".keelson")).unwrap();
    sandbox.keelson("state recover").success();
    apply(&sandbox, &[&renamed]);
    assert_eq!(forgotten(&sandbox), ["Secret renamed"]);
    let again = apply(&sandbox, &[&renamed]);
    assert!(!again.stderr.contains("warning"), "{again}");
    assert_eq!(forgotten(&sandbox), ["Secret renamed"]);
}

#[test]
fn a_key_does_not_leave_its_secret_while_a_claim_may_need_it() {
    let sandbox = with_data();
    declare(&sandbox, &[&object("Secret", "login", "stringData: {user: app}")], &[]);
    let blocked = sandbox.keelson("apply --yes").code(1);
    assert!(blocked.stdout.contains("a key leaves it, and the data in PersistentVolumeClaim"), "{blocked}");
    sandbox.keelson("apply --yes --allow-delete Secret/login").success();
    assert_eq!(password(&sandbox), Value::Null);
}

#[test]
fn a_renamed_secret_keeps_the_password_when_the_rename_is_reverted_with_the_state() {
    let sandbox = with_data();
    let (first, earlier) = (password(&sandbox), [sandbox.read("keelson.yaml"), sandbox.read(sandbox.state_file())]);
    apply(&sandbox, &[&secret("renamed", "password", ""), &database().replace("name: login", "name: renamed")]);
    sandbox.write("keelson.yaml", &earlier[0]);
    sandbox.write(sandbox.state_file(), &earlier[1]);
    sandbox.keelson("state recover").success();
    sandbox.keelson("apply --yes").code(1);
    sandbox.keelson("apply --yes --allow-replace").success();
    assert_eq!(sandbox.field("secret/renamed", "/data/password"), first);
}
