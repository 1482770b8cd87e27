//! Several charts of one stack may have the same CRD in `crds/`, as two releases of one chart do.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::manifest::{Diagnostic, Diagnostics, Object};

/// Leaves the one that Helm would install first. `components` has each with those that it depends on.
pub(super) fn keep_one_of_each(
    objects: Vec<Object>,
    components: &BTreeMap<String, Vec<String>>,
    diagnostics: &mut Diagnostics,
) -> Vec<Object> {
    if !objects.iter().any(Object::is_from_crds) {
        return objects;
    }
    let (mut kept, mut positions) = (Vec::<Object>::new(), HashMap::new());
    for mut object in objects {
        let position = match object.is_from_crds() && object.id.is_crd() {
            true => *positions.entry(object.id.name.clone()).or_insert(kept.len()),
            false => kept.len(),
        };
        let Some(first) = kept.get_mut(position) else {
            kept.push(object);
            continue;
        };
        if count_dependencies(&object.component, components) < count_dependencies(&first.component, components) {
            std::mem::swap(first, &mut object);
        }
        if first.body["spec"] != object.body["spec"] {
            let message = format!(
                "two charts have {} and differ in it; that of the component `{}` is used",
                first.id, first.component
            );
            diagnostics
                .warn(Diagnostic::at(&object.origin, message).help("to use the other, `exclude` it from that source"));
        }
    }
    kept
}

/// Direct or not, so a component has more than any that it waits for.
fn count_dependencies(component: &str, components: &BTreeMap<String, Vec<String>>) -> usize {
    let (mut found, mut open) = (BTreeSet::new(), vec![component]);
    while let Some(next) = open.pop() {
        open.extend(components.get(next).into_iter().flatten().map(String::as_str).filter(|it| found.insert(*it)));
    }
    found.len()
}
