//! What stops a project's run, and where.

use std::process::Stdio;

use fastrand::Rng;
use insta::assert_snapshot;

use super::*;

fn write_shop(platform: &Platform, clusters: &str) {
    platform.source("base", "", &[NAMESPACE]);
    platform.source("web", "inputs: {image: {default: 'web:1'}}", &[&deployment("web", "${ inputs.image }")]);
    platform.source("mail", "", &[&config_map("mail", "{}")]);
    let stacks = "{base: {source: ./base}, web: {source: ./web}, mail: {source: ./mail, dependsOn: [web]}}";
    platform.project(&format!("{clusters}\nstacks: {stacks}"));
}

#[test]
fn a_broken_stage_leaves_the_next_untouched_however_often_it_is_tried() {
    let platform = Platform::new();
    write_shop(&platform, CLUSTERS);
    let first = platform.keelson("apply --yes --set image=broken:1 --timeout 2s").code(1);
    let result = first.stdout.split_once("on 2 clusters.\n\n").unwrap().1.lines();
    let result: Vec<_> = result.map(|line| line.split(" after ").next().unwrap()).collect();
    assert_snapshot!(first.normalize(&result.join("\n")), @r#"
    Stack base on one:
      Done: 1 created.

    Stack base on two:
      Not started.

    Stack web on one:
      Done:
        created Deployment $NAME/web
      Failed:
        Deployment $NAME/web: not ready
      Failed: 1 created, 1 failed, 0 not tried.

    Stack web on two:
      Not started.

    Stack mail on one, two:
      Not started.

    Failed: 1 stack done, 1 failed, 4 not started.
    "#);
    // By now nothing of `web` has to be written, and --no-wait does not open the gate either.
    let second = platform.keelson("apply --yes --set image=broken:1 --timeout 2s --no-wait -o json").code(1).json();
    let outcomes =
        |cluster: usize| [0, 1, 2].map(|at| second["clusters"][cluster]["stacks"][at]["result"]["outcome"].clone());
    assert_eq!([outcomes(0), outcomes(1)], [["succeeded", "failed", "notStarted"], ["notStarted"; 3]]);
    assert!(Platform::is_absent_from(&platform.two));
    assert_eq!(platform.kubectl("get leases -n $NAME-states -o name"), "");

    let events = platform.keelson("apply --yes --events").success().stdout;
    let events: Vec<Value> = events.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let at = |cluster: &str, stack: &str, standing: &str| {
        events
            .iter()
            .position(|it| it["cluster"] == cluster && it["stack"] == stack && it["standing"] == standing)
            .unwrap()
    };
    assert!(
        at("one", "web", "ended") < at("one", "mail", "running")
            && at("one", "mail", "ended") < at("two", "base", "running")
    );
    platform.assert_converged();
}

#[test]
fn nothing_is_written_unless_every_cluster_is_the_right_one_and_answers() {
    let mut platform = Platform::new();
    platform.one = platform.one.in_modes("ShortOutage,ShortFirstContact");
    let refusal = |clusters: &str, flags: &str| {
        write_shop(&platform, clusters);
        let output = platform.keelson(&format!("apply --yes {flags}")).code(1);
        let errors = output.stderr.lines().filter(|line| line.starts_with("error: "));
        output.normalize(&errors.map(|line| line.split(", which has").next().unwrap()).collect::<Vec<_>>().join("\n"))
    };
    let refusals = [
        refusal("clusters: {one: {context: first}, two: {context: third}}", ""),
        refusal("clusters: {one: {context: first}, two: {context: second, uid: '1f0c'}}", ""),
        refusal("clusters: {one: {context: first}, two: {context: first}}", ""),
        refusal(CLUSTERS, "--context first"),
        refusal(CLUSTERS, "--stack wbe"),
    ];
    assert_snapshot!(refusals.join("\n"), @r"
    error: keelson.yaml:5: cluster two: the kubeconfig has no context `third`; it has: first, second
    error: keelson.yaml:5: cluster two: it should have the uid 1f0c, but the context second leads to https://127.0.0.1:$PORT
    error: keelson.yaml:5: cluster two: it is the same cluster as one, and the two would share states
    error: a project takes no --context
    error: the project has no stack `wbe`
    ");

    let down = Proxy::new(&platform.two, |_| Fault::Reset);
    platform.route([None, Some(&down)]);
    let output = platform.keelson("apply --yes").code(1);
    assert!(output.stderr.contains("error: cluster two: cannot reach"), "{output}");
    assert!(output.stdout.contains("cluster two: not planned\nIncomplete plan: 3 to create"), "{output}");
    assert!(Platform::is_absent_from(&platform.one));

    platform.keelson("apply --yes --cluster one").success();
    let drift = platform.keelson("drift -o json").code(1).json();
    assert_eq!([0, 1].map(|at| drift["clusters"][at]["errors"].as_array().unwrap().len()), [0, 1]);
}

#[test]
fn a_saved_plan_that_is_out_of_date_on_a_later_cluster_writes_nothing_on_an_earlier_one() {
    let platform = Platform::new();
    platform.source("base", "", &[NAMESPACE, &config_map("a", "{}")]);
    platform.project(&format!("{CLUSTERS}\nstacks: {{base: {{source: ./base}}}}"));
    platform.keelson("plan --out all.plan").success();
    platform.keelson("plan --out one.plan --cluster one").success();
    platform.two.kubectl("create namespace $NAME");
    let output = platform.keelson("apply all.plan --yes").code(1);
    assert!(output.stderr.contains("two/base: the plan is out of date"), "{output}");
    let comment = platform.keelson("apply all.plan --yes -o markdown").code(1);
    assert!(comment.stdout.contains("**Refused, and nothing was written: "), "{comment}");
    assert!(Platform::is_absent_from(&platform.one));

    // It holds all that it needs.
    std::fs::remove_file(platform.path("keelson.yaml")).unwrap();
    platform.keelson("apply one.plan --yes").success();
    assert!(platform.one.live("configmap/a").is_some());
}

#[test]
fn a_run_that_is_killed_while_objects_move_is_mended_by_running_it_again() {
    let mut platform = Platform::new();
    platform.one = platform.one.in_modes("ShortLease");
    let (moving, mut rng) = (config_map("moving", "{a: '1'}"), Rng::with_seed(setting("KEELSON_SEED", 1)));
    let version = |round: usize| {
        let (holder, own) = (format!("s{round}"), config_map(&format!("own{round}"), "{}"));
        platform.source("base", "", &[NAMESPACE]);
        platform.source(&holder, "", &[&moving, &own]);
        platform
            .project(&format!("{CLUSTERS}\nstacks: {{base: {{source: ./base}}, {holder}: {{source: ./{holder}}}}}"));
    };
    let uids = || [&platform.one, &platform.two].map(|it| it.field("configmap/moving", "/metadata/uid"));
    version(0);
    platform.keelson("apply --yes").success();
    let (before, proxies) = (uids(), [&platform.one, &platform.two].map(Proxy::passing));
    for round in 1..=setting("KEELSON_KILLS", 4) as usize {
        version(round);
        let (line, proxy) = ("apply --yes --allow-delete Stack", &proxies[round % 2]);
        platform.route(if round % 2 == 0 { [Some(proxy), None] } else { [None, Some(proxy)] });
        let start = || platform.invocation(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        kill_at_random(proxy, &mut rng, KillAt::Write(16), start);
        platform.route([None, None]);
        platform.keelson(line).success();
        assert_eq!(uids(), before);
        for cluster in [&platform.one, &platform.two] {
            let names = cluster.kubectl("get configmaps -n $NAME -l keelson/stack -o name");
            assert_eq!(names, format!("configmap/moving\nconfigmap/own{round}\n"));
        }
    }
    platform.assert_converged();
}
