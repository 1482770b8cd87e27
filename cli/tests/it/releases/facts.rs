//! `.Release`, `.Capabilities` and `lookup`.

use insta::assert_snapshot;

use super::*;

const COPY: &str = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {
  one: '{{ (lookup "v1" "ConfigMap" .Release.Namespace "theirs").data.a }}',
  listed: '{{ len (lookup "v1" "Secret" .Release.Namespace "").items }}',
  namespace: '{{ (lookup "v1" "Namespace" "" .Release.Namespace).metadata.name }}',
  absent: '{{ len (lookup "v1" "ConfigMap" .Release.Namespace "none") }}',
  unserved: '{{ len (lookup "none.test/v1" "Thing" "" "") }}'}}"#;

#[test]
fn release_facts_are_those_that_helm_gives() {
    for helm in ["helm3", "helm4"] {
        let [ours, control] = [(); 2].map(|()| Release::with(helm, &[SIZE, FACTS]));
        for size in ["small", "medium", "large"] {
            ours.converge(&format!("--set size={size}"));
            control.helm(&format!("upgrade --install app ./chart --set size={size}"));
            assert_eq!(ours.data("cm/facts", "facts"), control.data("cm/facts", "facts"));
        }
        assert_eq!(ours.data("cm/facts", "facts"), "install=false upgrade=true revision=3");
    }
}

#[test]
fn a_release_that_was_destroyed_is_installed_anew() {
    let release = Release::new(&[SIZE, FACTS]);
    for line in ["apply --yes", "apply --yes --set size=large", "destroy --yes", "apply --yes"] {
        release.keelson(line).success();
    }
    assert_eq!(release.data("cm/facts", "facts"), "install=true upgrade=false revision=1");
}

#[test]
fn an_install_that_failed_is_still_an_install_when_it_is_mended() {
    let job = hooks::job_that_fails_on_demand();
    let release = Release::new(&[SIZE, FACTS, &annotated(&job, "helm.sh/hook: post-install")]);
    release.keelson("apply --yes --set size=fail").code(1);
    release.keelson("apply --yes --set size=succeed").success();
    assert_eq!(release.data("cm/facts", "facts"), "install=true upgrade=false revision=1");
    release.template(0, &config_map("size", "{size: other}"));
    release.keelson("apply --yes --set size=succeed").success();
    assert_eq!(release.data("cm/facts", "facts"), "install=false upgrade=true revision=2");
}

#[test]
fn lookup_reads_the_cluster_for_a_user_who_can_only_read() {
    with_each_helm(&[COPY], |release| {
        release.kubectl_on("create", &[&config_map("theirs", "{a: one}"), &object("Secret", "s", "")]);
        release.converge("");
        let expected = r#"{"absent":"0","listed":"1","namespace":"$NAME","one":"one","unserved":"0"}"#;
        assert_eq!(release.field("cm/copy", "/data").to_string(), release.expand(expected));

        release.kubectl(r#"patch cm/theirs -n $NAME -p '{"data": {"a": "two"}}'"#);
        let plan = release.said(&format!("plan --read-only --kubeconfig {}", release.user(READ_ONLY)), 0);
        assert!(plan.contains(r#"data.one: "one" -> "two""#), "{plan}");
    });
}

#[test]
fn a_lookup_that_is_forbidden_is_an_error_and_not_an_absence() {
    let release = Release::new(&[KEPT_PASSWORD]);
    let user = release.user("[{apiGroups: [''], resources: [configmaps, namespaces], verbs: [get, list]}]");
    let refused = release.keelson(&format!("plan --read-only --kubeconfig {user}")).code(1);
    assert!(refused.stderr.contains(r#"secrets "login" is forbidden"#), "{refused}");
}

#[test]
fn a_helm_without_a_server_dry_run_looks_up_too_and_an_older_one_is_named() {
    let release = Release::new(&[KEPT_PASSWORD, SIZE, FACTS]);
    let pretend = |version| format!(r#"case "$*" in version*) echo {version}; exit;; *dry-run*) exit 1;; esac"#);
    release.put_helm("helm3", &pretend("v3.11.3+g3232"));
    release.converge("");
    let password = release.password();
    release.converge("--set size=large");
    assert_eq!(
        (release.password(), &*release.data("cm/facts", "facts")),
        (password, "install=false upgrade=true revision=2")
    );
    assert_eq!(release.kubectl("get secrets -n $NAME -o name"), "secret/login\n");

    release.put_helm("helm3", &pretend("v3.9.0+g7cee"));
    assert_snapshot!(release.keelson("validate"), @r"
    exit code: 1
    --- stderr
    error: keelson.yaml:7: the chart `./chart` cannot be rendered by Helm 3.9
      help: install Helm 3.11 or later
    ");
}

#[test]
fn capabilities_have_the_crds_that_the_plan_adds_and_no_api_that_is_gone() {
    let has = |api: &str| format!(r#"'{{{{ .Capabilities.APIVersions.Has "{api}" }}}}'"#);
    let apis = ["$NAME.test/v1/Widget", "$NAME.test/v1/Gadget", "$NAME.test/v1/Gizmo", "apps/v1", "policy/v1beta1"];
    let seen = config_map(
        "seen",
        &format!(
            "{{a: {}, b: {}, c: {}, d: {}, e: {}}}",
            has(apis[0]),
            has(apis[1]),
            has(apis[2]),
            has(apis[3]),
            has(apis[4])
        ),
    );
    let crd = |kind: &str| WIDGET_CRD.replace("Widget", kind).replace("widget", &kind.to_lowercase());
    let demand = r#"{{ if not (.Capabilities.APIVersions.Has "$NAME.test/v1/Widget") }}{{ fail "no CRD" }}{{ end }}"#;
    with_each_helm(&[&seen, &crd("Gadget"), demand, &widget("w", "{}")], |release| {
        release.write("chart/crds/widgets.yaml", WIDGET_CRD);
        release.write("gizmos.yaml", &crd("Gizmo"));
        release.write("keelson.yaml", &(release.read("keelson.yaml") + "  other: {sources: [{path: gizmos.yaml}]}"));
        release.converge("");
        let seen = ["a", "b", "c", "d", "e"].map(|key| release.data("cm/seen", key));
        assert_eq!(seen, ["true", "true", "true", "true", "false"]);
    });
}

#[test]
fn a_lookup_finds_the_secret_that_another_component_is_about_to_write() {
    let copy = r#"{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {
      password: '{{ required "no Secret" ((lookup "v1" "Secret" .Release.Namespace "db").data).password }}'}}"#;
    let release = Release::new(&[copy]);
    release.write("keelson.yaml", &(release.read("keelson.yaml") + "  db: {sources: [{path: db.yaml}]}"));
    for password in ["Zmlyc3Q=", "c2Vjb25k"] {
        release.write("db.yaml", &object("Secret", "db", &format!("data: {{password: {password}}}")));
        release.converge("");
        assert_eq!(release.password(), password);
    }
}

#[test]
fn a_field_that_only_the_install_has_is_left_to_others() {
    let policy = config_map("policy", "{ {{ if not .Release.IsUpgrade }}onFailure: Ignore,{{ end }} mode: strict}");
    with_each_helm(&[SIZE, &policy], |release| {
        release.keelson("apply --yes").success();
        assert_eq!(release.data("cm/policy", "onFailure"), "Ignore");
        release.kubectl(r#"patch cm/policy -n $NAME --field-manager controller -p '{"data": {"onFailure": "Fail"}}'"#);
        release.assert_converged("");
        release.converge("--set size=large");
        assert_eq!(release.data("cm/policy", "onFailure"), "Fail");
    });
}

#[test]
fn a_state_without_releases_keeps_its_empty_plan_until_something_changes() {
    let seen = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: seen}, data: {
      removed: '{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}', found: '{{ len (lookup "v1" "Namespace" "" "default") }}'}}"#;
    with_each_helm(&[KEPT_PASSWORD, RESTARTING, SIZE, FACTS, seen], |release| {
        // Keelson 0.1.0 applied what `helm template` printed.
        release.helm("template app ./chart --output-dir rendered");
        let stack = release.read("keelson.yaml");
        release.write("keelson.yaml", &format!("{}[{{path: rendered}}]}}", &stack[..stack.find("[{helm").unwrap()]));
        release.keelson("apply --yes").success();
        let password = release.password();

        release.write("keelson.yaml", &stack);
        release.keelson("plan --detailed-exitcode").success();
        release.converge("");
        assert_eq!(release.data("cm/seen", "removed"), "true");
        release.converge("--set size=large");
        assert_eq!(release.data("cm/facts", "facts"), "install=false upgrade=true revision=2");
        assert_eq!((release.password(), &*release.data("cm/seen", "removed")), (password, "false"));
    });
}
