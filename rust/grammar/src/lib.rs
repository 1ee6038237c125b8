//! The grammar layer.
