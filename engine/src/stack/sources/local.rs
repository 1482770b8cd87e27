//! Files, folders and globs.

use std::path::{self, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::read_text;
use crate::manifest::{Diagnostic, Diagnostics, Object, Origin, manifest_files, read_files};

/// The objects in a file, in a folder, or in whatever a glob matches.
pub(crate) fn read_local(path: &Path, at: &Origin, diagnostics: &mut Diagnostics) -> Vec<Object> {
    read_files(&local_files(path, at, diagnostics), read_text, diagnostics)
}

/// The objects in a file or folder.
pub(crate) fn read_plain_path(path: &Path, diagnostics: &mut Diagnostics) -> Vec<Object> {
    read_files(&manifest_files(&[path.into()], diagnostics), read_text, diagnostics)
}

/// The files that [`read_local`] reads, in order and each once.
pub(crate) fn local_files(path: &Path, at: &Origin, diagnostics: &mut Diagnostics) -> Vec<PathBuf> {
    match expand(path) {
        Ok(paths) => manifest_files(&paths, diagnostics),
        Err(error) => {
            diagnostics.error(Diagnostic { origin: Some(at.clone()), ..error });
            Vec::new()
        }
    }
}

fn expand(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let shown = path.display();
    // The part that exists is taken literally: the stack's own folder may have a `[` in its name.
    let base = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(Path::new(""));
    let pattern = path.strip_prefix(base).unwrap_or(path).to_string_lossy();
    if pattern.is_empty() {
        return Ok(vec![path.into()]);
    }
    if !pattern.contains(['*', '?', '[']) {
        return Err(Diagnostic::new(format!("there is no file or folder `{shown}`")));
    }
    let malformed = |error: glob::PatternError| Diagnostic::new(format!("`{shown}` is no valid glob: {}", error.msg));
    let unreadable = |error: &dyn std::error::Error| Diagnostic::new(format!("cannot expand `{shown}`: {error}"));
    let root = path::absolute(Path::new(".").join(base)).map_err(|error| unreadable(&error))?;
    let visible = Pattern::new(&pattern).map_err(malformed)?;
    // Applied afterwards, because the crate's own walk panics with it on a name that is not UTF-8.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut paths = Vec::new();
    for found in glob::glob(&format!("{}/{pattern}", Pattern::escape(&root.to_string_lossy()))).map_err(malformed)? {
        let found = found.map_err(|error| unreadable(&error))?;
        let relative = found.strip_prefix(&root).unwrap_or(&found);
        if visible.matches_path_with(relative, options) {
            paths.push(base.join(relative));
        }
    }
    if paths.is_empty() {
        return Err(Diagnostic::new(format!("nothing matches `{shown}`"))
            .help("check the pattern; a wildcard skips names that start with a dot"));
    }
    paths.sort();
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_glob_gives_each_visible_match_once_and_in_order() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path().join("odd[1]");
        for name in ["b.yaml", "a.yaml", ".hidden.yaml", "sub/c.yaml", "sub/.git/d.yaml"] {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), "{apiVersion: v1, kind: Pod, metadata: {name: a}}").unwrap();
        }
        let read = |pattern: &str| {
            let mut diagnostics = Diagnostics::default();
            let objects = read_local(&folder.join(pattern), &Origin::new("stack", 7), &mut diagnostics);
            let files: Vec<_> = objects.iter().map(|object| &*object.origin.file).collect();
            (files.join(" ") + &diagnostics.to_string()).replace(&format!("{}/", folder.display()), "")
        };
        assert_eq!(read("*.yaml"), "a.yaml b.yaml");
        assert_eq!(read("sub/../?.yaml"), "sub/../a.yaml sub/../b.yaml");
        assert_eq!(read("**/*"), "a.yaml b.yaml sub/c.yaml");
        assert_eq!(read("sub"), "sub/c.yaml");
        assert_eq!(read("gone.yaml"), "stack:7: there is no file or folder `gone.yaml`");
        assert!(read("*.json").starts_with("stack:7: nothing matches `*.json`"));
        assert!(read("[a").starts_with("stack:7: `[a` is no valid glob"));
    }
}
