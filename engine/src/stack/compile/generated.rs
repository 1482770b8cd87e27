//! Inputs that are made once. Their only copy is the Secret that the stack puts them in.

use std::collections::{BTreeSet, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::Compiler;
use crate::{
    kinds,
    manifest::{Diagnostic, Diagnostics, Generated, LeftValue, Object, ObjectId},
    stack::{
        Desired, Facts, MissingSecrets, Search,
        expr::taint::{self, Taint},
        file::Generate,
        inputs::InputValues,
    },
};

const LETTERS_AND_DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

fn random_text(recipe: &Generate) -> Result<String, getrandom::Error> {
    let characters: Vec<_> =
        recipe.characters.as_deref().filter(|it| !it.is_empty()).unwrap_or(LETTERS_AND_DIGITS).chars().collect();
    (0..recipe.length.unwrap_or(32))
        .map(|_| Ok(characters[(getrandom::u64()? % characters.len() as u64) as usize]))
        .collect()
}

/// The Secrets that have `text` as the whole value of a key, each with its position and that key.
fn holders<'a>(objects: &'a [Object], text: &str) -> Vec<(usize, &'a str)> {
    let encoded = BASE64_STANDARD.encode(text);
    let secrets = objects.iter().enumerate().filter(|(_, object)| object.id.is_secret());
    let keys =
        secrets.flat_map(|(at, secret)| secret.body["data"].as_object().into_iter().flatten().map(move |it| (at, it)));
    keys.filter(|(_, (_, value))| **value == *encoded).map(|(at, (key, _))| (at, &**key)).collect()
}

/// Notes on each Secret which generated inputs it holds, and which claims belong to the workloads that use them.
pub(super) fn mark_holders(given: &InputValues, objects: &mut [Object]) {
    for name in &given.to_generate {
        let Some(value) = given.inputs.get(name).map(taint::plain) else { continue };
        let text = value.as_str().unwrap_or_default();
        let is_in = |object: &Object| {
            let values = object.sensitive.iter().filter_map(|path| path.get(&object.body)?.as_str());
            let decoded = |value: &str| BASE64_STANDARD.decode(value).ok().and_then(|it| String::from_utf8(it).ok());
            values.into_iter().any(|value| value.contains(text) || decoded(value).is_some_and(|it| it.contains(text)))
        };
        let carriers: HashSet<_> = objects.iter().filter(|it| is_in(it)).map(|it| (&it.id.kind, &it.id.name)).collect();
        let carries = |id: &ObjectId| carriers.contains(&(&id.kind, &id.name));
        let users = objects.iter().filter(|it| carries(&it.id) || kinds::configuration_of(it).any(|id| carries(&id)));
        let claims: BTreeSet<_> = users.flat_map(kinds::mounted_claims).collect();
        let keys: Vec<_> = holders(objects, text).into_iter().map(|(at, key)| (at, key.to_owned())).collect();
        for (at, key) in keys {
            objects[at].generated.keys.entry(name.clone()).or_insert(key);
            objects[at].generated.claims.extend(claims.iter().cloned());
        }
    }
}

impl Compiler<'_> {
    pub(super) fn generate(&self, given: &mut InputValues, diagnostics: &mut Diagnostics) {
        for name in &given.to_generate {
            match self.stack.file.inputs[name].generate.as_ref().map(random_text) {
                Some(Ok(text)) => {
                    drop(given.inputs.insert(name.clone(), taint::tainted(text.into(), Some(Taint::Fresh))))
                }
                _ => diagnostics
                    .error(Diagnostic::new(format!("there is no randomness to generate input `{name}` from"))),
            }
        }
    }

    /// Replaces each new value with the one that the cluster has already. Returns whether any input has changed.
    pub(super) fn read_back(&self, given: &mut InputValues, desired: &Desired, diagnostics: &mut Diagnostics) -> bool {
        let mut has_changed = false;
        let mut unstored = Vec::new();
        let mut is_any_held = false;
        for name in &given.to_generate {
            let place = self.stack.root.key("inputs").key(name);
            let holders = holders(&desired.objects, taint::plain(&given.inputs[name]).as_str().unwrap_or_default());
            let holders: Vec<_> = holders.into_iter().map(|(at, key)| (&desired.objects[at].id, key)).collect();
            is_any_held |= !holders.is_empty();
            let Some(facts) = self.facts.filter(|_| !holders.is_empty()) else {
                unstored.extend(holders.is_empty().then_some(name));
                continue;
            };
            let tolerates = self.options.missing_secrets == MissingSecrets::Tolerate;
            let value = match stored_or_moved(facts, name, &holders, desired) {
                Ok(Some(text)) => taint::tainted(text.into(), Some(Taint::Sensitive)),
                _ if tolerates => taint::tainted("unknown".into(), Some(Taint::Unknown)),
                Ok(None) => continue,
                Err(cause) => {
                    diagnostics.error(place.error(format!("input `{name}` cannot be read back: {cause}")).help(
                        format!("let this user read that Secret, or set {}", crate::stack::Stack::variable_of(name)),
                    ));
                    continue;
                }
            };
            given.inputs.insert(name.clone(), value);
            has_changed = true;
        }
        // A generated input that no Secret holds is an error only if something uses it.
        for name in unstored.into_iter().filter(|name| self.is_used(name, given, desired)) {
            let error =
                self.stack.root.key("inputs").key(name).error(format!(
                    "input `{name}` is generated, but no Secret holds it, so it would change on every run"
                ));
            diagnostics.error(
                error.help(format!("give a Secret of the stack a key whose whole value is ${{ inputs.{name} }}")),
            );
        }
        if is_any_held && self.facts.is_none() {
            diagnostics.warn(Diagnostic::new("there is no cluster, so generated inputs have new values"));
        }
        has_changed
    }

    fn is_used(&self, name: &str, given: &InputValues, desired: &Desired) -> bool {
        if !desired.objects.iter().any(Object::has_generated_value) {
            return false;
        }
        let mut inputs = given.inputs.clone();
        for (_, value) in
            inputs.iter_mut().filter(|(other, value)| *other != name && taint::of(value) == Some(Taint::Fresh))
        {
            *value = taint::tainted(taint::plain(value), Some(Taint::Sensitive));
        }
        let (alone, _) =
            self.pass(&InputValues { inputs, overrides: given.overrides.clone(), ..InputValues::default() });
        alone.objects.iter().any(Object::has_generated_value)
    }
}

/// If none of its `holders` has the input yet, it is carried over from where the state last saw it.
fn stored_or_moved(
    facts: &dyn Facts,
    input: &str,
    holders: &[(&ObjectId, &str)],
    desired: &Desired,
) -> Result<Option<String>, String> {
    if let Some(text) = stored(facts, holders, desired)? {
        return Ok(Some(text));
    }
    let recorded = facts.recorded()?;
    let listed = recorded.objects.iter().filter_map(|(id, it)| Some((id, it.generated.get(input)?.as_str())));
    // In another namespace the stack meets other data, which is not to share a password with this.
    let is_near =
        |left: &&LeftValue| holders.iter().any(|(id, _)| namespace_of(id, desired, facts) == left.secret.namespace);
    let left = recorded.left_values.get(input).filter(is_near).map(|left| (&left.secret, left.key.as_str()));
    stored(facts, &Vec::from_iter(listed.chain(left)), desired)
}

fn namespace_of<'a>(id: &'a ObjectId, desired: &'a Desired, facts: &'a dyn Facts) -> &'a str {
    Some(&*id.namespace).filter(|it| !it.is_empty()).or(desired.namespace.as_deref()).unwrap_or(facts.namespace())
}

/// The input's value in the cluster, from the first of the Secrets that has its key.
fn stored(facts: &dyn Facts, holders: &[(&ObjectId, &str)], desired: &Desired) -> Result<Option<String>, String> {
    for (id, key) in holders {
        let namespace = namespace_of(id, desired, facts);
        let found = facts.look_up(&Search {
            api_version: "v1",
            kind: kinds::SECRET.1,
            namespace,
            name: Some(&id.name),
            selector: "",
        })?;
        if let Some(encoded) =
            found.first().map(|live| &live["data"][key]).and_then(Value::as_str).filter(|it| !it.is_empty())
        {
            let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            return text.map(Some).ok_or(format!("the key {key} of {id} is not text"));
        }
    }
    Ok(None)
}

/// Notes which claims may need the data that a chart draws at random for a Secret.
pub(super) fn mark_drawn(objects: &mut [Object]) {
    Generated::mark_drawn(objects, |secret| secret.drawn.iter().any(|path| path.prefix(1).ends_with_field("data")));
}
