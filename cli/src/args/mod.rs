//! The groups of flags that several commands share. Nothing here opens a stack, prints or reaches a cluster.

mod cluster;
mod consent;
mod inputs;
mod instance;
mod output;
mod policy;
mod promotion;
mod target;

pub(crate) use cluster::ClusterArgs;
pub(crate) use consent::ConsentArgs;
pub(crate) use inputs::FetchArgs;
pub(crate) use instance::{InstanceArgs, LockArgs};
pub(crate) use output::{DiagramArgs, Format, OutputArgs, PlanFormat};
pub(crate) use policy::PolicyArgs;
pub(crate) use promotion::PromotionArgs;
pub(crate) use target::{BUILTIN_PREFIX, TargetArgs, TargetFlags};

use std::time::Duration;

/// `90s`, `5m`, `1h30m`, or a number of seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.parse().map(Duration::from_secs).ok();
    let parsed = parsed.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok());
    parsed.ok_or_else(|| "expected a duration such as 90s or 5m".into())
}
