//! A project's plan that is applied later: a saved plan for each instance, and the order among them.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::{
    ClusterReport, FleetOptions, InstanceId, Project, ProjectPlan, ProjectReview, ProjectRun, ProjectView, Report,
    guards,
    layout::{Layout, Role},
    order::Order,
    outputs::Given,
    planning::{Attempt, Planned},
    promotion, run,
    schedule::Schedule,
    session::Session,
};
use crate::{
    Error,
    graph::{Need, Progress, Visitor, walk},
    host,
    instance::{RunOptions, until_interrupted},
    manifest::{Diagnostic, Diagnostics, Origin},
    plan::SavedPlan,
    policy::Policies,
};

const KIND: &str = "keelson-project";
const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    kind: String,
    format_version: u64,
    /// Whatever the caller needs in order to find the project again.
    invocation: Value,
    layout: Layout,
    /// Only for showing it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Diagnostic>,
    plans: Vec<StoredPlan>,
}

#[derive(Serialize, Deserialize)]
struct StoredPlan {
    id: InstanceId,
    after: Vec<InstanceId>,
    /// It has a format version of its own.
    plan: Box<RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format_version: u64,
}

/// It holds no sensitive values.
pub struct SavedProjectPlan {
    invocation: Value,
    layout: Layout,
    order: Order,
    warnings: Vec<Diagnostic>,
    /// By position.
    plans: BTreeMap<usize, SavedPlan>,
}

impl ProjectPlan {
    pub fn save(&self, invocation: Value) -> Result<SavedProjectPlan, Error> {
        if !self.is_sound() {
            return Err(Error::NotApplicable);
        }
        let mut plans = BTreeMap::new();
        for (id, plan) in self.stacks.values() {
            let saved = plan.save(Value::Null)?;
            plans.extend(self.layout.position(&id).map(|at| (at, saved)));
        }
        let (layout, order, warnings) = (self.layout.clone(), self.order.clone(), self.warnings.clone());
        Ok(SavedProjectPlan { invocation, layout, order, warnings, plans })
    }
}

impl SavedProjectPlan {
    /// Whether `bytes` start as such a file does, whole or not.
    pub fn is_one(bytes: &[u8]) -> bool {
        host::decode_start(bytes, 64).replace(char::is_whitespace, "").contains(&format!("{{\"kind\":\"{KIND}"))
    }

    pub fn encode(&self) -> Vec<u8> {
        let id = |at: &usize| self.layout.parts[*at].id.clone();
        let stored = |(at, plan): (&usize, &SavedPlan)| StoredPlan {
            id: id(at),
            after: self.order.waits_for(*at).iter().map(id).collect(),
            plan: serde_json::from_slice(&plan.encode()).expect("a plan is JSON"),
        };
        let (invocation, layout, plans) = (self.invocation.clone(), self.layout.clone(), self.plans.iter().map(stored));
        let stored = Stored {
            kind: KIND.into(),
            format_version: FORMAT_VERSION,
            invocation,
            layout,
            warnings: self.warnings.clone(),
            plans: plans.collect(),
        };
        let mut bytes = serde_json::to_vec_pretty(&stored).expect("a plan has only strings as keys");
        bytes.push(b'\n');
        bytes
    }

    /// `name` says where the bytes came from, for errors.
    pub fn decode(bytes: &[u8], name: &str) -> Result<Self, Diagnostics> {
        let refusal = |message: String| Diagnostic::at(&Origin::new(name, 0), message);
        let damaged = |cause: &dyn std::fmt::Display| {
            Diagnostics::from(refusal(format!("this is no plan file, or it is damaged: {cause}")).help("plan again"))
        };
        let text = host::decode(bytes).map_err(|error| damaged(&error))?;
        let Header { format_version } = serde_json::from_str(&text).map_err(|error| damaged(&error))?;
        if format_version > FORMAT_VERSION {
            let message =
                format!("the plan has format version {format_version}, and this keelson knows only {FORMAT_VERSION}");
            return Err(refusal(message).help("use the newer keelson that wrote it").into());
        }
        let Stored { kind, invocation, layout, warnings, plans: stored, .. } =
            serde_json::from_str(&text).map_err(|error| damaged(&error))?;
        let (mut order, mut plans) = (Order::free(layout.parts.len()), BTreeMap::new());
        let mut is_whole = kind == KIND && format_version > 0;
        for StoredPlan { id, after, plan } in stored {
            let plan = SavedPlan::decode(plan.get().as_bytes(), name)?;
            let Some(at) = layout.position(&id).filter(|_| plan.stack() == id.stack) else {
                return Err(damaged(&format_args!("the plan of {id} is not of that instance")));
            };
            is_whole &= after.iter().all(|first| layout.position(first).is_some_and(|it| order.put_after(at, it)));
            plans.insert(at, plan);
        }
        let mut chosen: Vec<_> = layout.chosen_sites().flat_map(|site| layout.chosen_on(site)).collect();
        chosen.sort_unstable();
        is_whole &= plans.keys().eq(&chosen) && order.edges().all(|(_, first)| plans.contains_key(&first));
        is_whole &= layout.sites.iter().all(|site| site.at_once > 0) && Schedule::new(&layout, &order).is_possible();
        match is_whole {
            true => Ok(Self { invocation, layout, order, warnings, plans }),
            false => Err(damaged(&"its instances, or their order, do not fit together")),
        }
    }

    /// See [`SavedPlan::view`].
    pub fn view(&self) -> ProjectView<'_> {
        let Self { layout, order, warnings, plans, .. } = self;
        let clusters = layout.chosen_sites().map(|site| {
            let stack = |at: usize| {
                let mut view = plans.get(&at)?.view();
                view.remarks.context.get_or_insert_with(|| site.context.clone());
                Some((layout.parts[at].id.stack.clone(), Ok(view)))
            };
            let stacks = layout.chosen_on(site).filter_map(stack).collect();
            ClusterReport { name: site.name.clone(), stage: site.stage.clone(), error: None, stacks }
        });
        let stacks = Report { project: layout.project.clone(), clusters: clusters.collect() };
        ProjectView { stacks, errors: &[], warnings, layout, order }
    }

    /// See [`SavedPlan::with_policies`].
    pub fn with_policies(self, policies: &Policies, waive: &[String]) -> Self {
        let plans = self.plans.into_iter().map(|(at, plan)| (at, plan.with_policies(policies, waive))).collect();
        Self { plans, ..self }
    }

    pub fn project(&self) -> &str {
        &self.layout.project
    }

    /// The clusters that it is for.
    pub fn clusters(&self) -> impl Iterator<Item = &str> {
        self.layout.chosen_sites().map(|site| site.name.as_str())
    }

    /// The stages that it is a promotion after. They are checked again when it is applied.
    pub fn after(&self) -> &[String] {
        &self.layout.promotion.stages
    }

    pub fn invocation(&self) -> &Value {
        &self.invocation
    }

    /// Whether [`Self::apply`] needs the project's files, for values that are sensitive or known only after an apply.
    pub fn needs_sources(&self) -> bool {
        self.plans.values().any(SavedPlan::needs_sources)
    }

    /// Does what the plan showed. If any of its instances is out of date, nothing is written on any cluster. `folder` is
    /// the project's, where the paths of state files start. The narrowing in `fleet` is not used.
    pub async fn apply<R: ProjectReview>(
        self,
        project: Option<&Project>,
        folder: &Path,
        fleet: &FleetOptions,
        options: &RunOptions,
        review: &R,
    ) -> Result<ProjectRun, R::Error> {
        let Self { layout, order, plans, .. } = self;
        let project = project.filter(|it| it.name() == layout.project);
        let resuming = async {
            let session = Session::reopen(layout, project, folder, fleet).await?;
            Box::pin(promotion::recheck(&session, &session.layout.promotion)).await?;
            let planned = resume(&session, order, plans).await;
            Ok::<_, Error>((session, planned))
        };
        let (session, planned) = until_interrupted(&options.apply.interrupt, Box::pin(resuming)).await?;
        Box::pin(run::run(&session, planned, options, review)).await
    }
}

struct Resumer<'a> {
    session: &'a Session<'a>,
    saved: Mutex<BTreeMap<usize, SavedPlan>>,
    /// As the files give them now. A saved plan has none that is sensitive.
    outputs: Mutex<Given>,
    results: Mutex<BTreeMap<usize, Attempt>>,
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn resume(session: &Session<'_>, order: Order, saved: BTreeMap<usize, SavedPlan>) -> Planned {
    let resumer = Resumer { session, saved: saved.into(), outputs: Mutex::default(), results: Mutex::default() };
    walk(&session.chosen(), &resumer).await;
    let (mut plans, mut instances) = (Vec::from_iter(session.layout.parts.iter().map(|_| None)), BTreeMap::new());
    for (at, result) in std::mem::take(&mut *locked(&resumer.results)) {
        plans[at] = Some(result.map(|(plan, instance)| {
            instances.insert(at, instance);
            plan
        }));
    }
    let (stacks, layout) = (session.report(plans), session.layout.clone());
    let warnings = guards::warnings(session, &stacks);
    Planned { plan: ProjectPlan { stacks, errors: Vec::new(), warnings, layout, order }, instances }
}

impl Visitor for Resumer<'_> {
    type Node = usize;

    fn dependencies(&self, at: usize) -> Vec<(usize, Need)> {
        self.session.producers(at).into_iter().map(|producer| (producer, Need::Ready)).collect()
    }

    async fn visit(&self, at: usize, progress: &Progress) {
        let saved = locked(&self.saved).remove(&at);
        if let Some(saved) = saved {
            let result = self.resume_one(at, saved).await;
            locked(&self.results).insert(at, result);
        }
        progress.reach(Need::Ready);
    }
}

impl Resumer<'_> {
    async fn resume_one(&self, at: usize, saved: SavedPlan) -> Attempt {
        let (session, part) = (self.session, &self.session.layout.parts[at]);
        let _turn = session.turns.acquire().await;
        let saved = saved.with_policies(&session.policies(at).imposed(), &[]);
        let known = locked(&self.outputs).clone();
        let instance = session.with_outputs(at, &session.given(at, known).await?)?.among(saved.neighbours());
        let reading = session.reading(at, &instance)?;
        if part.role == Role::Chosen
            && !session.used_of(at, session.chosen()).is_empty()
            && let Ok(desired) = reading.compile().await
        {
            locked(&self.outputs).insert(part.id.clone(), desired.outputs);
        }
        Ok((reading.resume(saved).await?, instance))
    }
}
