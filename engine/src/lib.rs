//! The engine behind keelson: it compiles desired state into a graph of Kubernetes objects, diffs that against a
//! cluster into a plan, and applies the plan in dependency order. It never prints.
//!
//! | Step | Start at |
//! |---|---|
//! | Say what should exist | [`instance::Configuration`], from [`stack::Stack::open`] or [`stack::Desired::from_manifests`] |
//! | Reach a cluster and a state | [`cluster::Cluster::connect`] or [`from_config`](cluster::Cluster::from_config), then [`instance::Instance::open`] |
//! | See what would change | [`instance::Instance::plan`] |
//! | Do it | [`instance::Instance::apply`] or [`destroy`](instance::Instance::destroy), with a [`instance::Review`] |
//! | Do it later | [`plan::Plan::save`], [`instance::Instance::apply_saved`] |
//! | Go back | [`state::State::revisions`], [`instance::Instance::rollback`] |
//! | Start from what runs already | [`import::objects`], [`import::helm`] |
//! | See what has moved | [`instance::Instance::drift`], [`instance::Instance::status`] |
//!
//! An instance has the same state and the same guards as the command line. The single steps, such as [`plan::plan`] and
//! [`apply::apply`], leave those to their caller.
//!
//! Everything that talks to a cluster needs a Tokio runtime, and its futures are `Send`. Options are made with
//! `default()` and then set field by field, so that later releases can add to them. An [`Error`] means that a run could
//! not start; what concerns single objects is in its plan or report. No plan, report, event or error holds a sensitive
//! value. Requests are logged through `tracing`, without their bodies.
//!
//! Two features are on by default. `local` is the module of that name. `earliest` chooses k8s-openapi's Kubernetes
//! version, of which there can be only one: a program that chooses its own sets `default-features = false`.
//!
//! This is `examples/apply.rs`:
//!
//! ```no_run
#![doc = include_str!("../examples/apply.rs")]
//! ```

#![cfg_attr(not(feature = "local"), allow(dead_code, reason = "some shared code has no other user than `local`"))]

pub mod apply;
mod backoff;
pub mod bootstrap;
pub mod cluster;
mod diagnose;
mod download;
pub mod drift;
mod error;
mod expression;
mod fields;
mod graph;
pub mod history;
#[doc(hidden)]
pub mod host;
pub mod import;
pub mod instance;
mod kinds;
#[cfg(feature = "local")]
pub mod local;
pub mod manifest;
mod observe;
pub mod offline;
mod parallel;
pub mod plan;
pub mod policy;
pub mod project;
mod ready;
pub mod recover;
#[cfg(test)]
mod send_futures;
pub mod stack;
pub mod state;
pub mod status;
mod test_mode;

pub use error::Error;
