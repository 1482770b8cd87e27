//! Label selectors.

use serde_json::Value;

use crate::manifest::Json;

/// What is known of one label.
#[derive(Clone, Copy)]
pub(super) enum Label<'a> {
    Is(&'a str),
    Absent,
    Unknown,
}

impl<'a> Label<'a> {
    pub(super) fn of(labels: &'a Value, key: &str) -> Self {
        labels[key].as_str().map_or(Self::Absent, Self::Is)
    }
}

/// Whether nothing that is known rules out a match. An empty or missing selector matches everything.
pub(super) fn may_match<'a>(selector: &Value, label: impl Fn(&str) -> Label<'a>) -> bool {
    let holds = |key: &str, operator: &str, values: &[Value]| match (label(key), operator) {
        (Label::Unknown, _) => true,
        (Label::Absent, _) => matches!(operator, "NotIn" | "DoesNotExist"),
        (Label::Is(value), "In") => values.iter().any(|listed| listed == value),
        (Label::Is(value), "NotIn") => values.iter().all(|listed| listed != value),
        (Label::Is(_), _) => operator == "Exists",
    };
    let mut equalities = selector["matchLabels"].as_object().into_iter().flatten();
    let mut expressions = selector.items("matchExpressions").iter();
    equalities.all(|(key, value)| holds(key, "In", std::slice::from_ref(value)))
        && expressions.all(|it| holds(it.text("key"), it.text("operator"), it.items("values")))
}
