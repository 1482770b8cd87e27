//! Which hooks run, in which order, and what is left of them.

use std::process::Stdio;

use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process};

use super::*;

pub(super) const SPENT: &str = ", helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'";

/// `more` is empty, or further annotations after a comma.
pub(super) fn hook(object: &str, events: &str, more: &str) -> String {
    annotated(object, &format!("helm.sh/hook: '{events}'{more}"))
}

pub(super) fn job(name: &str, events: &str, more: &str) -> String {
    hook(&simulated_job(name, "succeed", ""), events, more)
}

/// It is named after the value `size`, and fails if that is `fail`.
pub(super) fn job_that_fails_on_demand() -> String {
    let fate = r#" {{ if eq .Values.size "fail" }}keelson/simulate: fail{{ end }} "#;
    simulated_job("setup-{{ .Values.size }}", "fail", "").replace("keelson/simulate: fail", fate)
}

impl Release {
    /// The ConfigMaps and Jobs that come (`+`) and go (`-`) during `action`, in the server's order.
    pub(super) fn history(&self, action: impl FnOnce()) -> String {
        let kinds = ["/api/v1/namespaces/$NAME/configmaps", "/apis/batch/v1/namespaces/$NAME/jobs"];
        let raw = |path: String| self.kubectl(&format!("get --raw '{path}'"));
        let version = |object: &Value| object["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();
        let starts = kinds.map(|path| version(&serde_json::from_str(&raw(path.into())).unwrap()));
        action();
        let mut events = Vec::new();
        for (path, start) in kinds.into_iter().zip(starts) {
            for line in raw(format!("{path}?watch=true&timeoutSeconds=1&resourceVersion={start}")).lines() {
                let event: Value = serde_json::from_str(line).unwrap();
                let name = event["object"]["metadata"]["name"].as_str().expect(line);
                let sign = [("ADDED", '+'), ("DELETED", '-')].into_iter().find(|(word, _)| event["type"] == *word);
                let sign = sign.filter(|_| name != "kube-root-ca.crt");
                events.extend(sign.map(|(_, sign)| (version(&event["object"]), format!("{sign}{name}"))));
            }
        }
        events.sort();
        events.into_iter().map(|(_, event)| event).collect::<Vec<_>>().join(" ")
    }

    /// Lets the pod of a Job that keeps running succeed.
    pub(super) fn finish(&self, job: &str) {
        let pods = || {
            self.kubectl(&format!("get pods -n $NAME -l job-name={job} --field-selector status.phase=Running -o name"))
        };
        eventually(|| !pods().is_empty());
        let patch = r#"--subresource status --type merge -p '{"status": {"phase": "Succeeded"}}'"#;
        self.kubectl(&format!("patch {} -n $NAME {patch}", pods().trim()));
    }

    /// Starts a command, and sends it `signal` once `what` exists.
    pub(super) fn stop_at(&self, line: &str, what: &str, signal: Signal) {
        let path = format!("{}:{}", self.path("bin").display(), env::var("PATH").unwrap());
        let mut run = self.command(line).env("PATH", path).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually(|| self.live(what).is_some());
        kill_process(Pid::from_child(&run), signal).unwrap();
        assert!(!run.wait().unwrap().success());
    }
}

#[test]
fn hooks_are_chosen_by_the_event_and_run_as_under_helm() {
    let templates = [
        SIZE.into(),
        job("migrate", "post-install,pre-upgrade", ""),
        job("b", "pre-install", ""),
        job("a", "pre-install", ""),
        job("twice", "pre-upgrade,post-upgrade", SPENT),
        hook(&config_map("script", "{}"), "pre-install,post-install", &format!(", helm.sh/hook-weight: '-1'{SPENT}")),
    ];
    let templates = refs(&templates);
    let ours = Release::new(&templates);
    let install = ours.history(|| drop(ours.converge("")));
    let upgrade = ours.history(|| drop(ours.converge("--set size=large")));
    assert_eq!(install, "+script +a +b -script +size +script +migrate -script");
    assert_eq!(upgrade, "-migrate +migrate +twice -twice +twice -twice");
    with_each_helm(&templates, |control| {
        assert_eq!(control.history(|| control.helm("install app ./chart")), install);
        assert_eq!(control.history(|| control.helm("upgrade app ./chart --set size=large")), upgrade);
    });
}

#[test]
fn a_plan_shows_a_hook_where_it_runs() {
    let release = Release::new(&[SIZE, &job("migrate", "post-install,pre-upgrade", "")]);
    assert_snapshot!(release.said("plan --out install.plan", 0), @r#"
    Component app:
    + create  ConfigMap $NAME/size
    + create  Job $NAME/migrate
        image: "job:1"
        note: post-install hook

    Plan: 2 to create.
    "#);
    release.keelson("apply install.plan --yes").success();
    assert_snapshot!(release.said("plan --set size=large", 0), @r#"
    Since the last apply:
      input size: "small" -> "large"

    Component app:
    ! replace Job $NAME/migrate
        note: pre-upgrade hook
        note: the last run's object is deleted first
    ~ update  ConfigMap $NAME/size
        data.size: "small" -> "large"

    Plan: 1 to update, 1 to replace.
    "#);
}

fn hooks_of_a_take_over() -> [String; 4] {
    let script = hook(&config_map("script", "{size: '{{ .Values.size }}'}"), "pre-install,pre-upgrade", "");
    [SIZE.into(), script, job("setup", "pre-install", ""), job("migrate", "pre-install,pre-upgrade", "")]
}

#[test]
fn a_take_over_runs_no_hook_and_the_next_upgrade_needs_no_consent() {
    with_each_helm(&refs(&hooks_of_a_take_over()), |release| {
        release.helm("install app ./chart");
        release.keelson("plan --adopt --out adopt.plan").success();
        assert_eq!(release.history(|| drop(release.keelson("apply adopt.plan --yes").success())), "");
        release.assert_converged("");
        assert_eq!(release.history(|| drop(release.converge("--set size=large"))), "-migrate +migrate");
        assert_eq!(release.data("cm/script", "size"), "large");
    });
}

#[test]
fn a_take_over_that_changes_something_runs_the_upgrade_hooks_alone() {
    let release = Release::new(&refs(&hooks_of_a_take_over()));
    release.helm("install app ./chart");
    assert_eq!(release.history(|| drop(release.converge("--adopt --set size=large"))), "-migrate +migrate");
}

#[test]
fn a_state_that_is_not_found_runs_no_hook_again() {
    let release = Release::new(&refs(&hooks_of_a_take_over()));
    release.converge("");
    fs::remove_file(release.path(release.state_file())).unwrap();
    assert_eq!(release.history(|| drop(release.converge("--adopt"))), "");
}

#[test]
fn adopting_plain_manifests_runs_no_hook() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl_on("create", &[&config_map("app", "{k: v}")]);
    sandbox.declare(&[
        &config_map("app", "{k: v}"),
        &job("a", "pre-install", ""),
        &job("b", "pre-install,pre-upgrade", ""),
    ]);
    assert!(sandbox.stack("apply --yes --adopt").success().progress("created").is_empty());
    sandbox.assert_converged();
}

#[test]
fn a_hook_that_was_running_when_the_apply_stopped_is_awaited() {
    for signal in [Signal::INT, Signal::KILL] {
        let slow = hook(&simulated_job("slow", "keep-running", ""), "pre-install", "");
        let script = hook(&config_map("script", "{}"), "pre-install", SPENT);
        let release = Release::new(&[SIZE, &job("first", "pre-install", ""), &script, &slow]);
        release.stop_at("apply --yes", "job/slow", signal);
        let uid = release.uid_of("job/slow");
        assert!(release.said("plan", 0).contains("an earlier apply started it, and it is awaited"));
        // A timeout leaves it running too.
        release.keelson("apply --yes --timeout 1s").code(1);
        release.finish("slow");
        assert_eq!(release.history(|| drop(release.converge(""))), "-script +size");
        assert_eq!(release.uid_of("job/slow"), uid);
    }
}

#[test]
fn a_delete_policy_holds_across_a_failed_apply() {
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: grant},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}";
    let binding = hook(binding, "pre-install,pre-upgrade", ", helm.sh/hook-delete-policy: hook-succeeded");
    let failing = job_that_fails_on_demand();
    for failing in [hook(&failing, "pre-install", ""), hook(&failing, "post-install", ""), failing.clone()] {
        let release = Release::new(&[SIZE, &binding, &failing]);
        release.keelson("apply --yes --set size=fail").code(1);
        assert!(release.live("rolebinding/grant").is_none());
        release.keelson("apply --yes --set size=succeed").success();
        assert!(release.live("rolebinding/grant").is_none());
    }
}

#[test]
fn a_post_hook_waits_for_workloads_but_for_no_address_and_under_no_wait_for_nothing() {
    let balancer =
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}";
    let ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
  spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}";
    let after = job("after", "post-install", "");
    let release = Release::new(&[balancer, ingress, &deployment("web", "web:1"), &after]);
    assert!(release.converge("--timeout 60s").progress("created").contains(&"Job after".into()));

    let release = Release::new(&[&deployment("web", "broken:1"), &after]);
    release.keelson("apply --yes --timeout 1s").code(1);
    assert!(release.live("job/after").is_none());
    release.keelson("apply --yes --no-wait --timeout 60s").success();
    assert_eq!(release.field("job/after", "/status/succeeded"), 1);
}

#[test]
fn neither_a_random_name_nor_a_changed_install_hook_is_a_change() {
    let setup = job("setup", "pre-install", "");
    let release =
        Release::new(&[SIZE, &setup, &job("'check-{{ randAlpha 6 | lower }}'", "post-install,post-upgrade", "")]);
    release.converge("");
    release.template(1, &setup.replace("job:1", "job:2"));
    release.assert_converged("");
    let created = release.converge("--set size=large").progress("created");
    assert!(matches!(&created[..], [only] if only.starts_with("Job check-")), "{created:?}");
}

#[test]
fn what_an_install_hook_made_survives_an_upgrade_that_does_not_render_it() {
    let secret = format!("{{{{ if .Release.IsInstall }}}}{}{{{{ end }}}}", hook(RANDOM_PASSWORD, "pre-install", ""));
    let release = Release::new(&[SIZE, &secret]);
    release.converge("");
    let password = release.password();
    release.converge("--set size=large");
    assert_eq!(release.password(), password);
}

#[test]
fn one_name_may_be_that_of_a_hook_and_of_an_ordinary_object() {
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}";
    let setup = job("setup", "pre-install", "").replace("containers:", "serviceAccountName: app, containers:");
    let script = config_map("script", "{}");
    let (before, after) = (hook(&script, "pre-install", SPENT), hook(&script, "post-install", SPENT));
    let release = Release::new(&[&hook(account, "pre-install", SPENT), account, &setup, SIZE, &before, &after]);
    assert_eq!(release.history(|| drop(release.converge(""))), "+script +setup -script +size +script -script");
    assert_eq!(release.field("sa/app", "/metadata/annotations"), Value::Null);
}

#[test]
fn a_hook_runs_again_for_a_new_sensitive_value_even_if_its_object_is_gone() {
    for policy in ["", SPENT] {
        let env = "name: main, env: [{name: P, value: '{{ .Values.pw }}'}],";
        let release =
            Release::new(&[SIZE, &job("migrate", "pre-install,pre-upgrade", policy).replace("name: main,", env)]);
        release.stack_file(
            "\ninputs: {pw: {sensitive: true}}\ncomponents: {app: {sources: [{helm: {chart: ./chart, values: {pw: '${ inputs.pw }'}}}]}}",
        );
        release.converge("--set pw=first-canary");
        let rotated = release.converge("--set pw=second-canary");
        assert!(rotated.stdout.contains("note: pre-upgrade hook"), "{rotated}");
        assert!(!format!("{rotated}{}", release.read(release.state_file())).contains("canary"));
    }
}
