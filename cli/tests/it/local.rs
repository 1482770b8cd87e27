//! The local cluster: its life, its stand-in node, and how its programs are fetched.

mod fetching;
mod lifecycle;
mod node;
