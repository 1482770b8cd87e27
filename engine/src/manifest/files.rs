//! Manifests from files, folders and bytes.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    panic,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use serde_json::Value;

use super::{
    Diagnostic, Diagnostics, Object, Origin,
    limits::{MAX_FILE_BYTES, too_large},
    shape, text,
};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const MAX_THREADS: usize = 4;
/// A thread costs about as much as parsing this many bytes.
const BYTES_PER_THREAD: u64 = 64 * 1024;

/// Turns a file's name and bytes into objects.
type FileParser = fn(&str, &[u8], &mut Diagnostics) -> Vec<Object>;

/// The files among `paths`, and the manifests in each folder and its subfolders, sorted and without duplicates.
pub(crate) fn manifest_files(paths: &[PathBuf], diagnostics: &mut Diagnostics) -> Vec<PathBuf> {
    let mut walk = FileSearch::default();
    for path in paths {
        if path.is_dir() {
            walk.visit(path);
        } else if fs::canonicalize(path).ok().is_none_or(|real| walk.seen.insert(real)) {
            walk.files.push(path.clone());
        }
    }
    if walk.files.is_empty() && walk.errors.is_empty() {
        for path in paths {
            let error = Diagnostic::at(&whole(path), "the folder has no .yaml, .yml or .json file");
            diagnostics.error(error.help("check the path; names that start with a dot are skipped"));
        }
    }
    diagnostics.errors.append(&mut walk.errors);
    walk.files
}

/// The documents in YAML or JSON text, whatever they hold, each with the line where it starts.
pub(crate) fn read_values(name: &str, bytes: &[u8], diagnostics: &mut Diagnostics) -> Vec<(Value, usize)> {
    let documents = text::parse(name, bytes, text::Located::Documents, diagnostics).into_iter();
    documents.map(|document| (document.value, document.lines.start())).collect()
}

/// The objects in YAML or JSON text; diagnostics call it `name`. Not normalised.
pub(crate) fn read_bytes(name: &str, bytes: &[u8], diagnostics: &mut Diagnostics) -> Vec<Object> {
    let earlier_errors = diagnostics.errors.len();
    let file = name.into();
    let mut objects = Vec::new();
    for document in text::parse(name, bytes, text::Located::Items, diagnostics) {
        objects.extend(shape::located_objects_of(document.value, &file, &document.lines, diagnostics));
    }
    diagnostics.errors[earlier_errors..].sort_by_key(|error| error.origin.as_ref().map(|origin| origin.line));
    objects
}

#[derive(Default)]
struct FileSearch {
    files: Vec<PathBuf>,
    errors: Vec<Diagnostic>,
    /// The canonical paths visited so far, so that symbolic links neither loop nor repeat a file.
    seen: HashSet<PathBuf>,
}

impl FileSearch {
    fn visit(&mut self, path: &Path) {
        if let Err(error) = self.try_visit(path) {
            self.errors.push(unreadable(path, &error));
        }
    }

    fn try_visit(&mut self, path: &Path) -> io::Result<()> {
        let metadata = fs::metadata(path)?;
        let extension = path.extension().unwrap_or_default();
        let is_wanted = metadata.is_dir() || EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known));
        if !is_wanted || !self.seen.insert(fs::canonicalize(path)?) {
            return Ok(());
        }
        if metadata.is_dir() {
            let mut names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
            names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
            names.sort();
            names.iter().for_each(|name| self.visit(&path.join(name)));
        } else if metadata.is_file() {
            self.files.push(path.into());
        } else {
            // Opening a pipe would wait for ever.
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(())
    }
}

/// Reads on a few threads. Objects and diagnostics come out in the order of `files`.
pub(crate) fn read_files(files: &[PathBuf], read: FileParser, diagnostics: &mut Diagnostics) -> Vec<Object> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(file) = files.get(index) else { return results };
            let mut found = Diagnostics::default();
            results.push((index, read_file(file, read, &mut found), found));
        }
    };
    let bytes: u64 = files.iter().filter_map(|file| fs::metadata(file).ok()).map(|it| it.len()).sum();
    let threads = match files.len().min(MAX_THREADS).min(bytes.div_ceil(BYTES_PER_THREAD) as usize) {
        few @ 0..=1 => few,
        wanted => thread::available_parallelism().map_or(1, usize::from).min(wanted),
    };
    let mut results = thread::scope(|scope| {
        // This thread works too, so one that cannot be started only costs time.
        let others: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let mut results = work();
        for other in others {
            results.extend(other.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        results
    });
    results.sort_by_key(|(index, ..)| *index);
    let mut all = Vec::new();
    for (_, objects, found) in results {
        all.extend(objects);
        diagnostics.errors.extend(found.errors);
        diagnostics.warnings.extend(found.warnings);
    }
    all
}

fn read_file(path: &Path, read: FileParser, diagnostics: &mut Diagnostics) -> Vec<Object> {
    match read_contents(path) {
        Ok(bytes) => read(&path.to_string_lossy(), &bytes, diagnostics),
        Err(error) => {
            diagnostics.error(error);
            Vec::new()
        }
    }
}

/// A file's bytes, within the size limit.
pub(crate) fn read_contents(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let failed = |error| unreadable(path, &error);
    let file = File::open(path).map_err(failed)?;
    let limit = MAX_FILE_BYTES as u64;
    let length = file.metadata().map_err(failed)?.len();
    if length <= limit {
        let mut bytes = Vec::with_capacity(length as usize);
        // A pipe does not tell its length.
        if file.take(limit + 1).read_to_end(&mut bytes).map_err(failed)? <= MAX_FILE_BYTES {
            return Ok(bytes);
        }
    }
    Err(too_large(&path.to_string_lossy()))
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let message = match error.kind() {
        io::ErrorKind::NotFound if path.is_symlink() => "the link leads nowhere".into(),
        io::ErrorKind::NotFound => "there is no such file or folder".into(),
        _ => format!("cannot be read: {error}"),
    };
    Diagnostic::at(&whole(path), message)
}

fn whole(path: &Path) -> Origin {
    Origin::new(path.to_string_lossy(), 0)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use insta::assert_snapshot;
    use tempfile::TempDir;

    use super::*;

    const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: a}}";

    fn folder(files: &[(&str, &str)]) -> TempDir {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }

    fn read(folder: &TempDir, name: &str) -> String {
        let mut diagnostics = Diagnostics::default();
        let files = manifest_files(&[folder.path().join(name)], &mut diagnostics);
        let objects = read_files(&files, read_bytes, &mut diagnostics);
        let origins: String = objects.iter().map(|object| format!("{}\n", object.origin)).collect();
        (origins + &diagnostics.to_string()).replace(&format!("{}/", folder.path().display()), "")
    }

    #[test]
    fn a_folder_is_read_in_order_and_each_file_once() {
        let names = ["in/z.json", "in/b/c.YML", "in/a.yaml", "in/.git/x.yaml", "in/.x.yaml", "in/x.txt", "out/d.yaml"];
        let folder = folder(&names.map(|name| (name, POD)));
        for (link, target) in [("in/b/loop", ".."), ("in/same.yaml", "a.yaml"), ("in/linked", "../out")] {
            symlink(target, folder.path().join(link)).unwrap();
        }
        assert_eq!(read(&folder, "in"), "in/a.yaml:1\nin/b/c.YML:1\nin/linked/d.yaml:1\nin/z.json:1\n");
        assert_eq!(read(&folder, "in/x.txt"), "in/x.txt:1\n");
        assert_eq!(read(&folder, "in/.git"), "in/.git/x.yaml:1\n");
    }

    #[test]
    fn whatever_is_no_manifest_is_an_error_with_a_way_out() {
        let folder = folder(&[
            ("Chart.yaml", "{apiVersion: v2, name: a}"),
            ("keelson.yaml", "{apiVersion: keelson/v1, kind: Stack}"),
            ("kustomization.yaml", "resources: []"),
            ("part.yaml", "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component}"),
            ("values.yaml", "replicas: 1"),
            ("empty/notes.txt", ""),
        ]);
        symlink("gone", folder.path().join("broken")).unwrap();
        File::create(folder.path().join("huge.yaml")).unwrap().set_len(MAX_FILE_BYTES as u64 + 1).unwrap();
        assert_snapshot!(["", "empty", "absent"].map(|name| read(&folder, name)).join("\n"), @r"
        broken: the link leads nowhere
        Chart.yaml:1: this is a Helm chart, not a manifest
          help: render it first, as in `helm template DIR | keelson plan -f - --stack NAME`
        huge.yaml: the file is larger than 256 MiB
          help: check that it is a manifest; if so, split it into several files
        keelson.yaml:1: this is a keelson stack file, not a manifest
          help: name it without `-f`, as in `keelson plan DIR`, and keep it out of the folders that it reads manifests from
        kustomization.yaml:1: this is a kustomization, not a manifest
          help: build its folder with `-k DIR`, or name the manifests one by one
        part.yaml:1: this is a kustomization, not a manifest
          help: build its folder with `-k DIR`, or name the manifests one by one
        values.yaml:1: this is not a manifest: it has neither `apiVersion` nor `kind`
          help: add them, or keep the file out of the input: move it, start its name with a dot, or name the manifests one by one
        empty: the folder has no .yaml, .yml or .json file
          help: check the path; names that start with a dot are skipped
        absent: there is no such file or folder
        ");
    }
}
