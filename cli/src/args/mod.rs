//! The groups of flags that several commands share.

mod cluster;
mod consent;
mod inputs;
mod session;
mod target;

pub(crate) use consent::{ConsentArgs, flag_for};
pub(crate) use inputs::FetchArgs;
pub(crate) use session::{LockArgs, Place, Session, SessionArgs, Whereabouts};
pub(crate) use target::{Need, TargetArgs, TargetFlags, open_stack};

use std::time::Duration;

/// `90s`, `5m`, `1h30m`, or a number of seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.parse().map(Duration::from_secs).ok();
    let parsed = parsed.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok());
    parsed.ok_or_else(|| "expected a duration such as 90s or 5m".into())
}
