//! Reading the manifests of a project's stacks while its clusters are being reached, and once for all their instances.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
};

use super::{
    Stack,
    sources::{local_files, may_be_encrypted, read_text},
};
use crate::manifest::{Diagnostic, Diagnostics, Object, Origin, read_files};

/// By the path of a source. Each instance takes it once, and reads it anew if it compiles again.
#[derive(Clone, Default)]
pub(crate) struct ReadAhead(Arc<Mutex<HashMap<PathBuf, Wanted>>>);

struct Wanted {
    instances: usize,
    /// `None` where each instance has to read for itself.
    manifests: Arc<OnceLock<Option<Manifests>>>,
}

#[derive(Clone)]
struct Manifests {
    objects: Vec<Object>,
    warnings: Vec<Diagnostic>,
}

impl ReadAhead {
    /// `stacks` has a stack once for each of its instances. Reading ends with the last clone of the result.
    pub(crate) fn start<'a>(stacks: impl IntoIterator<Item = &'a Stack>) -> Self {
        let (ahead, mut order) = (Self::default(), Vec::new());
        for path in stacks.into_iter().flat_map(Stack::unconditional_paths) {
            let new = || {
                let manifests = Arc::default();
                order.push((path.clone(), Arc::downgrade(&manifests)));
                Wanted { instances: 0, manifests }
            };
            ahead.wanted().entry(path.clone()).or_insert_with(new).instances += 1;
        }
        // A thread that cannot be started only costs time.
        let _ = thread::Builder::new().spawn(move || {
            for (path, manifests) in order {
                if let Some(manifests) = manifests.upgrade() {
                    manifests.get_or_init(|| read(&path));
                }
            }
        });
        ahead
    }

    fn wanted(&self) -> MutexGuard<'_, HashMap<PathBuf, Wanted>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn take(&self, path: &Path, diagnostics: &mut Diagnostics) -> Option<Vec<Object>> {
        let shared = {
            let mut all = self.wanted();
            let wanted = all.get_mut(path)?;
            wanted.instances -= 1;
            if wanted.instances == 0 { all.remove(path)?.manifests } else { wanted.manifests.clone() }
        };
        shared.get_or_init(|| read(path));
        let Manifests { objects, warnings } = Arc::unwrap_or_clone(shared).into_inner()??;
        diagnostics.warnings.extend(warnings);
        Some(objects)
    }
}

/// It is not yet known that the run needs them, so nothing is decrypted, and no pipe is emptied.
fn read(path: &Path) -> Option<Manifests> {
    let unless_encrypted = |name: &str, bytes: &[u8], found: &mut Diagnostics| {
        if may_be_encrypted(bytes) {
            found.error(Diagnostic::new("it is encrypted"));
            return Vec::new();
        }
        read_text(name, bytes, found)
    };
    let mut found = Diagnostics::default();
    let files = local_files(path, &Origin::new("", 0), &mut found);
    let objects = files.iter().all(|file| file.is_file()).then(|| read_files(&files, unless_encrypted, &mut found))?;
    found.errors.is_empty().then_some(Manifests { objects, warnings: found.warnings })
}

impl Stack {
    /// Those of its sources that are read as they are, whatever the inputs.
    fn unconditional_paths(&self) -> impl Iterator<Item = PathBuf> {
        let components = self.file.components.values().filter(|it| it.when.is_none() && it.skip.is_none());
        let sources = components.flat_map(|component| &component.layer.sources);
        let plain = sources.filter(|it| it.when.is_none() && it.for_each.is_none() && it.substitute.is_none());
        plain.filter_map(|source| self.locate(source.path.as_ref().filter(|path| !path.contains("${"))?).ok())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_instance_takes_a_source_once_unless_it_is_broken_encrypted_or_conditional() {
        let folder = tempfile::tempdir().unwrap();
        let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {n: b}}}";
        let sources = "[{path: a.yaml}, {path: broken.yaml}, {path: secret.yaml}, {path: b.yaml, when: false}]";
        let stack =
            format!("{{apiVersion: keelson/v1, kind: Stack, name: s, components: {{c: {{sources: {sources}}}}}}}");
        let encrypted = format!("{pod}\n# ENC[AES256_GCM,data:a]");
        let files = [("a", pod), ("b", pod), ("broken", "{"), ("secret", &encrypted), ("keelson", &stack)];
        for (name, text) in files {
            fs::write(folder.path().join(format!("{name}.yaml")), text).unwrap();
        }
        let stack = Stack::open(folder.path()).unwrap();
        let ahead = ReadAhead::start([&stack, &stack]);
        let take = |name: &str| {
            let mut found = Diagnostics::default();
            let objects = ahead.take(&folder.path().join(format!("{name}.yaml")), &mut found)?;
            Some((objects.len(), found.warnings.len()))
        };
        let taken = ["a", "a", "a", "b", "broken", "secret"].map(take);
        assert_eq!(taken, [Some((1, 1)), Some((1, 1)), None, None, None, None]);
    }
}
