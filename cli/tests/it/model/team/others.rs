//! What operators, strangers and git do between two runs.

use std::fs;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::files::Files;
use crate::model::oracle::{Objects, items, key, uid};
use crate::support::{Editor, Fault, Request, Sandbox, WIDGET_CRD, config_map, eventually};

/// An object may be owned by those before it, so there is no cycle.
const OWNERS: [&str; 2] = ["ConfigMap/frozen", "ConfigMap/owner"];
const DEPENDENTS: [&str; 5] =
    ["ConfigMap/owner", "ConfigMap/plain", "Secret/login", "Secret/token-0", "Secret/token-1"];

pub(super) struct Others {
    /// The files and the state after each finished run.
    commits: Vec<(Files, Vec<u8>)>,
    controller: Arc<Editor>,
}

impl Others {
    pub(super) fn start(sandbox: &Sandbox) -> Self {
        let labelled = "{apiVersion: v1, kind: Secret, metadata: {name: foreign, labels: {keelson/stack: $NAME}}}";
        let definition = WIDGET_CRD.replace("served: true,", "served: true, subresources: {status: {}},");
        sandbox.kubectl_on("create", &[&definition, labelled, &config_map("foreign", "{k: v}")]);
        eventually(|| sandbox.try_kubectl("get widgets.$NAME.test -n $NAME").code == 0);
        eventually(|| sandbox.live("configmap/kube-root-ca.crt").is_some());
        Self { commits: Vec::new(), controller: Editor::of_widget(sandbox, "busy").into() }
    }

    /// For a proxy: a controller writes its Widget's status ahead of every request about Widgets, and some requests fail.
    pub(super) fn busy_network(&self, mut rng: Rng) -> impl FnMut(&Request) -> Fault + Send + 'static {
        let controller = self.controller.clone();
        move |request| {
            if request.path.contains("/widgets") {
                controller.patch("controller", "/status", &json!({"status": {"beat": rng.u32(..)}}));
            }
            Fault::random(&mut rng, 5)
        }
    }

    pub(super) fn commit(&mut self, sandbox: &Sandbox, files: &Files) {
        self.commits.push((files.clone(), fs::read(sandbox.path(sandbox.state_file())).unwrap()));
    }

    /// Does one thing, and says which.
    pub(super) fn act(&self, sandbox: &Sandbox, files: &mut Files, rng: &mut Rng) -> String {
        let state = sandbox.path(sandbox.state_file());
        match rng.u8(..8) {
            0..6 => add_owner(sandbox, rng).unwrap_or_else(|| "the operator finds nothing to do".into()),
            6 => {
                let age = rng.usize(1..=self.commits.len().min(4));
                let (old_files, old_state) = &self.commits[self.commits.len() - age];
                fs::write(state, old_state).unwrap();
                let with_files = rng.bool();
                if with_files {
                    *files = old_files.clone();
                }
                format!("revert the state by {age} commits; the files too: {with_files}")
            }
            _ => {
                fs::remove_file(state).unwrap();
                sandbox.keelson("state recover").success();
                "lose the state, and recover it".into()
            }
        }
    }
}

/// An operator makes one of the stack's objects the owner of another, or of a new one of its own.
fn add_owner(sandbox: &Sandbox, rng: &mut Rng) -> Option<String> {
    let owner = sandbox.live(rng.choice(OWNERS)?)?;
    let name = &owner["metadata"]["name"];
    let references = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid(&owner)}]);
    let mut patch = json!({"metadata": {"ownerReferences": references}});
    if rng.u8(..4) == 0 {
        (patch["apiVersion"], patch["kind"]) = (json!("v1"), json!("ConfigMap"));
        patch["metadata"]["name"] = json!("operators-own");
        sandbox.kubectl_on("apply --server-side --field-manager operator", &[&patch.to_string()]);
        return Some(format!("the operator makes an object that {name} owns"));
    }
    let dependent = rng.choice(DEPENDENTS).filter(|dependent| *dependent != key(&owner))?;
    sandbox.live(dependent)?;
    sandbox.kubectl(&format!("patch {dependent} -n $NAME --field-manager operator --type merge -p '{patch}'"));
    Some(format!("the operator lets {name} own {dependent}"))
}

/// What someone does who is told that a deletion would take other objects along. `false` if nothing has an owner.
pub(super) fn remove_owners(sandbox: &Sandbox) -> bool {
    let objects = settled_objects(sandbox);
    let owned: Vec<_> = objects.iter().filter(|(_, object)| !owners(object).is_empty()).map(|it| &**it.0).collect();
    let patch = json!({"metadata": {"ownerReferences": null}});
    if !owned.is_empty() {
        sandbox.kubectl(&format!("patch {} -n $NAME --type merge -p '{patch}'", owned.join(" ")));
    }
    !owned.is_empty()
}

pub(super) fn owners(object: &Value) -> &[Value] {
    items(&object["metadata"]["ownerReferences"])
}

/// The namespace, once the garbage collector has nothing left to do in it.
pub(super) fn settled_objects(sandbox: &Sandbox) -> Objects {
    let mut objects = Objects::new();
    eventually(|| {
        let core = ["configmaps", "secrets", "services", "endpoints"].map(|plural| ("v1", plural));
        let resources = core.into_iter().chain([("apps/v1", "deployments"), ("$NAME.test/v1", "widgets")]);
        let listed = resources.flat_map(|(api_version, plural)| sandbox.list(api_version, plural));
        objects = listed.map(|object| (key(&object), object)).collect();
        let exists = |owner: &Value| objects.values().any(|object| *uid(object) == owner["uid"]);
        let has_lost_its_owners = |object| !owners(object).is_empty() && !owners(object).iter().any(exists);
        !objects.values().any(|it| has_lost_its_owners(it) || it["metadata"].get("deletionTimestamp").is_some())
    });
    objects
}
