//! What must hold after every step.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Team;
use super::files::Files;
use super::others::owners;
use super::runs::Consented;
use crate::model::oracle::{Objects, assert_changed_as_planned, items, key, uid};

fn action<'a>(plan: &'a Value, object: &str) -> Option<&'a str> {
    items(&plan["changes"]).iter().find(|change| key(&change["id"]) == object)?["action"].as_str()
}

/// Whether the plan says that the cluster deletes it with an object that is replaced, and that it comes back.
fn is_created_again(plan: &Value, object: &str) -> bool {
    let says_so = |change: &Value| change["notes"].to_string().contains("so it is created again");
    items(&plan["changes"]).iter().any(|change| key(&change["id"]) == object && says_so(change))
}

/// Whether the plan says that this Secret holds another's values only while that is replaced. A killed run leaves one.
fn is_interim_copy(plan: &Value, object: &Value) -> bool {
    let [namespace, name] = ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap());
    plan.to_string().contains(&format!("until it exists again, its values are kept in Secret {namespace}/{name}\""))
}

/// Holds also for a run that was killed.
pub(super) fn assert_nothing_was_lost(files: &Files, plan: &Value, before: &Objects, after: &Objects) {
    let gone = before.iter().filter(|(key, object)| after.get(*key).is_none_or(|now| uid(now) != uid(object)));
    for (key, object) in gone {
        assert!(!key.ends_with("/foreign"), "{key} was not the stack's");
        assert!(object["metadata"]["annotations"].get("keelson/keep").is_none(), "{key} was to be kept");
        match action(plan, key) {
            Some("replace") => assert!(files.declares(key), "{key} was replaced, and is not declared"),
            Some("create") if is_created_again(plan, key) => assert!(files.declares(key), "{key} is not declared"),
            Some("delete") => assert!(!files.declares(key), "{key} was deleted, and is declared"),
            None if is_interim_copy(plan, object) => assert!(!files.declares(key), "{key} is declared"),
            _ => {
                assert!(!files.declares(key) && !owners(object).is_empty(), "{key} went without being planned");
                let name = object["metadata"]["name"].as_str().unwrap();
                assert!(plan.to_string().contains(name), "{key} went with its owner, and the plan did not say so");
            }
        }
    }
}

pub(super) fn assert_the_plan_was_true(plan: &Value, before: &Objects, after: &Objects) {
    // What went with its owner has been judged by `assert_nothing_was_lost`.
    let mut before = before.clone();
    before.retain(|key, object| after.contains_key(key) || action(plan, key).is_some() || owners(object).is_empty());
    before.retain(|key, _| !is_created_again(plan, key));
    before.retain(|key, object| action(plan, key).is_some() || !is_interim_copy(plan, object));
    for (key, object) in &mut before {
        let note =
            format!("{} stays, and first loses its ownerReference", object["metadata"]["name"].as_str().unwrap());
        if plan.to_string().contains(&note) && action(plan, key) != Some("replace") {
            assert!(after.get(key).is_none_or(|now| owners(now).is_empty()), "{key} has kept its owner");
            object["metadata"].as_object_mut().unwrap().remove("ownerReferences");
        }
    }
    assert_changed_as_planned(items(&plan["changes"]), &before, after);
}

pub(super) fn assert_the_files_are_live(files: &Files, live: &Objects) {
    for declared in files.applied_objects() {
        let key = key(&declared);
        let live = live.get(&key).unwrap_or_else(|| panic!("{key} is declared, and not in the cluster"));
        let revision = |object: &Value| object["metadata"]["annotations"]["revision"].clone();
        assert_eq!(revision(live), revision(&declared), "the revision of {key}");
    }
    if files.applied_objects().iter().any(|declared| key(declared) == "Secret/login") {
        assert_eq!(decoded(&live["Secret/login"]["data"]["password"]).as_ref(), Some(&files.password));
    }
}

fn decoded(data: &Value) -> Option<String> {
    Some(String::from_utf8(STANDARD.decode(data.as_str()?).unwrap()).unwrap())
}

impl Team {
    /// The token changes only after a plan was blocked for just that, and no workload gets one that no Secret holds.
    pub(super) fn assert_the_token_is_kept(&mut self, plan: &Consented, live: &Objects) {
        let stored: BTreeSet<_> = live.values().filter_map(|object| decoded(&object["data"]["token"])).collect();
        let in_use =
            live.get("Deployment/web").and_then(|it| it.pointer("/spec/template/spec/containers/0/env/0/value"));
        let in_use = in_use.and_then(Value::as_str).map(String::from);
        let new: Vec<_> = stored.iter().chain(&in_use).filter(|token| !self.secrets.contains(*token)).collect();
        if let Some(&token) = new.first() {
            let is_of_the_token = |reason: &&String| reason.contains("`token`") || reason.contains("generated value");
            let was_announced = plan.reasons.iter().filter(is_of_the_token).any(|reason| reason.contains("new"));
            assert!(self.token.is_none() || was_announced, "the token is new, after only {:?}", plan.reasons);
            assert!(new.iter().all(|it| *it == token) && stored.contains(token), "a new token is in no Secret");
            self.secrets.insert(token.clone());
            self.token = Some(token.clone());
            self.count("tokens generated");
        }
    }
}

pub(super) fn assert_no_secret_in_folder(folder: &Path, secrets: &BTreeSet<String>) {
    for entry in fs::read_dir(folder).unwrap() {
        match entry.unwrap().path() {
            // kubectl's cache of discovery, which runs to megabytes.
            path if path.ends_with(".kube/cache") => {}
            path if path.is_dir() => assert_no_secret_in_folder(&path, secrets),
            path => assert_no_secret(&path, secrets),
        }
    }
}

pub(super) fn assert_no_secret(file: &Path, secrets: &BTreeSet<String>) {
    let text = String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
    for spelling in secrets.iter().flat_map(|secret| [secret.clone(), STANDARD.encode(secret)]) {
        assert!(!text.contains(&spelling), "{} shows {spelling}:\n{text}", file.display());
    }
}
