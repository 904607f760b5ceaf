#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| polybolt_fuzz::stored::journal(data));
