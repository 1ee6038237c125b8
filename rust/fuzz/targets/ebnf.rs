#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| maskwright_fuzz::ebnf(input));
