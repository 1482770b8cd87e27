//! The packs of a history: texts that are named by their digest, and never changed. They are files in a folder beside
//! the state's file, or gzipped ConfigMaps beside the state's. A pack is written before the state that names it.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use futures::future::try_join_all;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    Backend, BackendError, ClusterBackend, Lock, Store,
    chunks::{CHUNK_BYTES, MOST_CHUNKS, config_maps},
    file,
};
use crate::{
    cluster::{Detail, Mode, Query},
    host,
    manifest::Json,
    state::{StateError, format::MAX_STATE_BYTES},
};

const LABEL: &str = "keelson/history";
const KEY: &str = "pack.json.gz";
/// Not `json`, which a folder of manifests would be searched for.
const EXTENSION: &str = "pack";
const NAME_LENGTH: usize = 24;

/// One file or ConfigMap of a pack.
pub(crate) struct PackPiece {
    pub(crate) pack: String,
    name: String,
    uid: String,
}

/// A digest that is short, and still never the same for two texts.
pub(crate) fn content_name(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..NAME_LENGTH / 2])
}

/// A name comes from the state, and must not lead elsewhere.
fn is_pack_name(name: &str) -> bool {
    name.len() == NAME_LENGTH && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn folder_of(state: &Path) -> PathBuf {
    file::sibling(&fs::canonicalize(state).unwrap_or_else(|_| state.into()), ".history")
}

fn path_of(state: &Path, pack: &str) -> PathBuf {
    folder_of(state).join(pack).with_extension(EXTENSION)
}

impl Store {
    /// Where the packs are, for messages.
    pub(crate) fn history_place(&self) -> String {
        match &self.backend {
            Backend::File(path) => file::sibling(path, ".history").display().to_string(),
            Backend::Cluster(backend) => format!("ConfigMaps {}/{}*", backend.namespace, backend.pack_prefix()),
        }
    }

    /// `None` if it is not there, or not all of it. The error says why it cannot be read.
    pub(crate) async fn read_pack(&self, name: &str) -> Result<Option<String>, String> {
        let read = match &self.backend {
            _ if !is_pack_name(name) => Ok(None),
            Backend::File(path) => file::read(&path_of(path, name)).map_err(BackendError::from),
            Backend::Cluster(backend) => backend.read_pack(name).await,
        };
        let (BackendError::Access(cause) | BackendError::Torn(cause) | BackendError::LockLost(cause)) = match read {
            Ok(None) => return Ok(None),
            Ok(Some(bytes)) => match host::decode(&bytes) {
                Ok(text) if content_name(text.trim_end()) == name => return Ok(Some(text.trim_end().into())),
                _ => BackendError::Torn("its content does not match its name".into()),
            },
            Err(error) => error,
        };
        Err(format!("the pack {name} cannot be read: {cause}"))
    }

    pub(crate) async fn pack_pieces(&self) -> Result<Vec<PackPiece>, StateError> {
        let pieces = match &self.backend {
            Backend::File(path) => pieces_in(&folder_of(path)).map_err(BackendError::from),
            Backend::Cluster(backend) => backend.pack_pieces().await,
        };
        let pieces = pieces.map_err(|error| self.unwritable(error))?;
        Ok(pieces.into_iter().filter(|piece| is_pack_name(&piece.pack)).collect())
    }
}

fn pieces_in(folder: &Path) -> io::Result<Vec<PackPiece>> {
    let files = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        files => files?.collect::<io::Result<Vec<_>>>()?,
    };
    let piece = |file: &fs::DirEntry| {
        let name = file.file_name().into_string().ok()?;
        Some(PackPiece { pack: name.strip_suffix(EXTENSION)?.strip_suffix('.')?.into(), name, uid: String::new() })
    };
    Ok(files.iter().filter_map(piece).collect())
}

impl Lock {
    /// Returns its name.
    pub(crate) async fn write_pack(&self, text: &str) -> Result<String, StateError> {
        let name = content_name(text);
        let writing = async {
            match &self.store.backend {
                Backend::File(path) => {
                    let folder = folder_of(path);
                    let named = |error: io::Error| BackendError::Access(format!("{}: {error}", folder.display()));
                    fs::create_dir_all(&folder).map_err(named)?;
                    Ok(host::replace_locked_file(&path_of(path, &name), text.as_bytes(), &folder.join(".tmp"))?)
                }
                Backend::Cluster(backend) => backend.write_pack(&name, text).await,
            }
        };
        self.while_held(writing).await.map(|()| name)
    }

    /// Removes those of `pieces` whose pack is not `needed`.
    pub(crate) async fn remove_packs(&self, pieces: &[PackPiece], needed: &BTreeSet<&str>) -> Result<(), StateError> {
        let spare: Vec<_> = pieces.iter().filter(|piece| !needed.contains(&*piece.pack)).collect();
        if spare.is_empty() {
            return Ok(());
        }
        let removing = async {
            match &self.store.backend {
                Backend::File(path) => {
                    spare.iter().try_for_each(|piece| fs::remove_file(folder_of(path).join(&piece.name)))?;
                    // This fails unless it is empty.
                    let _ = fs::remove_dir(folder_of(path));
                }
                Backend::Cluster(ClusterBackend { cluster, namespace, .. }) => {
                    let kind = config_maps();
                    let deletions: Vec<_> = (spare.iter())
                        .map(|piece| cluster.delete(kind.named(namespace, &piece.name), &piece.uid, json!({})))
                        .collect();
                    try_join_all(deletions).await?;
                }
            }
            Ok(())
        };
        self.while_held(removing).await
    }
}

impl ClusterBackend {
    /// A stack's name has no dots, so no other stack's ConfigMap starts so.
    fn pack_prefix(&self) -> String {
        format!("{}.history.", self.name())
    }

    /// The chunk, and how many the pack has.
    async fn read_chunk(&self, pack: &str, number: usize) -> Result<Option<(Vec<u8>, usize)>, BackendError> {
        let name = format!("{}{pack}.{number}", self.pack_prefix());
        let Some(chunk) = self.cluster.get(config_maps().named(&self.namespace, &name)).await? else { return Ok(None) };
        let bytes = BASE64_STANDARD.decode(chunk["binaryData"][KEY].as_str().unwrap_or_default()).ok();
        let count = chunk.text("data.chunks").parse().ok().filter(|count| (1..=MOST_CHUNKS).contains(count));
        bytes.zip(count).map(Some).ok_or_else(|| BackendError::Torn(format!("ConfigMap {name} is damaged")))
    }

    async fn read_pack(&self, pack: &str) -> Result<Option<Vec<u8>>, BackendError> {
        let Some((mut compressed, count)) = self.read_chunk(pack, 0).await? else { return Ok(None) };
        for chunk in try_join_all((1..count).map(|number| self.read_chunk(pack, number))).await? {
            let Some((bytes, _)) = chunk else { return Ok(None) };
            compressed.extend(bytes);
        }
        let mut plain = Vec::new();
        GzDecoder::new(&compressed[..]).take(MAX_STATE_BYTES as u64).read_to_end(&mut plain)?;
        Ok(Some(plain))
    }

    async fn write_pack(&self, pack: &str, text: &str) -> Result<(), BackendError> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes())?;
        let compressed = encoder.finish()?;
        let count = compressed.len().div_ceil(CHUNK_BYTES);
        let chunks: Vec<_> = (compressed.chunks(CHUNK_BYTES).enumerate())
            .map(|(number, bytes)| {
                json!({
                    "apiVersion": "v1", "kind": "ConfigMap",
                    "metadata": {"name": format!("{}{pack}.{number}", self.pack_prefix()), "labels": {LABEL: self.stack}},
                    "data": {"chunks": count.to_string()}, "binaryData": {KEY: BASE64_STANDARD.encode(bytes)},
                })
            })
            .collect();
        let kind = config_maps();
        for chunk in &chunks {
            match self.cluster.create(&kind, &self.namespace, Self::MANAGER, chunk, Mode::Write).await {
                // One that exists has this content: its name says so.
                Err(failure) if !failure.is_conflict() => return Err(failure.into()),
                _ => {}
            }
        }
        Ok(())
    }

    async fn pack_pieces(&self) -> Result<Vec<PackPiece>, BackendError> {
        let query = Query::within(&self.namespace).labels(format!("{LABEL}={}", self.stack));
        let (found, prefix) =
            (self.cluster.list(&config_maps(), &query.detail(Detail::Metadata)).await?, self.pack_prefix());
        let pieces = found.items.into_iter().filter_map(|it| {
            let pack = it.head.name.strip_prefix(&prefix)?.split_once('.')?.0.into();
            Some(PackPiece { pack, name: it.head.name, uid: it.head.uid })
        });
        Ok(pieces.collect())
    }
}
