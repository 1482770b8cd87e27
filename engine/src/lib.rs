//! The engine behind keelson: it compiles desired state into a graph of Kubernetes objects, diffs that against a
//! cluster into a plan, and applies the plan in dependency order. It never prints.

pub mod cluster;
mod download;
mod graph;
pub mod local;
pub mod manifest;
mod ready;
