//! Where a plan that is made again would do something that the first did not show. Doing less is no breach.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::Expectation;
use crate::{
    cluster::Failure,
    fields::MASKED,
    manifest::{KNOWN_AFTER_APPLY, ObjectId},
    plan::{Action, Change, Check, FieldChange, Plan},
};

#[expect(clippy::large_enum_variant, reason = "there are few, and only in a plan that is refused")]
pub(super) enum Breach {
    /// A whole sentence.
    Moved(String),
    /// The server would give a field another value than was `shown`, if any was.
    Value { id: ObjectId, now: FieldChange, shown: Option<FieldChange> },
}

impl Breach {
    /// Whether yet another plan finds it too. If not, the field gets a new value on every write, as a webhook's
    /// timestamp does, and no plan could ever show that.
    pub(super) fn recurs_in(&self, changes: &HashMap<&ObjectId, &Change>) -> bool {
        let Self::Value { id, now, .. } = self else { return true };
        changes
            .get(id)
            .is_some_and(|change| change.fields.iter().any(|it| it.path == now.path && has_same_result(it, now)))
    }

    pub(super) fn describe(self) -> String {
        let value = |field: &FieldChange| match &field.after {
            None => Some("nothing".into()),
            Some(value) => Some(value.to_string()).filter(|text| text.len() <= 200),
        };
        match self {
            Self::Moved(sentence) => sentence,
            Self::Value { id, now, shown: None } => format!("{id} would now change in another field: {}", now.path),
            Self::Value { id, now, shown: Some(shown) } => match value(&now).zip(value(&shown)) {
                Some((is, was)) => format!("{id} would now get {is} in {}, where the plan showed {was}", now.path),
                None => format!("{id} would now get another value in {} than the plan showed", now.path),
            },
        }
    }
}

pub(super) fn by_id(changes: &[Change]) -> HashMap<&ObjectId, &Change> {
    changes.iter().map(|change| (&change.id, change)).collect()
}

/// Each way in which `fresh` breaks the plan that had `changes` and `expected`.
pub(super) fn breaches(
    changes: &[Change],
    expected: &[Expectation],
    fresh: &Plan,
    excused: Option<&ObjectId>,
) -> Result<Vec<Breach>, Failure> {
    let found = Expectation::all(fresh)?;
    let [expected, found] = [expected, &found].map(|all| all.iter().map(|it| (it.id(), it)).collect::<HashMap<_, _>>());
    let (then, now) = (by_id(changes), by_id(fresh.changes()));
    let mut breaches: Vec<_> = fresh.errors().iter().map(|error| Breach::Moved(error.message.clone())).collect();
    for id in then.keys().chain(now.keys()).filter(|id| Some(**id) != excused).collect::<BTreeSet<_>>() {
        let moved = |what: &str| vec![Breach::Moved(format!("{id} {what}"))];
        breaches.extend(match (then.get(id), now.get(id)) {
            (Some(then), Some(now)) => {
                match expected.get(id).zip(found.get(id)).and_then(|it| it.0.moved_to(it.1, then)) {
                    Some(what) => moved(&what),
                    None => compare(then, now),
                }
            }
            (Some(then), None) if then.action == Action::Create && fresh.errors().is_empty() => {
                moved("has been created")
            }
            // It is as the plan wanted it, or gone.
            (_, None) => Vec::new(),
            (None, Some(now)) => moved(&format!("would now get an action that the plan did not show: {}", verb(now))),
        });
    }
    Ok(breaches)
}

fn verb(change: &Change) -> String {
    format!("{:?}", change.action).to_lowercase()
}

fn compare(then: &Change, now: &Change) -> Vec<Breach> {
    use Action::{Adopt, Create, Replace, Update};
    let what = match (then.action, now.action, now.blocked.first()) {
        (Create, Create, None) => return Vec::new(),
        (Create, Update | Adopt | Replace, _) => "has been created".into(),
        (Update | Adopt | Replace, Create, _) => "has been deleted".into(),
        (Update, Replace, Some(blocker)) => {
            format!("has to be replaced, which the plan did not allow: {}", blocker.reason)
        }
        (_, _, Some(blocker)) => format!("is now blocked: {}", blocker.reason),
        // The plan could not ask the server, and was made with consent to a replacement.
        (Update, Replace, None) if then.check == Check::None => return Vec::new(),
        (was, is, None) if was == is || (was, is) == (Replace, Update) => return other_values(then, now),
        _ => format!("would now get another action: {} instead of {}", verb(now), verb(then)),
    };
    vec![Breach::Moved(format!("{} {what}", now.id))]
}

fn other_values(then: &Change, now: &Change) -> Vec<Breach> {
    // Where the server had no say, the fields were a forecast, and were marked as one.
    if then.check != Check::Server || now.check != Check::Server {
        return Vec::new();
    }
    // Items whose keys are masked share a path.
    let mut shown = HashMap::<_, Vec<_>>::new();
    for field in &then.fields {
        shown.entry((&field.path, field.reordered)).or_default().push(field);
    }
    let breach = |field: &FieldChange| {
        let shown = shown.get(&(&field.path, field.reordered)).map_or(&[][..], Vec::as_slice);
        let breach =
            || Breach::Value { id: now.id.clone(), now: field.clone(), shown: shown.first().copied().cloned() };
        (!shown.iter().any(|shown| has_same_result(shown, field))).then(breach)
    };
    now.fields.iter().filter_map(breach).collect()
}

/// A plan file does not tell a null from an absent value.
fn has_same_result(one: &FieldChange, other: &FieldChange) -> bool {
    let [one, other] = [one, other].map(|field| field.after.as_ref().unwrap_or(&Value::Null));
    may_be_equal(one, other)
}

/// What is masked or not known yet may stand for anything.
pub(super) fn may_be_equal(one: &Value, other: &Value) -> bool {
    let is_hidden = |it: &Value| it.as_str().is_some_and(|text| text.contains(MASKED) || text == KNOWN_AFTER_APPLY);
    match (one, other) {
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| may_be_equal(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one.iter().all(|(key, one)| other.get(key).is_some_and(|it| may_be_equal(one, it)))
        }
        _ => one == other || is_hidden(one) || is_hidden(other),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::Approval;

    #[test]
    fn a_plan_is_broken_by_doing_more_or_something_else_and_not_by_doing_less() {
        let change = |action| Change::new(&ObjectId::new("", "Node", "", "n"), "", action);
        let update = |fields: Value| {
            let fields = fields.as_object().unwrap().iter().map(|(path, after)| json!({"path": path, "after": after}));
            Change { fields: serde_json::from_value(fields.collect()).unwrap(), ..change(Action::Update) }
        };
        let (one, unchecked) = (|| update(json!({"a": 1})), |it| Change { check: Check::None, ..it });
        let blocked = |mut change: Change| {
            change.block(Approval::Replace, "a cause");
            change
        };
        for (then, now, expected) in [
            (one(), one(), ""),
            (update(json!({"a": 1, "b": 1})), one(), ""),
            (one(), update(json!({"a": 2})), "Node n would now get 2 in a, where the plan showed 1"),
            (one(), update(json!({"a": 1, "b": 1})), "Node n would now change in another field: b"),
            (update(json!({"a": [MASKED, 1]})), update(json!({"a": ["x", 1]})), ""),
            (
                update(json!({"a": [MASKED, 1]})),
                update(json!({"a": [MASKED, 2]})),
                r#"Node n would now get ["(sensitive)",2] in a, where the plan showed ["(sensitive)",1]"#,
            ),
            (Change { check: Check::Deferred, ..one() }, update(json!({"b": 1})), ""),
            (one(), blocked(one()), "Node n is now blocked: a cause"),
            (one(), change(Action::Create), "Node n has been deleted"),
            (change(Action::Create), change(Action::Adopt), "Node n has been created"),
            (one(), change(Action::Replace), "Node n would now get another action: replace instead of update"),
            (Change { action: Action::Replace, ..one() }, one(), ""),
            (unchecked(one()), change(Action::Replace), ""),
            (
                unchecked(one()),
                blocked(change(Action::Replace)),
                "Node n has to be replaced, which the plan did not allow: a cause",
            ),
        ] {
            assert_eq!(compare(&then, &now).into_iter().map(Breach::describe).collect::<String>(), expected);
        }
    }
}
