//! Bounds on input. They lie far above real use, and keep a stray file from exhausting memory or the stack.

use super::{Diagnostic, Origin};

pub(crate) const MIB: usize = 1024 * 1024;

pub const MAX_FILE_BYTES: usize = 256 * MIB;

/// Levels of maps and lists. serde_json reads 128, and state and plan files wrap objects in a few more.
pub(crate) const MAX_DEPTH: usize = 100;

/// The memory that the copies made for one file's anchors and aliases may take.
pub(crate) const MAX_ALIAS_BYTES: usize = 128 * MIB;

pub(crate) fn too_large(name: &str) -> Diagnostic {
    Diagnostic::at(&Origin::new(name, 0), format!("the file is larger than {} MiB", MAX_FILE_BYTES / MIB))
        .help("check that it is a manifest; if so, split it into several files")
}
