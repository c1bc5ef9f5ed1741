//! The parts of vocabulary files as Serde reads them, with names borrowed from the file.
//!
//! Scores must be read by `serde_json` without its feature `float_roundtrip`. It misreads the last
//! bit of some, as it does in `tokenizers`, and that bit settles ties.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// An option that is longer is left to Python.
const MAX_OPTION_BYTES: usize = 1000;

#[derive(Deserialize)]
pub struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// A struct that is written as an object. Serde alone would also take an array.
pub struct Object<T>(pub T);

/// The model of a `tokenizer.json`.
pub struct ModelObject<'a> {
    pub vocab: Vocab<'a>,
    pub merges: Option<Vec<ListedMerge<'a>>>,
    pub ranked: Option<Vec<Name<'a>>>,
    /// The same object, with its vocabulary and merges emptied.
    pub emptied: String,
}

/// Entries in the file's order, duplicates included.
pub enum Vocab<'a> {
    Numbered(Vec<(Name<'a>, u32)>),
    Scored(Vec<(Name<'a>, f64)>),
}

pub enum ListedMerge<'a> {
    Joined(Cow<'a, str>),
    Pair([Name<'a>; 2]),
}

struct Reading<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Reading::<Self>(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Reading<Object<T>> {
    type Value = Object<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Object)
    }
}

impl<'de> Deserialize<'de> for ModelObject<'de> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Reading::<Self>(PhantomData))
    }
}

impl<'de> Visitor<'de> for Reading<ModelObject<'de>> {
    type Value = ModelObject<'de>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a model")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut vocab, mut merges, mut ranked, mut members) = (None, None, None, Vec::new());
        // A key that can be borrowed has no escapes, so it can be written again as it is.
        while let Some(key) = map.next_key::<&str>()? {
            let value = match key {
                "vocab" if vocab.is_none() => match vocab.insert(map.next_value()?) {
                    Vocab::Numbered(_) => "{}",
                    Vocab::Scored(_) => "[]",
                },
                "merges" if merges.is_none() => {
                    merges = Some(map.next_value()?);
                    "[]"
                }
                "ranked" if ranked.is_none() => {
                    ranked = Some(map.next_value()?);
                    "[]"
                }
                "vocab" | "merges" | "ranked" => return Err(Error::custom("a key is repeated")),
                _ => {
                    let option = map.next_value::<&RawValue>()?.get();
                    if option.len() > MAX_OPTION_BYTES || option.starts_with(['[', '{']) {
                        return Err(Error::custom("an option is unusual"));
                    }
                    option
                }
            };
            members.push(format!("\"{key}\": {value}"));
        }
        let vocab = vocab.ok_or_else(|| Error::missing_field("vocab"))?;
        Ok(ModelObject { vocab, merges, ranked, emptied: format!("{{{}}}", members.join(", ")) })
    }
}

impl<'de> Deserialize<'de> for Vocab<'de> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(Reading::<Self>(PhantomData))
    }
}

impl<'de> Visitor<'de> for Reading<Vocab<'de>> {
    type Value = Vocab<'de>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("tokens and their ids or scores")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Vocab::Numbered)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Deserialize::deserialize(SeqAccessDeserializer::new(list)).map(Vocab::Scored)
    }
}

impl<'de> Deserialize<'de> for ListedMerge<'de> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(Reading::<Self>(PhantomData))
    }
}

impl<'de> Visitor<'de> for Reading<ListedMerge<'de>> {
    type Value = ListedMerge<'de>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("two tokens")
    }

    fn visit_borrowed_str<E>(self, line: &'de str) -> Result<Self::Value, E> {
        Ok(ListedMerge::Joined(line.into()))
    }

    fn visit_str<E>(self, line: &str) -> Result<Self::Value, E> {
        Ok(ListedMerge::Joined(line.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, pair: A) -> Result<Self::Value, A::Error> {
        Deserialize::deserialize(SeqAccessDeserializer::new(pair)).map(ListedMerge::Pair)
    }
}
