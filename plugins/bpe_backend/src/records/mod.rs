//! Takes the texts out of a block of JSON Lines or CSV, for jobs that must not hold Python's lock.
//!
//! The readers of `tokenry_tools` decide what a file means, and explain what is wrong with it.
//! These parsers give the same texts for a block of sound records, and None for any other block.

pub mod csv;
pub mod json;

use crate::base::pages;

/// Texts end to end, as Arrow lays them out. They are UTF-8.
#[derive(Debug, PartialEq)]
pub struct Texts {
    pub bytes: Vec<u8>,
    /// Zero, and then the end of each text.
    pub bounds: Vec<i64>,
}

impl Texts {
    /// Room for the texts of a block, if the block is UTF-8.
    fn for_block(block: &[u8]) -> Option<Self> {
        simdutf8::basic::from_utf8(block).ok()?;
        let mut bytes = Vec::new();
        pages::reserve_if_possible(&mut bytes, block.len() + 64);
        Some(Self { bytes, bounds: vec![0] })
    }

    fn end_text(&mut self) {
        self.bounds.push(self.bytes.len() as i64);
    }
}
