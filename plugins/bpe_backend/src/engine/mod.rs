//! A whole tokenizer, and the way of one text through it.

pub mod added;
pub mod batch;
mod cuts;
pub mod decode;
pub mod decode_cache;
pub mod interrupt;
pub mod jobs;
mod line;
pub mod padded;
mod short_rows;
pub mod spans;
pub mod spelling;
mod trim;

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;

use self::added::{Ignored, Matcher, Rules};
use self::cuts::TokenGuard;
use self::decode::AddedNames;
use self::line::{Line, LineRules};
use self::spelling::Speller;
use crate::base::Error;
use crate::base::cpu::{Cpu, Vector, with_vector};
use crate::base::text::Text;
use crate::models::{Algorithm, PieceEncoder, Workbench};
use crate::normalize::{Buffers, Normalizers};
use crate::split::{PreTokenizer, Prepend, Scanner, Segment, Words};

/// A thread keeps its working memory only after a text of at most so many characters.
const MAX_KEPT_TEXT: usize = 1 << 18;

/// All that depends on neither the model nor the added tokens.
pub struct Components {
    normalizers: Normalizers,
    pre_tokenizers: Vec<PreTokenizer>,
    /// A segment that starts with no space gets one.
    prefix_space: bool,
    speller: Speller,
    cpu: Cpu,
    /// A regex of the file's own may do anything, and take any time over it.
    pub has_regex: bool,
    /// Only origins can tell which piece starts the text, and some step must know.
    traces_opening: bool,
}

impl Components {
    pub fn new(
        normalizers: Normalizers,
        pre_tokenizers: Vec<PreTokenizer>,
        prefix_space: bool,
        speller: Speller,
        cpu: Cpu,
    ) -> Self {
        let has_regex =
            normalizers.has_regex() || pre_tokenizers.iter().any(PreTokenizer::has_regex);
        let mut is_rewritten = prefix_space || !normalizers.is_empty();
        let mut traces_opening = false;
        for step in &pre_tokenizers {
            if let PreTokenizer::Metaspace(step) = step {
                traces_opening |= is_rewritten && step.prepend == Prepend::First;
                is_rewritten = true;
            }
        }
        Self { normalizers, pre_tokenizers, prefix_space, speller, cpu, has_regex, traces_opening }
    }

    pub fn normalize<'a>(&self, text: &'a str, buffers: &'a mut Buffers) -> Result<&'a str, Error> {
        with_vector!(self.cpu, |vector| self.normalizers.apply(vector, text, false, buffers))
    }

    /// Cuts normalised text into pieces. It `opens` the caller's text, or else has `origins`, or neither.
    #[inline]
    fn split(
        &self,
        vector: impl Vector,
        text: &str,
        opens: bool,
        origins: &[u32],
        segment: &mut Segment,
    ) -> Result<(), Error> {
        let prefix = if self.prefix_space && !text.starts_with(' ') { " " } else { "" };
        segment.load(prefix, text, origins)?;
        segment.split(vector, &self.pre_tokenizers, opens)
    }
}

pub struct AddedToken<'a> {
    pub content: &'a str,
    pub rules: Rules,
    pub normalized: bool,
    pub special: bool,
}

struct Added {
    /// The tokens that are found before normalisation, and those found after it.
    raw: Matcher,
    normalized: Matcher,
    ids: HashSet<u32>,
    names: AddedNames,
    guard: TokenGuard,
    line_rules: Option<LineRules>,
}

#[derive(Clone)]
pub struct Pipeline {
    pub components: Arc<Components>,
    pub model: Arc<PieceEncoder>,
    added: Arc<Added>,
    pub ignored: Ignored,
}

/// Where a text begins.
#[derive(Clone, Copy, PartialEq)]
pub enum Opening {
    /// At the start of the caller's text.
    Start,
    /// At a place that `next_cut` found in it.
    Continued,
}

impl Opening {
    pub fn at(place: usize) -> Self {
        if place == 0 { Self::Start } else { Self::Continued }
    }
}

/// What a text is made of.
pub enum Part<'a> {
    Added(u32),
    Pieces(&'a mut Segment),
}

#[derive(Default)]
struct Scratch {
    text: TextScratch,
    bench: Workbench,
    gathered: short_rows::Gathered,
    line: Line,
}

#[derive(Default)]
struct TextScratch {
    utf8: Vec<u8>,
    normalized: Buffers,
    segment: Segment,
}

thread_local! {
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

/// Lends `work` this thread's working memory. After an error that may hold anything, so it goes.
#[inline]
fn with_scratch<T>(
    size: usize,
    work: impl FnOnce(&mut Scratch) -> Result<T, Error>,
) -> Result<T, Error> {
    SCRATCH.with(|kept| {
        let mut scratch = kept.take().unwrap_or_default();
        let result = work(&mut scratch)?;
        if size <= MAX_KEPT_TEXT {
            kept.set(Some(scratch));
        }
        Ok(result)
    })
}

impl Pipeline {
    pub fn new(
        components: Arc<Components>,
        model: Arc<PieceEncoder>,
        tokens: &[AddedToken],
    ) -> Result<Self, Error> {
        let (mut found, mut buffers) = ([Vec::new(), Vec::new()], Buffers::default());
        let mut names = AddedNames::with_capacity(tokens.len());
        for &AddedToken { content, rules, normalized, special } in tokens {
            let spelt =
                if normalized { components.normalize(content, &mut buffers)? } else { content };
            found[usize::from(normalized)].push((spelt.into(), rules));
            let name = if special { content } else { spelt };
            names.add(&components.speller, model.compiled.tokens(), rules.id, name, special);
        }
        let [raw, normalized] = found.map(Matcher::new);
        let guard = TokenGuard::new(&raw, &normalized);
        let ids = tokens.iter().map(|token| token.rules.id).collect();
        let line_rules = LineRules::of(&components, [&raw, &normalized])
            .filter(|_| matches!(model.algorithm, Algorithm::ByteBpe));
        let added = Arc::new(Added { raw, normalized, ids, names, guard, line_rules });
        Ok(Self { components, model, added, ignored: Ignored::new(HashSet::default()) })
    }

    /// The same tokenizer, but that it leaves these added tokens as text. This one ignores none.
    pub fn ignoring(&self, ids: impl IntoIterator<Item = u32>) -> Self {
        let ignored: HashSet<u32> = ids.into_iter().collect();
        let model = self.model.hiding(&ignored).map_or_else(|| self.model.clone(), Arc::new);
        Self { model, ignored: Ignored::new(ignored), ..self.clone() }
    }

    /// Whether plain text may encode to this id of the vocabulary, even if it is ignored.
    pub fn can_emit(&self, id: u32) -> bool {
        if let Algorithm::WordPiece(model) = &self.model.algorithm
            && let Some(PreTokenizer::Words(Words::Bert(punctuation))) =
                self.components.pre_tokenizers.last()
            && let Some(name) = self.model.compiled.tokens().name(id as usize)
        {
            // No word holds a mark and more, as `[CLS]` does.
            let fits_a_word = |text: &str| {
                text.chars().count() == 1 || !text.contains(|it| punctuation.contains(it))
            };
            return id == model.unknown
                || fits_a_word(&name)
                || name.strip_prefix(&model.prefix).is_some_and(fits_a_word);
        }
        if let Algorithm::ByteBpe = &self.model.algorithm
            && let Some(PreTokenizer::Scanner(_)) = self.components.pre_tokenizers.last()
            && let Some(token) = self.model.compiled.tokens().get(id as usize)
            && token.windows(2).any(|pair| Scanner::always_parts(pair[0], pair[1]))
        {
            return false;
        }
        self.model.can_emit(id)
    }

    /// Appends the ids of a text, using this thread only.
    #[inline]
    pub fn encode(&self, text: Text, opening: Opening, out: &mut Vec<u32>) -> Result<(), Error> {
        if self.encode_line(text, out)? {
            Ok(())
        } else {
            self.encode_in_stages(text, opening, out)
        }
    }

    fn encode_in_stages(
        &self,
        text: Text,
        opening: Opening,
        out: &mut Vec<u32>,
    ) -> Result<(), Error> {
        if self.components.traces_opening && opening == Opening::Start {
            // Tracing is slow, so it stops as soon as the text can be cut.
            let cut = self.next_cut(text, 1).unwrap_or(text.len());
            out.extend(self.encode_spans(text.slice(0..cut))?.ids);
            return self.encode(text.slice(cut..text.len()), Opening::Continued, out);
        }
        let (model, mergeable_kinds) = (&*self.model, self.model.mergeable_kinds());
        with_scratch(text.len(), |Scratch { text: scratch, bench, .. }| {
            with_vector!(self.components.cpu, |vector| {
                self.visit_parts(vector, text, opening, scratch, |part| match part {
                    Part::Added(id) => {
                        out.push(id);
                        Ok(())
                    }
                    Part::Pieces(segment) => {
                        if let Some(mergeable_kinds) = mergeable_kinds {
                            segment.split_at(vector, mergeable_kinds);
                        }
                        model.encode(vector, segment, bench, out)
                    }
                })
            })
        })
    }

    /// Visits the pieces of a text as the model is given them. Added tokens are left out.
    pub fn for_each_piece(
        &self,
        text: Text,
        opening: Opening,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<(), Error> {
        let mut visit_all = |segment: &Segment| {
            segment.pieces().iter().for_each(|piece| visit(&segment.padded().as_bytes()[piece]));
            Ok(())
        };
        with_vector!(self.components.cpu, |vector| {
            if self.components.traces_opening && opening == Opening::Start {
                return self.trace_parts::<false>(
                    vector,
                    text,
                    &mut TextScratch::default(),
                    |part, _| match part {
                        Part::Added(_) => Ok(()),
                        Part::Pieces(segment) => visit_all(segment),
                    },
                );
            }
            with_scratch(text.len(), |scratch| {
                self.visit_parts(vector, text, opening, &mut scratch.text, |part| match part {
                    Part::Added(_) => Ok(()),
                    Part::Pieces(segment) => visit_all(segment),
                })
            })
        })
    }

    /// Visits the parts of a whole text. With `traces` segments have origins, and each part comes
    /// with the characters that it covers.
    pub fn for_each_part(
        &self,
        text: Text,
        traces: bool,
        mut visit: impl FnMut(Part, Range<u32>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        with_vector!(self.components.cpu, |vector| {
            if traces || self.components.traces_opening {
                return self.trace_parts::<false>(vector, text, &mut TextScratch::default(), visit);
            }
            with_scratch(text.len(), |scratch| {
                let visit = |part: Part| visit(part, 0..0);
                self.visit_parts(vector, text, Opening::Start, &mut scratch.text, visit)
            })
        })
    }

    /// Appends the ids of one piece that `for_each_piece` gave.
    pub fn encode_piece(&self, piece: &[u8], out: &mut Vec<u32>) -> Result<(), Error> {
        with_scratch(piece.len(), |scratch| self.model.encode_piece(piece, &mut scratch.bench, out))
    }

    /// The way of a text: added tokens, normalizers, more added tokens, pre-tokenizers.
    #[inline]
    fn visit_parts(
        &self,
        vector: impl Vector,
        text: Text,
        opening: Opening,
        TextScratch { utf8, normalized, segment }: &mut TextScratch,
        mut visit: impl FnMut(Part) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let text = text.to_utf8(vector, utf8)?;
        self.added.raw.split(text, &self.ignored, |outer, id| {
            if let Some(id) = id {
                return visit(Part::Added(id));
            }
            let opening = (outer.start == 0).then_some(opening);
            let is_continued = opening == Some(Opening::Continued);
            let text = self.components.normalizers.apply(
                vector,
                &text[outer],
                is_continued,
                normalized,
            )?;
            self.added.normalized.split(text, &self.ignored, |inner, id| {
                if let Some(id) = id {
                    return visit(Part::Added(id));
                }
                let opens = opening == Some(Opening::Start) && inner.start == 0;
                self.components.split(vector, &text[inner], opens, &[], segment)?;
                visit(Part::Pieces(segment))
            })
        })
    }
}
