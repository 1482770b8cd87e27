//! Running keelson and kubectl against a real API server.
//!
//! ```ignore
//! let sandbox = Sandbox::new();
//! sandbox.write("app.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: $NAME}}");
//! sandbox.keelson("apply -f app.yaml --stack $NAME --yes").success();
//! assert!(sandbox.get("namespace/$NAME").is_some());
//! ```

mod api;
mod cluster;
mod editor;
mod http2;
mod kill;
mod manual;
mod output;
mod plans;
mod proxy;
mod rights;
mod sandbox;
mod stack;
mod terminal;
mod variants;
mod webhook;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use cluster::{TestCluster, VERSION_VARIABLE, program};
pub use editor::Editor;
pub use http2::Front;
pub use kill::{KillAt, kill_at_random};
pub use manual::assert_names_every_key;
pub use output::Output;
pub use plans::*;
pub use proxy::{Fault, Proxy, Request};
pub use sandbox::Sandbox;
pub use stack::*;
pub use terminal::pseudo_terminal;
pub use variants::{annotated, simulated_job, with_metadata};
pub use webhook::{Admission, Webhook, tls_provider};

/// A number that a developer can set for a longer or another run, such as `KEELSON_SEED`.
pub fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

/// Waits until `condition` holds. The deadline only keeps a failing test from hanging.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came to hold");
        sleep(Duration::from_millis(100));
    }
}
