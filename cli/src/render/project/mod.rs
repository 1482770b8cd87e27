//! A project's results: each stack with the clusters that it is on, and what is the same on several of them once.

pub(crate) mod board;
pub(crate) mod drift;
pub(crate) mod plan;
pub(crate) mod run;

use keelson_engine::{
    Error,
    manifest::{Diagnostic, Origin},
    project::{InstanceId, Report},
};
use serde_json::{Value, json};

use super::{
    Page, counted, grouped,
    style::{BOLD, RED},
    versioned,
};

/// One stack, on the clusters where something holds.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope {
    pub(super) stack: String,
    pub(super) clusters: Vec<String>,
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on {}", self.stack, self.clusters.join(", "))
    }
}

/// Each item once for each stack that has it. A stack's scopes stay together, the widest first.
pub(super) fn by_scope<T: Ord + Clone>(items: impl IntoIterator<Item = (InstanceId, T)>) -> Vec<(Scope, Vec<T>)> {
    let mut all = Vec::new();
    for (stack, items) in grouped(items.into_iter().map(|(id, item)| (id.stack, (item, id.cluster)))) {
        let scoped = grouped(items).into_iter().map(|(item, mut clusters)| {
            clusters.dedup();
            (Scope { stack: stack.clone(), clusters }, item)
        });
        let mut scopes = grouped(scoped);
        scopes.sort_by_key(|(scope, _)| std::cmp::Reverse(scope.clusters.len()));
        all.append(&mut scopes);
    }
    all
}

/// The stacks that have a result, and the clusters that they are on.
fn extent<T>(report: &Report<T>) -> String {
    let clusters = report.clusters.iter().filter(|it| it.stacks.iter().any(|(_, result)| result.is_ok())).count();
    format!("{} on {}", counted(report.values().count(), "stack"), counted(clusters, "cluster"))
}

/// A stack's text under each heading. One whose text is empty is left out.
pub(crate) fn text<T>(report: &Report<T>, text: impl Fn(&T) -> String) -> String {
    let mut page = Page::default();
    page.stacks(report, |it| Page::of_text(text(it)));
    page.0
}

impl Page {
    fn stacks<T>(&mut self, report: &Report<T>, text: impl Fn(&T) -> Page) {
        let failure = |error: &Error| Page::of(|page| page.line(0, RED, error));
        let texts = report.iter().map(|(id, result)| (id, result.as_ref().map_or_else(failure, &text)));
        for (scope, texts) in by_scope(texts.filter(|(_, text)| !text.0.is_empty())) {
            self.gap();
            self.heading(format!("Stack {scope}:"));
            texts.iter().for_each(|text| self.nested(text));
        }
        for (cluster, error) in report.clusters.iter().filter_map(|it| Some((&it.name, it.error.as_ref()?))) {
            self.gap();
            self.line(0, BOLD, format!("Cluster {cluster}:"));
            self.line(2, RED, error);
        }
    }

    pub(super) fn nested(&mut self, page: &Self) {
        for (weight, text) in page.passages() {
            self.weigh(weight);
            text.lines().for_each(|line| self.0 += &format!("{}{line}\n", if line.is_empty() { "" } else { "  " }));
        }
    }
}

/// `document` gives a stack's usual one. A stack that has none has only its name and `errors`.
pub(crate) fn json<T>(report: &Report<T>, document: impl Fn(&T) -> Value) -> Value {
    let clusters = report.clusters.iter().map(|cluster| {
        let stacks = cluster.stacks.iter().map(|(stack, result)| {
            let mut json = versioned(json!({"stack": stack}));
            match result.as_ref().map(&document) {
                Ok(Value::Object(fields)) => fields.into_iter().for_each(|(key, value)| json[key] = value),
                Ok(_) => {}
                Err(error) => json["errors"] = errors(error),
            }
            json
        });
        let errors = cluster.error.as_ref().map_or(json!([]), errors);
        json!({"name": cluster.name, "stage": cluster.stage, "stacks": stacks.collect::<Value>(), "errors": errors})
    });
    versioned(json!({"project": report.project, "clusters": clusters.collect::<Value>()}))
}

fn errors(error: &Error) -> Value {
    match error {
        Error::Input(found) => json!(found.errors),
        other => json!([{"message": other.to_string()}]),
    }
}

/// Each error of a cluster or an instance as a whole, with its subject.
pub(super) fn failures<T>(report: &Report<T>) -> Vec<String> {
    let clusters = report.clusters.iter().filter_map(|it| Some(format!("cluster {}: {}", it.name, it.error.as_ref()?)));
    let stacks = report.iter().filter_map(|(id, result)| Some((id, result.as_ref().err()?.to_string())));
    clusters.chain(scoped_lines(stacks)).collect()
}

/// Each line once, after the scope that has it.
pub(crate) fn scoped_lines(lines: impl IntoIterator<Item = (InstanceId, String)>) -> Vec<String> {
    let each = |(scope, lines): (Scope, Vec<String>)| lines.into_iter().map(move |line| format!("{scope}: {line}"));
    by_scope(lines).into_iter().flat_map(each).collect()
}

/// Like [`scoped_lines`], with the place that each is about.
pub(crate) fn scoped_warnings<'a, T>(
    report: &'a Report<T>,
    of_stack: impl Fn(&'a T) -> &'a [Diagnostic],
) -> Vec<(Option<&'a Origin>, String)> {
    let all = report.values().flat_map(|(id, it)| of_stack(it).iter().map(move |warning| (id.clone(), warning)));
    let each = |(scope, warnings): (Scope, Vec<&'a Diagnostic>)| {
        warnings.into_iter().map(move |warning| (warning.origin.as_ref(), format!("{scope}: {warning}")))
    };
    by_scope(all).into_iter().flat_map(each).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_the_same_on_several_clusters_comes_once_and_first() {
        let lines = [("eu", "shop", "3 replicas"), ("eu", "shop", "v2"), ("eu", "db", "v2"), ("us", "shop", "v2")];
        let lines = lines.map(|(cluster, stack, line)| (InstanceId::new(cluster, stack), line.to_owned()));
        assert_eq!(scoped_lines(lines), ["shop on eu, us: v2", "shop on eu: 3 replicas", "db on eu: v2"]);
    }
}
