//! Any bytes are decoded or refused, and a plan that is written again reads back the same.

#![no_main]

use keelson_engine::plan::SavedPlan;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    SavedPlan::is_one(bytes);
    if let Ok(plan) = SavedPlan::decode(bytes, "input") {
        let encoded = plan.encode();
        assert!(SavedPlan::is_one(&encoded));
        assert_eq!(SavedPlan::decode(&encoded, "encoded").unwrap().encode(), encoded);
    }
});
