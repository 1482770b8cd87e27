//! The built-in stacks, the schema and the manual's examples.

use std::{fs, path::Path};

use insta::assert_snapshot;

use crate::support::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[test]
fn the_built_in_shop_is_the_one_in_plans_from_any_folder() {
    let sandbox = Sandbox::offline();
    let built_in = sandbox.keelson("export builtin:shop").success().stdout;
    assert!(built_in.contains("kind: Deployment"));
    assert_eq!(built_in, sandbox.keelson(&format!("export '{ROOT}/plans/shop'")).success().stdout);
}

#[test]
fn the_built_in_shop_applies_and_converges() {
    let sandbox = Sandbox::new();
    for line in ["apply --yes", "plan --detailed-exitcode --full", "drift"] {
        sandbox
            .keelson(&format!("{line} builtin:shop --stack $NAME --set namespace=$NAME --set metrics=true"))
            .success();
    }
}

#[test]
fn stacks_lists_the_built_in_ones_and_their_inputs() {
    let sandbox = Sandbox::offline();
    assert!(sandbox.keelson("stacks").success().stdout.contains("builtin:shop"));
    assert_snapshot!(sandbox.keelson("stacks shop"), @r#"
    exit code: 0
    --- stdout
    shop: A small example application

    namespace (string, default "shop")
        Where the shop runs

    replicas (int, default 2)
        Pods of the web tier

    metrics (bool, default false)
        Expose the web tier's metrics

    dbPassword (string, generated once, sensitive: KEELSON_INPUT_DB_PASSWORD)
        The database's password
    "#);
}

fn files_under(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let named = entries.map(|entry| (entry.file_name().into_string().unwrap(), entry.path()));
    named
        .filter(|(name, _)| name != "README.md" && !name.starts_with('.'))
        .flat_map(|(name, path)| match path.is_dir() {
            true => files_under(&path).iter().map(|inner| format!("{name}/{inner}")).collect(),
            false => vec![name],
        })
        .collect()
}

#[test]
fn the_binary_carries_exactly_the_files_of_plans() {
    let table =
        include_str!("../../../src/setup/builtin.rs").split("= stacks! {").nth(1).unwrap().split('}').next().unwrap();
    let mut carried = Vec::new();
    for row in table.split(';') {
        let words: Vec<_> = row.split('"').skip(1).step_by(2).collect();
        carried.extend(words.iter().skip(1).map(|file| format!("{}/{file}", words[0])));
    }
    let mut present = files_under(&Path::new(ROOT).join("plans"));
    // A project is run from its folder.
    present.retain(|file| !file.starts_with("platform/"));
    carried.sort();
    present.sort();
    assert_eq!(carried, present);
}

const MANUAL: &str = concat!(
    include_str!("../../../../docs/stack-files.md"),
    include_str!("../../../../docs/inputs.md"),
    include_str!("../../../../docs/patches.md")
);

#[test]
fn the_manual_names_every_key_of_the_schema() {
    let schema = Sandbox::offline().keelson("stacks --schema").success().json();
    assert_eq!(schema["required"], serde_json::json!(["apiVersion", "kind", "name", "components"]));
    assert_names_every_key(MANUAL, &schema);
}

#[test]
fn the_examples_of_the_manual_print_what_it_shows() {
    Sandbox::offline().run_examples(MANUAL);
}
