//! Policies and named consent, across a project's stacks and clusters.

use insta::assert_snapshot;

use super::*;

const STAGES: &str = "stages: [{name: staging, clusters: [one]}, {name: production, clusters: [two]}]";

/// The errors, warnings and hints.
fn complaints(output: &Output) -> String {
    let is_one = |line: &&str| ["error", "warning", "hint", "  help"].iter().any(|it| line.starts_with(it));
    output.normalize(&Vec::from_iter(output.stderr.lines().filter(is_one)).join("\n"))
}

#[test]
fn a_projects_policy_holds_for_every_instance_and_every_kind_of_run_until_it_is_waived() {
    let platform = Platform::new();
    let manual = include_str!("../../../../docs/policies.md").split("# platform/keelson.yaml").nth(1).unwrap();
    let policies = &manual[manual.find("policies:").unwrap()..manual.find("clusters:").unwrap()];
    let project = |stacks: &str| platform.project(&format!("{policies}{CLUSTERS}\n{STAGES}\nstacks: {{{stacks}}}"));
    let own = "policies: [{name: small, target: {name: web}, assert: object == null || size(object.data) < 2}]";
    platform.source("web", own, &[NAMESPACE, &config_map("web", "{a: b, c: d}"), &config_map("old", "{}")]);
    platform.source("mail", "", &[&config_map("mail", "{}")]);
    project("web: {source: ./web}, mail: {source: ./mail}");
    platform.write("ci.yaml", "policies: [{name: no-mail, assert: stack.name != 'mail' || cluster.name == 'one'}]");

    // What names something in one stack is no mistake in the others.
    let refused = platform.keelson("apply --yes --policy ci.yaml --waive smal --adopt=cm/mail,cm/male --allow-delete cm/old --allow-delete cm/olde").code(1);
    assert_snapshot!(complaints(&refused), @"
    warning: deleting `cm/olde` is allowed, but no stack of this run has such an object
    warning: adopting `cm/male` is allowed, but no stack of this run has such an object
    warning: `smal` is waived, but there is no such policy
      help: did you mean `small`?
    error: ci.yaml:1: two/mail: policy `no-mail`: this does not hold: stack.name != 'mail' || cluster.name == 'one'
      help: to go on all the same, pass --waive no-mail
    error: one/web, two/web: 1 change blocked
    hint: if that is what you want, pass --waive small
    hint: nothing was written
    ");
    assert!(Platform::is_absent_from(&platform.one));
    let applied = platform.keelson("apply --yes --waive small").success();
    assert!(!applied.stderr.contains("no such policy"), "{applied}");

    // One object is pruned, and one stack leaves.
    platform.source("web", "", &[NAMESPACE, &config_map("web", "{a: b, c: d}")]);
    project("web: {source: ./web}");
    assert_snapshot!(complaints(&platform.keelson("apply --yes --allow-delete Stack/mail").code(1)), @"
    warning: web on one, two: policy `small` has been removed since the last apply
      help: it was: object == null || size(object.data) < 2
    error: two/web, two/mail: 1 change blocked
    hint: if that is what you want, pass --waive no-deletes-in-production
    hint: nothing was written
    ");
    assert!(platform.one.live("cm/old").is_some());
    platform.keelson("plan --out p.json --allow-delete Stack/mail --waive no-deletes-in-production").success();
    platform.write("ci.yaml", "policies: [{name: keep-mail, assert: change.id.name != 'mail'}]");
    let refused = platform.keelson("apply p.json --yes --policy ci.yaml").code(1);
    assert!(refused.stderr.contains("pass --waive keep-mail") && platform.one.live("cm/old").is_some(), "{refused}");
    platform.keelson("apply p.json --yes --policy ci.yaml --waive keep-mail").success();
    assert!(platform.two.live("cm/old").is_none() && platform.two.live("cm/mail").is_none());

    // The state has the project's policy, with the cluster's stage, for a run without any files.
    platform.write("nowhere/.keep", "");
    let mut bare = platform.invocation("destroy --stack web --context second --state cluster:$NAME-states --yes");
    let refused = platform.run(bare.current_dir(platform.path("nowhere"))).code(1);
    assert!(refused.stdout.contains("--waive no-deletes-in-production: this does not hold"), "{refused}");
    // A run of the stack by itself neither gets round it nor takes it out of the state.
    let alone = |line: &str| {
        platform.keelson(&format!("{line} web --stack web --context second --state cluster:$NAME-states --yes"))
    };
    alone("apply").success();
    assert!(alone("destroy").code(1).stdout.contains("--waive no-deletes-in-production: this does not hold"));
    platform.keelson("destroy --yes").code(1);
    assert!(platform.one.live("cm/web").is_some());
    platform.keelson("destroy --yes --waive no-deletes-in-production").success();
    assert!(platform.two.live("cm/web").is_none());
}
