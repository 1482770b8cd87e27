//! The `vars` of one cluster: the project's, with the cluster's merged in. They may use each other, in any order.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Document;
use crate::{
    manifest::{Diagnostic, names::nearest},
    stack::{Place, Scope, merge_deep},
};

/// Shorter names, such as `cpu` and `gpu`, are alike by chance.
const SHORTEST_MISSPELT: usize = 4;

struct Var<'a> {
    /// The project's template, and then the cluster's.
    layers: Vec<(&'a Value, Place)>,
    /// The other vars that it uses.
    uses: Vec<&'a str>,
}

/// `given` are the other variables that their expressions see.
pub(super) fn of(scope: &Scope, document: &Document, cluster: &str, given: &[(&str, &Value)]) -> Option<Value> {
    let mut pending = declared(scope, document, cluster, given)?;
    let mut vars = Value::from(Map::new());
    while let Some(free) = pending.values().position(|var| var.uses.iter().all(|it| !pending.contains_key(it))) {
        let (name, var) = pending.shift_remove_index(free)?;
        let mut merged = Value::Null;
        for (template, place) in var.layers {
            merge_deep(&mut merged, scope.render(template, &place, &[given, &[("vars", &vars)]].concat())?);
        }
        vars[name] = merged;
    }
    let Some((_, first)) = pending.first() else { return Some(vars) };
    let names = pending.keys().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let error = first.layers[0].1.error(format!("these vars are in a cycle, or wait for one: {names}"));
    scope.fail(error.help("a var cannot use a part of itself; give that part a name of its own"))
}

fn declared<'a>(
    scope: &Scope,
    Document { file, root, .. }: &'a Document,
    cluster: &str,
    given: &[(&str, &Value)],
) -> Option<IndexMap<&'a str, Var<'a>>> {
    let layers =
        [(&file.vars, root.key("vars")), (&file.clusters[cluster].vars, root.key("clusters").key(cluster).key("vars"))];
    let all: Vec<_> = layers.iter().flat_map(|(vars, _)| vars.keys().map(String::as_str)).collect();
    let variables: Vec<_> = given.iter().map(|(name, _)| *name).chain(["vars"]).collect();
    let mut declared: IndexMap<_, Var> = IndexMap::new();
    for (vars, place) in layers {
        for (name, template) in vars {
            let var = declared.entry(name.as_str()).or_insert(Var { layers: Vec::new(), uses: Vec::new() });
            let expressions = scope.expressions(template, &place.key(name), &variables)?;
            for chain in expressions.iter().flat_map(|it| &it.references).filter(|chain| chain[0] == "vars") {
                // `vars[…]` may be any of the others.
                var.uses.extend(all.iter().filter(|it| chain.get(1).map_or(*it != name, |used| used == *it)));
            }
            var.layers.push((template, place.key(name)));
        }
    }
    Some(declared)
}

/// A cluster may add vars of its own, so a misspelt one is no error. But it leaves the project's value in force.
pub(super) fn misspelt(Document { file, root, .. }: &Document) -> Vec<Diagnostic> {
    let as_map = |vars: &IndexMap<String, Value>| Map::from_iter(vars.clone());
    let (general, mut warnings) = (as_map(&file.vars), Vec::new());
    for (name, cluster) in &file.clusters {
        find_misspelt(&general, &as_map(&cluster.vars), &root.key("clusters").key(name).key("vars"), &mut warnings);
    }
    warnings
}

fn find_misspelt(general: &Map<String, Value>, own: &Map<String, Value>, place: &Place, found: &mut Vec<Diagnostic>) {
    for (key, value) in own {
        match (general.get(key), value) {
            (Some(Value::Object(general)), Value::Object(own)) => find_misspelt(general, own, &place.key(key), found),
            (None, _) if key.len() >= SHORTEST_MISSPELT => {
                let left_in_force = general.keys().filter(|it| !own.contains_key(*it)).map(String::as_str);
                found.extend(nearest(key, left_in_force).map(|meant| {
                    let warning = place.key(key).error(format!("the project's vars have no `{key}` here"));
                    warning.help(format!("did you mean `{meant}`? If not, give `{key}` a default there"))
                }));
            }
            _ => {}
        }
    }
}
