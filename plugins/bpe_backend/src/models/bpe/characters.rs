//! BPE over characters, as SentencePiece and CLIP have it. Its symbols are the tokens' ids.

use std::ops::Range;

use bytemuck::cast_slice;

use super::NONE;
use super::barriers::{self, MergeBarriers};
use super::merge::{Lane, Merger, Query, Rules};
use super::pairs::{self, Pairs};
use crate::base::Error;
use crate::split::MergeableKinds;
use crate::vocab::parsed::ParsedVocab;
use crate::vocab::store::Compiled;
use crate::vocab::tokens::{EMITTED, MERGED, Tokens};
use crate::vocab::{Rejected, ensure, names};

pub fn compile(mut parsed: ParsedVocab) -> Result<Compiled, Rejected> {
    let mut laid = parsed.lay_out()?;
    let tokens = laid.view();
    let merges = parsed.merges.take().ok_or(Rejected)?.number(tokens, &parsed.prefix)?;
    ensure(
        merges.len() <= parsed.limits.merges && merges.len().max(tokens.size()) < NONE as usize,
    )?;

    let (mut barriers, mut mergeable_kinds) = (vec![0; barriers::WORDS], MergeableKinds::default());
    let names: Vec<_> = (0..tokens.size()).map(|id| tokens.name(id).unwrap_or_default()).collect();
    for merge in &merges {
        let (left, right) = (&names[merge.left as usize], &names[merge.right as usize]);
        if let (Some(before), Some(after)) = (left.chars().next_back(), right.chars().next()) {
            mergeable_kinds.record(before, after);
            barriers::record(&mut barriers, left.as_bytes(), right.as_bytes());
        }
    }
    for merge in &merges {
        laid.flags[merge.left as usize] |= MERGED;
        laid.flags[merge.right as usize] |= MERGED;
        laid.flags[merge.made as usize] |= EMITTED;
    }
    let made: Vec<u32> = merges.iter().map(|merge| merge.made).collect();
    let ranks = merges.iter().map(|merge| pairs::key(merge.left, merge.right)).zip(0..);

    let mut basic = vec![NONE; 1 << 16];
    for id in 0..laid.view().size() {
        let character = laid.view().name(id).and_then(|name| name.parse::<char>().ok());
        if let Some(place) = character.and_then(|character| basic.get_mut(character as usize)) {
            *place = id as u32;
        }
    }
    let (seed, buckets, slots) = pairs::build(ranks, laid.seed);
    let barriers = barriers::folded(barriers);
    let own = [
        cast_slice(&made),
        cast_slice(&basic),
        cast_slice(&buckets),
        cast_slice(&slots),
        cast_slice(&barriers),
    ];
    Compiled::assemble(parsed.kind, &laid, &parsed.notes, [seed, mergeable_kinds.0, 0], &own)
}

struct Tables<'a> {
    /// The token that the merge of each rank makes.
    made: &'a [u32],
    /// The token of each character of the basic plane, or `NONE`.
    basic: &'a [u32],
    pairs: Pairs<'a>,
}

impl<'a> Tables<'a> {
    #[inline(always)]
    fn of(compiled: &'a Compiled) -> Self {
        let pairs =
            Pairs { buckets: compiled.own(2), slots: compiled.own(3), seed: compiled.facts[0] };
        Self { made: compiled.own(0), basic: compiled.own(1), pairs }
    }
}

impl Rules for Tables<'_> {
    #[inline(always)]
    fn ask(&self, left: u32, right: u32) -> Query {
        self.pairs.ask(left, right)
    }

    #[inline(always)]
    fn answer(&self, query: Query) -> u32 {
        self.pairs.answer(query)
    }

    #[inline(always)]
    fn made(&self, rank: u32) -> u32 {
        self.made[rank as usize]
    }
}

/// The fields of `Bpe` in `_components.py`.
#[derive(Default)]
pub struct BpeOptions {
    pub whole_pieces: bool,
    pub unknown: Option<String>,
    pub fuse_unknown: bool,
    pub byte_fallback: bool,
    pub prefix: String,
    pub suffix: String,
}

pub struct CharacterBpe {
    options: BpeOptions,
    pub unknown: Option<u32>,
    /// The token for each byte, or nothing without byte fallback.
    fallbacks: Vec<Option<u32>>,
    /// Set if the two sides of a place that no merge joins get the same ids apart as together.
    pub mergeable_kinds: Option<MergeableKinds>,
}

/// Working memory.
#[derive(Default)]
pub struct Symbols {
    merger: Merger,
    ids: Vec<u32>,
    /// The text of each symbol. A character that is dropped lies in none.
    places: Vec<Range<usize>>,
    name: String,
}

impl Symbols {
    #[inline(always)]
    fn push(&mut self, id: u32, place: Range<usize>) {
        self.ids.push(id);
        self.places.push(place);
    }
}

impl CharacterBpe {
    pub fn new(compiled: &Compiled, options: BpeOptions) -> Self {
        let tokens = compiled.tokens();
        let unknown = options.unknown.as_ref().and_then(|name| tokens.literal(name));
        let fallbacks = if options.byte_fallback { tokens.fallbacks() } else { Vec::new() };
        let mut model = Self { options, unknown, fallbacks, mergeable_kinds: None };
        model.mergeable_kinds =
            model.can_be_cut(tokens).then_some(MergeableKinds(compiled.facts[1]));
        model
    }

    /// Each character must become symbols without regard to the others, and a symbol that merges
    /// must be named as it is spelt.
    fn can_be_cut(&self, tokens: Tokens) -> bool {
        let BpeOptions { whole_pieces, fuse_unknown, byte_fallback, .. } = self.options;
        let is_covered = |byte: u8| {
            let has_own =
                || byte.is_ascii() && tokens.literal(&char::from(byte).to_string()).is_some();
            self.fallbacks[usize::from(byte)].is_some() || has_own()
        };
        let stays_alone = |&id: &u32| !tokens.has(id as usize, MERGED);
        let spells_all = if byte_fallback {
            names::text_bytes().all(is_covered) && self.fallbacks.iter().flatten().all(stays_alone)
        } else {
            !fuse_unknown && self.unknown.as_ref().is_some_and(stays_alone)
        };
        spells_all && !whole_pieces && !self.has_affix()
    }

    fn has_affix(&self) -> bool {
        !(self.options.prefix.is_empty() && self.options.suffix.is_empty())
    }

    pub fn can_emit(&self, tokens: Tokens, id: u32) -> bool {
        let BpeOptions { whole_pieces, prefix, suffix, .. } = &self.options;
        let Some(name) = tokens.name(id as usize) else { return false };
        let is_character = |name: &str| {
            [Some(name), name.strip_suffix(suffix)]
                .into_iter()
                .flatten()
                .any(|stem| stem.chars().count() == 1)
        };
        *whole_pieces
            || tokens.has(id as usize, EMITTED)
            || self.unknown == Some(id)
            || self.fallbacks.contains(&Some(id))
            || is_character(&name)
            || name.strip_prefix(prefix).is_some_and(is_character)
    }

    #[inline(always)]
    pub fn encode(
        &self,
        compiled: &Compiled,
        piece: &str,
        work: &mut Symbols,
        mut visit: impl FnMut(u32, Range<usize>),
    ) -> Result<(), Error> {
        if self.options.whole_pieces
            && let Some(id) = compiled.tokens().literal(piece)
        {
            visit(id, 0..piece.len());
            return Ok(());
        }
        // Short parts merge much faster than a long piece, and a barrier costs little to find.
        let has_barriers = self.mergeable_kinds.is_some() && piece.len() > Lane::MAX_LEN;
        let tables = Tables::of(compiled);
        for Range { start, end } in
            MergeBarriers::of(compiled.own(4)).fragments(piece.as_bytes(), has_barriers)
        {
            self.spell(compiled, &tables, &piece[start..end], work)?;
            let Symbols { merger, ids, places, .. } = work;
            merger.merge(
                &tables,
                ids,
                #[inline(always)]
                |id, parts| {
                    // An unknown token may come after the bytes of a later character.
                    let (first, last) = (&places[parts.start], &places[parts.end - 1]);
                    visit(id, start + first.start.min(last.start)..start + first.end.max(last.end))
                },
            );
        }
        Ok(())
    }

    /// The symbols with which merging starts, and their places.
    pub fn first_symbols<'a>(
        &self,
        compiled: &Compiled,
        piece: &str,
        work: &'a mut Symbols,
    ) -> Result<impl Iterator<Item = (u32, Range<usize>)> + use<'a>, Error> {
        self.spell(compiled, &Tables::of(compiled), piece, work)?;
        Ok(work.ids.iter().copied().zip(work.places.iter().cloned()))
    }

    /// Returns what gives the rank at which two tokens merge, and the token that they make.
    #[inline(always)]
    pub fn merge_rule(compiled: &Compiled) -> impl Fn(u32, u32) -> Option<(u32, u32)> {
        let tables = Tables::of(compiled);
        move |left, right| {
            let rank = tables.answer(tables.ask(left, right));
            (rank != NONE).then(|| (rank, tables.made(rank)))
        }
    }

    /// Gives each character its first symbols.
    #[inline(always)]
    fn spell(
        &self,
        compiled: &Compiled,
        tables: &Tables,
        text: &str,
        work: &mut Symbols,
    ) -> Result<(), Error> {
        work.ids.clear();
        work.places.clear();
        // Unknown text that has no symbol yet. As in `tokenizers`, it waits for the next known
        // character, and so comes after any bytes that are fallen back to meanwhile.
        let mut waiting: Option<(u32, Range<usize>)> = None;
        for (at, character) in text.char_indices() {
            let place = at..at + character.len_utf8();
            let known = match tables.basic.get(character as usize) {
                Some(&id) if !self.has_affix() => (id != NONE).then_some(id),
                _ => self.look_up(compiled.tokens(), text, place.clone(), &mut work.name),
            };
            if let Some(id) = known {
                if let Some((unknown, place)) = waiting.take() {
                    work.push(unknown, place);
                }
                work.push(id, place);
            } else if !self.fall_back(text, place.clone(), work) && self.options.unknown.is_some() {
                let unknown = self.unknown.ok_or(Error::NoUnknownToken)?;
                match waiting.replace((unknown, place.clone())) {
                    Some((_, earlier)) if self.options.fuse_unknown => {
                        waiting = Some((unknown, earlier.start..place.end))
                    }
                    Some((_, earlier)) => work.push(unknown, earlier),
                    None => {}
                }
            }
        }
        if let Some((unknown, place)) = waiting {
            work.push(unknown, place);
        }
        Ok(())
    }

    /// The token of the character at `place`, with the affixes that it takes there.
    fn look_up(
        &self,
        tokens: Tokens,
        text: &str,
        place: Range<usize>,
        name: &mut String,
    ) -> Option<u32> {
        let prefix = if place.start > 0 { &self.options.prefix } else { "" };
        let suffix = if place.end == text.len() { &self.options.suffix } else { "" };
        name.clear();
        name.extend([prefix, &text[place], suffix]);
        tokens.literal(name)
    }

    /// Adds a symbol for each byte if all have one, and says whether they had.
    fn fall_back(&self, text: &str, character: Range<usize>, work: &mut Symbols) -> bool {
        let ids =
            text[character.clone()].bytes().map(|byte| *self.fallbacks.get(usize::from(byte))?);
        let has_all = ids.clone().all(|id| id.is_some());
        if has_all {
            ids.flatten().zip(character).for_each(|(id, at)| work.push(id, at..at + 1));
        }
        has_all
    }
}
