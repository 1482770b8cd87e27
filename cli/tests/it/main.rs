//! Every integration test, in one program, so that they link once and share a cluster.

mod corpus;
mod lifecycle;
mod local;
mod offline;
mod saved_plans;
pub mod support;
