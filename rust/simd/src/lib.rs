//! The simd layer.
