//! Any text is parsed or refused, and a printed path parses back to itself.

#![no_main]

use keelson_engine::manifest::FieldPath;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(path) = text.parse::<FieldPath>() {
        assert_eq!(path.to_string().parse(), Ok(path));
    }
});
