//! GitHub's workflow commands, which put a message on a line of a file.

use std::path::{Component, Path, PathBuf};

use keelson_engine::{
    drift::{DriftReport, DriftStatus},
    manifest::Origin,
    plan::{Change, PlanView},
    project::{InstanceId, ProjectView, Report},
};

use super::{
    Page, drift,
    escape::printable,
    plan::{self, Detail, Parts, Rank, is_destructive, wording},
    project::{self, by_scope},
    weight::Weight,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Error,
    Warning,
    Notice,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Annotation {
    pub(crate) level: Level,
    pub(crate) origin: Option<Origin>,
    pub(crate) title: String,
    pub(crate) message: String,
}

/// GitHub finds a file by its path from the root of the checkout.
pub(crate) struct Checkout {
    pub(crate) root: PathBuf,
    pub(crate) working_folder: PathBuf,
}

impl Checkout {
    /// `None` for what is no file in it, such as a URL.
    fn path(&self, file: &str) -> Option<String> {
        if file.starts_with(['<', '-']) || file.starts_with("builtin:") || file.contains("://") {
            return None;
        }
        let mut path = PathBuf::new();
        for part in self.working_folder.join(Path::new(file)).components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                part => path.push(part),
            }
        }
        Some(path.strip_prefix(&self.root).ok()?.to_str()?.into())
    }
}

impl Annotation {
    pub(crate) fn new(level: Level, origin: Option<&Origin>, message: impl ToString) -> Self {
        Self { level, origin: origin.cloned(), title: "keelson".into(), message: message.to_string() }
    }

    /// One line, whatever is in it.
    pub(crate) fn command(&self, checkout: &Checkout) -> String {
        let data = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let place = match self.origin.as_ref().and_then(|it| Some((checkout.path(&it.file)?, it.line))) {
            None => String::new(),
            Some((file, 0)) => format!("file={},", property(&file)),
            Some((file, line)) => format!("file={},line={line},", property(&file)),
        };
        let level = match self.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Notice => "notice",
        };
        format!("::{level} {place}title={}::{}\n", property(&self.title), data(self.message.trim_end()))
    }
}

/// A result that is about no file.
pub(crate) fn notice(text: &str) -> Vec<Annotation> {
    let text = anstream::adapter::strip_str(text).to_string();
    Vec::from_iter((!text.trim().is_empty()).then(|| Annotation::new(Level::Notice, None, text.trim())))
}

fn summary(subject: String, text: String) -> Annotation {
    Annotation { title: subject, ..Annotation::new(Level::Notice, None, text) }
}

/// GitHub shows only the first ten of each level, so the order is by importance. Errors and warnings are not among them.
pub(crate) fn plan(plan: &PlanView, detail: Detail) -> Vec<Annotation> {
    let first = summary(format!("{} on {}", plan.stack, plan.cluster()), plan::summary(plan) + "\n" + &remarks(plan));
    [first].into_iter().chain(ranked(changes(plan, detail))).collect()
}

pub(crate) fn project_plan(view: &ProjectView, detail: Detail) -> Vec<Annotation> {
    let remarks = view.stacks.values().flat_map(|(id, plan)| {
        Vec::from_iter(remarks(plan).lines().map(|line| (id.clone(), line.trim_start().to_owned())))
    });
    let lines = [project::plan::summary(view)].into_iter().chain(project::plan::overview(view));
    let lines: Vec<_> = lines.chain(project::scoped_lines(remarks)).collect();
    let all = view.stacks.values().flat_map(|(id, it)| changes(it, detail).into_iter().map(move |it| (id.clone(), it)));
    [summary(view.stacks.project.clone(), lines.join("\n"))].into_iter().chain(ranked(scoped(all))).collect()
}

fn remarks(plan: &PlanView) -> String {
    let page = Page::of(|page| {
        page.going_back(plan);
        page.since_last_apply(0, plan);
        [Page::chart_changes, Page::output_changes, Page::notes, Page::deferrals].iter().for_each(|it| it(page, plan));
    });
    page.plain()
}

type Importance = (Rank, std::cmp::Reverse<Option<Weight>>);

fn changes(plan: &PlanView, detail: Detail) -> Vec<(Importance, Annotation)> {
    let annotation = |change: &Change| {
        let page = Parts::of(change, &|id| plan.manifest(id), detail).page();
        let level = match change {
            _ if !change.blocked.is_empty() => Level::Error,
            _ if is_destructive(change) || page.heaviest() == Some(Weight::Critical) => Level::Warning,
            _ => Level::Notice,
        };
        let title = format!("{} {}", wording(change.action).verb, change.id);
        let importance = (Rank::of(change), std::cmp::Reverse(page.heaviest()));
        (importance, Annotation { title, ..Annotation::new(level, plan.origin(&change.id), page.plain()) })
    };
    plan.changes.iter().map(annotation).collect()
}

fn ranked<K: Ord + Copy>(mut all: Vec<(K, Annotation)>) -> impl Iterator<Item = Annotation> {
    all.sort_by_key(|(importance, _)| *importance);
    all.into_iter().map(|(_, annotation)| annotation)
}

/// What is the same on several clusters comes once.
fn scoped<K: Ord + Clone>(all: impl Iterator<Item = (InstanceId, (K, Annotation))>) -> Vec<(K, Annotation)> {
    let mut found = Vec::new();
    for (scope, annotations) in by_scope(all) {
        let named = |(key, it): (K, Annotation)| (key, Annotation { title: format!("{scope}: {}", it.title), ..it });
        found.extend(annotations.into_iter().map(named));
    }
    found
}

pub(crate) fn drift(report: &DriftReport, cluster: &str) -> Vec<Annotation> {
    let lines = [vec![drift::summary(report)], drift::caveats(report)].concat();
    [summary(format!("{} on {cluster}", report.stack), lines.join("\n"))]
        .into_iter()
        .chain(ranked(drifted(report)))
        .collect()
}

pub(crate) fn project_drift(report: &Report<DriftReport>) -> Vec<Annotation> {
    let caveats = report.values().flat_map(|(id, it)| drift::caveats(it).into_iter().map(move |it| (id.clone(), it)));
    let lines = [vec![project::drift::summary(report)], project::scoped_lines(caveats)].concat();
    let all = report.values().flat_map(|(id, it)| drifted(it).into_iter().map(move |it| (id.clone(), it)));
    [summary(report.project.clone(), lines.join("\n"))].into_iter().chain(ranked(scoped(all))).collect()
}

fn drifted(report: &DriftReport) -> Vec<(std::cmp::Reverse<Option<Weight>>, Annotation)> {
    let annotations = report.drift.iter().map(|drift| {
        let page = Page::of(|page| page.drift(drift));
        let level = if drift.status == DriftStatus::Unknown { Level::Warning } else { Level::Error };
        let annotation = Annotation::new(level, report.origins.get(&drift.id), page.plain());
        (std::cmp::Reverse(page.heaviest()), Annotation { title: format!("drift in {}", drift.id), ..annotation })
    });
    annotations.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(file: &str, title: &str, message: &str) -> String {
        let origin = serde_json::from_value(serde_json::json!({"file": file, "line": 3})).unwrap();
        let checkout = Checkout { root: "/repo".into(), working_folder: "/repo/deploy".into() };
        Annotation { title: title.into(), ..Annotation::new(Level::Error, Some(&origin), message) }.command(&checkout)
    }

    #[test]
    fn no_text_can_end_a_command_or_start_another() {
        assert_eq!(
            command("a,b:c.yaml", "x::y,line=9", "100%0A\r\n::stop-commands::x ##[a]"),
            "::error file=deploy/a%2Cb%3Ac.yaml,line=3,title=x%3A%3Ay%2Cline=9::100%250A\\r%0A\\u{3a}:stop-commands::x ##\\u{5b}a]\n"
        );
    }

    #[test]
    fn a_file_is_named_from_the_root_of_the_checkout_or_not_at_all() {
        for (file, expected) in [
            ("./app.yaml", "file=deploy/app.yaml,line=3,"),
            ("../base/app.yaml", "file=base/app.yaml,line=3,"),
            ("/repo/app.yaml", "file=app.yaml,line=3,"),
            ("/elsewhere/app.yaml", ""),
            ("https://example.com/app.yaml", ""),
            ("builtin:flux", ""),
            ("<stdin>", ""),
        ] {
            assert_eq!(command(file, "t", "m"), format!("::error {expected}title=t::m\n"));
        }
    }
}
