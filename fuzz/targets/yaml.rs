//! Any bytes are loaded or refused, and what is exported reads back the same.

#![no_main]

use keelson_engine::{
    manifest::{Diagnostics, to_yaml},
    offline::Secrets,
    stack::{Desired, Manifests},
};
use serde_json::Value;

fn load(bytes: &[u8]) -> Result<Desired, Diagnostics> {
    Desired::from_manifests("fuzz", &[Manifests::Bytes { name: "input".into(), bytes: bytes.into() }])
}

fn export(desired: Desired, secrets: Secrets) -> Result<Vec<Value>, Diagnostics> {
    Ok(desired.export(secrets)?.objects)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(desired) = load(bytes) else { return };
    let Ok(objects) = export(desired.clone(), Secrets::Shown) else { return };
    assert_eq!(export(desired, Secrets::Masked).unwrap().len(), objects.len());
    // Test hooks are left out, and the input may have had nothing else.
    if !objects.is_empty() {
        let yaml: String = objects.iter().map(|object| format!("---\n{}", to_yaml(object))).collect();
        let again = load(yaml.as_bytes()).and_then(|desired| export(desired, Secrets::Shown));
        assert_eq!(again, Ok(objects), "exported as:\n{yaml}");
    }
});
