//! The kernel of Tokenry's engines. It gives the ids of the plain Python engines, fast.
//!
//! A folder uses only those above it here, and only `python` knows about Python.
//!
//! | Folder | Its question |
//! |---|---|
//! | `base` | What do the CPU, the memory and Unicode offer? |
//! | `normalize` | How is text rewritten before it is cut? |
//! | `split` | Where is it cut into pieces? |
//! | `vocab` | Which tokens are there? |
//! | `models` | How does a piece become ids? |
//! | `engine` | In which order does all that happen, for a text or a batch? |
//! | `sampling` | How is a text encoded in a random one of its ways? |
//! | `train` | Which words are there in a corpus, and which pairs in them? |
//! | `records` | Which texts are there in a block of JSON Lines or CSV? |
//! | `arrow` | How do columns come in and go out through Arrow's C interface? |
//! | `python` | What does Python see? |

pub mod arrow;
pub mod base;
pub mod engine;
pub mod models;
pub mod normalize;
#[cfg(feature = "python")]
mod python;
pub mod records;
pub mod sampling;
pub mod split;
pub mod train;
pub mod vocab;
