//! Every integration test, in one program, so that they link once and share a cluster.

mod local;
pub mod support;
