//! What must hold for any input. `cargo test` tries seeded inputs, and `cargo fuzz` its own.
//!
//! These checks hold the kernel's fast ways to its plain ones. The Python tests hold both to
//! `tokenizers`.

pub mod random;
pub mod records;

use std::sync::{Arc, OnceLock};

use _kernel::base::cpu::{Cpu, Portable};
use _kernel::base::text::Text;
use _kernel::engine::batch::Batch;
use _kernel::engine::padded::{PaddedBatch, Padding, Slot, Strategy, Truncation};
use _kernel::engine::spelling::{Position, Speller};
use _kernel::engine::{Components, Opening, Pipeline};
use _kernel::models::{PieceEncoder, compile};
use _kernel::normalize::{Buffers, CharMap, Local, Normalizer, Normalizers};
use _kernel::vocab::parse;
use _kernel::vocab::store::Compiled;

use self::random::{Dice, LIMITS, text_of};

/// Making a tokenizer takes far longer than a check, so there are only so many.
const TOKENIZERS: usize = 1 << 9;

/// One tokenizer, on this CPU's instructions and on the portable ones.
fn tokenizer(choice: [u8; 2]) -> &'static [Pipeline; 2] {
    static MADE: [OnceLock<[Pipeline; 2]>; TOKENIZERS] = [const { OnceLock::new() }; TOKENIZERS];
    let seed = usize::from(u16::from_le_bytes(choice)) % TOKENIZERS;
    let cpus = [Cpu::best(), Cpu::Portable(Portable)];
    MADE[seed].get_or_init(|| cpus.map(|cpu| random::pipeline(seed as u64, cpu)))
}

/// A sound map, and the places of its bytes that are not zero. A change elsewhere would not show.
fn character_map(seed: u8) -> &'static (Vec<u8>, Vec<usize>) {
    static MADE: [OnceLock<(Vec<u8>, Vec<usize>)>; 256] = [const { OnceLock::new() }; 256];
    MADE[usize::from(seed)].get_or_init(|| {
        let map = random::character_map(&mut Dice(seed.into()));
        let used = (0..map.len()).filter(|&at| map[at] != 0).collect();
        (map, used)
    })
}

fn codes(text: &str) -> Vec<u32> {
    text.chars().map(u32::from).collect()
}

fn encode(pipeline: &Pipeline, codes: &[u32], opening: Opening) -> Vec<u32> {
    let mut ids = Vec::new();
    pipeline.encode(Text::Full(codes), opening, &mut ids).unwrap();
    ids
}

/// The cache, the fused normalizers and the vector instructions change no id and no offset.
pub fn check_encoding(data: &[u8]) {
    let Some((&choice, rest)) = data.split_first_chunk() else { return };
    let ([best, portable], text) = (tokenizer(choice), text_of(rest));
    let codes = codes(&text);
    let plain = portable.encode_spans_plainly(Text::Full(&codes)).unwrap();
    assert_eq!(best.encode_spans(Text::Full(&codes)).unwrap(), plain, "{choice:?} {text:?}");
    assert_eq!(encode(best, &codes, Opening::Start), plain.ids, "{choice:?} {text:?}");
    assert_eq!(encode(portable, &codes, Opening::Start), plain.ids, "{choice:?} {text:?}");
    assert!(plain.offsets.iter().all(|&(start, end)| start < end && end as usize <= codes.len()));
    let (mut together, mut apart) = (Vec::new(), Vec::new());
    best.decode(&plain.ids, &mut Vec::new()).unwrap();
    best.decode_middle(&plain.ids, &mut together).unwrap();
    plain.ids.iter().for_each(|&id| portable.spell(id, Position::MIDDLE, &mut apart).unwrap());
    assert_eq!(together, apart, "{choice:?} {text:?}");
    best.trim_offsets(&plain.ids, &mut plain.offsets.clone(), Text::Full(&codes), true);

    // Byte-level BPE finds its offsets through the cache, so it needs a plainer way still.
    let mut uncached = Vec::new();
    let encode_alone = |piece: &[u8]| portable.encode_piece(piece, &mut uncached).unwrap();
    portable.for_each_piece(Text::Full(&codes), Opening::Start, encode_alone).unwrap();
    let not_added = plain.ids.into_iter().filter(|&id| id < LIMITS.id);
    assert_eq!(Vec::from_iter(not_added), uncached, "{choice:?} {text:?}");
}

/// A line of one-byte characters has the ids that it has in four-byte ones, which take the long way.
pub fn check_line(data: &[u8]) {
    static MADE: [OnceLock<Pipeline>; 256] = [const { OnceLock::new() }; 256];
    let Some((&choice, rest)) = data.split_first() else { return };
    let cpu = if choice % 2 == 0 { Cpu::best() } else { Cpu::Portable(Portable) };
    let pipeline =
        MADE[usize::from(choice)].get_or_init(|| random::usual_pipeline(choice.into(), cpu));
    let character = |&byte: &u8| match byte {
        u8::MAX => 0xE9,
        128.. => b"aaabbbccs      AB12'"[usize::from(byte) % 20],
        ascii => ascii,
    };
    let (line, mut ids) = (Vec::from_iter(rest.iter().map(character)), Vec::new());
    pipeline.encode(Text::Narrow(&line), Opening::Start, &mut ids).unwrap();
    let codes = Vec::from_iter(line.iter().copied().map(u32::from));
    assert_eq!(ids, encode(pipeline, &codes, Opening::Start), "{choice} {line:?}");
    let texts = &[Text::Narrow(&line), Text::Full(&codes), Text::Narrow(&line)];
    let batch =
        Batch { texts, validity: None, prefix: &[], suffix: &[], keep_ids: true, threads: 1 };
    assert_eq!(batch.run(pipeline, &mut || false).unwrap().ids, ids.repeat(3), "{choice} {line:?}");
}

/// The parts of a text give the ids of the whole. Returns how many cuts it tried.
pub fn check_cuts(data: &[u8]) -> usize {
    let Some((&choice, rest)) = data.split_first_chunk() else { return 0 };
    let ([pipeline, _], text) = (tokenizer(choice), text_of(rest));
    let codes = codes(&text);
    let whole = encode(pipeline, &codes, Opening::Start);
    let cuts: Vec<_> =
        (1..codes.len()).filter(|&at| pipeline.can_cut(Text::Full(&codes), at)).collect();
    for &at in &cuts {
        let mut ids = encode(pipeline, &codes[..at], Opening::Start);
        ids.extend(encode(pipeline, &codes[at..], Opening::Continued));
        assert_eq!(ids, whole, "{choice:?} {text:?} at {at}");
    }
    // As UTF-8 it has the same ids and the same cuts, and none inside a character.
    let (bytes, mut ids) = (Text::Utf8(text.as_bytes()), Vec::new());
    pipeline.encode(bytes, Opening::Start, &mut ids).unwrap();
    assert_eq!(ids, whole, "{choice:?} {text:?}");
    let byte_cuts = (1..text.len()).filter(|&at| pipeline.can_cut(bytes, at));
    assert_eq!(Vec::from_iter(byte_cuts.map(|at| text[..at].chars().count())), cuts, "{text:?}");
    cuts.len()
}

/// A batch gives each text its own ids, whatever its neighbours are, and gives a null none.
pub fn check_batch(data: &[u8]) {
    let Some((&[a, b, nulls, size], rest)) = data.split_first_chunk() else { return };
    let [pipeline, _] = tokenizer([a, b]);
    let is_separator = |byte: &u8| byte.is_multiple_of(size | 1);
    let mut texts: Vec<String> = rest.split(is_separator).map(text_of).collect();
    let validity = vec![nulls | nulls << 1 | nulls >> 1; texts.len()];
    let (mut ids, mut bounds) = (Vec::new(), vec![0]);
    for (row, text) in texts.iter_mut().enumerate() {
        if validity[0] >> (row % 8) & 1 == 1 {
            ids.extend(
                [&[7][..], &encode(pipeline, &codes(text), Opening::Start), &[8, 9]].concat(),
            );
        } else {
            text.clear();
        }
        bounds.push(ids.len() as i64);
    }
    let batch = Batch {
        texts: &Vec::from_iter(texts.iter().map(|text| Text::Utf8(text.as_bytes()))),
        validity: Some(&validity),
        prefix: &[7],
        suffix: &[8, 9],
        keep_ids: true,
        threads: 1,
    };
    let encoded = batch.run(pipeline, &mut || false).unwrap();
    assert_eq!((encoded.ids, encoded.bounds), (ids, bounds), "{texts:?}");
}

/// Stopping early keeps the ids that taking them off one at a time would.
pub fn check_truncation(data: &[u8]) {
    let Some((&[a, b, room, share], rest)) = data.split_first_chunk() else { return };
    let ([pipeline, _], left) = (tokenizer([a, b]), b >= 128);
    let (first, second) = rest.split_at(rest.len() * usize::from(share) / 255);
    let texts = [first, second].map(|bytes| codes(&text_of(bytes)));

    let mut kept = texts.each_ref().map(|codes| encode(pipeline, codes, Opening::Start));
    let first_is_longer = kept[0].len() > kept[1].len();
    while kept[0].len() + kept[1].len() > room.into() {
        let longer = usize::from(kept[0].len() < kept[1].len() + usize::from(first_is_longer));
        kept[longer].remove(if left { 0 } else { kept[longer].len() - 1 });
    }

    let batch = PaddedBatch {
        sides: &texts.each_ref().map(|codes| vec![Text::Full(codes)]),
        post_processor: &[(Slot::Side(0), 0), (Slot::Side(1), 1)],
        truncation: Some(Truncation {
            strategy: Strategy::LongestFirst,
            max_length: room.into(),
            left,
        }),
        padding: Padding { id: 0, length: None, multiple: 1, left: false },
        threads: 1,
    };
    let encoded = batch.encode(pipeline, &mut || false).unwrap();
    assert_eq!((encoded.bounds[1] as usize, encoded.ids), (kept[0].len(), kept.concat()));
}

/// Any file is rejected, or gives tables that survive saving and that encode. Says which.
pub fn check_file(data: &[u8]) -> bool {
    assert!(Compiled::restore(data, data.len()).is_err());
    let Some((&layout, file)) = data.split_first() else { return false };
    let parsed = match layout % 4 {
        0 => parse::model(file, false, LIMITS),
        1 => parse::model(file, true, LIMITS),
        2 => parse::ranks(file, LIMITS),
        _ => parse::tekken(file, LIMITS),
    };
    let Ok(compiled) = parsed.and_then(compile) else { return false };
    let compiled = Compiled::restore(compiled.saved(), compiled.saved().len()).unwrap();
    let tokens = compiled.tokens();
    let names: Vec<_> = (0..tokens.size()).filter_map(|id| tokens.name(id)).collect();
    for name in &names {
        assert_eq!(
            tokens.name(tokens.id_of(name, &mut Vec::new()).unwrap() as usize).as_ref(),
            Some(name)
        );
    }

    let codes = codes(&(names.concat() + "é a"));
    let Some(algorithm) = random::algorithm(&mut Dice(layout.into()), &compiled) else {
        return true;
    };
    let components = Components::new(
        Normalizers::new(Vec::new()),
        Vec::new(),
        false,
        Speller::default(),
        Cpu::best(),
    );
    let model = PieceEncoder::new(Arc::new(compiled), algorithm);
    let pipeline = Pipeline::new(Arc::new(components), Arc::new(model), &[]).unwrap();
    let mut ids = Vec::new();
    let fast = pipeline.encode(Text::Full(&codes), Opening::Start, &mut ids).map(|()| ids);
    assert_eq!(fast, pipeline.encode_spans(Text::Full(&codes)).map(|spans| spans.ids));
    assert_eq!(
        pipeline.encode_spans(Text::Full(&codes)),
        pipeline.encode_spans_plainly(Text::Full(&codes))
    );
    true
}

/// A character map with some bytes changed fails, or works alike in the fast way and the plain one.
pub fn check_damaged_map(data: &[u8]) {
    let Some((&[seed, count], rest)) = data.split_first_chunk() else { return };
    let Some((changes, text)) = rest.split_at_checked(usize::from(count % 8) * 3) else { return };
    let (map, used) = character_map(seed);
    let mut map = map.clone();
    for &[high, low, byte] in changes.as_chunks().0 {
        map[used[usize::from(u16::from_be_bytes([high, low])) % used.len()]] = byte;
    }
    let Some(map) = CharMap::new(&map) else { return };
    let (normalizers, text) =
        (Normalizers::new(vec![Normalizer::Local(Local::Map(map))]), text_of(text));
    let fast = normalizers.apply(Portable, &text, false, &mut Buffers::default()).map(String::from);
    let plain = normalizers.trace_plainly(Portable, &text, 0);
    assert_eq!(normalizers.trace(Portable, &text, 0), plain);
    assert_eq!(fast, plain.map(|traced| traced.0));
}
