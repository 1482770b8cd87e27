//! What a stack demands of its inputs, of the cluster and of keelson.

use serde_json::Value;

use super::Compiler;
use crate::stack::{
    expr::{Scope, satisfies, taint},
    file::{Check, InputType, Place, Severity, suggestion},
};

impl Compiler<'_> {
    pub(super) fn check_versions(&self, scope: &Scope) {
        let (requires, place) = (&self.stack.file.requires, self.stack.root.key("requires"));
        let check = |key: &str, range: &str, version: Option<&str>, what: &str| match satisfies(
            version.unwrap_or("0.0"),
            range,
        ) {
            Ok(false) if let Some(version) = version => {
                scope.fail(place.key(key).error(format!("the stack needs {key} {range}, and {what} {version}")))
            }
            Ok(_) => Some(()),
            Err(complaint) => scope.fail(place.key(key).error(complaint)),
        };
        if let Some(range) = &requires.keelson {
            check("keelson", range, Some(env!("CARGO_PKG_VERSION")), "this is");
        }
        if let Some(range) = &requires.kubernetes {
            match self.facts.map(|facts| facts.capabilities()).transpose() {
                Ok(cluster) => check("kubernetes", range, cluster.map(|it| &*it.version), "the cluster has"),
                Err(cause) => scope.fail(crate::manifest::Diagnostic::new(cause)),
            };
        }
    }
}

/// Reports each check that fails, and returns whether one of them refuses.
pub(super) fn refuse(scope: &Scope, checks: &[Check], place: &Place) -> bool {
    place.each("checks", checks).filter(|(check, place)| refuses(scope, check, place) == Some(true)).count() > 0
}

fn refuses(scope: &Scope, check: &Check, place: &Place) -> Option<bool> {
    let inputs = &scope.stack.file.inputs;
    let switch = check.overridden_by.as_deref();
    if let Some(name) = switch.filter(|name| inputs.get(*name).is_none_or(|input| input.r#type != InputType::Bool)) {
        let help = suggestion(
            name,
            inputs.iter().filter(|(_, it)| it.r#type == InputType::Bool).map(|(name, _)| name.as_str()),
        );
        return scope.fail(place.key("overriddenBy").error(format!("there is no bool input `{name}`")).help(help));
    }
    scope.has_guessed.set(false);
    if scope.holds(Some(&check.assert), true, place, "assert", &[])? || scope.has_guessed.get() {
        return Some(false);
    }
    let message = match &check.message {
        Some(message) => scope.message(message, &place.key("message"))?,
        None => format!("this does not hold: {}", check.assert.0.as_str().unwrap_or("false")),
    };
    let is_overridden =
        switch.and_then(|name| scope.input(name)).is_some_and(|value| taint::plain(value) == Value::Bool(true));
    if check.severity == Severity::Warning || is_overridden {
        scope.warn(place.error(message));
        return Some(false);
    }
    let mut error = place.error(message);
    error.help = switch.map(|name| format!("to go on all the same, pass --set {name}=true"));
    scope.fail::<()>(error);
    Some(true)
}
