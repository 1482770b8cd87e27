//! A plan from start to end. Each pass takes the value that the one before it returned.

use std::collections::BTreeSet;

use super::{
    Coverage, HookRuns, Plan, PlanOptions, ask, crd,
    deletion::ProposedRemovals,
    identity,
    inputs::{Goal, Inputs},
    lift::{self, Ordered},
    policies::{self, Evidence, Judgement},
    review::{self, Report},
    rolls::DueRolls,
};
use crate::{
    Error,
    cluster::Cluster,
    fields::Scrubber,
    manifest::{Diagnostic, Diagnostics, ObjectId},
    observe::Baseline,
    stack::{DefaultNamespace, Desired, no_objects},
    state::Store,
};

/// Works out what it takes to make the cluster match `desired`. It writes nothing and takes no lock.
pub async fn plan(cluster: &Cluster, desired: Desired, store: &Store, options: &PlanOptions) -> Result<Plan, Error> {
    plan_within(cluster, desired, store, options, Coverage::Everything).await
}

pub(super) async fn plan_within(
    cluster: &Cluster,
    desired: Desired,
    store: &Store,
    options: &PlanOptions,
    coverage: Coverage,
) -> Result<Plan, Error> {
    // Only a plan shows whether an annotation that was withheld is due, and then it has to be made again.
    let again = desired.objects.iter().any(|it| !it.rolls.is_empty()).then(|| (desired.clone(), coverage.clone()));
    let plan = plan_with(cluster, desired, store, options, coverage, &DueRolls::default()).await?;
    match again.map(|again| (again, DueRolls::of(&plan))).filter(|(_, due)| !due.is_empty()) {
        Some(((desired, coverage), due)) => {
            Ok(due.explain(plan_with(cluster, desired, store, options, coverage, &due).await?))
        }
        None => Ok(plan),
    }
}

async fn plan_with(
    cluster: &Cluster,
    desired: Desired,
    store: &Store,
    options: &PlanOptions,
    coverage: Coverage,
    due: &DueRolls,
) -> Result<Plan, Error> {
    let mut baseline = Baseline::read(cluster, store, desired.name()).await?;
    due.mark(&mut baseline.state);
    let mut diagnostics = Diagnostics::default();
    let mut resolved = baseline.resolve(cluster, with_namespace_noted(desired, cluster), &mut diagnostics);
    if resolved.objects().is_empty() && resolved.desired.components.is_empty() {
        diagnostics.error(no_objects());
    }
    for object in resolved.objects().iter().filter(|object| object.has_unknowns) {
        diagnostics
            .error(Diagnostic::at(&object.origin, format!("{}: a sensitive value of it is not at hand", object.id)));
    }
    for namespace in ask::implicit_namespaces(cluster, &baseline.state, &resolved).await? {
        resolved.add_implicit_namespace(&namespace.name);
    }
    run(cluster, Inputs::new(baseline, resolved, Goal::Apply, options, coverage, diagnostics)?).await
}

/// Works out what it takes to remove everything that the state lists. `desired` only adds its keep annotations.
pub async fn plan_destroy(
    cluster: &Cluster,
    desired: Desired,
    store: &Store,
    options: &PlanOptions,
) -> Result<Plan, Error> {
    destroy_within(cluster, desired, store, options, Coverage::Everything).await
}

/// Works out what it takes to remove `created` from the stack and nothing else, whatever keep markers they have.
pub(crate) async fn plan_undo(
    cluster: &Cluster,
    stack: &str,
    store: &Store,
    options: &PlanOptions,
    created: BTreeSet<ObjectId>,
) -> Result<Plan, Error> {
    destroy_within(cluster, Desired::named(stack)?, store, options, Coverage::Undo(created)).await
}

pub(super) async fn destroy_within(
    cluster: &Cluster,
    desired: Desired,
    store: &Store,
    options: &PlanOptions,
    coverage: Coverage,
) -> Result<Plan, Error> {
    let baseline = Baseline::read(cluster, store, desired.name()).await?;
    let nothing = Desired { neighbours: desired.neighbours.clone(), ..Desired::named(desired.name())? };
    let nothing = baseline.resolve(cluster, nothing, &mut Diagnostics::default());
    // A destroy that names no namespace is for the stack where it is.
    let namespace = desired.namespace.clone().or(baseline.state.parameters.named_namespace().map(Into::into));
    let desired = with_namespace_noted(Desired { namespace, ..desired }, cluster);
    let goal = Goal::Destroy { files: baseline.resolve(cluster, desired, &mut Diagnostics::default()).into() };
    run(cluster, Inputs::new(baseline, nothing, goal, options, coverage, Diagnostics::default())?).await
}

/// A saved plan has noted it already, and may be applied from another context.
fn with_namespace_noted(mut desired: Desired, cluster: &Cluster) -> Desired {
    let namespace = DefaultNamespace::new(desired.namespace.as_deref(), cluster.namespace());
    desired.parameters.namespace.get_or_insert(namespace);
    desired
}

async fn run(cluster: &Cluster, inputs: Inputs) -> Result<Plan, Error> {
    let declared = inputs.goal.files(&inputs.resolved).desired.scrubber.clone();
    let mut learnt = Scrubber::default();
    let outcome = passes(cluster, inputs, &mut learnt).await;
    outcome.map_err(|error| error.concealed(if learnt.is_empty() { &declared } else { &learnt }))
}

/// Until the plan takes it, `scrubber` has what is known of the sensitive values, for an error to be masked with.
async fn passes(cluster: &Cluster, inputs: Inputs, scrubber: &mut Scrubber) -> Result<Plan, Error> {
    let live = ask::live_objects(cluster, &inputs).await?;
    *scrubber = review::scrubber(&inputs, &live)?;
    let seen = Evidence::of(&inputs, &live);
    let others = live.others;
    let removals = ProposedRemovals::decide(live.leaving, &inputs)?.keep_what_is_needed(&inputs);
    let removals = ask::weigh_removals(cluster, &inputs, removals).await?;
    let decisions = ask::decide_objects(cluster, &inputs, live.desired, &removals).await?;
    let lifts = lift::propose(&inputs, &decisions, &removals)?;
    let (lifts, decisions) = ask::confirm_lifts(cluster, &inputs, lifts, decisions).await?;
    let Ordered { inputs, decisions, mut removals, lifted } = lift::order(lifts, inputs, decisions, removals);
    let affected = ask::affected_objects(cluster, crd::schema_changes(&inputs, &decisions)?).await?;
    let mut decisions = crd::judge(affected, decisions, &removals, &inputs)?;
    let seen = seen.with_previews(&mut decisions, &inputs);
    let refuted = ask::refuted_warnings(cluster, &inputs, &decisions).await?;

    let delete_hooks = ask::delete_hooks(cluster, &inputs, &mut removals, scrubber).await?;
    let hook_runs = HookRuns::of(&decisions);
    let settled = review::settle_refusals(decisions, removals, &inputs);
    let annotated = review::annotate(settled, &inputs);
    let evidence = ask::evidence(cluster, &inputs, annotated.deletions(&inputs)).await?;
    let guarded = review::guard_deletions(annotated, evidence, &inputs);
    let missing_permissions =
        ask::missing_permissions(cluster, review::unproven_permissions(&guarded, &inputs)).await?;
    let Report { mut changes, notices, mut errors, warnings, steps, removals, precautions, outages } =
        review::report(guarded, &inputs, scrubber);
    let warnings = warnings.into_iter().filter(|warning| !refuted.contains(warning)).collect();

    hook_runs.sort(&mut changes, &inputs.resolved, &inputs.graph);
    delete_hooks.show_among(&mut changes, &mut errors);

    let Inputs { goal, coverage, options, resolved, graph, discovery, aliases, state, policies: rules, .. } = inputs;
    let plan = Plan {
        changes,
        notices,
        errors,
        warnings,
        missing_permissions,
        coverage,
        judgement: Judgement { rules, ..Judgement::default() },
        options,
        resolved,
        goal,
        graph,
        steps,
        hook_runs,
        delete_hooks,
        outages,
        removals,
        lifted,
        precautions,
        discovery,
        aliases,
        context: cluster.context().into(),
        state,
        scrubber: std::mem::take(scrubber),
    };
    let plan = super::restore::review(plan)?;
    let plan = identity::examine(plan.noting_what_is_held_back(), cluster, others).await?;
    let surroundings = policies::surroundings(&plan, cluster).await?;
    Ok(review::conceal(policies::review(plan, seen, surroundings).map_err(Diagnostics::from)?))
}

/// This stops compiling if a plan can no longer be made on a spawned task.
const _: fn(&Cluster, &Store, Desired, Plan, super::SavedPlan) = |cluster, store, desired, made, saved| {
    fn assert_send(_: impl Future + Send) {}
    assert_send(plan(cluster, desired.clone(), store, &made.options));
    assert_send(plan_destroy(cluster, desired, store, &made.options));
    assert_send(plan_undo(cluster, "", store, &made.options, BTreeSet::new()));
    assert_send(saved.resume(cluster, store, None));
    assert_send(super::recheck(made, cluster, store, async { Ok(None) }));
};
