//! Times the mask kernels beside their scalar versions: `cargo bench -p maskwright-simd`.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use maskwright_simd::{BFLOAT16_NEG_INFINITY, Backend, FLOAT32_NEG_INFINITY, Logit, apply_strided};

/// The size of Llama 3's vocabulary.
const TOKENS: usize = 128_256;
const WORDS: usize = TOKENS / 32;
const DENSITIES: [(&str, f64); 3] = [("sparse", 0.001), ("mixed", 0.5), ("dense", 0.99)];

fn backends() -> impl Iterator<Item = (String, Backend)> {
    Backend::available().into_iter().map(|backend| (format!("{backend:?}"), backend))
}

/// Enough masks to keep the branch predictor from learning them.
fn random_masks(density: f64) -> Vec<Vec<u32>> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut word = || (0..32).map(|bit| u32::from(random.f64() < density) << bit).sum();
    (0..32).map(|_| (0..WORDS).map(|_| word()).collect()).collect()
}

fn union(criterion: &mut Criterion) {
    let masks = random_masks(0.5);
    let mut target = vec![0; WORDS];
    let mut group = criterion.benchmark_group("union");
    for (name, backend) in backends() {
        for count in [1, 2, 4] {
            let sources: Vec<&[u32]> = masks[..count].iter().map(Vec::as_slice).collect();
            group.bench_function(BenchmarkId::new(&name, count), |bencher| {
                bencher.iter(|| backend.union(black_box(&mut target), &sources));
            });
        }
        group.bench_function(BenchmarkId::new(&name, "or_into"), |bencher| {
            bencher.iter(|| backend.or_into(black_box(&mut target), &masks[0]));
        });
    }
}

/// Times `kernel` on masks of each density.
fn apply_each_density(criterion: &mut Criterion, name: &str, mut kernel: impl FnMut(&[u32])) {
    for (kind, density) in DENSITIES {
        let masks = random_masks(density);
        let mut masks = masks.iter().cycle();
        criterion.bench_function(&format!("apply/{name}/{kind}"), |bencher| {
            bencher.iter(|| kernel(masks.next().expect("a cycle has no end")));
        });
    }
}

fn apply_contiguous<T: Logit + Default>(criterion: &mut Criterion, type_name: &str, forbidden: T) {
    let mut logits = vec![T::default(); TOKENS];
    for (name, backend) in backends() {
        apply_each_density(criterion, &format!("{type_name}/{name}"), |mask| {
            backend.apply(black_box(&mut logits), mask, forbidden);
        });
    }
}

fn apply(criterion: &mut Criterion) {
    apply_contiguous(criterion, "float32", FLOAT32_NEG_INFINITY);
    apply_contiguous(criterion, "bfloat16", BFLOAT16_NEG_INFINITY);
    // llama.cpp keeps an id and a probability beside each logit.
    let mut candidates = vec![0; 3 * TOKENS];
    apply_each_density(criterion, "float32/strided", |mask| {
        apply_strided(black_box(&mut candidates), 3, mask, FLOAT32_NEG_INFINITY);
    });
}

criterion_group!(benches, union, apply);
criterion_main!(benches);
