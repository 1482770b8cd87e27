//! Consent that is given for one object covers no other.

use insta::assert_snapshot;

use crate::support::*;

fn three(entries: &str) -> [String; 3] {
    ["a", "b", "c"].map(|name| object("ConfigMap", name, entries))
}

/// The narrowest flag of each blocker.
fn lacking(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let plan = sandbox.stack(&format!("plan -o json {flags}")).json();
    let blockers = plan["changes"].as_array().unwrap().iter().filter_map(|it| it["blocked"].as_array()).flatten();
    blockers.map(|it| it["narrowFlag"].as_str().unwrap().replace(&sandbox.expand("ConfigMap/$NAME/"), "")).collect()
}

#[test]
fn a_name_or_an_annotation_allows_adopting_and_replacing_that_object_alone() {
    let sandbox = Sandbox::in_namespace();
    let [a, b, c] = three("immutable: true, data: {k: '1'}");
    sandbox.kubectl_on("create", &[&a, &b, &c]);
    sandbox.declare(&[&annotated(&a, "keelson/adopt: 'true'"), &b, &annotated(&c, "keelson/adopt: 'false'")]);
    assert_snapshot!(sandbox.shown("apply --yes --adopt=cm/b,ConfigMap/cc --allow-replace=ConfigMap/c", 1), @r#"
    > adopt   ConfigMap $NAME/a
        metadata.annotations["keelson/adopt"]: (absent) -> "true"
        metadata.labels["keelson/stack"]: (absent) -> "$NAME"
        note: taken over from kubectl-create
    > adopt   ConfigMap $NAME/b
        metadata.labels["keelson/stack"]: (absent) -> "$NAME"
        note: taken over from kubectl-create
    > adopt   ConfigMap $NAME/c
        metadata.annotations["keelson/adopt"]: (absent) -> "false"
        metadata.labels["keelson/stack"]: (absent) -> "$NAME"
        blocked until --adopt: it exists and belongs to kubectl-create

    Plan: 3 to adopt, 1 blocked.
    warning: adopting `ConfigMap/cc` is allowed, but the stack has no object `ConfigMap/cc`
      help: did you mean `ConfigMap/c`?
    error: 1 change blocked
    hint: if that is what you want, pass --adopt=ConfigMap/$NAME/c
    hint: nothing was written
    "#);
    assert_eq!(lacking(&sandbox, "--adopt=ConfigMap/elsewhere/b"), ["--adopt=b", "--adopt=c"]);
    assert!(lacking(&sandbox, "--adopt=ConfigMap/b --adopt").is_empty());
    assert!(sandbox.stack("plan --adopt=").code(1).stderr.contains("expected KIND, KIND/NAME"));
    sandbox.stack("plan --out p.json --adopt=ConfigMap/$NAME/b --adopt=configmaps/c").success();
    sandbox.keelson("apply p.json --yes").success();

    let [a, b, c] = three("immutable: true, data: {k: '2'}");
    sandbox.declare(&[&annotated(&a, "keelson/replace: 'true'"), &b, &c]);
    assert_eq!(lacking(&sandbox, "--allow-replace=ConfigMap/b --adopt"), ["--allow-replace=c"]);
    sandbox.converge("--allow-replace=ConfigMap/b,ConfigMap/c");
    assert_eq!(["a", "b", "c"].map(|name| sandbox.field(&format!("cm/{name}"), "/data/k")), ["2"; 3]);
}

#[test]
fn conflicts_are_forced_and_fields_pruned_only_in_the_objects_that_are_named() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&refs(&three("data: {k: ours}")));
    for name in ["a", "b"] {
        sandbox
            .kubectl(&format!(r#"patch cm {name} -n $NAME --field-manager robot -p '{{"data": {{"k": "theirs"}}}}'"#));
        sandbox.kubectl(&format!(r#"patch cm {name} -n $NAME -p '{{"data": {{"added": "by hand"}}}}'"#));
    }
    assert_eq!(lacking(&sandbox, "--force-conflicts=ConfigMap/a"), ["--force-conflicts=b"]);
    sandbox.stack("apply --yes --force-conflicts=ConfigMap --prune-fields=ConfigMap/a").success();
    assert_eq!(sandbox.field("cm/a", "/data"), serde_json::json!({"k": "ours"}));
    assert_eq!(sandbox.field("cm/b", "/data"), serde_json::json!({"k": "ours", "added": "by hand"}));
}

#[test]
fn the_ci_recipes_take_only_named_consent_from_a_pull_request() {
    let description = "Please merge.\r\nkeelson: --adopt=Deployment/shop/web\r\nkeelson: --adopt\r\nkeelson: --adopt=*\n\
        keelson: --waive=no-deletes\nkeelson: --adopt=a/b --yes\nkeelson: --allow-delete=pvc/data\n\
        keelson: --allow-delete --yes\nkeelson: --allow-replace=Job/a --allow-delete pv/b";
    let pages = concat!(include_str!("../../../docs/ci.md"), include_str!("../../../docs/ci-gitlab.md"));
    let recipes = pages.split("```yaml").skip(1);
    let scripts = recipes.map(|recipe| {
        let lines = recipe.lines().map(str::trim).filter(|it| it.starts_with("consent=") || it.starts_with("waivers="));
        lines.collect::<Vec<_>>().join("\n") + "\necho $consent $waivers"
    });
    let sandbox = Sandbox::offline();
    let flags = |script: String| {
        let mut shell = sandbox.command_for("/bin/sh".as_ref(), "");
        shell.args(["-c", &script]).env("PATH", "/usr/bin:/bin");
        for prefix in ["", "CI_MERGE_REQUEST_"] {
            shell
                .env(format!("{prefix}DESCRIPTION"), description)
                .env(format!("{prefix}LABELS"), "bug,waive:small-steps");
        }
        sandbox.run(&mut shell).success().stdout
    };
    let expected = "--adopt=Deployment/shop/web --allow-delete=pvc/data --allow-replace=Job/a --allow-delete pv/b \
        --waive=small-steps\n";
    assert_eq!(scripts.map(flags).collect::<Vec<_>>(), [expected; 2]);
}
