//! Hooks run when their component changes, and at no other time.

use super::{Permission, Work, decide::Case, ownership::Claim, step::Decision};
use crate::{
    cluster::Failure,
    manifest::{Hook, Json},
    observe::Observed,
};

/// What a plan does to the ordinary objects of a component.
#[derive(Clone, Copy, Default)]
pub(super) struct Occasion {
    /// The state knows one of them.
    pub(super) installed: bool,
    pub(super) changes: bool,
}

impl Case<'_> {
    pub(super) async fn decide_hook(
        self,
        hook: &Hook,
        occasion: Occasion,
        observed: Observed,
    ) -> Result<Decision, Failure> {
        let unfinished = self.entry.is_some_and(|entry| entry.pending);
        let is_due = match occasion.installed {
            true => hook.on_upgrade && (occasion.changes || !self.as_applied),
            false => hook.on_install && (occasion.changes || !self.as_applied),
        };
        // A saved plan has decided already.
        if !(is_due || unfinished || self.options.only.is_some()) {
            return Ok(Decision::of(Work::Leave));
        }
        let runs_once = matches!(self.subject.id().group_kind(), ("batch", "Job") | ("", "Pod"));
        let mut decision = match observed {
            Observed::Absent => self.create(None).await?,
            Observed::Present(listed) => {
                let existing = self.existing(listed)?;
                match existing.claim.clone() {
                    _ if existing.live.is_terminating() => self.create(Some(&existing.live)).await?,
                    _ if !runs_once => self.update(existing, None).await?,
                    Claim::Ours => self.rerun(existing, "the last run's object is deleted first").await?,
                    Claim::Unrecorded | Claim::Foreign(_) => {
                        let mut decision = self.rerun(existing, "the last run's object is deleted first").await?;
                        if let Some(change) = decision.change.as_mut().filter(|_| !self.options.consent.adopt) {
                            change.block(
                                Permission::Adopt,
                                "an object of that name exists, and the state does not list it",
                            );
                        }
                        decision
                    }
                }
            }
            other => return self.decide(other).await,
        };
        let event = if occasion.installed && hook.on_upgrade { "upgrade" } else { "install" };
        let removed = if hook.delete_on_success { ", deleted once it has succeeded" } else { "" };
        decision.change.iter_mut().for_each(|change| change.notes.insert(0, format!("{event} hook{removed}")));
        Ok(decision)
    }
}
