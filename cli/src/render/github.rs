//! GitHub's workflow commands, which put a message on a line of a file.

use std::path::{Component, Path, PathBuf};

use keelson_engine::{
    drift::{DriftReport, DriftStatus},
    manifest::Origin,
    plan::{Action, Change, PlanView},
    project::{InstanceId, ProjectView, Report},
};

use super::{
    Page, drift,
    escape::printable,
    plan::{self, Detail, Manifests, Parts, is_destructive, wording},
    project::{self, by_scope},
    weight::{Weight, is_crd, is_guard},
};

/// GitHub shows so many annotations of each level for a step: the first.
const MOST_SHOWN: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Error,
    Warning,
    Notice,
}

/// What an annotation is about, the most important first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Concern {
    Summary,
    Error,
    /// The loss of what holds data or other objects, or of part of a CRD.
    DataLoss,
    /// A workload's security setting.
    Power,
    /// A sensitive change to RBAC, admission or a network policy.
    Access,
    Loss,
    Warning,
    /// Any other new object of those kinds.
    Grant,
    Image,
    Change,
    Definition,
}

impl Concern {
    /// `heaviest` is of its lines.
    fn of(change: &Change, heaviest: Option<Weight>) -> Self {
        let id = &change.id;
        let holds_data =
            matches!(&*id.kind, "Namespace" | "PersistentVolume" | "PersistentVolumeClaim" | "StatefulSet");
        match heaviest {
            _ if is_destructive(change) && (holds_data || is_crd(id)) => Self::DataLoss,
            _ if is_destructive(change) => Self::Loss,
            Some(Weight::Critical) if is_crd(id) => Self::DataLoss,
            Some(Weight::Critical) if is_guard(id) => Self::Access,
            _ if is_guard(id) && change.action == Action::Create => Self::Grant,
            _ if is_crd(id) => Self::Definition,
            _ => Self::of_weight(heaviest),
        }
    }

    fn of_weight(heaviest: Option<Weight>) -> Self {
        match heaviest {
            Some(Weight::Critical) => Self::Power,
            Some(Weight::Image) => Self::Image,
            _ => Self::Change,
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Annotation {
    concern: Concern,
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
        let concern = match level {
            Level::Error => Concern::Error,
            Level::Warning => Concern::Warning,
            Level::Notice => Concern::Summary,
        };
        Self { concern, level, origin: origin.cloned(), title: "keelson".into(), message: message.to_string() }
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

/// Whether a command has more to say.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    BeforeApply,
    End,
}

/// Takes out those to print now, the most important first. Before an apply, one notice is left for its result.
pub(crate) fn take_due(held: &mut Vec<Annotation>, moment: Moment) -> Vec<Annotation> {
    held.sort_by_key(|annotation| annotation.concern);
    let mut notices = 0;
    let is_due = |annotation: &mut Annotation| {
        notices += usize::from(annotation.level == Level::Notice);
        moment == Moment::End || annotation.level != Level::Notice || notices < MOST_SHOWN
    };
    held.extract_if(.., is_due).collect()
}

/// A result that is about no file.
pub(crate) fn notice(text: &str) -> Vec<Annotation> {
    let text = anstream::adapter::strip_str(text).to_string();
    Vec::from_iter((!text.trim().is_empty()).then(|| Annotation::new(Level::Notice, None, text.trim())))
}

fn summary(subject: String, text: String) -> Annotation {
    Annotation { title: subject, ..Annotation::new(Level::Notice, None, text) }
}

/// Errors and warnings are not among them.
pub(crate) fn plan(plan: &PlanView, detail: Detail) -> Vec<Annotation> {
    let first = summary(format!("{} on {}", plan.stack, plan.cluster()), plan::summary(plan) + "\n" + &remarks(plan));
    [first].into_iter().chain(changes(plan, detail)).collect()
}

pub(crate) fn project_plan(view: &ProjectView, detail: Detail) -> Vec<Annotation> {
    let remarks = view.stacks.values().flat_map(|(id, plan)| {
        Vec::from_iter(remarks(plan).lines().map(|line| (id.clone(), line.trim_start().to_owned())))
    });
    let lines = [project::plan::summary(view)].into_iter().chain(project::plan::overview(view));
    let lines: Vec<_> = lines.chain(project::scoped_lines(remarks)).collect();
    let all = view.stacks.values().flat_map(|(id, it)| changes(it, detail).into_iter().map(move |it| (id.clone(), it)));
    [summary(view.stacks.project.clone(), lines.join("\n"))].into_iter().chain(scoped(all)).collect()
}

fn remarks(plan: &PlanView) -> String {
    let page = Page::of(|page| {
        page.going_back(plan);
        page.since_last_apply(0, plan);
        [Page::chart_changes, Page::output_changes, Page::notes, Page::deferrals].iter().for_each(|it| it(page, plan));
    });
    page.plain()
}

fn changes(plan: &PlanView, detail: Detail) -> Vec<Annotation> {
    let annotation = |it: &Change| of_change(it, plan.origin(&it.id), &|id| plan.manifest(id), detail);
    plan.changes.iter().map(annotation).collect()
}

fn of_change(change: &Change, origin: Option<&Origin>, manifests: Manifests, detail: Detail) -> Annotation {
    // Only a CRD's summary tells what it drops, so that is what is weighed, whatever is shown.
    let summed_up = Parts::of(change, manifests, Detail::Changes).page();
    let concern = Concern::of(change, summed_up.heaviest());
    let page = if detail == Detail::Changes { summed_up } else { Parts::of(change, manifests, detail).page() };
    let level = match concern {
        _ if !change.blocked.is_empty() => Level::Error,
        _ if concern <= Concern::Grant => Level::Warning,
        _ => Level::Notice,
    };
    let title = format!("{} {}", wording(change.action).verb, change.id);
    Annotation { concern, title, ..Annotation::new(level, origin, page.plain()) }
}

/// What is the same on several clusters comes once.
fn scoped(all: impl Iterator<Item = (InstanceId, Annotation)>) -> Vec<Annotation> {
    let mut found = Vec::new();
    for (scope, annotations) in by_scope(all) {
        found.extend(annotations.into_iter().map(|it| Annotation { title: format!("{scope}: {}", it.title), ..it }));
    }
    found
}

pub(crate) fn drift(report: &DriftReport, cluster: &str) -> Vec<Annotation> {
    let lines = [vec![drift::summary(report)], drift::caveats(report)].concat();
    [summary(format!("{} on {cluster}", report.stack), lines.join("\n"))].into_iter().chain(drifted(report)).collect()
}

pub(crate) fn project_drift(report: &Report<DriftReport>) -> Vec<Annotation> {
    let caveats = report.values().flat_map(|(id, it)| drift::caveats(it).into_iter().map(move |it| (id.clone(), it)));
    let lines = [vec![project::drift::summary(report)], project::scoped_lines(caveats)].concat();
    let all = report.values().flat_map(|(id, it)| drifted(it).into_iter().map(move |it| (id.clone(), it)));
    [summary(report.project.clone(), lines.join("\n"))].into_iter().chain(scoped(all)).collect()
}

fn drifted(report: &DriftReport) -> Vec<Annotation> {
    let annotations = report.drift.iter().map(|drift| {
        let page = Page::of(|page| page.drift(drift));
        let level = if drift.status == DriftStatus::Unknown { Level::Warning } else { Level::Error };
        let annotation = Annotation::new(level, report.origins.get(&drift.id), page.plain());
        Annotation {
            concern: Concern::of_weight(page.heaviest()),
            title: format!("drift in {}", drift.id),
            ..annotation
        }
    });
    annotations.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{plan::tests::change, *};

    #[test]
    fn the_gravest_comes_first_and_verbose_changes_no_level() {
        let dropped = ("spec.versions[name=v1].schema.openAPIV3Schema.properties.a.type", json!("string"), Value::Null);
        let changes = [
            change("update", "ConfigMap", "a", &[("data.a", json!("1"), json!("2"))]),
            change("create", "ClusterRole", "a", &[]),
            change("delete", "ConfigMap", "b", &[]),
            change("create", "Pod", "a", &[]),
            change("update", "CustomResourceDefinition", "a", &[dropped]),
            change("delete", "Namespace", "a", &[]),
        ];
        for detail in [Detail::Changes, Detail::WholeObjects] {
            let mut held = vec![Annotation::new(Level::Warning, None, "would violate PodSecurity")];
            held.extend(changes.iter().map(|it| of_change(it, None, &|_| Some(json!({"hostPID": true})), detail)));
            let due = take_due(&mut held, Moment::End).into_iter().map(|it| format!("{:?} {}", it.level, it.title));
            let expected = [
                "Warning update CustomResourceDefinition a",
                "Warning delete Namespace a",
                "Warning create Pod shop/a",
                "Warning delete ConfigMap shop/b",
                "Warning keelson",
                "Warning create ClusterRole a",
                "Notice update ConfigMap shop/a",
            ];
            assert_eq!(Vec::from_iter(due), expected);
        }
    }

    #[test]
    fn an_applys_result_is_among_the_notices_that_are_shown() {
        let created = of_change(&change("create", "ConfigMap", "a", &[]), None, &|_| None, Detail::Changes);
        let mut held = vec![created; 30];
        let mut printed = take_due(&mut held, Moment::BeforeApply);
        held.extend(notice("Done: 30 created."));
        printed.extend(take_due(&mut held, Moment::End));
        assert_eq!((printed.len(), &*printed[MOST_SHOWN - 1].message), (31, "Done: 30 created."));
    }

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
