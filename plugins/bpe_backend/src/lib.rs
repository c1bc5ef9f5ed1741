//! The kernel of Tokenry's byte-level BPE. It gives the ids of the plain Python engine, fast.
//!
//! Text goes through `text`, `added`, `nfc`, `split`, `pieces` and `misses`, in an order that
//! `engine` spells out. `model` holds the vocabulary and merges. Only `python` knows about Python.

mod added;
mod batch;
mod cache;
mod cpu;
mod cuts;
mod decode;
mod engine;
mod misses;
mod model;
mod nfc;
mod pages;
mod pieces;
mod python;
mod spans;
mod split;
mod text;
mod unicode;

/// Why a text or a list of ids could not be handled.
#[derive(Debug)]
pub enum Error {
    Surrogate,
    UnknownId(u32),
    Backtracking,
    /// A stretch of 4 GiB or more has no place where it can be cut.
    TooLong,
    Interrupted,
}
