//! The hooks that run on a destroy, and when a component is removed.

use insta::assert_snapshot;
use rustix::process::Signal;

use super::{hooks::*, *};

const WITHOUT_APP: &str =
    "\ncomponents: {other: {resources: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: other}}]}}";

fn farewell() -> [String; 4] {
    let script = hook(&config_map("a-script", "{}"), "pre-delete,post-delete", SPENT);
    [SIZE.into(), job("before", "pre-delete", SPENT), job("after", "post-delete", SPENT), script]
}

const FAREWELL: &str = "+a-script +before -before -a-script -size +a-script +after -after -a-script";

#[test]
fn delete_hooks_run_on_destroy_as_under_helm() {
    with_each_helm(&refs(&farewell()), |control| {
        control.helm("install app ./chart");
        // Helm 3 and 4 delete the hooks of a phase in different orders.
        let created =
            |history: &str| history.split(' ').filter(|it| it.starts_with('+') || *it == "-size").collect::<String>();
        assert_eq!(created(&control.history(|| control.helm("uninstall app"))), created(FAREWELL));
    });
    let release = Release::new(&refs(&farewell()));
    assert_eq!(release.history(|| drop(release.converge(""))), "+size");
    let destroy = || {
        assert_snapshot!(release.said("destroy --yes", 0), @r#"
        Component app:
        - delete  ConfigMap $NAME/size
        + create  ConfigMap $NAME/a-script
            note: pre-delete and post-delete hook, deleted once it has succeeded
        + create  Job $NAME/before
            image: "job:1"
            note: pre-delete hook, deleted once it has succeeded
        + create  Job $NAME/after
            image: "job:1"
            note: post-delete hook, deleted once it has succeeded

        Plan: 3 to create, 1 to delete.
        Done: 3 created, 1 deleted.
        "#);
    };
    assert_eq!(release.history(destroy), FAREWELL);
    assert_eq!(release.history(|| drop(release.keelson("destroy --yes").success())), "");
}

#[test]
fn delete_hooks_run_when_their_component_is_removed_but_not_when_it_is_renamed() {
    let release = Release::new(&refs(&farewell()));
    release.keelson("plan --out install.plan").success();
    release.keelson("apply install.plan --yes").success();
    release.stack_file("\ncomponents: {renamed: {sources: [{helm: {chart: ./chart, release: app}}]}}");
    assert_eq!(release.history(|| drop(release.converge(""))), "");

    release.stack_file(WITHOUT_APP);
    fs::remove_dir_all(release.path("chart")).unwrap();
    release.keelson("plan --out remove.plan").success();
    assert_eq!(release.history(|| drop(release.keelson("apply remove.plan --yes").success())), FAREWELL);
    release.assert_converged("");
    assert!(!release.read(release.state_file()).contains("deleteHooks"));
}

#[test]
fn argo_delete_hooks_run_without_the_files_and_before_their_namespace_goes() {
    let sandbox = Sandbox::new();
    let argo =
        |name, event| annotated(&simulated_job(name, "succeed", ""), &format!("argocd.argoproj.io/hook: {event}"));
    sandbox.apply(&[NAMESPACE, &config_map("app", "{}"), &argo("before", "PreDelete"), &argo("after", "PostDelete")]);
    let destroyed = sandbox.keelson("destroy --stack $NAME --yes").success();
    assert_eq!(destroyed.progress("ready"), ["Job before", "Job after"]);
    assert_eq!(destroyed.progress("deleted"), ["ConfigMap app", "Namespace $NAME"]);
}

#[test]
fn a_delete_hook_that_fails_stops_the_destroy_until_it_is_mended_or_skipped() {
    let cleanup = |fate| hook(&simulated_job("cleanup", fate, ""), "pre-delete", "");
    for is_mended in [true, false] {
        let release = Release::new(&[SIZE, &cleanup("fail")]);
        release.keelson("apply --yes").success();
        for _ in 0..2 {
            assert_eq!(release.keelson("destroy --yes").code(1).progress("failed"), ["Job cleanup"]);
        }
        release.template(1, &cleanup("succeed"));
        let (line, expected) = match is_mended {
            true => ("destroy --yes", "-cleanup +cleanup -cleanup -size"),
            false => ("destroy --yes --skip-delete-hooks", "-cleanup -size"),
        };
        let history = release.history(|| drop(release.keelson(line).success()));
        assert!(history == expected || (!is_mended && history == "-size -cleanup"), "{history}");
        assert_eq!(release.history(|| drop(release.keelson("destroy --yes").success())), "");
    }
}

#[test]
fn a_destroy_goes_on_with_the_hook_that_was_running() {
    let slow = hook(&simulated_job("slow", "keep-running", ""), "post-delete", "");
    let release = Release::new(&[SIZE, &job("before", "pre-delete", ""), &slow]);
    release.keelson("apply --yes").success();
    release.stop_at("destroy --yes", "job/slow", Signal::KILL);
    release.finish("slow");
    assert_eq!(release.history(|| drop(release.keelson("destroy --yes").success())), "-slow");
}

#[test]
fn no_secret_of_a_delete_hook_is_stored() {
    let env = "name: main, env: [{name: P, value: '{{ .Values.pw }}'}],";
    let cleanup = hook(&simulated_job("cleanup", "succeed", ""), "pre-delete", ", keelson/keep: 'true'")
        .replace("name: main,", env);
    let login = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: '{{ .Values.pw }}'}}";
    for holder in [login, SIZE] {
        let release = Release::new(&[holder, &cleanup]);
        let stack = "\ninputs: {pw: {sensitive: true}}\ncomponents: {app: {sources: [{helm: {chart: ./chart, values: {pw: '${ inputs.pw }'}}}]}}";
        release.stack_file(stack);
        release.keelson("plan --out install.plan --set pw=the-canary").success();
        release.converge("--set pw=the-canary");
        assert!(!(release.read(release.state_file()) + &release.read("install.plan")).contains("canary"));

        release.stack_file(WITHOUT_APP);
        let mut removed = release.keelson("apply --yes -v");
        if holder == SIZE {
            assert!(removed.code(1).stderr.contains("needs the sensitive value of"));
            release.stack_file(stack);
            removed = release.keelson("destroy --yes -v --set pw=the-canary");
        }
        assert!(!format!("{}{}", removed.success(), release.read(release.state_file())).contains("canary"));
        assert_eq!(release.field("job/cleanup", "/spec/template/spec/containers/0/env/0/value"), "the-canary");
    }
}

#[test]
fn a_postponed_deletion_holds_back_only_the_post_delete_hooks() {
    let used = config_map("used", "{}");
    let release = Release::new(&[SIZE, &used, &job("before", "pre-delete", ""), &job("after", "post-delete", "")]);
    release.keelson("apply --yes").success();
    let spec = "spec: {containers: [{name: main, image: app, envFrom: [{configMapRef: {name: used}}]}]}";
    release.kubectl_on("create", &[&object("Pod", "user", spec)]);
    release.stack_file(WITHOUT_APP);
    let apply = || release.history(|| drop(release.keelson("apply --yes").success()));
    assert_eq!([apply(), apply()], ["+before -before -size", ""]);
    release.kubectl("delete pod/user -n $NAME");
    assert_eq!(apply(), "-used +after -after");
    assert!(!release.read(release.state_file()).contains("deleteHooks"));
}

#[test]
fn a_hook_replaces_what_its_last_run_kept_but_not_a_stranger() {
    let kept = |name, event| job(name, event, ", helm.sh/resource-policy: keep");
    let release = Release::new(&[SIZE, &kept("setup", "pre-install"), &kept("cleanup", "pre-delete")]);
    for _ in 0..2 {
        assert_eq!(release.keelson("apply --yes").success().progress("ready"), ["Job setup"]);
        assert_eq!(release.keelson("destroy --yes").success().progress("ready"), ["Job cleanup"]);
    }
    release.keelson("apply --yes").success();
    release.kubectl("delete job/cleanup -n $NAME");
    release.kubectl_on("create", &[&kept("cleanup", "pre-delete")]);
    assert!(release.said("destroy --yes", 1).contains("blocked until --adopt"));
}
