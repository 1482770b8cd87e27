//! Fetching a program from its project's own release downloads.

use std::env::{self, consts};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};

use super::{KubernetesVersion, Program};
use crate::download;
use crate::host::redacted;
use crate::local::{FetchError, OnProgress, Progress};

/// Downloads `program` to `target`, and checks it against the SHA-256 published beside it.
pub(super) async fn download(
    program: Program,
    kubernetes: KubernetesVersion,
    target: &Path,
    progress: OnProgress<'_>,
) -> Result<(), FetchError> {
    let root = match env::var("KEELSON_RELEASE_MIRROR").unwrap_or_default().as_str() {
        "off" => return Err(FetchError::Forbidden),
        "" => "https://".to_owned(),
        mirror => format!("{}/", mirror.trim_end_matches('/')),
    };
    let ReleaseUrls { folder, file, checksums } =
        locate(program, program.version_with(kubernetes), consts::OS, consts::ARCH)?;

    let checksums_url = format!("{root}{folder}/{checksums}");
    let listing = download::bytes(&checksums_url).await?;
    let Some(expected) = checksum_of(&file, &String::from_utf8_lossy(&listing)) else {
        return Err(FetchError::NoChecksum { url: redacted(&checksums_url), file });
    };

    let url = format!("{root}{folder}/{file}");
    let shown = redacted(&url);
    let saved = target.with_extension("download");
    let mut sink = Hashing { file: File::create(&saved)?, hash: Sha256::new() };
    progress(Progress::Downloading { program, kubernetes, url: &shown });
    download::stream(&url, &mut sink, |received, total| progress(Progress::Received { received, total })).await?;
    let actual = hex::encode(sink.hash.finalize());
    if actual != expected {
        return Err(FetchError::WrongChecksum { url: shown, expected, actual });
    }
    if file.ends_with(".tar.gz") { unpack(&saved, program, target) } else { Ok(fs::rename(saved, target)?) }
}

struct ReleaseUrls {
    folder: String,
    file: String,
    checksums: String,
}

fn locate(program: Program, version: &str, os: &str, arch: &str) -> Result<ReleaseUrls, FetchError> {
    let release = program.pin().release;
    let no_build = || FetchError::NoBuild(format!("{os} {arch}"));
    let go_os = if os == "macos" { "darwin" } else { os };
    let go_arch = match arch {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        _ => return Err(no_build()),
    };
    if !release.systems.contains(&go_os) {
        return Err(no_build());
    }
    let values = [("{name}", program.name()), ("{version}", version), ("{os}", go_os), ("{arch}", go_arch)];
    let fill = |template: &str| values.iter().fold(template.to_owned(), |text, (key, value)| text.replace(key, value));
    Ok(ReleaseUrls { folder: fill(release.folder), file: fill(release.file), checksums: fill(release.checksums) })
}

/// Reads the output of `sha256sum`, or a digest that stands alone.
fn checksum_of(file: &str, listing: &str) -> Option<String> {
    listing.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let digest = words.next().filter(|word| word.len() == 64 && word.bytes().all(|b| b.is_ascii_hexdigit()))?;
        let is_for_file = words.next().is_none_or(|name| name.rsplit(['/', '*']).next() == Some(file));
        is_for_file.then(|| digest.to_ascii_lowercase())
    })
}

fn unpack(archive: &Path, program: Program, target: &Path) -> Result<(), FetchError> {
    for entry in tar::Archive::new(GzDecoder::new(File::open(archive)?)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(program.name()) {
            io::copy(&mut entry, &mut File::create(target)?)?;
            return Ok(());
        }
    }
    Err(FetchError::NotInArchive)
}

struct Hashing {
    file: File,
    hash: Sha256,
}

impl Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.hash.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checksum_is_taken_only_for_its_own_file() {
        let (a, b) = ("a".repeat(64), "b".repeat(64));
        assert_eq!(checksum_of("etcd.tar.gz", &a), Some(a.clone()));
        assert_eq!(checksum_of("etcd.tar.gz", &format!("{a}  old-etcd.tar.gz\n{b} *etcd.tar.gz\n")), Some(b));
        assert_eq!(checksum_of("etcd.tar.gz", &format!("{a}  etcd.zip")), None);
        assert_eq!(checksum_of("etcd.tar.gz", "<html>"), None);
    }

    #[test]
    fn only_client_programs_have_a_release_for_macos() {
        let helm = locate(Program::Helm, Program::Helm.version(), "macos", "aarch64").unwrap();
        assert_eq!(helm.file, "helm-v4.2.0-darwin-arm64.tar.gz");
        assert!(matches!(locate(Program::ApiServer, "1.34.3", "macos", "aarch64"), Err(FetchError::NoBuild(_))));
    }
}
