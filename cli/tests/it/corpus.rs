//! The whole life of real install manifests, each on an empty cluster.

use serde_json::{Value, json};

use crate::support::*;

macro_rules! installs {
    ($($test:ident: $path:literal $flags:literal, $objects:literal;)*) => {$(
        #[test]
        #[cfg_attr(not(has_corpus), ignore = "the corpus is absent; set KEELSON_CORPUS")]
        fn $test() {
            lives_its_life($path, $flags, $objects);
        }
    )*};
}

installs! {
    kube_prometheus: "kube-prometheus/manifests" "", 131;
    cert_manager: "cert-manager" "", 47;
    argo_cd: "argo-cd" "-n argocd", 60;
    ingress_nginx: "ingress-nginx" "", 19;
    gateway_api: "gateway-api" "", 12;
    online_boutique: "online-boutique" "", 35;
    flux: "flux/install.yaml" "", 39;
}

fn is_too_new(path: &str, cluster: &TestCluster) -> bool {
    match path {
        "cert-manager" => cluster.lacks("`selectableFields` in cert-manager's CRDs", 30),
        "gateway-api" => cluster.lacks_admission_policies(),
        _ => false,
    }
}

fn lives_its_life(path: &str, flags: &str, objects: usize) {
    let sandbox = Sandbox::on(&TestCluster::fresh_without_webhooks());
    if is_too_new(path, sandbox.cluster()) {
        return;
    }
    let corpus = option_env!("KEELSON_CORPUS_FOLDER").unwrap_or("<no corpus>");
    let keelson = |line: &str| sandbox.keelson(&format!("{line} -f '{corpus}/{path}' --stack corpus {flags}"));
    let list = |output: Output, key: &str| output.json()[key].as_array().unwrap().clone();
    let manifests = list(keelson("export -o json").success(), "items");

    let planned = list(keelson("plan --create-namespace -o json").success(), "changes");
    assert_eq!(planned.len(), objects);
    assert!(planned.iter().all(|change| change["action"] == "create"));
    assert_eq!(labelled(&sandbox), Vec::<String>::new());
    assert!(!sandbox.path(".keelson").exists());

    keelson("apply --create-namespace --yes").success();
    assert!(!labelled(&sandbox).is_empty());
    for line in ["plan -o json", "plan -o json --full"] {
        assert_eq!(list(keelson(line).success(), "changes"), Vec::<Value>::new(), "{line}");
    }

    let drift = format!("drift -o json --kubeconfig {}", sandbox.user(READ_ONLY));
    assert_eq!(list(keelson(&drift).success(), "drift"), Vec::<Value>::new());
    let (id, path, expected) = edit_by_hand(&sandbox, &manifests, &planned);
    let mut found = list(keelson(&drift).code(2), "drift");
    found[0]["fields"][0].as_object_mut().unwrap().remove("time");
    let manager = if id["kind"] == "Deployment" { "kubectl-set" } else { "kubectl-annotate" };
    let field = json!({"path": path, "expected": expected, "actual": "edited:1", "manager": manager});
    assert_eq!(found, [json!({"id": id, "status": "modified", "fields": [field]})]);

    assert_eq!(list(keelson("apply --yes -o json").success(), "changes").len(), 1);
    keelson(&drift).success();

    keelson("destroy --yes").success();
    let kept = manifests.iter().filter(|it| it["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep");
    let mut kept: Vec<_> = kept.map(|object| object["metadata"]["name"].as_str().unwrap()).collect();
    kept.sort_unstable();
    assert_eq!(labelled(&sandbox), kept);
}

/// All in one cluster, since starting one costs more than an import.
#[test]
#[cfg_attr(not(has_corpus), ignore = "the corpus is absent; set KEELSON_CORPUS")]
fn what_kubectl_installed_is_imported_and_adopted_without_a_restart() {
    let sandbox = Sandbox::on(&TestCluster::fresh_without_webhooks());
    let corpus = option_env!("KEELSON_CORPUS_FOLDER").unwrap_or("<no corpus>");
    // Argo CD has a CRD that is too large for kubectl's annotation.
    for (path, namespace, how, choice, objects) in [
        ("online-boutique", "boutique", "", "", 35),
        ("argo-cd", "argocd", "--server-side", "", 50),
        ("cert-manager", "cert-manager", "", "-l app.kubernetes.io/instance=cert-manager --cluster-scoped", 42),
    ] {
        if is_too_new(path, sandbox.cluster()) {
            continue;
        }
        let place = if path == "cert-manager" { String::new() } else { format!("-n {namespace}") };
        sandbox.kubectl(&format!("create namespace {namespace}"));
        sandbox.kubectl(&format!("apply {how} -f '{corpus}/{path}' {place}"));
        let templates = || sandbox.kubectl(&format!("get deploy,sts -n {namespace} -o jsonpath={{.items[*].spec}}"));
        let before = templates();

        let line = format!("import objects -n {namespace} {choice} --out {path} -o json");
        let imported = sandbox.keelson(&line).success().json();
        assert_eq!((&imported["import"]["changing"], &imported["import"]["skipped"]), (&json!([]), &json!([])));
        assert_eq!(imported["changes"].as_array().unwrap().len(), objects, "{path}");
        let files = imported["import"]["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap());
        // A schema has those words as the names of fields.
        for file in files.filter(|file| !file.ends_with("customresourcedefinition.yaml")) {
            let text = sandbox.read(file);
            let noise =
                ["status:", "clusterIP:", "uid:", "terminationMessage", "schedulerName", "kubectl.kubernetes.io"];
            assert!(noise.iter().all(|it| !text.contains(it)), "{text}");
        }

        sandbox.keelson(&format!("apply {path} --adopt --yes")).success();
        assert_eq!(templates(), before, "{path}");
        for line in ["plan --detailed-exitcode --full", "drift"] {
            sandbox.keelson(&format!("{line} {path}")).success();
        }
    }
}

/// Sets a Deployment's image or, where there is no workload, an annotation. Returns the id, path and old value.
fn edit_by_hand(sandbox: &Sandbox, manifests: &[Value], planned: &[Value]) -> (Value, String, Value) {
    let object = manifests.iter().find(|object| object["kind"] == "Deployment").unwrap_or(&manifests[0]);
    let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
    let id = planned.iter().map(|change| &change["id"]).find(|id| id["kind"] == kind && id["name"] == name).unwrap();
    if kind == "Deployment" {
        let container = &object["spec"]["template"]["spec"]["containers"][0];
        let (namespace, container_name) = (id["namespace"].as_str().unwrap(), container["name"].as_str().unwrap());
        sandbox.kubectl(&format!("set image deployment/{name} {container_name}=edited:1 -n {namespace}"));
        (id.clone(), format!("spec.template.spec.containers[name={container_name}].image"), container["image"].clone())
    } else {
        let annotations = object["metadata"]["annotations"].as_object().unwrap();
        let (key, value) = annotations.iter().find(|(key, _)| key.ends_with("/channel")).unwrap();
        sandbox.kubectl(&format!("annotate --overwrite {kind}/{name} {key}=edited:1"));
        (id.clone(), format!("metadata.annotations[\"{key}\"]"), value.clone())
    }
}

/// The name of every object of any kind that has the stack's label, but for those that controllers copy it to.
fn labelled(sandbox: &Sandbox) -> Vec<String> {
    // It fails, and still lists the rest, while an APIService has no backend.
    let kinds = sandbox.try_kubectl("api-resources --verbs=list,delete -o name").stdout;
    let kinds: Vec<_> = kinds.lines().filter(|kind| !kind.starts_with("endpoint")).collect();
    let names = sandbox.kubectl(&format!("get {} -A -l keelson/stack -o name", kinds.join(",")));
    names.lines().map(|line| line.split_once('/').unwrap().1.into()).collect()
}
