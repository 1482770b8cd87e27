use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{assert_converged, assert_refused, changes, corpus};
use crate::support::*;

const RELEASES: &str = "https://github.com/fluxcd/flux2/releases";
const IMAGE_CONTROLLERS: &str = "--set componentsExtra=image-reflector-controller,image-automation-controller";
const SOURCE_CRD: &str = "crd/gitrepositories.source.toolkit.fluxcd.io";

fn flux(sandbox: &Sandbox, line: &str) -> Output {
    let releases =
        [("download/v2.3.0", "install-v2.3.0"), ("download/v2.7.5", "install"), ("latest/download", "install")];
    let mirrors = releases.map(|(release, file)| {
        format!("--mirror '{RELEASES}/{release}/install.yaml={}.yaml'", corpus(&format!("flux/{file}")))
    });
    sandbox.keelson(&format!("{line} builtin:flux --offline {}", mirrors.join(" ")))
}

/// By `Kind/name`.
#[track_caller]
fn objects(export: Output) -> BTreeMap<String, Value> {
    let key = |it: &Value| format!("{}/{}", it["kind"].as_str().unwrap(), it["metadata"]["name"].as_str().unwrap());
    export.success().json()["items"].as_array().unwrap().iter().map(|it| (key(it), it.clone())).collect()
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "the corpus is absent; set KEELSON_CORPUS")]
fn exports_what_the_flux_cli_does() {
    let sandbox = Sandbox::offline();
    for (file, count, flags) in [
        ("export-extra-image-controllers", 39, IMAGE_CONTROLLERS),
        (
            "rebuilt-namespace-components-nowatch-nopolicy-debug",
            19,
            "--set namespace=gitops --set components=source-controller,kustomize-controller
             --set watchAllNamespaces=false --set networkPolicy=false --set logLevel=debug",
        ),
        (
            "rebuilt-registry-pullsecret-domain-tolerations",
            32,
            "--set registry=registry.example.com/flux --set imagePullSecret=regcred --set clusterDomain=corp.internal
             --set tolerationKeys=dedicated,node-role.kubernetes.io/control-plane",
        ),
    ] {
        let expected =
            objects(sandbox.keelson(&format!("export -o json --stack flux -f '{}/{file}.yaml'", corpus("flux"))));
        let actual = objects(flux(&sandbox, &format!("export -o json {flags}")));
        assert_eq!((actual.len(), expected.len()), (count, count), "{file}");
        for (key, object) in &expected {
            assert_eq!(actual.get(key), Some(object), "{key} of {file}");
        }
    }
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "the corpus is absent; set KEELSON_CORPUS")]
fn labels_and_addresses_follow_the_version() {
    let sandbox = Sandbox::offline();
    let shown = ["v2.3.0", "v2.7.5", "latest"].map(|version| {
        let all = objects(flux(&sandbox, &format!("export -o json --set namespace=gitops --set version={version}")));
        let deployment = &all["Deployment/helm-controller"];
        let pod = &deployment["spec"]["template"];
        let label = |it: &Value| it["metadata"]["labels"]["app.kubernetes.io/version"].clone();
        format!("{version}: {} {} {}", label(deployment), label(pod), pod["spec"]["containers"][0]["args"][0])
    });
    assert_snapshot!(shown.join("\n"), @r#"
    v2.3.0: "v2.3.0" null "--events-addr=http://notification-controller.gitops.svc.cluster.local./"
    v2.7.5: "v2.7.5" "v2.7.5" "--events-addr=http://notification-controller.$(RUNTIME_NAMESPACE).svc.cluster.local./"
    latest: null null "--events-addr=http://notification-controller.$(RUNTIME_NAMESPACE).svc.cluster.local./"
    "#);
}

#[test]
fn source_watcher_turns_on_external_artifacts() {
    let sandbox = Sandbox::offline();
    let controller = |name: &str, args: &str| {
        deployment(name, &format!("ghcr.io/fluxcd/{name}:v1"))
            .replace("name: main", &format!("name: manager, args: [{args}]"))
    };
    sandbox.declare(&[
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: flux-view}}",
        &controller("helm-controller", "--log-level=info"),
        &controller("source-watcher", "--storage-adv-addr=x"),
    ]);
    let export = |components: &str| {
        let mirror = format!("--offline --mirror {RELEASES}/download/v2.8.8/install.yaml=app.yaml");
        sandbox.keelson(&format!(
            "export builtin:flux -o json {mirror} --set version=v2.8.8 --set components={components}"
        ))
    };
    let all = objects(export("helm-controller,source-watcher"));
    let args = |key: &str| all[key]["spec"]["template"]["spec"]["containers"][0]["args"].clone();
    assert_eq!(
        args("Deployment/helm-controller"),
        json!(["--log-level=info", "--feature-gates=ExternalArtifact=true"])
    );
    assert_eq!(
        args("Deployment/source-watcher"),
        json!(["--storage-adv-addr=source-watcher.$(RUNTIME_NAMESPACE).svc.cluster.local."])
    );
    assert_refused(export("source-controller"), "matches nothing");
}

#[test]
fn bad_inputs_are_refused_before_any_download() {
    let sandbox = Sandbox::offline();
    let errors = [
        "--set version=2.7.5",
        "--set components=",
        "--set componentsExtra=helm-controler",
        "--set componentsExtra=source-watcher",
        "--set logLevel=trace",
        "--set registryCreds=me:hunter2",
        "--set registryCreds=hunter2 --set imagePullSecret=regcred",
    ]
    .map(|flags| {
        let output = flux(&sandbox, &format!("export {flags}")).code(1);
        assert!(!output.stderr.contains("hunter2"), "{output}");
        output.stderr.lines().filter(|line| line.starts_with("error")).collect::<Vec<_>>().join("\n")
    });
    assert_snapshot!(errors.join("\n"), @r"
    error: builtin:flux:63: version must be `latest` or a release tag such as v2.7.5, not `2.7.5`
    error: builtin:flux:65: choose at least one controller in `components`
    error: --set: input `componentsExtra` cannot be `helm-controler`; it takes source-controller, kustomize-controller, helm-controller, notification-controller, image-reflector-controller, image-automation-controller, source-watcher
    error: builtin:flux:67: the install.yaml of Flux v2.7.5 has no source-watcher; set version to v2.8.8 or later
    error: --set: input `logLevel` cannot be `trace`; it takes debug, info, error
    error: builtin:flux:69: registryCreds needs imagePullSecret, to name the Secret that will hold them
    error: builtin:flux:71: registryCreds must be written as user:password
    ");
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "the corpus is absent; set KEELSON_CORPUS")]
fn lives_its_life() {
    let sandbox = Sandbox::on(&TestCluster::fresh());
    installs_and_upgrades(&sandbox);
    destroys(&sandbox);
    takes_over_from_the_flux_cli(&sandbox);
    prunes_a_dropped_controller(&sandbox);
    destroys(&sandbox);
    upgrades_from_plain_manifests(&sandbox);
}

/// The plan is short, and has every image of the new `manifests`.
#[track_caller]
fn assert_reviewable(plan: &str, manifests: &str, controllers: usize) {
    assert!(plan.lines().count() < 200, "{plan}");
    let images: Vec<_> = manifests.lines().filter_map(|line| line.trim().strip_prefix("image: ")).collect();
    assert_eq!(images.len(), controllers);
    for image in images {
        assert!(plan.contains(&format!("-> \"{}\"", image.trim_matches('"'))), "{image} is not in {plan}");
    }
    assert!(
        plan.rfind("update  Deployment").unwrap() < plan.find("CustomResourceDefinition alerts").unwrap(),
        "{plan}"
    );
}

fn upgrades_from_plain_manifests(sandbox: &Sandbox) {
    let keelson = |line: &str, file: &str| sandbox.keelson(&format!("{line} --stack plain -f '{}'", corpus(file)));
    keelson("apply --yes --no-wait", "flux/install-v2.3.0.yaml").success();
    let plan = keelson("plan", "flux/install.yaml").success().stdout;
    assert_reviewable(&plan, &std::fs::read_to_string(corpus("flux/install.yaml")).unwrap(), 6);
}

fn installs_and_upgrades(sandbox: &Sandbox) {
    sandbox.write("creds", "me:pass:word");
    let keelson =
        |line: &str| flux(sandbox, &format!("{line} --set imagePullSecret=regcred --set-file registryCreds=creds"));
    let controller = || sandbox.get("deploy/source-controller -n flux-system").unwrap();
    keelson("apply --yes --set version=v2.3.0").success();
    let old = controller();
    assert_eq!(old["status"]["availableReplicas"], 1);

    let secret = sandbox.get("secret/regcred -n flux-system").unwrap();
    let config = BASE64_STANDARD.decode(secret["data"][".dockerconfigjson"].as_str().unwrap()).unwrap();
    let login = json!({"username": "me", "password": "pass:word", "auth": BASE64_STANDARD.encode("me:pass:word")});
    assert_eq!(serde_json::from_slice::<Value>(&config).unwrap(), json!({"auths": {"ghcr.io/fluxcd": login}}));

    let upgrade = keelson("apply --yes").success();
    assert!(!upgrade.to_string().contains("pass:word"));
    assert_reviewable(&upgrade.stdout, &keelson("export").success().stdout, 4);
    let new = controller();
    assert_eq!(new["metadata"]["uid"], old["metadata"]["uid"]);
    assert_eq!(new["spec"]["template"]["spec"]["containers"][0]["image"], "ghcr.io/fluxcd/source-controller:v1.7.4");
    assert_converged(keelson);

    sandbox.kubectl("set image deploy/source-controller manager=edited:1 -n flux-system");
    assert!(keelson("drift").code(2).stdout.contains("edited:1"));
    assert_eq!(changes(keelson("apply --yes -o json")), ["update Deployment/source-controller"]);
}

fn takes_over_from_the_flux_cli(sandbox: &Sandbox) {
    let keelson = |line: &str| flux(sandbox, &format!("{line} {IMAGE_CONTROLLERS}"));
    let export = corpus("flux/export-extra-image-controllers.yaml");
    sandbox.kubectl(&format!("apply --server-side --field-manager flux -f '{export}'"));
    sandbox.kubectl("wait deploy --all --for condition=Available --timeout 120s -n flux-system");
    let pods = || sandbox.kubectl("get pods,replicasets -n flux-system -o jsonpath={.items[*].metadata.uid}");
    let before = pods();
    assert_eq!(before.split(' ').count(), 12);

    sandbox.kubectl(&format!("label {SOURCE_CRD} kustomize.toolkit.fluxcd.io/namespace="));
    assert_refused(keelson("apply --yes --adopt --set force=true"), "bootstrapped with Flux v2.7.5");
    sandbox.kubectl(&format!(
        "label {SOURCE_CRD} kustomize.toolkit.fluxcd.io/namespace- app.kubernetes.io/managed-by=Helm"
    ));
    assert_refused(keelson("apply --yes --adopt"), "Flux v2.7.5 was installed here by Helm");
    assert!(keelson("plan --adopt --set force=true").success().stderr.contains("installed here by Helm"));
    sandbox.kubectl(&format!("label {SOURCE_CRD} --field-manager flux --overwrite app.kubernetes.io/managed-by=flux"));

    assert_refused(keelson("apply --yes"), "--adopt");
    keelson("apply --yes --adopt").success();
    assert_eq!(pods(), before);
    assert_converged(keelson);
}

fn prunes_a_dropped_controller(sandbox: &Sandbox) {
    sandbox.write(
        "repository.yaml",
        "{apiVersion: image.toolkit.fluxcd.io/v1, kind: ImageRepository, metadata: {name: app}, spec: {image: app, interval: 1h}}",
    );
    sandbox.kubectl("create -f repository.yaml -n default");
    assert_refused(flux(sandbox, "apply --yes"), "--allow-delete");
    assert!(sandbox.get("deploy/image-reflector-controller -n flux-system").is_some());
    let pruned = changes(flux(sandbox, "apply --yes -o json --allow-delete ImageRepository/app"));
    assert_snapshot!(pruned.join("\n"), @r"
    delete CustomResourceDefinition/imagepolicies.image.toolkit.fluxcd.io
    delete CustomResourceDefinition/imagerepositories.image.toolkit.fluxcd.io
    delete CustomResourceDefinition/imageupdateautomations.image.toolkit.fluxcd.io
    delete Deployment/image-automation-controller
    delete Deployment/image-reflector-controller
    delete ServiceAccount/image-automation-controller
    delete ServiceAccount/image-reflector-controller
    ");
    assert!(sandbox.get("deploy/image-reflector-controller -n flux-system").is_none());
}

fn destroys(sandbox: &Sandbox) {
    flux(sandbox, "destroy --yes").success();
    assert_eq!(
        sandbox.kubectl("get ns,crd,clusterroles,clusterrolebindings -l app.kubernetes.io/part-of=flux -o name"),
        ""
    );
}
