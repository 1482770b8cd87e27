//! Keyed lists that a create accepts and a server-side apply does not: those with a repeated or a null key.

use serde_json::{Value, json};

use crate::{
    expression::satisfies,
    kinds::{self, Repeated},
    manifest::{Diagnostic, Diagnostics, Json, Object},
};

pub(super) fn mend(objects: &mut [Object], diagnostics: &mut Diagnostics) {
    for position in 0..objects.len() {
        let object = &mut objects[position];
        let mut lost_ports = Vec::new();
        for pattern in kinds::keyed_lists(&object.id).iter().map(String::as_str).chain(["metadata.finalizers"]) {
            let (holders, list) = pattern.rsplit_once('.').unwrap_or(("", pattern));
            for holder in at(&mut object.body, holders) {
                lost_ports.extend(mend_list(holder, list));
            }
        }
        let workload = (!lost_ports.is_empty()).then(|| object.clone());
        for (workload, (name, number)) in workload.iter().flat_map(|it| lost_ports.iter().map(move |port| (it, port))) {
            for service in objects.iter_mut().filter(|it| kinds::is_service_for(it, workload)) {
                replace_port(&mut service.body, "spec.ports.*", "targetPort", name, number);
            }
            let message = format!("{} has two names for one port, and only the first is applied", workload.id);
            let help =
                "the chart's probes and Services get the port's number; give it to whatever else uses the second name";
            diagnostics.warn(Diagnostic::at(&workload.origin, message).help(help));
        }
    }
}

/// Before 1.30 a server takes a pull secret without a name, and then refuses every apply to that object. It means nothing.
pub(in crate::stack::chart) fn drop_nameless(objects: &mut [Object], kubernetes: &str) {
    if satisfies(kubernetes, "<1.30") != Ok(true) {
        return;
    }
    for object in objects {
        let patterns = kinds::keyed_lists(&object.id);
        for pattern in patterns.iter().filter(|it| it.rsplit('.').next().is_some_and(kinds::may_be_nameless)) {
            let lists = at(&mut object.body, pattern).into_iter().filter_map(Value::as_array_mut);
            lists.for_each(|items| items.retain(|item| !item.text("name").is_empty()));
        }
    }
}

/// The values at a dotted path, in which `*` stands for every item or field.
fn at<'a>(root: &'a mut Value, pattern: &str) -> Vec<&'a mut Value> {
    let children = |value: &'a mut Value, step: &str| -> Vec<&'a mut Value> {
        match (value, step) {
            (Value::Array(items), "*") => items.iter_mut().collect(),
            (Value::Object(fields), "*") => fields.values_mut().collect(),
            (value, field) => value.get_mut(field).into_iter().collect(),
        }
    };
    let steps = pattern.split('.').filter(|step| !step.is_empty());
    steps.fold(vec![root], |values, step| values.into_iter().flat_map(|value| children(value, step)).collect())
}

/// Returns the name and number of each container port that has lost its name.
fn mend_list(holder: &mut Value, list: &str) -> Vec<(Value, Value)> {
    let mut lost_ports = Vec::new();
    let Some(items) = holder.get_mut(list).and_then(Value::as_array_mut) else { return lost_ports };
    items.iter_mut().for_each(|item| fill_key(item, list));
    let Some(repeated) = items.first().and_then(|item| kinds::repeated_item(list, item)) else { return lost_ports };
    while let Some((first, second)) = first_repeat(items, list) {
        if repeated == Repeated::Overrides {
            shadow(items, first, second);
            continue;
        }
        let dropped = items.remove(second);
        let kept = &mut items[first];
        match repeated {
            Repeated::Adds(field) if kept.is_object() => {
                kept[field] = [kept.items(field), dropped.items(field)].concat().into()
            }
            Repeated::Aliases => {
                let is_lost = |name: &&Value| !kept["name"].is_null() && kept["name"] != **name;
                lost_ports.extend(
                    dropped.get("name").filter(is_lost).map(|it| (it.clone(), dropped["containerPort"].clone())),
                );
                for (field, value) in dropped.as_object().into_iter().flatten() {
                    if kept.is_object() && kept[field].is_null() {
                        kept[field] = value.clone();
                    }
                }
            }
            _ => {}
        }
    }
    for (name, number) in &lost_ports {
        // Probes, and lifecycle handlers.
        ["*.*", "lifecycle.*.*"].iter().for_each(|pattern| replace_port(holder, pattern, "port", name, number));
    }
    lost_ports
}

/// An apply would take an item with a null key for another than the one that the server has made of it.
fn fill_key(item: &mut Value, list: &str) {
    if list == "ports" {
        item.as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, value| key != "protocol" || !(value.is_null() || value == "")));
    } else if kinds::may_be_nameless(list) && (item.is_null() || item.get("name").is_some_and(Value::is_null)) {
        *item = json!({"name": ""});
    }
}

fn first_repeat(items: &[Value], list: &str) -> Option<(usize, usize)> {
    let key = |item: &Value| match kinds::list_keys(list).first() {
        Some(fields) => fields.iter().map(|field| kinds::key_value(item, field)).collect(),
        None => item.clone(),
    };
    let keys: Vec<Value> = items.iter().map(key).collect();
    (1..keys.len()).find_map(|second| Some((keys[..second].iter().position(|it| *it == keys[second])?, second)))
}

/// Takes out the variable at `first`, which `second` overrides. If a value up to there uses it, as in
/// `PATH=$(PATH):/opt`, it stays under another name.
fn shadow(variables: &mut Vec<Value>, first: usize, second: usize) {
    let name = variables[first].text("name").to_owned();
    let is_taken = |alias: &str| variables.iter().any(|it| it["name"] == alias);
    let mut alias = format!("{name}_EARLIER");
    while is_taken(&alias) {
        alias.push('_');
    }
    let (old, new) = (format!("$({name})"), format!("$({alias})"));
    let mut is_used = false;
    for value in variables[first + 1..=second].iter_mut().filter_map(|it| it.get_mut("value")) {
        // `$$` is an escaped dollar sign.
        let rewrite = |text: &str| text.split("$$").map(|part| part.replace(&old, &new)).collect::<Vec<_>>().join("$$");
        if let Some(rewritten) = value.as_str().map(rewrite).filter(|it| *value != **it) {
            (*value, is_used) = (rewritten.into(), true);
        }
    }
    match variables[first].get_mut("name").filter(|_| is_used) {
        Some(name) => *name = alias.into(),
        None => drop(variables.remove(first)),
    }
}

fn replace_port(root: &mut Value, pattern: &str, field: &str, name: &Value, number: &Value) {
    let ports = at(root, pattern).into_iter().filter_map(|it| it.get_mut(field));
    ports.filter(|port| **port == *name).for_each(|port| *port = number.clone());
}
