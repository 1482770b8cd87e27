//! Sending the dry runs that the decision on one object calls for.

use serde_json::Value;

use super::{dry_run::DryRun, schema::needs_schema};
use crate::{
    cluster::{Cluster, Failure, Listed, Reply, Resource},
    fields::comparable,
    kinds,
    manifest::Json,
    observe::{Autoscalers, Scaled},
    plan::{
        Validation,
        object::{
            Decision, Existing, ObjectInput,
            busy::BusyManagers,
            create::{self, Checking},
            next::{self, Next, ObjectDrift},
            prerequisite::Prerequisite,
            preview::{self, Basis, Preview, TakeoverTrial},
            replace::{self, Judgement, RefusedUpdate},
            update::{self, DryRunOutcome, UpdateDecision},
        },
    },
};

const MOST_REREADS: usize = 4;

pub(super) struct Asker<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) input: ObjectInput<'a>,
    /// `None` if the kind is not served yet.
    pub(super) resource: Option<&'a Resource>,
    pub(super) has_own_autoscaler: bool,
    /// `None` if the plan is read-only, or the kind is not served yet.
    pub(super) dry_run: Option<DryRun<'a>>,
    pub(super) autoscalers: &'a Autoscalers<'a>,
    pub(super) validation: Validation,
    pub(super) prerequisite: Option<Prerequisite>,
}

impl Asker<'_> {
    /// Asks what `next` calls for, until there is a decision. Most objects call for nothing, and the boxes keep their
    /// futures small.
    pub(super) async fn follow(mut self, mut next: Next) -> Result<Decision, Failure> {
        let mut may_read_schema = self.input.subject.rules.kind.schema().is_none();
        loop {
            next = match next {
                Next::Decided(decision) => {
                    return Ok(Decision { autoscaled: self.input.subject.rules.autoscaled, ..decision });
                }
                Next::Create { terminating } => Next::Decided(Box::pin(self.create(terminating.as_ref())).await?),
                Next::Compare(mut existing) => {
                    let subject = self.input.subject.autoscaled(false);
                    subject.rules.learn_replicas(&existing.managers);
                    // The ignore rule for the stack's own autoscaler was made before this field was known.
                    if self.has_own_autoscaler && !subject.rules.yields(subject.rules.replicas()) {
                        self.input.subject = subject.autoscaled(true);
                        next = next::compare(&self.input, existing, self.validation);
                        continue;
                    }
                    let wanted = subject.rules.replicas().get(subject.body());
                    existing.scaled =
                        Box::pin(self.autoscalers.scaling(&existing.live, &existing.managers, wanted, &subject.rules))
                            .await;
                    self.input.subject = subject.autoscaled(existing.scaled == Scaled::FromOutside);
                    next::compare(&self.input, existing, self.validation)
                }
                Next::Update { existing, .. }
                    if let Some(resource) = self.resource
                        && may_read_schema
                        && needs_schema(&self.input, &existing, self.validation) =>
                {
                    may_read_schema = false;
                    Box::pin(self.input.subject.rules.kind.learn_schema(self.cluster.schema(resource))).await?;
                    Next::Compare(existing)
                }
                Next::Update { existing, drift } => Box::pin(self.update(existing, &drift)).await?,
                Next::Rerun { existing, why } => {
                    let answer = match &self.dry_run {
                        Some(dry_run) => Some(answered(
                            Box::pin(dry_run.create_anew(self.input.subject.body(), &existing.live)).await,
                        )?),
                        None => None,
                    };
                    Next::Decided(replace::rerun(&self.input, existing, why, answer))
                }
            };
        }
    }

    async fn create(&self, terminating: Option<&Value>) -> Result<Decision, Failure> {
        let (body, checking) =
            (self.input.subject.body(), create::checking(self.validation, self.prerequisite.as_ref()));
        let mut after = None;
        let answer = match (&checking, &self.dry_run, terminating) {
            (Checking::Not(..), ..) | (_, None, _) => Ok(Vec::new()),
            (Checking::WithoutNamespace, Some(dry_run), _) => dry_run.without_namespace(body).await,
            (Checking::Fully, Some(dry_run), Some(old)) => dry_run.create_anew(body, old).await.map(|()| Vec::new()),
            (Checking::Fully, Some(dry_run), None) => dry_run.create(body).await.map(|reply| {
                after = Some(reply.object.into());
                reply.warnings
            }),
        };
        Ok(Decision { after, ..create::decide(&self.input, terminating, checking, answered(answer)?) })
    }

    async fn update(&self, mut existing: Existing, drift: &ObjectDrift) -> Result<Next, Failure> {
        let (input, prerequisite) = (&self.input, self.prerequisite.as_ref());
        let same_version = existing.live.text("apiVersion") == input.subject.object.api_version();
        let Some(dry_run) = self.dry_run.as_ref().filter(|_| same_version) else {
            let prerequisite = prerequisite.filter(|_| self.dry_run.is_some());
            let decision = update::without_dry_run(input, &existing, drift, prerequisite);
            return Ok(match update::always_replaced(input, &existing, &decision) {
                Some(why) if input.subject.object.has_placeholders() => Next::Rerun { existing, why },
                _ => Next::Decided(decision),
            });
        };
        let (mut rereads, mut busy) = (0, BusyManagers::default());
        let (reply, sent) = loop {
            let body = preview::to_send(input, &existing);
            let (reply, sent) = dry_run.apply(&body).await;
            let attempt = (reply, sent.into_owned());
            // What changed between our read and the dry run would otherwise pass for part of the change.
            let is_later =
                attempt.0.as_ref().is_ok_and(|it| it.object.resource_version() != existing.live.resource_version());
            if !is_later || rereads == MOST_REREADS {
                break attempt;
            }
            let Some(live) = dry_run.reread().await? else { return Ok(Next::Create { terminating: None }) };
            let content = |object| comparable(input.subject.id(), object, false);
            let only_status_changed = live.uid() == existing.live.uid() && content(&live) == content(&existing.live);
            busy.note(input.subject.id(), &existing.live, &live);
            let listed = Listed::new(existing.listed.resource(), &live)?;
            existing = Existing { scaled: existing.scaled, ..Existing::new(listed, input)? };
            if only_status_changed {
                break attempt;
            }
            rereads += 1;
        };
        let mut answer = match answered(reply)? {
            Ok(mut reply) => {
                busy.discount(input, &existing, &mut reply.object, &[]);
                answered(try_takeover(dry_run, input, &existing, reply).await)?
                    .map_or_else(DryRunOutcome::TakeoverRefused, DryRunOutcome::Accepted)
            }
            Err(refusal) => try_repair(dry_run, input, &existing, &sent, refusal).await?,
        };
        if let DryRunOutcome::Accepted(preview) = &mut answer
            && preview.takeover.changes_content()
        {
            busy.discount(input, &existing, &mut preview.after, &preview.takeover.to_remove);
        }
        Ok(match update::decide(input, &existing, drift, prerequisite, answer) {
            UpdateDecision::Decided(decision) => Next::Decided(decision),
            UpdateDecision::Rerun(why) => Next::Rerun { existing, why },
            UpdateDecision::TryReplacing(refusal) => {
                let update = update::refused(input, &existing, refusal.clone(), drift);
                Next::Decided(
                    try_replacing(dry_run, input, existing, refusal).await?.instead_of(update, input.subject.id()),
                )
            }
        })
    }
}

/// Parts the server's refusal, which is evidence and stays inside, from a failure to get an answer, which ends the plan.
fn answered<T>(result: Result<T, Failure>) -> Result<Result<T, Failure>, Failure> {
    match result {
        Err(failure) if failure.refusal().is_none() => Err(failure),
        answer => Ok(answer),
    }
}

async fn try_takeover(
    dry_run: &DryRun<'_>,
    input: &ObjectInput<'_>,
    existing: &Existing,
    reply: Reply,
) -> Result<Preview, Failure> {
    let mut trial = TakeoverTrial::new(input, existing, reply.object);
    let after = loop {
        let Some(object) = trial.request() else { break trial.merged };
        match dry_run.put(&existing.live, object).await {
            Ok(accepted) => break accepted.object,
            Err(failure) => trial = trial.without_refused_fields(failure)?,
        }
    };
    Ok(Preview { after, takeover: trial.takeover, basis: Basis::DryRun, warnings: reply.warnings })
}

async fn try_repair(
    dry_run: &DryRun<'_>,
    input: &ObjectInput<'_>,
    existing: &Existing,
    sent: &Value,
    refusal: Failure,
) -> Result<DryRunOutcome, Failure> {
    let Some(repair) = preview::repair(input, existing, sent, &refusal) else {
        return Ok(DryRunOutcome::Refused(refusal));
    };
    Ok(match answered(dry_run.smallest_repair(&existing.live, repair).await)? {
        Ok((takeover, Reply { object, warnings })) if takeover.is_needed() => {
            DryRunOutcome::Accepted(Preview { after: object, takeover, basis: Basis::DryRun, warnings })
        }
        _ => DryRunOutcome::Refused(refusal),
    })
}

async fn try_replacing(
    dry_run: &DryRun<'_>,
    input: &ObjectInput<'_>,
    existing: Existing,
    refusal: Failure,
) -> Result<Decision, Failure> {
    let (id, body) = (input.subject.id(), input.subject.body());
    if let Err(invalid) = answered(dry_run.create_anew(body, &existing.live).await)? {
        return Ok(replace::impossible(input, &existing, refusal, invalid));
    }
    let update = match RefusedUpdate::new(input, &existing, refusal) {
        Ok(update) => update,
        Err(error) => return Ok(Decision::error(error)),
    };
    let mut failed = Vec::new();
    for (path, trial) in update.trials(&existing.live) {
        failed.extend(dry_run.put(&existing.live, trial).await.err().map(|failure| (path, failure)));
    }
    Ok(match update.judge(input, &existing, failed) {
        Judgement::Decided(decision) => decision,
        Judgement::Replace(replacement) if kinds::is_completed_after_creation(id) => {
            replacement.decide(input, existing, None)
        }
        Judgement::Replace(replacement) => {
            let successor = dry_run.successor(body, &existing.live).await;
            replacement.decide(input, existing, successor)
        }
    })
}
