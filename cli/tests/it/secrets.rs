//! No way out of keelson carries a Secret's value. Every value here holds the word `canary`.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::*;

fn secret(name: &str, content: &str) -> String {
    format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, {content}}}")
}

fn db(values: &str) -> String {
    secret("db", &format!("stringData: {values}"))
}

#[track_caller]
fn assert_no_canary(place: &str, text: &str) {
    // In base64 at each of the three offsets, and as Go prints bytes.
    for spelling in ["canary", "Y2FuYXJ5", "NhbmFye", "jYW5hcn", "99 97 110 97 114 121"] {
        assert!(!text.contains(spelling), "{place} has {spelling}:\n{text}");
    }
}

fn assert_no_canary_in_files(folder: &Path) {
    for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
        match path.is_dir() {
            true => assert_no_canary_in_files(&path),
            false => assert_no_canary(&path.display().to_string(), &fs::read_to_string(&path).unwrap()),
        }
    }
}

/// Runs a command on the stack, and searches what it prints, the state and the state's backup.
#[track_caller]
fn quietly(sandbox: &Sandbox, line: &str) -> Output {
    let output = sandbox.stack(line);
    assert_no_canary(line, &output.to_string());
    assert_no_canary_in_files(&sandbox.path(".keelson"));
    output
}

/// Every command that only looks.
#[track_caller]
fn look(sandbox: &Sandbox, flags: &str) {
    let plans = ["plan --verbose", "plan --verbose --full -o json", "plan --verbose --read-only"];
    let lines = plans.map(|plan| format!("{plan} {flags}"));
    for line in lines.iter().map(String::as_str).chain(["drift", "drift -o json", "export", "validate"]) {
        let output = quietly(sandbox, line);
        assert!(!output.stderr.contains("Usage:"), "{output}");
    }
}

/// Says all that it can about the old and the new Secret.
fn gossip(request: &Value) -> String {
    let objects = [&request["oldObject"], &request["object"]];
    let values = objects.iter().filter_map(|object| object["data"].as_object()).flat_map(|data| data.values());
    let spellings = values.map(|value| {
        let bytes = BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
        let numbers: Vec<_> = bytes.iter().map(u8::to_string).collect();
        format!("{value} {:?} [{}]", String::from_utf8_lossy(&bytes), numbers.join(" "))
    });
    format!("saw {}", spellings.collect::<Vec<_>>().join(", "))
}

fn install(sandbox: &Sandbox, webhook: &Webhook) {
    sandbox.kubectl_on("create", &[&webhook.configuration("Validating", "secrets")]);
    webhook.await_in_force(sandbox, &secret("probe", "data: {}"));
}

#[test]
fn a_secret_goes_through_its_whole_life_unseen_while_the_plan_names_its_keys() {
    let sandbox = Sandbox::in_namespace();
    let listed = format!("{{apiVersion: v1, kind: List, items: [{}]}}", secret("listed", "data: {k: Y2FuYXJ5}"));
    sandbox.declare(&[&db("{same: canary-same, changed: canary-old, dropped: canary-dropped}"), &listed]);
    look(&sandbox, "");
    quietly(&sandbox, "apply --yes --verbose").success();

    sandbox.kubectl(r#"patch secret/db -n $NAME -p '{"stringData": {"extra": "canary-by-hand"}}'"#);
    sandbox.declare(&[&db(r#"{same: canary-same, changed: "canary-new\nand canary", added: canary-added}"#)]);
    look(&sandbox, "");
    look(&sandbox, "--prune-fields");
    assert_snapshot!(quietly(&sandbox, "plan --prune-fields"), @r"
    exit code: 0
    --- stdout
    - delete  Secret $NAME/listed
    ~ update  Secret $NAME/db
        data.added: (absent) -> (sensitive)
        data.changed: (sensitive) -> (sensitive)
        data.dropped: (sensitive) -> (absent)
        data.extra: (sensitive) -> (absent)  (set by kubectl-patch)

    Plan: 1 to update, 1 to delete.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");
    quietly(&sandbox, "apply --yes --verbose --prune-fields -o json").success();
    sandbox.assert_converged();
    assert!(sandbox.stack("export --show-secrets").success().stdout.contains(&BASE64_STANDARD.encode("canary-added")));
    quietly(&sandbox, "destroy --yes --verbose").success();
}

#[test]
fn adoption_shows_neither_a_strangers_values_nor_kubectls_copy_of_them() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl_on("apply", &[&db("{password: canary-theirs, other: canary-other}")]);
    assert!(sandbox.live("secret/db").unwrap()["metadata"]["annotations"].to_string().contains("canary-theirs"));
    sandbox.declare(&[&db("{password: canary-ours}")]);
    for flags in ["", "--adopt", "--adopt --prune-fields"] {
        look(&sandbox, flags);
    }
    quietly(&sandbox, "apply --yes --verbose --adopt").success();
    assert_no_canary("the metadata", &sandbox.live("secret/db").unwrap()["metadata"].to_string());

    sandbox.kubectl_on("apply", &[&db("{password: canary-theirs-again}")]);
    look(&sandbox, "");
    quietly(&sandbox, "apply --yes --verbose").success();
    look(&sandbox, "--prune-fields");
}

#[test]
fn a_malformed_secret_is_refused_without_being_quoted() {
    let sandbox = Sandbox::in_namespace();
    for content in [
        "stringData: [canary]",
        "stringData: {p: {x: canary}}",
        "stringData: {p: [canary]}",
        "stringData: canary",
        "data: canary",
        "data: {p: canary!}",
        "stringData: {p:canary}",
        "stringData: {p: canary-1, p: canary-2}",
        "stringData: {p: *canary}",
        "stringData: {p: !canary }",
        "stringData: {p: !!int canary}",
        "stringData: {p: 'canary}",
        "stringdata: {p: canary}",
        "spec: {data: {p: canary}}",
        "password: canary",
        "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: canary}",
        "type: kubernetes.io/tls, stringData: {tls.key: canary}",
    ] {
        sandbox.declare(&[&secret("db", content)]);
        quietly(&sandbox, "apply --yes --verbose").code(1);
        for line in ["plan --verbose --read-only -o json", "export", "validate"] {
            quietly(&sandbox, line);
        }
    }
    sandbox.declare(&[&db("{pin: 987654}")]);
    assert_snapshot!(sandbox.stack("plan"), @r"
    exit code: 1
    --- stderr
    error: app.yaml:2: Secret db: `stringData.pin` must be a string, not a number
      help: quote the value
    ");
}

#[test]
fn values_that_are_indented_into_the_metadata_stay_hidden() {
    let sandbox = Sandbox::in_namespace();
    sandbox.declare(&[&secret("db, stringData: {p: canary}", "type: Opaque")]);
    look(&sandbox, "");
    quietly(&sandbox, "apply --yes").code(1);
}

#[test]
fn an_immutable_secret_is_replaced_unseen() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&secret("db", "immutable: true, stringData: {password: canary-old}")]);
    sandbox.declare(&[&secret("db", "immutable: true, stringData: {password: canary-new}")]);
    look(&sandbox, "");
    assert_snapshot!(quietly(&sandbox, "plan --allow-replace"), @r"
    exit code: 0
    --- stdout
    ! replace Secret $NAME/db
        data.password: (sensitive) -> (sensitive)  (forces replacement)

    Plan: 1 to replace.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");
    quietly(&sandbox, "apply --yes --verbose --allow-replace").success();
    sandbox.assert_converged();
}

#[test]
fn an_immutable_object_with_empty_data_is_not_replaced_for_ever() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&secret("db", "immutable: true, data: {}"), &config_map("a", "{}, immutable: true")]);
    sandbox.assert_converged();
}

#[test]
fn a_webhooks_warnings_and_denials_lose_the_values_that_they_quote() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&db("{password: canary-old}")]);
    sandbox.kubectl(r#"patch secret/db -n $NAME -p '{"stringData": {"extra": "canary-by-hand"}}'"#);
    let webhook = Webhook::up(|request| match request["object"]["metadata"]["labels"]["deny"].as_str() {
        Some("always") => Admission::Deny(gossip(request)),
        Some("writes") if request["dryRun"] != true => Admission::Deny(gossip(request)),
        _ if request["operation"] == "DELETE" => Admission::Deny(gossip(request)),
        _ => Admission::Warn(format!("dry run {}: {}", request["dryRun"], gossip(request))),
    });
    install(&sandbox, &webhook);

    for (deny, code) in [("always", 1), ("writes", 1), ("never", 0)] {
        let labelled =
            |name| secret(&format!("{name}, labels: {{deny: {deny}}}"), r#"stringData: {password: 'canary "<new>"'}"#);
        sandbox.declare(&[&labelled("db"), &labelled("new")]);
        look(&sandbox, "");
        for line in ["apply --yes -o json", "apply --yes"].into_iter().take(1 + code as usize) {
            let output = quietly(&sandbox, line).code(code).to_string();
            assert!(output.contains("saw ") && output.contains("(sensitive)"), "{output}");
        }
    }
    // The values of a Secret that has left the files are known from the cluster alone.
    sandbox.declare(&[&config_map("rest", "{}")]);
    for line in ["apply --yes", "destroy --yes -o json"] {
        let output = quietly(&sandbox, line).code(1).to_string();
        assert!(output.contains("saw ") && output.contains("(sensitive)"), "{output}");
    }
}

#[test]
fn a_policys_message_loses_the_values_that_it_quotes() {
    if TestCluster::shared().lacks_admission_policies() {
        return;
    }
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl_on("apply", &[&db("{password: canary-first}")]);
    // Now the first value lives on in kubectl's annotation alone.
    sandbox.kubectl(r#"patch secret/db -n $NAME -p '{"stringData": {"password": "canary-second"}}'"#);
    let policy = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NAME},
      spec: {matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAME}},
          resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [secrets]}]},
        validations: [{expression: 'false', messageExpression: \"'was ' + oldObject.data.password + ', is ' + object.data.password
          + ', began as ' + oldObject.metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'].find('canary-[a-z]+')\"}]}}";
    let binding =
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NAME},
      spec: {policyName: $NAME, validationActions: [Warn]}}";
    sandbox.kubectl_on("create", &[policy, binding]);
    eventually(|| sandbox.try_kubectl("label secret/db a=b -n $NAME --dry-run=server").stderr.contains("began as"));
    sandbox.declare(&[&db("{password: canary-third}")]);
    assert_snapshot!(quietly(&sandbox, "plan --adopt"), @r#"
    exit code: 0
    --- stdout
    > adopt   Secret $NAME/db
        data.password: (sensitive) -> (sensitive)
        metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]: (sensitive) -> (absent)
        metadata.labels["keelson/stack"]: (absent) -> "$NAME"
        note: taken over from kubectl-client-side-apply

    Plan: 1 to adopt.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    warning: Secret $NAME/db: Validation failed for ValidatingAdmissionPolicy '$NAME' with binding '$NAME': was (sensitive), is (sensitive), began as (sensitive)
    "#);
}

#[test]
fn short_values_are_hidden_where_they_are_quoted_and_garble_nothing_else() {
    let sandbox = Sandbox::in_namespace();
    let webhook = Webhook::up(|request| Admission::Deny(format!("rule 1.2 of 10.0.0.1 {}", gossip(request))));
    install(&sandbox, &webhook);
    let service = "{apiVersion: v1, kind: Service, metadata: {name: postgres},
      spec: {ports: [{port: 70000, targetPort: 80}], publishNotReadyAddresses: true}}";
    sandbox.declare(&[&db("{a: '1', b: 'true', c: db, user: postgres}"), service]);
    assert_snapshot!(sandbox.stack("plan"), @r#"
    exit code: 1
    --- stdout
    Plan: 2 in error.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: app.yaml:2: Secret $NAME/db: admission webhook "hook.$NAME.test" denied the request: rule 1.2 of 10.0.0.1 saw "(sensitive)" "(sensitive)" (sensitive), "(sensitive)" "(sensitive)" (sensitive), "(sensitive)" "(sensitive)" (sensitive), "(sensitive)" "(sensitive)" (sensitive)
    error: app.yaml:4: Service $NAME/postgres: Service "postgres" is invalid: spec.ports[0].port: Invalid value: 70000: must be between 1 and 65535, inclusive
    "#);
}

#[test]
fn drift_on_a_secret_is_in_sync_modified_or_unknown() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&db("{password: canary-old}")]);
    let status = |output: Output| {
        assert_no_canary("drift", &output.to_string());
        (output.code, output.json()["drift"][0]["status"].clone())
    };
    let with_files = || status(sandbox.stack("drift -o json"));
    let without_files = || status(sandbox.keelson("drift --stack $NAME -o json"));
    assert_eq!([with_files(), without_files()], [(0, Value::Null), (0, Value::Null)]);

    sandbox.kubectl("annotate secret/db seen=yes --field-manager scanner -n $NAME");
    assert_eq!([with_files(), without_files()], [(0, Value::Null), (1, json!("unknown"))]);

    sandbox.declare(&[&db("{password: canary-not-applied}")]);
    assert_eq!(with_files(), (0, Value::Null));

    sandbox.kubectl(r#"patch secret/db -n $NAME -p '{"stringData": {"password": "canary-by-hand"}}'"#);
    assert_eq!([with_files(), without_files()], [(2, json!("modified")), (1, json!("unknown"))]);
    let text = quietly(&sandbox, "drift").code(2).stdout;
    assert!(text.contains("data.password: expected (sensitive), actual (sensitive)  (by kubectl-patch"), "{text}");

    sandbox.kubectl(r#"patch secret/db -n $NAME -p '{"data": null}'"#);
    assert_eq!([with_files(), without_files()], [(2, json!("modified")), (2, json!("modified"))]);
}

#[test]
fn keelsons_own_words_do_not_give_a_secret_away_by_masking_it() {
    let sandbox = Sandbox::in_namespace();
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NAME-new}}";
    sandbox.declare(&[namespace, &db("{word: Namespace}"), &config_map("later, namespace: $NAME-new", "{}")]);
    assert_snapshot!(sandbox.shown("plan", 0), @r"
    + create  Namespace $NAME-new
    + create  Secret $NAME/db
    + create  ConfigMap $NAME-new/later  (deferred)

    1 deferred: waits for Namespace $NAME-new
    Plan: 3 to create, 1 deferred.
    ");
}
