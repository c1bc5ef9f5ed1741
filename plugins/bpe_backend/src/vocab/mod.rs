//! The tokens of a vocabulary: reading them, finding them, and keeping them compiled.

mod json;
pub mod merges;
pub mod names;
pub mod parse;
pub mod parsed;
pub mod store;
pub mod tokens;
pub mod trie;

/// A file that the kernel will not take as it is. The Python readers then say why.
#[derive(Debug)]
pub struct Rejected;

impl<E: std::error::Error> From<E> for Rejected {
    fn from(_: E) -> Self {
        Self
    }
}

pub fn ensure(condition: bool) -> Result<(), Rejected> {
    condition.then_some(()).ok_or(Rejected)
}
