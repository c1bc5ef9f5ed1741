//! BPE, over bytes or over characters. The two share the merge loop and the table of pairs.

mod barriers;
pub mod bytes;
pub mod characters;
mod merge;
mod pairs;

/// No symbol, and no rank. Each has 21 bits.
const NONE: u32 = (1 << 21) - 1;
