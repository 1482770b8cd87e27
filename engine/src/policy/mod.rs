//! Policies: what a team demands of every object and every plan, in CEL. All of it is pure.
//!
//! A stack file and a project file have their own. [`read_policies`](crate::stack::read_policies) reads more, for
//! [`PlanOptions::policies`](crate::plan::PlanOptions::policies).

mod judge;
mod rule;
mod target;
#[cfg(test)]
mod tests;
mod violation;

use serde::{Deserialize, Serialize};

pub(crate) use judge::{Case, Judge, Surroundings};
pub(crate) use rule::{KindListing, Rules, idle_waivers, proofread};
pub(crate) use target::Target;
pub use violation::{Effect, Violation};

use crate::manifest::{Diagnostic, Origin};

/// Policies that all hold. Two may have one name, so that none can take the place of another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Policies {
    #[serde(rename = "policies")]
    all: Vec<Policy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<ProjectSite>,
}

/// What a run has to say about policies, besides those that its caller imposes.
#[derive(Clone, Debug, Default)]
pub(crate) enum Declared {
    /// It has no stack file, so those that the state has recorded hold.
    #[default]
    Nothing,
    /// Those of the stack file, and of its project if it is run as part of one.
    InFiles(Policies),
    /// These and no others, as for a plan that is made again.
    Exactly(Policies),
}

impl Declared {
    /// Those that hold for an apply. A recorded policy ends only in a run of the file that declared it.
    pub(crate) fn over(&self, recorded: &Policies) -> Policies {
        match self {
            Self::Nothing => recorded.clone(),
            Self::InFiles(own) if own.cluster.is_none() => {
                let all: Vec<_> = recorded.all.iter().filter(|policy| policy.is_of_project).cloned().collect();
                let mut policies = own.clone();
                policies.extend(&Policies { cluster: recorded.cluster.clone().filter(|_| !all.is_empty()), all });
                policies
            }
            Self::InFiles(policies) | Self::Exactly(policies) => policies.clone(),
        }
    }

    /// Those that hold for a destroy. Its files may be an old checkout, so they only add to what is recorded.
    pub(crate) fn besides(&self, recorded: &Policies) -> Policies {
        let mut policies = self.over(recorded);
        if let Self::InFiles(_) = self {
            let cluster = policies.cluster.clone().or(recorded.cluster.clone());
            policies.extend(&Policies { all: recorded.all.clone(), cluster });
        }
        policies
    }
}

/// What a project says of the cluster that the policies are asked on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProjectSite {
    pub(crate) name: String,
    pub(crate) stage: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Policy {
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "Target::is_everything")]
    pub(crate) target: Target,
    pub(crate) assert: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) message: Vec<MessagePart>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) only_warns: bool,
    /// It is given for one run, and no state records it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_imposed: bool,
    /// A project file declares it, so a run of the stack by itself cannot end it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_of_project: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum MessagePart {
    Text(String),
    Expression(String),
}

impl Policy {
    /// What it says, without where it comes from.
    fn bare(&self) -> Self {
        Self { is_imposed: false, is_of_project: false, origin: None, ..self.clone() }
    }
}

impl Policies {
    pub(crate) fn new(all: Vec<Policy>) -> Self {
        Self { all, cluster: None }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Adds those of `other` that say something new.
    pub fn extend(&mut self, other: &Self) {
        for policy in &other.all {
            match self.all.iter_mut().find(|it| it.name == policy.name && it.bare() == policy.bare()) {
                Some(same) => {
                    same.is_imposed &= policy.is_imposed;
                    same.is_of_project |= policy.is_of_project;
                }
                None => self.all.push(policy.clone()),
            }
        }
        self.cluster = other.cluster.clone().or(self.cluster.take());
    }

    /// Those of a project, for one of its clusters.
    pub(crate) fn on_cluster(mut self, cluster: ProjectSite) -> Self {
        self.all.iter_mut().for_each(|policy| policy.is_of_project = true);
        Self { cluster: Some(cluster), ..self }
    }

    /// `None` outside a project.
    pub(crate) fn cluster(&self) -> Option<&ProjectSite> {
        self.cluster.as_ref()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|policy| &*policy.name)
    }

    /// The same, for one run only.
    pub(crate) fn imposed(mut self) -> Self {
        self.all.iter_mut().for_each(|policy| policy.is_imposed = true);
        self
    }

    /// Those that a state records, for the runs that have no files.
    pub(crate) fn lasting(&self) -> Self {
        let lasting = self.all.iter().filter(|policy| !policy.is_imposed);
        let all: Vec<_> = lasting.map(|policy| Policy { origin: None, ..policy.clone() }).collect();
        Self { cluster: self.cluster.clone().filter(|_| !all.is_empty()), all }
    }

    /// A warning for each of the `recorded` policies that these would end. No change of an object shows that.
    pub(crate) fn ending(&self, recorded: &Self) -> Vec<Diagnostic> {
        let warning = |old: &Policy| {
            let mut namesakes = self.all.iter().filter(|it| !it.is_imposed && it.name == old.name).peekable();
            let fate = if namesakes.peek().is_some() { "changed" } else { "removed" };
            let stays = namesakes
                .any(|it| it.target == old.target && it.assert == old.assert && (old.only_warns || !it.only_warns));
            let message = format!("policy `{}` has been {fate} since the last apply", old.name);
            (!stays).then(|| Diagnostic::new(message).help(format!("it was: {}", old.assert)))
        };
        recorded.all.iter().filter_map(warning).collect()
    }
}
