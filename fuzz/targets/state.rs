//! Any bytes are decoded or refused, and a state that is written again reads back the same.

#![no_main]

use std::{fs, time::Duration};

use keelson_engine::state::{StateError, Store};

async fn check(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let [source, destination] = ["source", "destination"].map(|name| folder.path().join(name));
    fs::write(&source, bytes).unwrap();
    let [source, destination] = [source, destination].map(Store::file);
    // No stack has a name with a space, so a state that decodes is refused with the name that it has.
    let Err(StateError::OtherStack { found: stack, .. }) = source.require("no stack").await else { return };
    let state = source.require(&stack).await.unwrap();

    let lock = async |store: &Store| store.lock(Duration::ZERO, |_| {}).await.unwrap();
    let (from, to) = (lock(&source).await, lock(&destination).await);
    from.move_to(&stack, &to).await.unwrap();
    assert_eq!(destination.require(&stack).await.unwrap(), state);
    to.forget(&stack, &[]).await.unwrap();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(check(bytes));
});
