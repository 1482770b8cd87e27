//! Every integration test, in one program, so that they link once and share a cluster.

mod corpus;
mod kubeconfig;
mod lifecycle;
mod local;
mod model;
mod offline;
mod rights;
mod rollback;
mod saved_plans;
mod secrets;
mod state;
pub mod support;
