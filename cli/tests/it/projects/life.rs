//! A platform from nothing to nothing.

use insta::assert_snapshot;

use super::*;

const PASSWORD: &str = "project-canary-7f3a";

/// `shop` needs a CRD of `crds`, and the Namespace and two outputs of `infra`. Only the outputs say so in the project.
fn write_platform(platform: &Platform, clusters: &str) {
    platform.source("crds", "", &[WIDGET_CRD]);
    platform.source(
        "infra",
        "inputs: {password: {sensitive: true}}
lookups: {gateway: {apiVersion: v1, kind: Service, name: gateway, until: has(object.spec.clusterIP)}}
outputs: {address: '${ lookups.gateway.spec.clusterIP }', password: '${ inputs.password }'}",
        &[
            NAMESPACE,
            &object("Service", "gateway", "spec: {ports: [{port: 80}]}"),
            &object("Secret", "gateway", "stringData: {password: '${ inputs.password }'}"),
        ],
    );
    platform.source(
        "shop",
        "inputs: {gateway: {}, password: {sensitive: true}, size: {}}",
        &[
            &config_map("shop", "{gateway: '${ inputs.gateway }'}"),
            &object("Secret", "shop", "stringData: {password: '${ inputs.password }'}"),
            &widget("shop", "{size: '${ inputs.size }'}"),
        ],
    );
    platform.project(&format!(
        "vars: {{size: small}}
{clusters}
stacks:
  shop:
    source: ./shop
    inputs:
      gateway: ${{ stacks.infra.outputs.address }}
      password: ${{ stacks.infra.outputs.password }}
      size: ${{ vars.size }}
  infra: {{source: ./infra, inputs: {{}}}}
  crds: {{source: ./crds}}"
    ));
}

fn with_password(platform: &Platform, line: &str) -> Output {
    let output = platform.run(platform.invocation(line).env("KEELSON_INPUT_PASSWORD", PASSWORD));
    assert!(line.contains("--show-secrets") || !output.to_string().contains(PASSWORD), "{output}");
    output
}

#[test]
fn one_saved_plan_brings_a_platform_from_nothing_to_two_clusters_and_one_destroy_takes_it_back() {
    let platform = Platform::new();
    let keelson = |line: &str| with_password(&platform, line);
    write_platform(&platform, CLUSTERS);
    assert_snapshot!(keelson("plan --out all.plan"), @r"
    exit code: 0
    --- stdout
    Stack infra on one, two:
      Component main:
      + create  Namespace $NAME
      + create  Service $NAME/gateway  (deferred)
      + create  Secret $NAME/gateway  (deferred)
        output  address: (absent) -> (known after apply)
        output  password: (absent) -> (sensitive)
      2 deferred: waits for Namespace $NAME

    Stack shop on one, two:
      Component main:
      + create  ConfigMap $NAME/shop  (deferred)
          data.gateway: (absent) -> (known after apply)
      + create  Secret $NAME/shop  (deferred)
      + create  Widget $NAME/shop  (deferred)
      1 deferred: waits for a value from inputs.gateway
      1 deferred: waits for Namespace $NAME
      1 deferred: waits for CustomResourceDefinition widgets.$NAME.test

    Stack crds on one, two:
      Component main:
      + create  CustomResourceDefinition widgets.$NAME.test

    infra on one, two: 3 to create, 2 deferred
    shop on one, two: 3 to create, 3 deferred
    crds on one, two: 1 to create
    Plan: 14 to create, 10 deferred, in 6 stacks on 2 clusters.
    --- stderr
    Cluster one: first (https://127.0.0.1:$PORT)
    Cluster two: second (https://127.0.0.1:$PORT)
    Saved. Apply it with: keelson apply all.plan
    ");
    assert!(Platform::is_absent_from(&platform.one) && Platform::is_absent_from(&platform.two));
    assert!(!platform.read("all.plan").contains(PASSWORD));
    for flags in ["", "-o json", "-o markdown --diagram", "-o github"] {
        let planned = keelson(&format!("plan {flags}")).success().stdout;
        assert_eq!(keelson(&format!("show all.plan {flags}")).success().stdout, planned);
    }

    let applied = keelson("apply all.plan --yes -o json").success().json();
    assert_eq!((&applied["formatVersion"], &applied["project"]), (&json!(1), &json!("platform")));
    assert_eq!(applied["clusters"][1]["stacks"][0]["result"]["outcome"], "succeeded");
    for (name, cluster) in [("one", &platform.one), ("two", &platform.two)] {
        let address = cluster.field("service/gateway", "/spec/clusterIP");
        assert_eq!(cluster.field("configmap/shop", "/data/gateway"), address);
        assert_eq!(cluster.field("secret/shop", "/data"), cluster.field("secret/gateway", "/data"));
        let printed = keelson(&format!("output --cluster {name} --name address")).success().stdout;
        assert_eq!(printed.trim_end(), address);
    }
    let unchanged = keelson("plan --detailed-exitcode").success().stdout;
    assert_eq!(unchanged, "No changes: 14 objects up to date, in 6 stacks on 2 clusters.\n");
    assert!(keelson("apply all.plan --yes").code(1).stderr.contains("the plan is out of date"));
    assert!(keelson("output --name address").code(1).stderr.contains("one/infra, two/infra"));
    assert_eq!(keelson("status --stack crds -o json").success().json()["clusters"][1]["stacks"][0]["stack"], "crds");

    platform.two.kubectl(r#"patch widgets.$NAME.test shop -n $NAME --type merge -p '{"spec": {"size": "huge"}}'"#);
    let drift = platform.keelson("drift").code(2).stdout;
    assert!(drift.starts_with("Stack shop on two:\n  ~ modified Widget"), "{drift}");
    assert!(drift.ends_with("Drift in 1 of 6 stacks on 2 clusters; 13 objects in sync.\n"), "{drift}");
    platform.keelson("drift --cluster one").success();
    assert!(
        platform
            .keelson("drift -o junit")
            .code(2)
            .stdout
            .contains(r#"<testsuite name="two/shop" tests="3" failures="1""#)
    );

    // A stack that is applied alone takes the outputs from the states.
    assert_snapshot!(keelson("plan --stack shop --set size=large -o markdown").success().stdout.replace(&platform.name, "$NAME"), @r#"
    ### Project <code>platform</code> on <code>one</code> (<code>first</code>), <code>two</code> (<code>second</code>)

    **Plan: 2 to update, 4 unchanged, in 2 stacks on 2 clusters.**

    #### Stacks

    ```diff
    shop on one, two: 1 to update, 2 unchanged
    ```

    <details><summary><code>shop</code> on <code>one</code>, <code>two</code></summary>

    ```diff
    input size: "small" -> "large"
    ```

    </details>

    <details><summary><code>shop</code> on <code>one</code></summary>

    ```diff
    Component main:
    ~ update  Widget $NAME/shop
        spec.size: "small" -> "large"
    ```

    </details>

    <details><summary><code>shop</code> on <code>two</code></summary>

    ```diff
    Component main:
    ~ update  Widget $NAME/shop
        spec.size: (sensitive) -> "large"  (set by kubectl-patch)
    ```

    </details>
    "#);

    let address = platform.two.field("service/gateway", "/spec/clusterIP").to_string();
    assert_snapshot!(keelson("destroy --yes --stack infra --cluster two").to_string().replace(&address, "$ADDRESS"), @r#"
    exit code: 1
    --- stdout
    Stack infra on two:
      Component main:
      - delete  Secret $NAME/gateway
          blocked until --allow-delete Stack/infra: two/shop still uses this stack's outputs
      - delete  Service $NAME/gateway
          blocked until --allow-delete Stack/infra: two/shop still uses this stack's outputs
      < forget  Namespace $NAME
          note: stays in the cluster: it holds objects of the stack shop
          blocked until --allow-delete Stack/infra: two/shop still uses this stack's outputs
        output  address: $ADDRESS -> (absent)
        output  password: (sensitive) -> (absent)

    infra on two: 2 to delete, 1 to forget, 3 blocked
    Plan: 2 to delete, 1 to forget, 3 blocked, in 1 stack on 1 cluster.
    --- stderr
    Cluster two: second (https://127.0.0.1:$PORT)
    error: two/infra: 3 changes blocked
    hint: if that is what you want, pass --allow-delete Stack/infra
    hint: nothing was written
    "#);
    keelson("destroy --yes").success();
    for cluster in [&platform.one, &platform.two] {
        assert!(cluster.get("namespace/$NAME").is_none() && cluster.get("crd/widgets.$NAME.test").is_none());
    }
}

#[test]
fn the_local_cluster_stands_in_for_one_cluster_and_a_rehearsal_for_any() {
    let platform = Platform::new();
    write_platform(&platform, "clusters: {one: {context: nowhere, uid: other}, two: {context: second}}");
    assert!(with_password(&platform, "plan --local").code(1).stderr.contains("choose one with --cluster"));
    with_password(&platform, "apply --local --cluster one --yes").success();
    assert!(platform.one.live("configmap/shop").is_some() && Platform::is_absent_from(&platform.two));

    // No operator runs in a rehearsal, so nothing ever gives this output.
    let lookup =
        "lookups: {login: {apiVersion: v1, kind: ConfigMap, name: login, until: has(object.data), after: main}}";
    platform.source(
        "db",
        &format!("{lookup}\noutputs: {{login: {{port: 1, user: '${{ lookups.login.data.user }}'}}}}"),
        &[&config_map("db", "{}")],
    );
    platform.source("cron", "inputs: {db: {type: map}}", &[&config_map("cron", "{user: '${ inputs.db.user }'}")]);
    let stacks = "  db: {source: ./db}\n  cron: {source: ./cron, inputs: {db: '${ stacks.db.outputs.login }'}}\n";
    platform.write("keelson.yaml", &(platform.read("keelson.yaml") + stacks));
    let programs = platform.programs(&["etcd", "kube-apiserver", "kube-controller-manager"]);
    let rehearsal =
        platform.run(platform.invocation("rehearse --cluster two").env("KEELSON_PROGRAMS", programs)).success();
    assert_snapshot!(rehearsal.normalize(&rehearsal.stdout), @r"
    install on two: 8 changes made
    replan on two: the second plan is empty, but for what still waits for a value
    destroy on two: 8 changes made

    The rehearsal passed. What it cannot prove:
      - no container runs, so neither images nor the work of Jobs and operators are tried
      - no webhook runs, and a real cluster may have other policies, versions and objects
      - two/infra: sensitive inputs that were not given had stand-ins
      - two/cron: ConfigMap $NAME/cron: left out, since it waits for a value that nothing here gives
    ");
    assert!(Platform::is_absent_from(&platform.two));
}

#[test]
fn an_output_crosses_clusters_and_a_plan_shares_what_it_knows_of_each() {
    let platform = Platform::new();
    let lookup = "lookups: {hub: {apiVersion: v1, kind: Service, name: hub, until: has(object.spec.clusterIP)}}
outputs: {address: '${ lookups.hub.spec.clusterIP }'}";
    platform.source("hub", lookup, &[&object("Service", "hub", "spec: {ports: [{port: 80}]}")]);
    platform.source(
        "spoke",
        "inputs: {hub: {}, name: {}}",
        &[&config_map("'${ inputs.name }'", "{hub: '${ inputs.hub }'}")],
    );
    let spoke = |name| {
        format!(
            "  {name}: {{source: ./spoke, inputs: {{name: {name}, hub: '${{ clusters.one.stacks.hub.outputs.address }}'}}}}"
        )
    };
    platform.project(&format!(
        "{CLUSTERS}\nstages: [{{name: all, clusters: [one, two]}}]
stacks:\n  hub: {{source: ./hub, when: cluster.name == 'one'}}\n{}",
        ["a", "b", "c"].map(spoke).join("\n")
    ));
    assert!(platform.keelson("plan --cluster two").code(1).stderr.contains("one/hub has no output `address` yet"));
    // No stack declares the Namespace, so one on each cluster creates it for all.
    platform.keelson("apply --yes --create-namespace").success();
    assert_eq!(platform.two.field("configmap/c", "/data/hub"), platform.one.field("service/hub", "/spec/clusterIP"));
    assert!(platform.keelson("destroy --yes --cluster one").code(1).stderr.contains("--allow-delete Stack/hub"));

    let proxy = Proxy::passing(&platform.two);
    platform.route([None, Some(&proxy)]);
    platform.keelson("plan --detailed-exitcode --cluster two").success();
    let count = |path: &str| proxy.count(|request| request.path == path);
    assert_eq!([count("/apis"), count("/api/v1/namespaces/kube-system")], [1, 1]);

    platform.source("hub", "outputs: {address: hub.test}", &[&object("Service", "hub", "spec: {ports: [{port: 80}]}")]);
    let warnings = platform.keelson("plan --cluster one").success().stderr;
    assert!(warnings.contains("the output `address` of one/hub changes, and two/a uses it"), "{warnings}");
}

#[test]
fn a_partly_sensitive_output_is_the_same_from_a_plan_and_from_a_state() {
    let platform = Platform::new();
    let write_db = |more: &str| {
        let rest = format!(
            "inputs: {{password: {{sensitive: true, generate: {{length: 24}}}}}}
outputs: {{password: '${{ inputs.password }}', login: {{host: db.test, password: '${{ inputs.password }}'}}{more}}}"
        );
        let secret = object("Secret", "db", "stringData: {password: '${ inputs.password }'}");
        platform.source("db", &rest, &[NAMESPACE, &secret]);
    };
    write_db("");
    let settings =
        config_map("app", "{host: '${ inputs.db.host }', a: '${ inputs.db.password }', b: '${ inputs.raw }'}");
    platform.source("app", "inputs: {db: {type: map}, raw: {}}", &[&settings]);
    platform.project(&format!(
        "{CLUSTERS}\nstacks:\n  db: {{source: ./db, when: cluster.name == 'one'}}
  app:
    source: ./app
    when: cluster.name == 'one'
    inputs: {{db: '${{ stacks.db.outputs.login }}', raw: '${{ stacks.db.outputs.password }}'}}"
    ));
    platform.keelson("plan --out all.plan").success();
    platform.keelson("apply all.plan --yes").success();
    platform.keelson("drift --fail-on-unapplied").success();
    let exported = platform.keelson("export --stack app --kubeconfig kubeconfig").success().stdout;
    assert!(exported.contains("host: db.test\n  a: (sensitive)\n"), "{exported}");
    let refused = platform.keelson("apply all.plan --yes").code(1).stderr;
    assert!(!refused.contains("in another way") && !refused.contains("hint: nothing"), "{refused}");

    let rotation = with_password(&platform, "plan --stack db").success().stderr;
    for name in ["login", "password"] {
        assert!(rotation.contains(&format!("`{name}` of one/db may change, and one/app uses it")), "{rotation}");
    }
    write_db(", port: 5432");
    let plan = platform.keelson("plan --stack db --detailed-exitcode").code(2);
    assert!(plan.stdout.ends_with("Plan: 1 output to record, 2 unchanged, in 1 stack on 1 cluster.\n"), "{plan}");
    assert!(!plan.stderr.contains("warning"), "{plan}");

    platform.write("keelson.yaml", &platform.read("keelson.yaml").replace("kind: Project", "kind: project"));
    assert!(platform.keelson("validate").code(1).stderr.contains("did you mean `Project`?"));
}
