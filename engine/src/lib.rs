//! The engine behind keelson: it compiles desired state into a graph of Kubernetes objects, diffs that against a
//! cluster into a plan, and applies the plan in dependency order. It never prints.

pub mod apply;
pub mod bootstrap;
pub mod cluster;
mod download;
pub mod drift;
mod error;
mod fields;
mod graph;
pub mod local;
pub mod manifest;
mod observe;
pub mod plan;
mod ready;
pub mod stack;
pub mod state;
pub mod status;

pub use error::Error;
