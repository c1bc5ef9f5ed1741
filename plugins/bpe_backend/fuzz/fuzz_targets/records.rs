#![no_main]

#[expect(dead_code, reason = "each target makes one of the checks")]
#[path = "../../tests/support/mod.rs"]
mod support;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    support::records::check(data);
});
