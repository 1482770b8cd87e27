//! The charts whose version a plan changes.

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::manifest::Rendered;

/// A release that moves to another version of its chart, or to another chart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChartChange {
    pub component: String,
    pub release: String,
    pub namespace: String,
    /// The chart's name after the change.
    pub chart: String,
    /// The version until now, after the chart's name if that was another.
    pub before: String,
    pub after: String,
}

impl Plan {
    pub fn chart_changes(&self) -> Vec<ChartChange> {
        let change = |Rendered { release, previous_chart, .. }: &Rendered| {
            let (before, after) = previous_chart.as_ref().zip(release.chart.as_ref()).filter(|(a, b)| a != b)?;
            let former_name = if before.name == after.name { String::new() } else { format!("{} ", before.name) };
            Some(ChartChange {
                component: release.id.component.clone(),
                release: release.id.name.clone(),
                namespace: release.id.namespace.clone(),
                chart: after.name.clone(),
                before: former_name + &before.version,
                after: after.version.clone(),
            })
        };
        let is_covered =
            |chart: &ChartChange| !self.is_partial() || self.changes.iter().any(|it| it.component == chart.component);
        self.resolved.desired.releases.iter().filter_map(change).filter(is_covered).collect()
    }
}
