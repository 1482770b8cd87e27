use insta::assert_snapshot;
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use super::*;
use crate::manifest::limits::MAX_DEPTH;
use crate::manifest::{Diagnostic, FieldPath, Segment};

fn values(text: impl AsRef<[u8]>) -> Vec<Value> {
    let mut diagnostics = Diagnostics::default();
    let documents = parse_documents("f", text.as_ref(), &mut diagnostics);
    assert!(diagnostics.errors.is_empty(), "{diagnostics}\n{}", String::from_utf8_lossy(text.as_ref()));
    documents.into_iter().map(|document| document.value).collect()
}

fn errors(text: impl AsRef<[u8]>) -> String {
    let mut diagnostics = Diagnostics::default();
    parse_documents("f", text.as_ref(), &mut diagnostics);
    diagnostics.to_string()
}

/// Spellings, and the JSON that kubectl 1.34 makes of each.
const SCALARS: &[(&[&str], &str)] = &[
    (&["0644", "0o644", "0O644", "0_644", "+0644"], "420"),
    (&["-0644"], "-420"),
    (&["0x1F", "0X1f"], "31"),
    (&["0b101"], "5"),
    (&["089"], "89"),
    (&["0", "-0", "00", "-0.0"], "0"),
    (&["yes", "Yes", "on", "y", "Y", "True", "TRUE", "!!bool 'yes'"], "true"),
    (&["no", "NO", "off", "n", "N"], "false"),
    (&["1e3", "1E3", "1_000"], "1000"),
    (&["1__0"], "10"),
    (&["1.0", "1.", "+1", "+_1", "!!float 1"], "1"),
    (&["1.10"], "1.1"),
    (&[".5", ".5_0", "+.5"], "0.5"),
    (&["1234e56"], "1.234e59"),
    (&["~", "null", "Null", "NULL", "", "!!null ''"], "null"),
    (&["9223372036854775807"], "9223372036854775807"),
    (&["-9223372036854775808"], "-9223372036854775808"),
    (&["9223372036854775808", "0x8000000000000000"], "9.223372036854776e18"),
    (&["!!str 1", "'1'", "\"1\"", "! 1", "!foo 1"], "\"1\""),
    (&["!!int \"3\""], "3"),
    (&["!!binary aGk="], "\"hi\""),
];

const STRINGS: &[&str] = &[
    "oN",
    "yEs",
    "tRue",
    "nUll",
    "12:30",
    "1:2:3",
    "2024-01-02",
    "2024-01-02T03:04:05Z",
    "=",
    "<<",
    "_1",
    "._5",
    "1e999",
    "12e03456",
    "0x",
    "0x+1",
    "--1",
    "+inf",
    "-nan",
    "1.2.3",
    "1e",
    ".",
    "100Mi",
    "0x1p4",
];

const KEYS: &[(&str, &str)] = &[
    ("80", "80"),
    ("0644", "420"),
    ("on", "true"),
    ("n", "false"),
    ("1.10", "1.1"),
    ("1e3", "1000"),
    ("1e6", "1e+06"),
    ("0.00001", "1e-05"),
    ("3.14159265", "3.1415927"),
    ("-.INF", "-.inf"),
    ("'on'", "on"),
    ("'<<'", "<<"),
];

#[test]
fn scalars_and_keys_mean_what_they_mean_to_kubectl() {
    for (spellings, expected) in SCALARS {
        let expected: Value = serde_json::from_str(expected).unwrap();
        for written in *spellings {
            assert_eq!(values(format!("v: {written}")), [json!({"v": expected})], "{written}");
        }
    }
    for written in STRINGS {
        assert_eq!(values(format!("v: {written}")), [json!({"v": written})]);
    }
    for (written, key) in KEYS {
        assert_eq!(values(format!("{written}: 1")), [json!({*key: 1})]);
    }
}

#[test]
fn documents_are_split_and_merged() {
    let two = json!([{"a": 1}, {"b": 2}]);
    let table = [
        ("a: 1\n---\nb: 2", two.clone()),
        ("---\n---\nnull\n--- # note\na: 1\n---#note\n# nothing\n---\nb: 2\n---", two.clone()),
        ("a: 1\n...\nb: 2\n", two.clone()),
        ("a: 1\r---\rb: 2\r", two.clone()),
        ("a: 1\n--- {b: 2}", two.clone()),
        ("\u{feff}a: 1\n---\n\u{feff}b: 2", two.clone()),
        ("a: 1\n\u{feff}---\nb: 2", two.clone()),
        ("{\n\t\"a\": 1.0\n}{\"b\":2}", two.clone()),
        ("{\"a\": 1} # note\n---\n{b: 2}", two),
        (r#"{"<<": "\ud83d\ude00\/\"", "l": [true,null,-1e2]}"#, json!([{"<<": "😀/\"", "l": [true, null, -100]}])),
        ("", json!([])),
        ("a: |\r\n  x\r\n  ---\r\n---\r\nb: |\r\n  y", json!([{"a": "x\n---\n"}, {"b": "y\n"}])),
        ("a: &a {q: 1, r: 1}\nb: {<<: *a, q: 2}", json!([{"a": {"q": 1, "r": 1}, "b": {"q": 2, "r": 1}}])),
        ("<<: [{q: 1}, {q: 2, r: 2}]", json!([{"q": 1, "r": 2}])),
        ("{p: 0, q: 1, <<: {q: 1}}", json!([{"p": 0, "q": 1}])),
        ("&k a: &v b\n*v : *k", json!([{"a": "b", "b": "a"}])),
    ];
    for (text, expected) in table {
        assert_eq!(Value::from(values(text)), expected, "{text:?}");
    }
}

#[test]
fn slips_that_kubectl_forgives_are_read() {
    let text = "z: 0\n...\né: [-f, -]\nb: \"it\\'s \\\\'\"#note\nc: |#note\n  [-]#\n";
    assert_eq!(values(text), [json!({"z": 0}), json!({"é": ["-f", "-"], "b": "it's \\'", "c": "[-]#\n"})]);
    let errors = errors("a: .inf\nb: [-]\nc: \"\\q\"");
    assert_eq!(errors.lines().filter_map(|line| line.strip_prefix("f:")?.get(..1)).collect::<Vec<_>>(), ["1", "3"]);
}

#[test]
fn utf16_needs_a_byte_order_mark() {
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = "\u{feff}a: é😀\r\n".encode_utf16().flat_map(encode).collect();
        assert_eq!(values(&bytes), [json!({"a": "é😀"})]);
        assert!(errors(&bytes[..bytes.len() - 1]).starts_with("f:1: the text is not valid UTF-16"));
    }
    assert_snapshot!(errors(b"a\0:\0"), @r"
    f:1: found a NUL byte: the file is binary, or UTF-16 without a byte order mark
      help: save the file as UTF-8
    ");
    assert_snapshot!(errors(b"a: 1\nb: \xe9"), @r"
    f:2: the text is not valid UTF-8
      help: save the file as UTF-8
    ");
}

#[test]
fn every_broken_document_is_reported_without_its_values() {
    let documents = [
        "kind: A\nmetadata: {name: a}\nkind: B\nmetadata: {name: b}",
        "data:\n  a: CANARY\n  a: CANARY2\n  b: {p:CANARY, p:CANARY: 1}",
        "{\"data\": {\"a\": \"CANARY\",\n\"a\": 2}}\n{\"a\": 1e999}\n{\"a\": CANARY}",
        "{q: 2, <<: {q: 1}}",
        "<<: CANARY",
        "a: .inf\nb: !!int CANARY\nc: !!binary /w==\nd: !CANARY",
        "~: 1",
        "a: &x 1\n---\nb: *x",
        "a: &x [*x]",
        "a:\n\tb: CANARY",
        "a: @CANARY",
        "a: \"CANARY",
        "a: CANARY: x",
        "a: {{ .Values.x }}",
        "a: {b: ${ x }}",
        "%YAML 1.2",
    ];
    let errors = errors(documents.join("\n---\n"));
    assert!(!errors.contains("CANARY"));
    assert_snapshot!(errors, @r"
    f:3: the key `kind` appears twice in one document
      help: if another object starts here, put a `---` line before it; otherwise remove one
    f:8: the key `a` appears twice in one map
      help: remove one, or join their values
    f:9: a key appears twice in one map
      help: remove one, or join their values
    f:12: the key `a` appears twice in one map
      help: remove one, or join their values
    f:13: Kubernetes has no infinite or undefined numbers
      help: quote the value if it is text
    f:14: invalid JSON at column 7: expected value
    f:16: the key `q` is set before a `<<` that sets it too; tools disagree on which wins
      help: write one `<<`, first in its map; the keys after it then win
    f:18: `<<` needs a map or a list of maps
      help: quote `<<` if it is an ordinary key
    f:20: Kubernetes has no infinite or undefined numbers
      help: quote the value if it is text
    f:21: the value does not fit its tag `!!int`
      help: remove the tag
    f:22: a `!!binary` value must be UTF-8 text in base64
      help: for a field that takes base64, such as a Secret's data, remove the tag
    f:23: a value that starts with `!` is a YAML tag, and would be lost
      help: quote the value
    f:25: a key is null or empty
      help: quote the key
    f:29: invalid YAML or JSON at column 4: while parsing node, found unknown anchor
      help: quote a value that starts with `*`; an alias needs an anchor earlier in the same document
    f:31: an alias refers to the map or list that holds it
    f:34: invalid YAML or JSON at column 2: tabs disallowed within this context (block indentation)
      help: indent with spaces
    f:36: invalid YAML or JSON at column 4: unexpected character
    f:38: invalid YAML or JSON at column 4: unclosed quote
    f:40: invalid YAML or JSON at column 10: mapping values are not allowed in this context
      help: check the indentation, and quote a value that holds `: `
    f:42: a key must be text, not a map or a list
      help: if this is a template with `{{ }}`, render it first or quote the value
    f:44: invalid YAML or JSON at column 9: while parsing a flow mapping, did not find expected ',' or '}'
      help: quote a value that holds `${ }`
    f:46: invalid YAML or JSON at column 10: did not find expected <document start>
      help: remove the `%` directive, which kubectl refuses too
    ");
}

#[test]
fn a_no_break_space_is_named_where_yaml_needs_a_plain_one_and_is_text_elsewhere() {
    let read = |text: &str| {
        let mut diagnostics = Diagnostics::default();
        let documents = parse_documents("a.yaml", text.replace('~', "\u{a0}").as_bytes(), &mut diagnostics);
        let count = |all: &[Diagnostic]| all.iter().filter(|it| it.help.as_deref() == Some(pasted::HELP)).count();
        (documents, [count(&diagnostics.errors), count(&diagnostics.warnings)])
    };
    for text in ["a:~1\nb: 2", "a: 1\nb:~2\nc: 3", "a:\n  b:~1", "a:\n  -~b"] {
        assert_eq!(read(text).1[0], 1, "{text}");
    }
    for text in ["a:\n  b: 1\n~~c: ~2", "a:\n- b:~1"] {
        assert_eq!(read(text).1, [0, 1], "{text}");
    }
    let (documents, counts) = read("a: 10~EUR\nb: |\n  ~c:~d\ne:\n- 'f:~g'");
    assert_eq!(counts, [0, 0]);
    assert_eq!(
        documents[0].value,
        serde_json::json!({"a": "10\u{a0}EUR", "b": "\u{a0}c:\u{a0}d\n", "e": ["f:\u{a0}g"]})
    );
}

#[test]
fn harmless_surprises_are_warnings() {
    let mut diagnostics = Diagnostics::default();
    assert_eq!(parse_documents("f", b"on: 1\n80: 2\nm: {a: 1, a: 1}", &mut diagnostics).len(), 1);
    let warnings: Vec<String> = diagnostics.warnings.iter().map(ToString::to_string).collect();
    assert_snapshot!(warnings.join("\n"), @r"
    f:1: the key `on` is read as `true`, as kubectl reads it
      help: quote the key to keep its spelling
    f:3: the key `a` appears twice in one map, with the same value
      help: remove one
    ");
}

#[test]
fn nesting_is_limited_however_it_is_written() {
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(values(nested(MAX_DEPTH)).len(), 1);
    for text in [
        nested(MAX_DEPTH + 1),
        nested(20_000),
        "- ".repeat(20_000),
        format!("{{\"a\": {}}}", nested(20_000)),
        format!("[&a {}, [*a]]", nested(MAX_DEPTH - 1)),
    ] {
        assert_eq!(errors(text), "f:1: maps and lists are nested more than 100 deep");
    }
}

#[test]
fn alias_expansion_is_limited_and_ends_the_file() {
    let mut text = format!("a0: &a0 {}\n", "x".repeat(1000));
    for level in 1..12 {
        text += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    }
    assert_snapshot!(errors(format!("{text}---\n{text}")), @r"
    f:6: the file's aliases expand to more than 128 MiB
      help: look for anchors that repeat other aliases many times
    ");
}

#[test]
fn nodes_know_their_lines() {
    let yaml = "a: 1\n---\n# note\nfirst: &x {deep: 1}\nlist:\n  - one\n  - name: two\n    copy: *x\n";
    let json = "{}\n\n\n{\"first\": {},\n\"list\": [\n1,\n{\"name\": 2,\n\"copy\": {}}]}";
    for text in [yaml, json] {
        let documents = parse_located_documents("f", text.as_bytes(), &mut Diagnostics::default());
        let item = FieldPath::of(&["list"]).child(Segment::Index(1));
        let inside_copy = item.child(Segment::field("copy")).child(Segment::field("deep"));
        let paths = [FieldPath::default(), FieldPath::of(&["absent"]), item.parent(), item, inside_copy];
        assert_eq!(paths.map(|path| documents[1].lines.line_of(&path)), [4, 4, 5, 7, 8]);
        let documents = parse_documents("f", text.as_bytes(), &mut Diagnostics::default());
        assert_eq!(documents.iter().map(|document| document.line).collect::<Vec<_>>(), [1, 4]);
    }
}

#[test]
fn written_yaml_is_plain_and_unfolded() {
    let value = json!({"on": ["0644", 1.5, null, {}], "script": "a\nb\n", "long": "word ".repeat(20) + "end"});
    assert_snapshot!(to_yaml(&value), @r#"
    "on":
    - "0644"
    - 1.5
    - null
    - {}
    script: |
      a
      b
    long: word word word word word word word word word word word word word word word word word word word word end
    "#);
}

fn awkward_text() -> impl Strategy<Value = String> {
    let mut pieces = vec![" ", "\n", "\n", "\r", "\t", "---", "...", ": ", " #", "- ", "é", "😀", "\0", "\u{7f}"];
    pieces.extend(["\u{85}", "\u{a0}", "\u{2028}", "\u{2029}", "\u{feff}", "\u{fffe}", "text"]);
    let words = SCALARS.iter().flat_map(|(spellings, _)| *spellings).chain(STRINGS).copied().collect::<Vec<_>>();
    let piece = prop_oneof![
        20 => select(pieces).prop_map(String::from),
        10 => select(words).prop_map(String::from),
        10 => proptest::char::range(' ', '~').prop_map(String::from),
        1 => Just("long ".repeat(250)),
    ];
    vec(piece, 0..5).prop_map(|pieces| pieces.concat())
}

fn awkward_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(|float| scalar::Scalar::Float(float).to_value().unwrap_or_default()),
        8 => awkward_text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let map = vec((awkward_text(), inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![vec(inner, 0..4).prop_map(Value::from), map]
    })
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_we_write_reads_back_the_same(key in awkward_text(), value in awkward_value()) {
        let document = json!({key: value});
        let yaml = to_yaml(&document);
        prop_assert_eq!(values(format!("{yaml}---\n{yaml}---\n{document}")), vec![document; 3], "{}", yaml);
    }

    #[test]
    fn any_text_gives_documents_or_errors_on_its_own_lines(pieces in vec(awkward_text(), 0..6)) {
        let text = pieces.concat();
        let mut diagnostics = Diagnostics::default();
        let documents = parse_documents("f", text.as_bytes(), &mut diagnostics);
        let error_lines = diagnostics.errors.iter().map(|error| error.origin.as_ref().unwrap().line);
        for line in documents.iter().map(|document| document.line).chain(error_lines) {
            prop_assert!((1..=text.split(['\n', '\r']).count() + 1).contains(&line));
        }
    }
}
