//! The frontends layer.
