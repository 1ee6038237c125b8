//! Checks this CPU's back ends, the scalar one too, against a bit-by-bit reading of the mask.

use std::fmt::Debug;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::*;

/// Words of every density, since the kernels treat full and empty ones apart.
fn word() -> impl Strategy<Value = u32> + Clone {
    prop_oneof![
        Just(0),
        Just(u32::MAX),
        any::<u32>(),
        (0..32u32).prop_map(|bit| 1u32 << bit),
        (0..32u32, 0..32u32).prop_map(|(one, other)| !(1u32 << one | 1u32 << other)),
    ]
}

/// Masks made of runs, so that several full or empty words in a row are common.
fn mask() -> impl Strategy<Value = Vec<u32>> {
    vec((word(), 1..20usize), 0..9)
        .prop_map(|runs| runs.into_iter().flat_map(|(word, count)| vec![word; count]).collect())
}

fn allows(mask: &[u32], token: usize) -> bool {
    mask.get(token >> 5).is_some_and(|word| word >> (token & 31) & 1 == 1)
}

/// Applies `mask` to the middle of `memory`, so that each alignment occurs and a stray write shows.
fn check_apply<T: Logit + PartialEq + Debug>(memory: &[T], margin: usize, mask: &[u32], forbidden: T) {
    let margin = margin.min(memory.len() / 2);
    let logits = margin..memory.len() - margin;
    let mut expected = memory.to_vec();
    for index in logits.clone().filter(|index| !allows(mask, index - margin)) {
        expected[index] = forbidden;
    }
    for backend in Backend::available() {
        let mut actual = memory.to_vec();
        backend.apply(&mut actual[logits.clone()], mask, forbidden);
        assert_eq!(actual, expected, "{backend:?}");
    }
}

#[test]
#[cfg(target_arch = "aarch64")]
fn arm_runs_neon() {
    assert_eq!(Backend::detect(), Backend(Instructions::Neon));
}

#[test]
#[should_panic(expected = "target.len()")]
fn a_sparse_mask_is_not_written_past_its_target() {
    SparseMask::new([(0, 1), (4, 1)].into()).or_into(&mut [0; 4]);
}

#[test]
#[should_panic(expected = "is_sorted")]
fn a_sparse_mask_must_be_in_order() {
    SparseMask::new([(4, 1), (0, 1)].into());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn union_and_or_into_add_every_source(
        (stale, sources) in (0..300usize).prop_flat_map(|words| {
            (vec(word(), words), vec(vec(any::<(u32, u32)>().prop_map(|(a, b)| a & b), words..words + 3), 0..6))
        }),
    ) {
        let sources: Vec<&[u32]> = sources.iter().map(Vec::as_slice).collect();
        let mut expected = vec![0; stale.len()];
        for token in 0..stale.len() * 32 {
            expected[token >> 5] |= u32::from(sources.iter().any(|source| allows(source, token))) << (token & 31);
        }
        for backend in Backend::available() {
            let mut overwritten = stale.clone();
            backend.union(&mut overwritten, &sources);
            prop_assert_eq!(&overwritten, &expected, "{:?}", backend);

            let mut accumulated = vec![0; stale.len()];
            sources.iter().for_each(|source| backend.or_into(&mut accumulated, source));
            prop_assert_eq!(&accumulated, &expected, "{:?}", backend);
        }
    }

    #[test]
    fn a_sparse_mask_adds_what_its_dense_form_does(words in vec((word(), word()), 0..300)) {
        let (mut actual, dense): (Vec<u32>, Vec<u32>) = words.iter().copied().unzip();
        SparseMask::new((0..).zip(dense).filter(|word| word.1 != 0).collect()).or_into(&mut actual);
        prop_assert_eq!(actual, words.iter().map(|(old, added)| old | added).collect::<Vec<_>>());
    }

    #[test]
    fn apply_to_16_bits(memory in vec(any::<u16>(), 0..2500), margin in 0..17usize, mask in mask()) {
        check_apply(&memory, margin, &mask, FLOAT16_NEG_INFINITY);
        check_apply(&memory, margin, &mask, BFLOAT16_NEG_INFINITY);
    }

    #[test]
    fn apply_to_32_bits(memory in vec(any::<u32>(), 0..2500), margin in 0..17usize, mask in mask()) {
        check_apply(&memory, margin, &mask, FLOAT32_NEG_INFINITY);
    }

    #[test]
    fn apply_to_64_bits(memory in vec(any::<u64>(), 0..2500), margin in 0..17usize, mask in mask()) {
        check_apply(&memory, margin, &mask, FLOAT64_NEG_INFINITY);
    }

    #[test]
    fn apply_strided_leaves_the_gaps(
        span in vec(any::<u32>(), 0..2500),
        stride in prop_oneof![-4..0isize, 1..5isize],
        mask in mask(),
    ) {
        let mut expected = span.clone();
        let mut places: Vec<&mut u32> = expected.iter_mut().collect();
        if stride < 0 {
            places.reverse();
        }
        for (token, logit) in places.into_iter().step_by(stride.unsigned_abs()).enumerate() {
            if !allows(&mask, token) {
                *logit = FLOAT32_NEG_INFINITY;
            }
        }
        let mut actual = span;
        apply_strided(&mut actual, stride, &mask, FLOAT32_NEG_INFINITY);
        prop_assert_eq!(actual, expected);
    }
}
