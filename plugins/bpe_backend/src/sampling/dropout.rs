//! BPE-dropout as Provilkov, Emelianenko and Voita state it: at each step, every possible merge is
//! left out with some probability. The best of the others is made, and if none is left, that ends it.

use std::iter::repeat_n;

use foldhash::{HashMap, HashSet};

use super::Draws;
use crate::base::Error;
use crate::models::bpe::characters::{CharacterBpe, Symbols};
use crate::models::sentencepiece::merge::{Merger, Symbol, Verdict};
use crate::vocab::names;
use crate::vocab::store::Compiled;
use crate::vocab::tokens::{LITERAL, Tokens};

/// All merges of a byte-level model. Its own tables have only those that the best encoding uses.
pub struct ByteMerges {
    byte_ids: [Option<u32>; 256],
    /// The rank of each pair and the id that it makes. Without it, an id is its own rank.
    listed: Option<HashMap<(u32, u32), (u32, u32)>>,
    made: HashSet<u32>,
}

impl ByteMerges {
    /// Returns None if a merge names what is no token.
    pub fn new(tokens: Tokens, merges: Option<&[[&str; 2]]>) -> Option<Self> {
        let byte_ids = std::array::from_fn(|byte| tokens.find(&[byte as u8], LITERAL, 0).ok());
        let mut buffer = Vec::new();
        let mut id_of = |name: &str| tokens.id_of(name, &mut buffer);
        let (mut listed, mut made) = (HashMap::default(), HashSet::default());
        for (&[left, right], rank) in merges.unwrap_or_default().iter().zip(0..) {
            let id = id_of(&[left, right].concat())?;
            listed.insert((id_of(left)?, id_of(right)?), (rank, id));
            made.insert(id);
        }
        Some(Self { byte_ids, listed: merges.map(|_| listed), made })
    }

    /// Whether a listed merge makes this token.
    pub fn makes(&self, id: u32) -> bool {
        self.made.contains(&id)
    }
}

/// Working memory.
#[derive(Default)]
pub struct Dropout {
    merger: Merger,
    characters: Symbols,
}

fn judge(probability: f64, draws: Draws) -> impl FnMut(Symbol) -> Verdict {
    let mut count = 0;
    move |_| {
        count += 1;
        if draws.uniform(count - 1) < probability { Verdict::Postpone } else { Verdict::Merge }
    }
}

impl Dropout {
    pub fn of_bytes(
        &mut self,
        (tokens, merges): (Tokens, &ByteMerges),
        piece: &[u8],
        (probability, draws): (f64, Draws),
    ) -> &[Symbol] {
        let symbol = |(&byte, start): (&u8, u32)| {
            Some(Symbol { id: merges.byte_ids[usize::from(byte)]?, start, end: start + 1 })
        };
        self.merger.symbols.clear();
        self.merger.symbols.extend(piece.iter().zip(0..).filter_map(symbol));
        let rule = |left: Symbol, right: Symbol| match &merges.listed {
            Some(listed) => listed.get(&(left.id, right.id)).copied(),
            None => {
                tokens.whole(&piece[left.start as usize..right.end as usize]).map(|id| (id, id))
            }
        };
        self.merger.merge(rule, judge(probability, draws));
        &self.merger.symbols
    }

    pub fn of_characters(
        &mut self,
        (compiled, model): (&Compiled, &CharacterBpe),
        piece: &str,
        (probability, draws): (f64, Draws),
    ) -> Result<&[Symbol], Error> {
        let first = model.first_symbols(compiled, piece, &mut self.characters)?;
        self.merger.symbols.clear();
        self.merger.symbols.extend(first.map(|(id, place)| Symbol {
            id,
            start: place.start as u32,
            end: place.end as u32,
        }));
        let rule = CharacterBpe::merge_rule(compiled);
        self.merger.merge(|left, right| rule(left.id, right.id), judge(probability, draws));
        Ok(&self.merger.symbols)
    }

    /// For a model whose characters name the bytes of the piece.
    pub fn of_byte_names(
        &mut self,
        model: (&Compiled, &CharacterBpe),
        piece: &[u8],
        chance: (f64, Draws),
    ) -> Result<&[Symbol], Error> {
        self.of_characters(model, &names::spell(piece), chance)?;
        let width = |byte| names::character_of(byte).len_utf8();
        let places = piece.iter().zip(0..).flat_map(|(&byte, at)| repeat_n(at, width(byte)));
        let places: Vec<u32> = places.collect();
        for Symbol { start, end, .. } in &mut self.merger.symbols {
            (*start, *end) = (places[*start as usize], places[*end as usize - 1] + 1);
        }
        Ok(&self.merger.symbols)
    }
}
