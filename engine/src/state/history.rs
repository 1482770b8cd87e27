//! The list of an instance's revisions. It is part of the state, so that one write switches both. What each revision
//! consists of lies beside the state, in packs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Outcome, State};

const KEPT: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct History {
    /// Oldest first.
    pub(crate) revisions: Vec<Revision>,
    /// The digest of the stack file, while the last apply covered the whole stack and succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sources: Option<String>,
    /// The revision that a rollback went back to, until the files are applied again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rolled_back_to: Option<u64>,
}

/// One run that changed something. It holds no sensitive value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Revision {
    /// Counts from 1.
    pub revision: u64,
    /// When the run began to write.
    pub time: String,
    /// As the cluster knows them.
    pub user: String,
    /// The machine that it ran on, after the account there if that is known.
    pub host: String,
    /// The git commit of the files. It ends in `-dirty` if they had edits that were not committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub outcome: Outcome,
    pub operation: Operation,
    /// The revision that a rollback went back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<u64>,
    /// It was limited to targets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// Its run did not wait for every object, so its success does not say that they became ready.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unawaited: bool,
    /// How many objects its plan changed.
    pub changed: usize,
    /// Those that are not sensitive. A long value is given as its digest.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Value>,
    /// The names of the policies that were waived.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<String>,
    /// The digest of the stack file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sources: Option<String>,
    /// The same in all revisions of one run of a project: the microsecond in which that began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) project_run: Option<i64>,
    #[serde(flatten)]
    pub(crate) stored: Stored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Operation {
    Apply,
    Rollback,
    Destroy,
}

/// Where a revision's content is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stored {
    /// A digest of its manifests.
    pub(crate) content: String,
    pub(crate) pack: String,
    /// The packs of earlier revisions that have some of its manifests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) shares: Vec<String>,
}

impl Revision {
    /// Whether it is worth going back to.
    pub(crate) fn is_good(&self) -> bool {
        self.outcome == Outcome::Succeeded && self.operation != Operation::Destroy
    }
}

impl History {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn get(&self, number: u64) -> Option<&Revision> {
        self.revisions.iter().find(|it| it.revision == number)
    }

    pub(crate) fn next_number(&self) -> u64 {
        self.revisions.last().map_or(1, |last| last.revision.saturating_add(1))
    }

    /// Where a rollback goes if it is not told: to the last good revision before the current one. A rollback that did
    /// not succeed is taken up again, since the last good revision is then the very one that it was to undo.
    pub(crate) fn default_target(&self) -> Option<&Revision> {
        let (current, earlier) = self.revisions.split_last()?;
        match current.restores.filter(|_| current.outcome != Outcome::Succeeded) {
            Some(target) => self.get(target),
            None => earlier.iter().rfind(|it| it.is_good()),
        }
    }

    pub(crate) fn last_seen_ready(&self) -> Option<&Revision> {
        self.revisions.iter().rfind(|it| it.is_good() && !it.unawaited)
    }

    /// Adds an unfinished revision, and drops the oldest but for those that a rollback is likely to want.
    pub(crate) fn begin(&mut self, revision: Revision) {
        self.revisions.push(revision);
        let wanted = [self.revisions.iter().rfind(|it| it.is_good()), self.last_seen_ready(), self.default_target()];
        let recent = self.revisions.iter().rev().take(KEPT);
        let kept: BTreeSet<_> = recent.chain(wanted.into_iter().flatten()).map(|it| it.revision).collect();
        self.revisions.retain(|it| kept.contains(&it.revision));
    }

    /// The packs that its revisions need.
    pub(crate) fn packs(&self) -> BTreeSet<&str> {
        let stored = self.revisions.iter().map(|it| &it.stored);
        stored.flat_map(|it| it.shares.iter().chain([&it.pack])).map(String::as_str).collect()
    }
}

impl State {
    /// Oldest first.
    pub fn revisions(&self) -> &[Revision] {
        &self.history.revisions
    }

    /// The revision that a rollback went back to, until the files are applied again.
    pub fn rolled_back_to(&self) -> Option<u64> {
        self.history.rolled_back_to
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A letter for each run: `g`ood, `n`ot awaited, `f`ailed, `d`estroy, and a rollback that succeeds (`r`) or is killed (`k`).
    fn after(runs: &str) -> (Vec<u64>, Option<u64>) {
        let mut history = History::default();
        for run in runs.chars() {
            let (operation, restores) = match run {
                'r' | 'k' => ("rollback", history.default_target().map(|it| it.revision)),
                'd' => ("destroy", None),
                _ => ("apply", None),
            };
            let revision = json!({"revision": history.next_number(), "time": "", "user": "", "host": "", "changed": 1,
                "outcome": "unfinished", "operation": operation, "restores": restores, "content": "", "pack": "",
                "unawaited": run == 'n'});
            history.begin(serde_json::from_value(revision).unwrap());
            history.revisions.last_mut().unwrap().outcome = match run {
                'f' => Outcome::Failed,
                'k' => Outcome::Unfinished,
                _ => Outcome::Succeeded,
            };
        }
        (history.revisions.iter().map(|it| it.revision).collect(), history.default_target().map(|it| it.revision))
    }

    #[test]
    fn a_rollback_goes_to_the_last_good_revision_before_the_current_one() {
        for (runs, expected) in [
            ("", None),
            ("g", None),
            ("fg", None),
            ("gg", Some(1)),
            ("ggff", Some(2)),
            ("gdg", Some(1)),
            ("ggd", Some(2)),
            ("ggr", Some(2)),
            ("ggk", Some(1)),
            ("ggkkkkkkkkkkkk", Some(1)),
        ] {
            assert_eq!(after(runs).1, expected, "{runs}");
        }
    }

    #[test]
    fn ten_revisions_are_kept_and_the_last_good_one() {
        assert_eq!(after(&format!("gg{}", "n".repeat(12))), ([2].into_iter().chain(5..=14).collect(), Some(13)));
        assert_eq!(after(&"g".repeat(13)).0, Vec::from_iter(4..=13));
        assert_eq!(after(&format!("gg{}", "f".repeat(12))), ([2].into_iter().chain(5..=14).collect(), Some(2)));
    }
}
