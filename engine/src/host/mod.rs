//! This machine: the user's folders, its files, and what its programs print.
//!
//! What is public here serves the `keelson` binary, and may change in any release.

mod files;
pub(crate) mod folders;
mod git;
mod text;
mod urls;

pub use files::{Readers, replace_file};
pub(crate) use files::{create_file, replace_locked_file, rewrite_file};
pub use folders::config_folder;
pub(crate) use git::commit_of;
pub use text::{InvalidText, decode};
pub(crate) use text::{decode_start, encode_like, tail};
pub use urls::may_hold_credentials;
pub(crate) use urls::{is_loopback, login_in, redacted};
