//! Markdown, JUnit, annotations and `show`, and hostile text in every format.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

const HOSTILE: &str =
    "````\n</details> @team ]]> & \"\n  ::error::a\n##[error]b ##vso[c]\n\u{1b}[2J\u{9b}\u{202e}\u{ffff}\n";

#[track_caller]
fn assert_inert(output: &Output) {
    let text = format!("{}{}", output.stdout, output.stderr);
    for steering in ["##[", "##vso[", "\u{1b}", "\u{9b}", "\u{202e}", "\u{ffff}"] {
        assert!(!text.contains(steering), "{steering:?} in {text}");
    }
    assert!(!text.lines().any(|line| line.trim_start().starts_with("::")), "{text}");
}

#[test]
fn a_comment_has_counts_then_dangers_then_folded_diffs() {
    let sandbox = Sandbox::in_namespace();
    let frozen = |value: &str| config_map("frozen", &format!("{{a: {value}}}, immutable: true"));
    sandbox.apply(&[&config_map("old", "{}"), &config_map("app", "{a: one}"), &frozen("one")]);
    sandbox.declare(&[&config_map("app", "{a: two}"), &frozen("two")]);
    let annotations = sandbox.stack("plan -o github").code(1);
    assert_snapshot!(annotations.normalize(&annotations.stdout), @r#"
    ::notice title=$NAME on keelson-local::Plan: 1 to update, 1 to replace, 1 to delete, 1 blocked.
    ::error title=keelson::1 change blocked%0Ahint: to keep an object, undo the change that forces its replacement%0Ahint: if that is what you want, pass --allow-replace=ConfigMap/$NAME/frozen
    ::error file=app.yaml,line=4,title=replace ConfigMap $NAME/frozen::! replace ConfigMap $NAME/frozen%0A    data.a: "one" -> "two"  (forces replacement)%0A    blocked until --allow-replace: data.a cannot be changed in place
    ::warning title=delete ConfigMap $NAME/old::- delete  ConfigMap $NAME/old
    ::notice file=app.yaml,line=2,title=update ConfigMap $NAME/app::~ update  ConfigMap $NAME/app%0A    data.a: "one" -> "two"
    "#);
    sandbox.stack("plan --allow-replace --out saved.plan").success();
    for flags in ["", "--verbose", "-o json --verbose", "-o markdown --diagram", "-o github"] {
        let planned = sandbox.stack(&format!("plan --allow-replace {flags}")).success().stdout;
        assert_eq!(sandbox.keelson(&format!("show saved.plan {flags}")).success().stdout, planned);
    }
    assert_snapshot!(sandbox.stack("plan -o markdown"), @r#"
    exit code: 1
    --- stdout
    ### Stack <code>$NAME</code> on <code>keelson-local</code>

    **Plan: 1 to update, 1 to replace, 1 to delete, 1 blocked.**

    #### Destructive

    ```diff
    ! replace ConfigMap $NAME/frozen
    - delete  ConfigMap $NAME/old
    ```

    #### Blocked

    ```diff
    ! replace ConfigMap $NAME/frozen
        blocked until --allow-replace: data.a cannot be changed in place
    ```

    <details><summary>3 changes</summary>

    ```diff
    ! replace ConfigMap $NAME/frozen
        data.a: "one" -> "two"  (forces replacement)
        blocked until --allow-replace: data.a cannot be changed in place
    - delete  ConfigMap $NAME/old
    ~ update  ConfigMap $NAME/app
        data.a: "one" -> "two"
    ```

    </details>
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: 1 change blocked
    hint: to keep an object, undo the change that forces its replacement
    hint: if that is what you want, pass --allow-replace=ConfigMap/$NAME/frozen
    "#);
    let destroyed = sandbox.stack("destroy --yes -o markdown").success();
    assert_snapshot!(destroyed.normalize(&destroyed.stdout), @r"
    ### Stack <code>$NAME</code> on <code>keelson-local</code>

    **Plan: 3 to delete.**

    #### Destructive

    ```diff
    - delete  ConfigMap $NAME/app
    - delete  ConfigMap $NAME/frozen
    - delete  ConfigMap $NAME/old
    ```

    <details><summary>3 changes</summary>

    ```diff
    - delete  ConfigMap $NAME/app
    - delete  ConfigMap $NAME/frozen
    - delete  ConfigMap $NAME/old
    ```

    </details>

    #### Result

    ```diff
    Done: 3 deleted.
    ```
    ");
}

#[test]
fn the_diagram_shows_what_waits_for_what() {
    let sandbox = Sandbox::new();
    sandbox.declare(&[NAMESPACE, WIDGET_CRD, &widget("w", "{}")]);
    assert_snapshot!(sandbox.stack("plan -o markdown --diagram"), @r#"
    exit code: 0
    --- stdout
    ### Stack <code>$NAME</code> on <code>keelson-local</code>

    **Plan: 3 to create, 1 deferred.**

    ```mermaid
    flowchart RL
      n0["create Namespace $NAME"]
      n1["create CustomResourceDefinition widgets.$NAME.test"]
      n2["create Widget $NAME/w"]
      n2 --> n0
      n2 --> n1
    ```

    <details><summary>3 changes</summary>

    ```diff
    + create  Namespace $NAME
    + create  Widget $NAME/w  (deferred)
    + create  CustomResourceDefinition widgets.$NAME.test
    ```

    </details>

    <details><summary>Notes</summary>

    ```diff
    1 deferred: waits for CustomResourceDefinition widgets.$NAME.test
    ```

    </details>
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    "#);
    assert_snapshot!(sandbox.stack("plan --diagram"), @r"
    exit code: 1
    --- stderr
    error: only Markdown output can hold a diagram
    hint: pass -o markdown
    ");
}

#[test]
fn a_long_comment_is_cut_outside_its_fences_and_keeps_the_deletions() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("old", "{}"), &config_map("app", "{}")]);
    let data = json!({"long": "`".repeat(70_000), "many": "a line with an é in it\n".repeat(5000)});
    sandbox.declare(&[&config_map("app", &data.to_string())]);
    for line in ["plan", "apply --yes"] {
        let comment = sandbox.stack(&format!("{line} -o markdown --verbose")).success().stdout;
        assert!((60_000..=65_536).contains(&comment.len()), "{}", comment.len());
        assert!(comment.contains("```\n\n</details>\n\n**Cut to fit a comment: "));
        assert!(comment.contains(&sandbox.expand("- delete  ConfigMap $NAME/old")));
        assert_eq!(comment.contains("Done: 1 updated, 1 deleted."), line != "plan");
    }
}

#[test]
fn hostile_values_stay_text_in_every_format() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("app", "{a: calm}"), &config_map("quiet", "{}")]);
    let escaped: String = HOSTILE.chars().map(|c| format!("\\u{:04x}", u32::from(c))).collect();
    let hostile = config_map("app", &format!("{{a: \"{escaped}\"}}"));
    sandbox.declare(&[&hostile, &config_map("quiet", "{}")]);
    for format in ["text", "json", "markdown"] {
        assert_inert(&sandbox.stack(&format!("plan --verbose -o {format}")).success());
    }
    let annotations = sandbox.stack("plan -o github").success();
    assert_snapshot!(annotations.normalize(&annotations.stdout), @r#"
    ::notice title=$NAME on keelson-local::Plan: 1 to update, 1 unchanged.
    ::notice file=app.yaml,line=2,title=update ConfigMap $NAME/app::~ update  ConfigMap $NAME/app%0A    data.a:%0A      - calm%0A      + ````%0A      + </details> @team ]]> & "%0A      +   ::error::a%0A      + ##\u{5b}error]b ##vso\u{5b}c]%0A      + \u{1b}[2J\u{9b}\u{202e}\u{ffff}
    "#);
    assert_eq!(sandbox.stack("plan -o json").json()["changes"][0]["fields"][0]["after"], HOSTILE);

    sandbox.stack("apply --yes").success();
    sandbox.kubectl_on(
        "apply --server-side --force-conflicts --field-manager '<b>##[x]'",
        &[&config_map("app", "{a: calm}")],
    );
    let drift = |format: &str| {
        let output = sandbox.stack(&format!("drift -o {format}")).code(2);
        assert_inert(&output);
        output
    };
    drift("text");
    let annotations = sandbox.stack("drift -o github").code(2).stdout;
    let starts: Vec<_> = annotations.lines().map(|line| line.split_once("title=").unwrap().0).collect();
    assert_eq!(starts, ["::notice ", "::error file=app.yaml,line=2,"]);
    let field = &drift("json").json()["drift"][0]["fields"][0];
    assert_eq!(field["expected"], HOSTILE);
    let shown = |output: Output| output.normalize(&output.stdout).replace(field["time"].as_str().unwrap(), "$WHEN");
    assert_snapshot!(shown(drift("markdown")), @r#"
    ### Drift check of <code>$NAME</code> on <code>keelson-local</code>

    **Drift: 1 modified, 1 object in sync.**

    `````diff
    ~ modified ConfigMap $NAME/app
        data.a: - expected, + actual  (by <b>##\u{5b}x] at $WHEN)
          - ````
          - </details> @team ]]> & "
          -   ::error::a
          - ##\u{5b}error]b ##vso\u{5b}c]
          - \u{1b}[2J\u{9b}\u{202e}\u{ffff}
          + calm
    `````
    "#);
    assert_snapshot!(shown(drift("junit")), @r#"
    <?xml version="1.0" encoding="UTF-8"?>
    <testsuites tests="2" failures="1" errors="0">
      <testsuite name="$NAME" tests="2" failures="1" errors="0">
        <testcase classname="$NAME" name="ConfigMap $NAME/app">
          <failure message="modified">~ modified ConfigMap $NAME/app
        data.a: - expected, + actual  (by &lt;b&gt;##\u{5b}x] at $WHEN)
          - ````
          - &lt;/details&gt; @team ]]&gt; &amp; &quot;
          -   ::error::a
          - ##\u{5b}error]b ##vso\u{5b}c]
          - \u{1b}[2J\u{9b}\u{202e}\u{ffff}
          + calm</failure>
        </testcase>
        <testcase classname="$NAME" name="ConfigMap $NAME/quiet"/>
      </testsuite>
    </testsuites>
    "#);
}

#[test]
fn every_stored_plan_is_shown_without_a_cluster() {
    let sandbox = Sandbox::offline();
    let show = |name: &str, flags: &str| {
        sandbox.keelson(&format!("show '{}/../testdata/formats/{name}.json' {flags}", env!("CARGO_MANIFEST_DIR")))
    };
    assert_snapshot!(show("plan-v1", ""), @r#"
    exit code: 0
    --- stdout
    - delete  ConfigMap shop/old
    ~ update  Secret shop/db
        data.password: (sensitive) -> (sensitive)
    ~ update  Widget shop/small
        spec.size: 1 -> 2
    ~ update  Deployment shop/web
        spec.template.spec.containers[name=web].image: "web:1" -> "web:2"
    + create  ConfigMap shop/new

    Plan: 1 to create, 3 to update, 1 to delete.
    --- stderr
    Stack shop on keelson-local (https://127.0.0.1:$PORT)
    "#);
    for name in ["plan-v1", "plan-v1-charts", "plan-v1-policies", "plan-v2"] {
        assert_ne!(show(name, "-o json --detailed-exitcode").code(2).json()["changes"], json!([]));
        assert!(show(name, "-o markdown --diagram").success().stdout.contains("too old for a diagram"));
    }
    assert!(show("plan-v1-shown", "-o markdown --diagram").success().stdout.contains("n1 --> n0"));
    let project = show("project-plan-v1", "").success();
    assert!(project.stdout.contains("+ create  ConfigMap default/echo"), "{project}");
    assert!(project.stderr.contains("warning: keelson.yaml:6: the project's vars have no `domian`"), "{project}");
    assert!(show("state-v1", "").code(1).stderr.contains("it is no plan file"));
}

#[test]
fn an_error_in_a_file_is_annotated_at_its_line() {
    let sandbox = Sandbox::offline();
    sandbox.write("deploy/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\nreplicas: 2\n");
    assert_snapshot!(sandbox.keelson("validate -f deploy -o github").code(1).stdout, @r"::error file=deploy/a.yaml,line=3,title=keelson::deploy/a.yaml:3: this is not a manifest: it has neither `apiVersion` nor `kind`%0A  help: add them, or keep the file out of the input: move it, start its name with a dot, or name the manifests one by one");
    let comment = sandbox.keelson("plan -f deploy --stack a -o markdown").code(1).stdout;
    assert!(comment.starts_with("### <code>keelson plan</code> failed") && comment.contains("a.yaml:3: "), "{comment}");
}

#[test]
fn junit_has_no_room_for_caveats_so_they_go_to_stderr() {
    let sandbox = Sandbox::in_namespace();
    sandbox.declare(&[&config_map("a", "{}")]);
    let output = sandbox.stack("drift -o junit").code(2);
    assert!(output.stderr.contains("There is no state, so the cluster was compared with the files."), "{output}");
}
