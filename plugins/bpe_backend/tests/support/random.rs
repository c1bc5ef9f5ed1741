//! Random tokenizers over a small alphabet of awkward characters.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use _kernel::base::cpu::{Cpu, mix};
use _kernel::base::search::{Finder, Runs};
use _kernel::base::sets::{CharSet, LowerCase};
use _kernel::base::strings::Mark;
use _kernel::engine::added::Rules;
use _kernel::engine::spelling::Speller;
use _kernel::engine::{AddedToken, Components, Pipeline};
use _kernel::models::bpe::characters::{BpeOptions, CharacterBpe};
use _kernel::models::unigram::Unigram;
use _kernel::models::wordpiece::WordPiece;
use _kernel::models::{Algorithm, PieceEncoder, compile};
use _kernel::normalize::{CharMap, Form, Local, Normalizer, Normalizers};
use _kernel::split::{Behavior, Clip, Delimited, Metaspace, PreTokenizer, Prepend, Scanner, Words};
use _kernel::vocab::merges::Merges;
use _kernel::vocab::names;
use _kernel::vocab::parsed::{Limits, ParsedVocab};
use _kernel::vocab::store::{Compiled, Kind};

pub const LIMITS: Limits = Limits { id: 1 << 12, token_bytes: 1 << 10, merges: 1 << 12 };

/// Letters and spaces come often, so that there are words, and places to cut between them.
const ALPHABET: &str = "aaabbbccs      AB12.,'_<>\n\t\r\0\u{1}▁éeİΣя\u{301}\u{323}\u{344}\u{a0}\u{3000}\
    \u{200d}\u{600}中文。ﬁ™ﷺ각\u{1100}\u{1161}\u{11a8}क\u{94d}🦊🇩\u{20000}\u{fffd}";

/// The text that some bytes stand for.
pub fn text_of(bytes: &[u8]) -> String {
    static CHARACTERS: LazyLock<Vec<char>> = LazyLock::new(|| ALPHABET.chars().collect());
    let alphabet = &*CHARACTERS;
    let character = |&byte: &u8| match usize::from(byte) {
        rare @ ..128 => alphabet[rare % alphabet.len()],
        common => alphabet[common % 13],
    };
    bytes.iter().map(character).collect()
}

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        mix(self.0, mix(self.0, 1)) as usize % limit
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn bytes(&mut self, most: usize) -> Vec<u8> {
        // Half of all texts have few rare characters.
        let rarity = self.pick(&[2, 16]);
        let byte =
            |dice: &mut Self| dice.below(128) as u8 | if dice.one_in(rarity) { 0 } else { 128 };
        (0..1 + self.below(most)).map(|_| byte(self)).collect()
    }

    fn text(&mut self, most: usize) -> String {
        text_of(&self.bytes(most))
    }

    fn several<T>(&mut self, most: usize, make: fn(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }
}

/// The same seed gives the same tokenizer on any CPU.
pub fn pipeline(seed: u64, cpu: Cpu) -> Pipeline {
    let dice = &mut Dice(seed);
    let model = model(dice);
    let normalizers = Normalizers::new(dice.several(4, normalizer));
    let mut steps = dice.several(2, pre_tokenizer);
    if model.compiled.kind == Kind::ByteBpe && dice.one_in(4) {
        // These runs cut characters apart, so that a piece need not be UTF-8.
        let bytes =
            CharSet::new(vec![(0x80 + dice.below(64) as u32, 0xBF + dice.below(48) as u32)]);
        steps.push(PreTokenizer::ByteRuns(Runs::new(bytes, 1, None)));
    }
    let components = Components::new(normalizers, steps, dice.one_in(12), Speller::default(), cpu);

    with_added_tokens(dice, components, model)
}

/// A tokenizer of the usual byte-level kind, for which a line of ASCII has a way of its own.
pub fn usual_pipeline(seed: u64, cpu: Cpu) -> Pipeline {
    let dice = &mut Dice(seed);
    let is_byte_level = |model: &PieceEncoder| matches!(model.algorithm, Algorithm::ByteBpe);
    let model = std::iter::repeat_with(|| model(dice)).find(is_byte_level).unwrap();
    let normalizers = dice.several(1, |_| Normalizer::Local(Local::Form(Form::Nfc)));
    let names = ["gpt2", "cl100k", "llama3", "qwen", "o200k", "tekken", "deepseek", "gguf o200k"];
    let steps = vec![PreTokenizer::Scanner(Scanner::named(dice.pick(&names)).unwrap())];
    let components =
        Components::new(Normalizers::new(normalizers), steps, false, Speller::default(), cpu);
    with_added_tokens(dice, components, model)
}

fn with_added_tokens(dice: &mut Dice, components: Components, model: PieceEncoder) -> Pipeline {
    let contents = dice.several(3, |dice| ["<", &dice.text(3)[..]][dice.below(2)..].concat());
    let added = contents.iter().zip(LIMITS.id..).map(|(content, id)| {
        let [lstrip, rstrip, single_word, normalized] = [4, 4, 4, 2].map(|it| dice.one_in(it));
        AddedToken {
            content,
            rules: Rules { id, lstrip, rstrip, single_word },
            normalized,
            special: false,
        }
    });
    Pipeline::new(Arc::new(components), Arc::new(model), &added.collect::<Vec<_>>()).unwrap()
}

fn set(name: &str) -> CharSet {
    CharSet::named(name).unwrap()
}

fn finder(dice: &mut Dice) -> Finder {
    match dice.below(4) {
        0 => Finder::Runs(Runs::new(set("space"), 1 + dice.below(2), None)),
        1 => Finder::Runs(Runs::new(
            set(dice.pick(&["digits", "punctuation"])),
            1,
            dice.pick(&[None, Some(1), Some(2)]),
        )),
        _ => Finder::literal(&dice.text(2)),
    }
}

fn normalizer(dice: &mut Dice) -> Normalizer {
    Normalizer::Local(match dice.below(12) {
        0 => return Normalizer::Replace(finder(dice), dice.pick(&["", " ", "▁", "ab"]).into()),
        1 => return Normalizer::Replace(Finder::literal(" "), "▁".into()),
        2 => return Normalizer::Strip { left: dice.one_in(2), right: dice.one_in(2) },
        3 => return Normalizer::Prepend("▁".into()),
        4 => Local::Lowercase(LowerCase::read()),
        5 => Local::Drop(set(dice.pick(&["marks", "bert_marks", "bert_controls"]))),
        6 => Local::Blank(set(dice.pick(&["space", "nmt_spaces"]))),
        7 => Local::SpaceOut(set("bert_chinese")),
        8 | 9 => Local::Map(CharMap::new(&character_map(dice)).unwrap()),
        _ => Local::Form(dice.pick(&[Form::Nfc, Form::Nfd, Form::Nfkc, Form::Nfkd])),
    })
}

/// A map in which each node of the trie has a block of its own.
pub fn character_map(dice: &mut Dice) -> Vec<u8> {
    let (mut units, mut replacements) = (vec![0u32; 512], String::new());
    units[0] = 256 << 10;
    for _ in 0..12 {
        let key: Vec<u8> = (0..1 + dice.below(2)).map(|_| 15 + dice.below(60) as u8).collect();
        let (mut base, mut place) = (256, 0);
        for byte in text_of(&key).replace('\0', "\r").bytes() {
            place = base ^ usize::from(byte);
            if units[place] == 0 {
                units[place] = ((place ^ units.len()) as u32) << 10 | u32::from(byte);
                units.extend([0; 256]);
            }
            base = place ^ (units[place] >> 10) as usize;
        }
        units[place] |= 0x100;
        units[base] = 1 << 31 | replacements.len() as u32;
        replacements.extend(dice.several(2, |dice| dice.text(1).replace('\0', "")));
        replacements.push('\0');
    }
    let words = [4 * units.len() as u32].into_iter().chain(units);
    words.flat_map(u32::to_le_bytes).chain(replacements.bytes()).collect()
}

fn pre_tokenizer(dice: &mut Dice) -> PreTokenizer {
    use Behavior::*;
    match dice.below(8) {
        7 => PreTokenizer::Clip(Clip::named("clip").unwrap()),
        0 => PreTokenizer::Scanner(
            Scanner::named(dice.pick(&["gpt2", "cl100k", "qwen", "o200k", "deepseek"])).unwrap(),
        ),
        1 | 2 => PreTokenizer::Words(Words::named(dice.pick(&["space", "bert", "word"])).unwrap()),
        3 => PreTokenizer::Delimited(Delimited {
            finder: finder(dice),
            behavior: dice.pick(&[Isolated, Removed, Previous, Next, Contiguous]),
            invert: dice.one_in(4),
        }),
        _ => PreTokenizer::Metaspace(Metaspace {
            mark: Mark::new(dice.pick(&['▁', '▁', '▁', '_', ' '])),
            prepend: dice.pick(&[Prepend::Always, Prepend::First, Prepend::Never]),
            splits: dice.one_in(2),
        }),
    }
}

fn model(dice: &mut Dice) -> PieceEncoder {
    let kind = dice.pick(&[Kind::ByteBpe, Kind::CharacterBpe, Kind::WordPiece, Kind::Unigram]);
    let compiled = compile(vocabulary(dice, kind)).unwrap();
    let algorithm = algorithm(dice, &compiled).unwrap();
    PieceEncoder::new(Arc::new(compiled), algorithm)
}

/// None if the vocabulary lacks `<unk>`, and cannot do without it.
pub fn algorithm(dice: &mut Dice, compiled: &Compiled) -> Option<Algorithm> {
    Some(match compiled.kind {
        Kind::ByteBpe => Algorithm::ByteBpe,
        Kind::WordPiece => Algorithm::WordPiece(WordPiece::new(compiled, "<unk>", "_".into(), 20)?),
        Kind::Unigram => Algorithm::Unigram(Unigram::new(compiled, Some(0), dice.one_in(2))),
        Kind::CharacterBpe => {
            let options = BpeOptions {
                whole_pieces: dice.one_in(8),
                unknown: (!dice.one_in(4)).then(|| "<unk>".into()),
                fuse_unknown: dice.one_in(2),
                byte_fallback: !dice.one_in(3),
                prefix: String::new(),
                suffix: if dice.one_in(8) { "s".into() } else { String::new() },
            };
            Algorithm::CharacterBpe(CharacterBpe::new(compiled, options))
        }
    })
}

fn vocabulary(dice: &mut Dice, kind: Kind) -> ParsedVocab<'static> {
    let spell = |text: &str| {
        if kind == Kind::ByteBpe { names::spell(text.as_bytes()) } else { text.into() }
    };
    let mut parts: Vec<String> =
        spell(&(dice.text(400) + "abc ▁")).chars().map(String::from).collect();
    // As in SentencePiece, many vocabularies join nothing to a space after it.
    let spaces_open = dice.one_in(2);
    let mut merges = Vec::new();
    for _ in 0..120 {
        let (left, right) = (dice.pick(&parts), dice.pick(&parts));
        if !(spaces_open && right.starts_with([' ', '▁'])) && left.len() + right.len() < 20 {
            parts.push([&*left, &right].concat());
            merges.insert(dice.below(merges.len() + 1), [left.into(), right.into()]);
        }
    }
    parts.extend((u8::from(dice.one_in(4))..=u8::MAX).map(names::fallback_name));

    let mut parsed = ParsedVocab::new(kind, LIMITS);
    let distinct: BTreeMap<_, _> =
        parts.iter().map(|name| (&**name, -(dice.below(8) as f64) / 3.0)).collect();
    for ((name, score), id) in [("<unk>", 0.0)].into_iter().chain(distinct).zip(0..) {
        parsed.add_name(name, id);
        parsed.scores.push(score);
    }
    (parsed.merges, parsed.whole_pieces) = (Some(Merges::Listed(merges)), dice.one_in(2));
    parsed
}
