//! What every other folder builds on.

pub mod cpu;
pub mod pages;
pub mod search;
pub mod sets;
pub mod strings;
pub mod text;
pub mod unicode;

/// Why a text or a list of ids could not be handled.
#[derive(Debug, PartialEq)]
pub enum Error {
    Surrogate,
    /// A column holds bytes that are not UTF-8.
    InvalidUtf8,
    UnknownId(u32),
    Backtracking,
    /// A segment of 4 GiB or more has no place where it can be cut.
    TooLong,
    /// The text has something that no token spells, and the model has no unknown token.
    NoUnknownToken,
    /// The precompiled character map points outside itself.
    DamagedMap,
    /// A row of a padded batch cannot be made to fit.
    DoesNotFit,
    Interrupted,
}
