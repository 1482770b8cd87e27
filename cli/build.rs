//! Tells the tests whether the corpus of real install manifests is there. Without it, its tests show as ignored.

use std::{env, path::PathBuf};

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_corpus)");
    println!("cargo::rerun-if-env-changed=KEELSON_CORPUS");
    let folder = env::var_os("KEELSON_CORPUS").map_or_else(|| "../shared/corpus".into(), PathBuf::from);
    // A relative path starts at the workspace, and this script runs one folder below it.
    if let Ok(folder) = PathBuf::from("..").join(folder).canonicalize() {
        println!("cargo::rerun-if-changed={}", folder.display());
        println!("cargo::rustc-cfg=has_corpus");
        println!("cargo::rustc-env=KEELSON_CORPUS_FOLDER={}", folder.display());
    }
}
