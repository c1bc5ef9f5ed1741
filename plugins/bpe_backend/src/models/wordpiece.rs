//! WordPiece: the longest token each time, and one unknown token for a word that fails.

use std::ops::Range;

use bytemuck::cast_slice;

use crate::vocab::Rejected;
use crate::vocab::parsed::ParsedVocab;
use crate::vocab::store::Compiled;
use crate::vocab::trie::{self, Node, Trie};

pub fn compile(mut parsed: ParsedVocab) -> Result<Compiled, Rejected> {
    let tokens = parsed.lay_out()?;
    let units = trie::build(tokens.view())?;
    Compiled::assemble(parsed.kind, &tokens, &parsed.notes, [0; 3], &[cast_slice(&units)])
}

pub struct WordPiece {
    pub unknown: u32,
    pub prefix: String,
    /// Where in the trie the tokens that continue a word start, if there are any.
    continuing: Option<Node>,
    max_characters: usize,
}

impl WordPiece {
    /// Returns None if the unknown token is not in the vocabulary.
    pub fn new(
        compiled: &Compiled,
        unknown: &str,
        prefix: String,
        max_characters: usize,
    ) -> Option<Self> {
        let trie = Trie(compiled.own(0));
        let continuing = trie.walk(trie.root(), prefix.as_bytes());
        Some(Self {
            unknown: compiled.tokens().literal(unknown)?,
            prefix,
            continuing,
            max_characters,
        })
    }

    /// `found` is working memory: each token's id and end.
    #[inline(always)]
    pub fn encode(
        &self,
        compiled: &Compiled,
        piece: &str,
        found: &mut Vec<(u32, usize)>,
        mut visit: impl FnMut(u32, Range<usize>),
    ) {
        found.clear();
        if self.spell(Trie(compiled.own(0)), piece, found).is_none() {
            return visit(self.unknown, 0..piece.len());
        }
        let mut start = 0;
        for &(id, end) in found.iter() {
            visit(id, std::mem::replace(&mut start, end)..end);
        }
    }

    #[inline(always)]
    fn spell(&self, trie: Trie, piece: &str, found: &mut Vec<(u32, usize)>) -> Option<()> {
        if piece.len() > self.max_characters && piece.chars().count() > self.max_characters {
            return None;
        }
        let mut done = 0;
        while done < piece.len() {
            let mut node = if done == 0 { trie.root() } else { self.continuing? };
            let (mut entry, mut end) = (0, done);
            for (at, &byte) in piece.as_bytes().iter().enumerate().skip(done) {
                let Some(next) = trie.step(node, byte) else { break };
                node = next;
                if node.entry() != 0 {
                    (entry, end) = (node.entry(), at + 1);
                }
            }
            found.push((entry.checked_sub(1)?, end));
            done = end;
        }
        Some(())
    }
}
