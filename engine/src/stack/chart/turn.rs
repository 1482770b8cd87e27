//! With which release facts a chart is rendered, and when those have to be corrected. Pure.

use std::collections::BTreeMap;

use crate::manifest::{Occasion, Progress, Release, ReleaseId};

/// Those that a compilation has ended with, for one that is to render the same revisions.
#[derive(Clone, Default)]
pub(in crate::stack) struct Turns(pub(super) BTreeMap<ReleaseId, Turn>);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Turn {
    pub(super) stage: TurnStage,
    /// The facts to render with. The digests in it are those of the last rendering, if this repeats one.
    pub(super) release: Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TurnStage {
    /// As the state records it, unless that changes something.
    Recorded,
    /// The state has objects of the component and no release: as keelson 0.1.0 rendered it, unless that changes something.
    Unrecorded,
    /// An install, unless the objects turn out to be there.
    New,
    /// An upgrade of what someone else installed. Random values stay, unless something else changes.
    TakeOver,
    /// An install that was left unfinished, and that has changed since.
    Reinstall,
    Upgrade,
}

/// What a rendering has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RenderingFinding {
    Same,
    Changed,
    /// Neither the state nor Helm has the release.
    NotInstalled,
    /// The release exists at this revision, and the state has no record of it.
    InstalledAt(u64),
}

impl Turn {
    pub(super) fn recorded(release: Release) -> Self {
        Self { stage: TurnStage::Recorded, release }
    }

    pub(super) fn unrecorded(id: ReleaseId) -> Self {
        let release = Release { without_cluster: true, ..Self::install(id).release };
        Self { stage: TurnStage::Unrecorded, release }
    }

    pub(super) fn install(id: ReleaseId) -> Self {
        Self { stage: TurnStage::New, release: Release { id, revision: 1, install: true, ..Release::default() } }
    }

    pub(super) fn occasion(&self) -> Occasion {
        match self.stage {
            TurnStage::Recorded | TurnStage::Unrecorded => Occasion::Repeat,
            TurnStage::New | TurnStage::Reinstall => Occasion::Install,
            TurnStage::TakeOver | TurnStage::Upgrade => Occasion::Upgrade,
        }
    }

    /// Whether the fields that the chart draws at random keep their live values.
    pub(super) fn keeps_draws(&self) -> bool {
        self.stage != TurnStage::Upgrade && self.release.progress != Progress::Redrawing
    }

    /// The turn that takes this one's place, if it was wrong. No chain of corrections is longer than three.
    pub(super) fn corrected(&self, finding: RenderingFinding) -> Option<Self> {
        let Release { id, revision, install, progress, not_found, .. } = self.release.clone();
        let upgrade = |stage, after: u64| {
            let release =
                Release { id: id.clone(), revision: after.saturating_add(1), not_found, ..Release::default() };
            Some(Self { stage, release })
        };
        match (self.stage, finding) {
            (TurnStage::Recorded, RenderingFinding::Changed) if install && !progress.is_written() => {
                Some(Self { stage: TurnStage::Reinstall, ..Self::install(id.clone()) })
            }
            (TurnStage::Recorded | TurnStage::Unrecorded, RenderingFinding::Changed) => {
                upgrade(TurnStage::Upgrade, revision)
            }
            (TurnStage::Unrecorded, RenderingFinding::NotInstalled) => Some(Self::install(id.clone())),
            (TurnStage::Unrecorded | TurnStage::New, RenderingFinding::InstalledAt(revision)) => {
                upgrade(TurnStage::TakeOver, revision)
            }
            (TurnStage::TakeOver, RenderingFinding::Changed) => {
                Some(Self { stage: TurnStage::Upgrade, ..self.clone() })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(finding: RenderingFinding, revision: u64, progress: Progress) -> Option<(Occasion, u64, bool)> {
        let turn = Turn::recorded(Release { revision, install: revision == 1, progress, ..Release::default() });
        turn.corrected(finding).map(|next| (next.occasion(), next.release.revision, next.keeps_draws()))
    }

    #[test]
    fn only_a_change_to_a_finished_install_makes_an_upgrade() {
        assert_eq!(after(RenderingFinding::Same, 1, Progress::Finished), None);
        assert_eq!(after(RenderingFinding::Changed, 1, Progress::Finished), Some((Occasion::Upgrade, 2, false)));
        assert_eq!(after(RenderingFinding::Changed, 1, Progress::Written), Some((Occasion::Upgrade, 2, false)));
        assert_eq!(after(RenderingFinding::Changed, 1, Progress::Begun), Some((Occasion::Install, 1, true)));
        assert_eq!(after(RenderingFinding::Changed, 4, Progress::Begun), Some((Occasion::Upgrade, 5, false)));
    }

    #[test]
    fn a_take_over_counts_on_from_helm_and_keeps_random_values_while_nothing_changes() {
        let turn = Turn::install(ReleaseId::default()).corrected(RenderingFinding::InstalledAt(7)).unwrap();
        assert_eq!((turn.occasion(), turn.release.revision, turn.keeps_draws()), (Occasion::Upgrade, 8, true));
        let changed = turn.corrected(RenderingFinding::Changed).unwrap();
        assert_eq!((changed.release.revision, changed.keeps_draws()), (8, false));
    }
}
