//! Every integration test, in one program, so that they link once and share a cluster.

mod adoption;
mod annotations;
mod bootstrap;
mod builtin;
mod corpus;
mod deleting;
mod dependencies;
mod diffs;
mod kills;
mod kubeconfig;
mod lifecycle;
mod limits;
mod local;
mod model;
mod network;
mod offline;
mod ownership;
mod read_only;
mod readiness;
mod replacement;
mod rights;
mod rollback;
mod saved_plans;
mod scale;
mod secrets;
mod state;
pub mod support;
