//! Releases of Helm charts: how each was last rendered, and what a rendering is to the one before it.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::{FieldPath, ObjectId};

/// One `helm` source of a stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ReleaseId {
    pub(crate) component: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// Tells apart the charts of one component that share a release name. Counts from 0.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) ordinal: usize,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

/// From a chart's `Chart.yaml`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ChartVersion {
    pub(crate) name: String,
    pub(crate) version: String,
}

/// What the state records of a release: enough to render it the same way again, and to tell whether that changes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Release {
    #[serde(flatten)]
    pub(crate) id: ReleaseId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) chart: Option<ChartVersion>,
    /// `.Release.Revision`
    pub(crate) revision: u64,
    /// `.Release.IsInstall`
    pub(crate) install: bool,
    /// `lookup` found nothing, and `.Capabilities` had all that Helm assumes. Keelson 0.1.0 rendered every chart so.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) without_cluster: bool,
    #[serde(skip_serializing_if = "Progress::is_finished")]
    pub(crate) progress: Progress,
    /// Of its objects, without sensitive and random values.
    pub(crate) digest: String,
    /// A slow, salted digest of the templates and values, if a random value could hide a change in them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) inputs: Option<String>,
    /// Its own objects that the chart looked for and did not find.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) not_found: Vec<ObjectId>,
    /// The fields that an upgrade would not have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) install_only: Vec<(ObjectId, FieldPath)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) kept_checksums: Option<KeptChecksums>,
}

/// Checksums that Helm made of another draw than it stored. They keep their live values for the take-over's revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptChecksums {
    pub(crate) fields: Vec<(ObjectId, FieldPath)>,
    /// A slow, salted digest of what the chart rendered in their place.
    pub(crate) digest: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Progress {
    #[default]
    Finished,
    /// An apply began this revision, and may not have written all of it.
    Begun,
    /// The same, of an upgrade that draws random values anew. The live ones may be of two draws, so none is kept.
    Redrawing,
    /// All of it is written, but the apply did not see it succeed, and so has not shown its notes.
    Written,
}

impl Progress {
    pub(crate) fn is_finished(&self) -> bool {
        *self == Self::Finished
    }

    pub(crate) fn is_written(&self) -> bool {
        matches!(self, Self::Written | Self::Finished)
    }
}

/// What a rendering is to the release's last one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Occasion {
    Install,
    /// Taking a release over from Helm is one too.
    Upgrade,
    /// The last install or upgrade again, with nothing changed. That one may be unfinished.
    Repeat,
}

/// A release as the files have it now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rendered {
    pub(crate) occasion: Occasion,
    /// What the state is to record when an apply begins.
    pub(crate) release: Release,
    /// The chart that keelson or Helm has installed until now.
    #[serde(default, rename = "previousChart", skip_serializing_if = "Option::is_none")]
    pub(crate) previous_chart: Option<ChartVersion>,
    /// The chart's `NOTES.txt`, masked. Only an install or upgrade that is still to be finished has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) notes: Option<String>,
}

/// Where in a chart an object comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FromChart {
    /// The position of its release among the stack's.
    pub(crate) release: usize,
    /// It is in a `crds/` folder, and so no template.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) in_crds: bool,
}
