//! The files that earlier versions wrote still open, and still mean the same.

use std::{fs, path::Path};

use super::*;
use crate::{fields::digest, stack::Manifests, state::State};

fn stored(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/formats").join(name)).unwrap()
}

fn json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

fn manifests(password: &str) -> Desired {
    let text = String::from_utf8(stored("manifests-v1.yaml")).unwrap().replace("second-password", password);
    Desired::from_manifests("shop", &[Manifests::Bytes { name: "manifests".into(), bytes: text.into() }]).unwrap()
}

/// A format may gain fields without a new version.
fn assert_kept(before: &Value, after: &Value, path: &str) {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => {
            for (key, value) in before {
                let path = format!("{path}.{key}");
                assert_kept(value, after.get(key).unwrap_or_else(|| panic!("{path} is lost")), &path);
            }
        }
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
            before.iter().zip(after).for_each(|(before, after)| assert_kept(before, after, &format!("{path}[]")));
        }
        _ => assert_eq!(before, after, "{path}"),
    }
}

fn assert_same(read: &[u8], written: &[u8]) {
    assert_kept(&json(read), &json(written), "read");
    assert_kept(&json(written), &json(read), "written");
}

#[test]
fn a_version_1_state_opens_whole() {
    let bytes = stored("state-v1.json");
    assert_kept(&json(&bytes), &json(&State::decode(&bytes, "state").unwrap().encode()), "");
}

#[test]
fn a_version_1_plan_opens_whole() {
    let bytes = stored("plan-v1.json");
    assert!(SavedPlan::is_one(&bytes));
    assert_kept(&json(&bytes), &json(&SavedPlan::decode(&bytes, "plan").unwrap().encode()), "");
}

#[test]
fn a_state_with_the_optional_fields_is_written_back_the_same() {
    for bytes in ["state-v1-charts.json", "state-v1-left.json"].map(stored) {
        assert_same(&bytes, &State::decode(&bytes, "state").unwrap().encode());
    }
}

#[test]
fn policies_waivers_and_named_consent_are_written_back_the_same() {
    let (plan, state) = (stored("plan-v1-policies.json"), stored("state-v1-policies.json"));
    assert_same(&plan, &SavedPlan::decode(&plan, "plan").unwrap().encode());
    assert_same(&state, &State::decode(&state, "state").unwrap().encode());
}

#[test]
fn a_plan_with_the_optional_fields_is_written_back_the_same() {
    let bytes = stored("plan-v1-charts.json");
    assert!(SavedPlan::is_one(&bytes));
    assert_same(&bytes, &SavedPlan::decode(&bytes, "plan").unwrap().encode());
}

#[test]
fn a_plan_with_late_values_and_a_state_with_outputs_are_written_back_the_same() {
    let (plan, state) = (stored("plan-v2.json"), stored("state-v1-outputs.json"));
    assert_same(&state, &State::decode(&state, "state").unwrap().encode());
    let saved = SavedPlan::decode(&plan, "plan").unwrap();
    assert_same(&plan, &saved.encode());
    let open = saved.0.desired.objects.iter().filter(|object| object.has_placeholders());
    assert_eq!(Vec::from_iter(open.map(|object| &*object.id.name)), ["settings", "copy"]);
}

#[test]
fn the_digests_in_a_state_with_charts_match_the_manifests_of_its_plan() {
    let state = State::decode(&stored("state-v1-charts.json"), "state").unwrap();
    let desired = SavedPlan::decode(&stored("plan-v1-charts.json"), "plan").unwrap().0.desired;
    let mut resolved = desired.resolve(|_| None, "", &mut Diagnostics::default());
    resolved.prepare_for_sending();
    assert_eq!(state.entries.len(), resolved.objects().len());
    for (id, entry) in &state.entries {
        assert!(resolved.subject(resolved.index_of(id).unwrap()).was_sent_as(entry.sent().unwrap()), "{id}");
    }
}

#[test]
fn the_digests_in_a_version_1_state_match_its_manifests() {
    let state = State::decode(&stored("state-v1.json"), "state").unwrap();
    let mut resolved = manifests("any-password").resolve(|_| None, "", &mut Diagnostics::default());
    resolved.prepare_for_sending();
    assert_eq!(state.entries.len(), resolved.objects().len());
    for (id, entry) in &state.entries {
        assert_eq!(entry.sent().unwrap_or_default(), resolved.subject(resolved.index_of(id).unwrap()).digest(), "{id}");
    }
    let id = ObjectId::new("", "ConfigMap", "shop", "new");
    let owned = serde_json::to_value(state.entries[&id].owned()).unwrap();
    assert_eq!(owned["digests"]["data.notice"], digest(&resolved.object(&id).unwrap().body["data"]["notice"]));
}

#[test]
fn the_seal_of_a_version_1_plan_matches_its_secret_and_no_other() {
    let plan = SavedPlan::decode(&stored("plan-v1.json"), "plan").unwrap().0;
    let in_play = plan.changes.iter().map(|change| change.id.clone()).collect();
    let seal = plan.seal.unwrap();
    let restore = |password| seal.restore(&mut plan.desired.clone(), &in_play, Some(manifests(password)));
    restore("second-password").unwrap();
    assert_eq!(
        restore("third-password").unwrap_err().to_string(),
        "the plan is out of date; nothing was written:\n  a sensitive value has changed in the sources of Secret shop/db"
    );
}
