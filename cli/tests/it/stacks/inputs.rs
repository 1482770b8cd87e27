use insta::assert_snapshot;
use serde_json::json;

use super::exported;
use crate::support::*;

const TYPED: &str = "
inputs:
  text: {default: plain}
  count: {type: int, default: 1}
  debug: {type: bool, default: false}
  zones: {type: list, default: []}
  labels: {type: map, default: {}}
  size: {type: enum, values: [small, large], default: small}
  note: {required: false}
components:
  app:
    resources:
      - {apiVersion: a.test/v1, kind: Echo, metadata: {name: echo}, spec: '${ inputs }'}";

#[test]
fn flags_are_parsed_by_the_type_of_their_input() {
    let sandbox = Sandbox::offline().with_stack(TYPED);
    let line = "export -o json --set text=007 --set count=-3 --set debug=True --set zones=a,b --set labels=k=v --set size=large";
    assert_eq!(
        exported(sandbox.keelson(line), "echo")["spec"],
        json!({"text": "007", "count": -3, "debug": true, "zones": ["a", "b"], "labels": {"k": "v"}, "size": "large", "note": null})
    );
}

#[test]
fn later_wins_from_default_over_environment_and_files_to_flag() {
    let sandbox = Sandbox::offline().with_stack(TYPED);
    sandbox.write("a.yaml", "inputs: {text: a}");
    sandbox.write("b.yaml", "inputs: {text: b}");
    assert_eq!(exported(sandbox.keelson("export -o json"), "echo")["spec"]["text"], "plain");
    for (flags, expected) in [
        ("", "environment"),
        ("--values a.yaml", "a"),
        ("--values a.yaml --values b.yaml", "b"),
        ("--set text=flag --values b.yaml", "flag"),
    ] {
        let output =
            sandbox.run(sandbox.command(&format!("export -o json {flags}")).env("KEELSON_INPUT_TEXT", "environment"));
        assert_eq!(exported(output, "echo")["spec"]["text"], expected);
    }
}

#[test]
fn a_misspelled_variable_or_annotation_is_warned_of_and_another_stacks_variable_is_not() {
    let sandbox =
        Sandbox::offline().with_stack(&TYPED.replace("name: echo", "name: echo, annotations: {keelson/kep: 'true'}"));
    let mut command = sandbox.command("validate");
    command.env("KEELSON_INPUT_CUONT", "2").env("KEELSON_INPUT_DB_PASSWORD", "hunter2");
    assert_snapshot!(sandbox.run(&mut command).success().stderr, @r"
    warning: KEELSON_INPUT_CUONT: it names no input of this stack, and has no effect
      help: did you mean KEELSON_INPUT_COUNT?
    warning: keelson.yaml:16: Echo echo: annotation keelson/kep is unknown, and has no effect
      help: did you mean `keep`?
    ");
}

#[test]
fn a_sensitive_value_that_is_empty_or_padded_is_warned_of() {
    let sandbox = Sandbox::offline().with_stack(&TYPED.replace("{required: false}", "{sensitive: true}"));
    for (content, oddity) in [
        ("hunter2\r\n", None),
        ("first\nsecond\n", None),
        ("", Some("is empty")),
        ("hunter2 \n", Some("starts or ends with white space")),
        ("hunter2\n\n", Some("starts or ends with white space")),
    ] {
        sandbox.write("note.txt", content);
        let warning = oddity.map(|it| format!("warning: note.txt: input `note` {it}, and is used as it is\n"));
        assert_eq!(sandbox.keelson("validate --set-file note=note.txt").success().stderr, warning.unwrap_or_default());
    }
}

#[test]
fn every_wrong_input_is_reported_in_one_run() {
    let sandbox = Sandbox::offline().with_stack(&TYPED.replace("{required: false}", "{}"));
    sandbox.write("v.yaml", "inputs:\n  text: 1.10\n  zones: a\n  lables: {}\noverrides:\n  ap: {disabled: true}");
    assert_snapshot!(sandbox.keelson("validate --values v.yaml --set count=many --set debug=1 --set size=huge --set cuont=1"), @r"
    exit code: 1
    --- stderr
    error: --set: input `count` must be a whole number
    error: --set: input `debug` must be true or false
    error: --set: input `size` cannot be `huge`; it takes small, large
    error: --set: there is no input `cuont`
      help: did you mean `count`?
    error: keelson.yaml:12: input `note` is required
       12 |   note: {}
      help: pass --set note=VALUE, or set KEELSON_INPUT_NOTE
    error: v.yaml:2: input `text` must be a string, not a fraction; put it in quotes
    error: v.yaml:3: input `zones` must be a list, not a string
    error: v.yaml:4: there is no input `lables`
      help: did you mean `labels`?
    error: v.yaml:6: there is no component `ap`
      help: did you mean `app`?
    ");
}

#[test]
fn a_value_cannot_add_structure_or_be_evaluated() {
    let sandbox = Sandbox::offline().with_stack(
        "
inputs: {text: {}}
let: {alias: '${ inputs.text }'}
components:
  app:
    resources:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {whole: '${ alias }', part: '<${ alias }>'}}
    patches:
      - merge: {data: {patched: '${ object.data.whole }'}}",
    );
    for text in ["a\n---\nkind: Secret", "x\", evil: \"y", "${ 1 + 1 }", "$${", "{a: b}", "null", "no", "*a", " # c"] {
        let yaml = sandbox.run(sandbox.command("export").env("KEELSON_INPUT_TEXT", text)).success().stdout;
        sandbox.write("out.yaml", &yaml);
        let reread = sandbox.keelson("export -o json -f out.yaml").success().json();
        assert_eq!(reread["items"].as_array().unwrap().len(), 1);
        assert_eq!(reread["items"][0]["data"], json!({"whole": text, "part": format!("<{text}>"), "patched": text}));
    }
}

#[test]
fn checks_refuse_warn_or_yield_to_an_input() {
    let sandbox = Sandbox::offline().with_stack(
        "
inputs:
  min: {type: int, default: 3}
  max: {type: int, default: 2}
  force: {type: bool, default: false}
checks:
  - {assert: inputs.min <= inputs.max, message: 'min is above ${ inputs.max }', overriddenBy: force}
  - {assert: inputs.max > 2, severity: warning}
components:
  app:
    resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]",
    );
    assert_snapshot!(sandbox.keelson("validate"), @r"
    exit code: 1
    --- stderr
    error: keelson.yaml:10: min is above 2
       10 |   - {assert: inputs.min <= inputs.max, message: 'min is above ${ inputs.max }', overriddenBy: force}
      help: to go on all the same, pass --set force=true
    ");
    assert_snapshot!(sandbox.keelson("validate --set force=true"), @r"
    exit code: 0
    --- stdout
    Valid: 1 object. Schemas are checked by the server, in a plan.
    --- stderr
    warning: keelson.yaml:10: min is above 2
    warning: keelson.yaml:11: this does not hold: inputs.max > 2
    ");
}
