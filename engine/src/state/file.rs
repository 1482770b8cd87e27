//! A state in a file: replaced atomically, and locked by the operating system, so a killed run leaves no lock.

use std::{
    ffi::OsString,
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub(super) struct FileLock {
    path: PathBuf,
    backed_up: bool,
    _held: File,
}

impl FileLock {
    /// The inner error describes whoever holds the lock.
    pub(super) fn try_acquire(path: &Path, holder: &str) -> io::Result<Result<Self, String>> {
        fs::create_dir_all(folder(path))?;
        // Through a symbolic link, a rename would replace the link and not the state.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(sibling(&path, ".lock"))?;
        match file.try_lock() {
            Ok(()) => {
                file.set_len(0)?;
                file.write_all(holder.as_bytes())?;
                Ok(Ok(Self { path, backed_up: false, _held: file }))
            }
            Err(TryLockError::WouldBlock) => {
                let mut other = String::new();
                file.read_to_string(&mut other)?;
                Ok(Err(if other.is_empty() { "another run".into() } else { other }))
            }
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// The first write keeps what was there as `<file>.backup`.
    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.backed_up {
            if let Some(previous) = read(&self.path)? {
                self.replace(&sibling(&self.path, ".backup"), &previous)?;
            }
            self.backed_up = true;
        }
        self.replace(&self.path, bytes)
    }

    /// The temporary name is fixed, which is safe under the lock, so that kills leave no heap of files.
    fn replace(&self, target: &Path, bytes: &[u8]) -> io::Result<()> {
        let temporary = sibling(&self.path, ".tmp");
        let written =
            File::create(&temporary).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
        if let Err(error) = written.and_then(|()| fs::rename(&temporary, target)) {
            let _ = fs::remove_file(&temporary);
            return Err(error);
        }
        File::open(folder(target))?.sync_all()
    }
}
