//! Reads vocabulary files that are in their usual shape, and rejects all others.
//!
//! The Python readers decide which files are valid. These parsers may reject more, never less.

use std::borrow::Cow;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{ListedMerge, ModelObject, Name, Object, Vocab};
use super::merges::{Merges, NamedMerge};
use super::parsed::{Limits, ParsedVocab};
use super::store::Kind;
use super::{Rejected, ensure, names};

/// A rank file.
pub fn ranks(data: &[u8], limits: Limits) -> Result<ParsedVocab<'_>, Rejected> {
    let (mut parsed, mut token) = (ParsedVocab::new(Kind::ByteBpe, limits), Vec::new());
    for line in str::from_utf8(data)?.lines().filter(|line| !line.is_empty()) {
        let (spelling, rank) = line.rsplit_once(' ').ok_or(Rejected)?;
        ensure(!spelling.is_empty() && rank.len() < 10 && !rank.starts_with('+'))?;
        token.clear();
        BASE64_STANDARD.decode_vec(spelling, &mut token)?;
        parsed.add_bytes(&token, rank.parse()?)?;
    }
    Ok(parsed)
}

/// `tekken.json`. The notes are the file with its vocabulary emptied.
pub fn tekken(data: &[u8], limits: Limits) -> Result<ParsedVocab<'_>, Rejected> {
    #[derive(Deserialize)]
    struct File<'a> {
        config: Object<Config>,
        #[serde(borrow)]
        vocab: &'a RawValue,
    }
    #[derive(Deserialize)]
    struct Config {
        default_vocab_size: u32,
        default_num_special_tokens: u32,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Entry<'a> {
        rank: u32,
        #[serde(borrow)]
        token_bytes: Name<'a>,
        #[serde(rename = "token_str")]
        _text: Option<Name<'a>>,
    }

    let text = str::from_utf8(data)?;
    let Object(File { config: Object(config), vocab }) = serde_json::from_str(text)?;
    let entries: Vec<Object<Entry>> = serde_json::from_str(vocab.get())?;
    let ids = config.default_num_special_tokens..config.default_vocab_size;
    ensure(ids.len() <= entries.len())?;
    let mut parsed = ParsedVocab::new(Kind::ByteBpe, limits);
    for (id, Object(entry)) in ids.clone().zip(&entries) {
        ensure(entry.rank == id - ids.start)?;
        parsed.add_bytes(&BASE64_STANDARD.decode(&*entry.token_bytes.0)?, id)?;
    }
    let start = vocab.get().as_ptr().addr() - text.as_ptr().addr();
    parsed.notes = [&text[..start], "[]", &text[start + vocab.get().len()..]].concat();
    Ok(parsed)
}

/// The rest of a `tokenizer.json` from the start of its model, which must be the last key.
pub fn model(
    data: &[u8],
    is_byte_level: bool,
    limits: Limits,
) -> Result<ParsedVocab<'_>, Rejected> {
    let text = str::from_utf8(data)?.trim_end_matches([' ', '\t', '\r', '\n']);
    let model: ModelObject = serde_json::from_str(text.strip_suffix('}').ok_or(Rejected)?)?;
    let mut listed = Listed { notes: model.emptied, ..Listed::default() };
    match model.vocab {
        Vocab::Numbered(entries) => {
            listed.tokens = entries.into_iter().map(|(Name(name), id)| (name, id)).collect();
        }
        Vocab::Scored(entries) => {
            let is_usual = |score: f64| score == 0.0 || (1e-200..1e200).contains(&score.abs());
            ensure(entries.iter().all(|entry| is_usual(entry.1)))?;
            listed.scores = Some(entries.iter().map(|entry| entry.1).collect());
            listed.tokens = entries.into_iter().map(|(Name(name), _)| name).zip(0..).collect();
        }
    }
    ensure(listed.tokens.iter().all(|token| token.0.len() <= limits.token_bytes))?;
    listed.merges = match (model.merges, model.ranked) {
        (Some(merges), None) => Some(Merges::Listed(pairs(merges)?)),
        (None, Some(ranked)) => Some(Merges::Ranked(ranked.into_iter().map(|it| it.0).collect())),
        (None, None) => None,
        (Some(_), Some(_)) => return Err(Rejected),
    };
    listed.into_parsed(is_byte_level, limits)
}

fn pairs(merges: Vec<ListedMerge<'_>>) -> Result<Vec<NamedMerge<'_>>, Rejected> {
    fn halves(line: &str) -> Result<[&str; 2], Rejected> {
        let mut spaces = (0..line.len()).filter(|&at| line.as_bytes()[at] == b' ');
        let (Some(at), None) = (spaces.next(), spaces.next()) else { return Err(Rejected) };
        Ok([&line[..at], &line[at + 1..]])
    }
    let is_header = |merge: &ListedMerge| matches!(merge, ListedMerge::Joined(line) if line.starts_with("#version"));
    let pair = |merge| match merge {
        ListedMerge::Pair(pair) => Ok(pair.map(|name| name.0)),
        ListedMerge::Joined(Cow::Borrowed(line)) => Ok(halves(line)?.map(Cow::from)),
        ListedMerge::Joined(line) => Ok(halves(&line)?.map(|half| half.to_owned().into())),
    };
    // Collecting reuses the list's memory, which can be tens of megabytes.
    merges.into_iter().filter(|merge| !is_header(merge)).map(pair).collect()
}

/// The model of a `tokenizer.json`, whether this parser or Python's has read it.
#[derive(Default)]
pub struct Listed<'a> {
    pub tokens: Vec<(Cow<'a, str>, u32)>,
    pub merges: Option<Merges<'a>>,
    pub scores: Option<Vec<f64>>,
    /// The model's object, with its vocabulary and merges emptied.
    pub notes: String,
}

/// The options that decide how a model is compiled. Python checks them all.
#[derive(Deserialize)]
struct Options {
    #[serde(rename = "type")]
    kind: Option<String>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
    ignore_merges: Option<bool>,
    unk_token: Option<String>,
    unk_id: Option<usize>,
    byte_fallback: Option<bool>,
}

impl<'a> Listed<'a> {
    pub fn into_parsed(
        self,
        is_byte_level: bool,
        limits: Limits,
    ) -> Result<ParsedVocab<'a>, Rejected> {
        let options: Options = serde_json::from_str(&self.notes)?;
        let affixes = [&options.continuing_subword_prefix, &options.end_of_word_suffix];
        // Affixes are text, so a byte-level model that has them merges the names of its bytes.
        let merges_bytes = is_byte_level && affixes.into_iter().flatten().all(String::is_empty);
        let kind = match (options.kind.as_deref(), &self.merges, &self.scores) {
            (None, Some(Merges::Ranked(_)), _) => return Err(Rejected),
            (None | Some("BPE"), Some(_), None) if merges_bytes => Kind::ByteBpe,
            (None | Some("BPE"), Some(_), None) => Kind::CharacterBpe,
            (None | Some("WordPiece"), None, None) => Kind::WordPiece,
            (None | Some("Unigram"), None, Some(_)) => Kind::Unigram,
            _ => return Err(Rejected),
        };
        let has_fallback = options.unk_token.is_some() || options.byte_fallback == Some(true);
        ensure(!(is_byte_level && has_fallback) || self.has_all_bytes())?;
        ensure(kind == Kind::ByteBpe || self.has_unknown_token(&options))?;

        let mut parsed = ParsedVocab::new(kind, limits);
        self.tokens.iter().for_each(|(name, id)| parsed.add_name(name, *id));
        parsed.merges = self.merges;
        parsed.scores = self.scores.unwrap_or_default();
        parsed.whole_pieces = options.ignore_merges.unwrap_or(false);
        parsed.prefix = options.continuing_subword_prefix.unwrap_or_default();
        parsed.notes = self.notes;
        Ok(parsed)
    }

    fn has_unknown_token(&self, options: &Options) -> bool {
        if self.scores.is_some() {
            return options.unk_id.is_none_or(|id| id < self.tokens.len());
        }
        let is_known = |name: &String| self.tokens.iter().any(|token| token.0 == *name);
        options.unk_token.as_ref().is_none_or(is_known)
    }

    fn has_all_bytes(&self) -> bool {
        let characters = self.tokens.iter().filter_map(|token| token.0.parse().ok());
        let known: Vec<u8> = characters.filter_map(names::byte_of).collect();
        names::text_bytes().all(|byte| known.contains(&byte))
    }
}
