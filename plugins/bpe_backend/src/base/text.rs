//! Text as the caller holds it. Worker threads turn it into checked UTF-8 a little at a time.

use std::ops::Range;

use crate::base::Error;
use crate::base::cpu::{Vector, block, prefetch};
use crate::base::unicode::{decode, is_continuation};

/// A Python string's code points, each in as many bytes as the largest needs, or Arrow's bytes.
///
/// Lengths and positions count the items of the slice.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Narrow(&'a [u8]),
    Wide(&'a [u16]),
    Full(&'a [u32]),
    /// Bytes that should be UTF-8. `to_utf8` checks that.
    Utf8(&'a [u8]),
}

impl<'a> Text<'a> {
    pub fn len(self) -> usize {
        match self {
            Self::Narrow(codes) | Self::Utf8(codes) => codes.len(),
            Self::Wide(codes) => codes.len(),
            Self::Full(codes) => codes.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The size in memory, which few texts exceed in tokens.
    pub fn bytes(self) -> usize {
        match self {
            Self::Narrow(codes) | Self::Utf8(codes) => size_of_val(codes),
            Self::Wide(codes) => size_of_val(codes),
            Self::Full(codes) => size_of_val(codes),
        }
    }

    /// Asks for the start of the text from memory.
    #[inline]
    pub fn prefetch(self) {
        prefetch(match self {
            Self::Narrow(codes) | Self::Utf8(codes) => codes.as_ptr(),
            Self::Wide(codes) => codes.as_ptr().cast(),
            Self::Full(codes) => codes.as_ptr().cast(),
        });
    }

    /// The code point of the character that covers a position.
    pub fn code(self, at: usize) -> u32 {
        match self {
            Self::Narrow(codes) => codes[at].into(),
            Self::Wide(codes) => codes[at].into(),
            Self::Full(codes) => codes[at],
            Self::Utf8(bytes) if bytes[at].is_ascii() => bytes[at].into(),
            Self::Utf8(bytes) => decode(block(&bytes[character_start(bytes, at)..])).0,
        }
    }

    pub fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::Narrow(codes) => Self::Narrow(&codes[range]),
            Self::Wide(codes) => Self::Wide(&codes[range]),
            Self::Full(codes) => Self::Full(&codes[range]),
            Self::Utf8(bytes) => Self::Utf8(&bytes[range]),
        }
    }

    /// A copy for a thread that may outlive the caller.
    pub fn to_owned_utf8(self, vector: impl Vector) -> Result<String, Error> {
        self.to_utf8(vector, &mut Vec::new()).map(String::from)
    }

    /// Returns the text as UTF-8, in `buffer` unless it is that already.
    #[inline]
    pub fn to_utf8(self, vector: impl Vector, buffer: &'a mut Vec<u8>) -> Result<&'a str, Error> {
        let bytes = match self {
            Self::Narrow(codes) | Self::Utf8(codes) if codes.is_ascii() => codes,
            Self::Utf8(bytes) => {
                return simdutf8::basic::from_utf8(bytes).map_err(|_| Error::InvalidUtf8);
            }
            Self::Narrow(codes) => transcode(vector, codes, buffer)?,
            Self::Wide(codes) => transcode(vector, codes, buffer)?,
            Self::Full(codes) => transcode(vector, codes, buffer)?,
        };
        debug_assert!(str::from_utf8(bytes).is_ok());
        // SAFETY: this is ASCII, or `transcode` wrote it and refused all but scalar values.
        Ok(unsafe { str::from_utf8_unchecked(bytes) })
    }
}

/// Moves a position in UTF-8 back to the start of its character. The end stays where it is.
pub fn character_start(bytes: &[u8], at: usize) -> usize {
    let starts_character = |&at: &usize| !bytes.get(at).is_some_and(|&byte| is_continuation(byte));
    (at.saturating_sub(3)..=at).rfind(starts_character).unwrap_or(at)
}

const GROUP: usize = 16;

fn transcode<'a, T: Copy + Default + Into<u32>>(
    vector: impl Vector,
    codes: &[T],
    buffer: &'a mut Vec<u8>,
) -> Result<&'a [u8], Error> {
    let room = codes.len() * (size_of::<T>() + 1).min(4) + 8 * GROUP;
    if buffer.len() < room {
        buffer.resize(room, 0);
    }
    let (groups, rest) = codes.as_chunks::<GROUP>();
    let mut last = [T::default(); GROUP];
    last[..rest.len()].copy_from_slice(rest);
    let len = vector.run(
        #[inline(always)]
        || {
            let (buffer, mut len) = (&mut buffer[..], 0);
            for group in groups.iter().chain([&last]) {
                len += transcode_group(group, buffer[len..].first_chunk_mut()?)?;
            }
            Some(len - (GROUP - rest.len()))
        },
    );
    Ok(&buffer[..len.ok_or(Error::Surrogate)?])
}

/// Works out all encodings at once and without branches, then packs them.
#[inline(always)]
fn transcode_group<T: Copy + Into<u32>>(group: &[T; GROUP], out: &mut [u8; 68]) -> Option<usize> {
    if group.iter().fold(0, |all, &code| all | code.into()) < 0x80 {
        for (byte, &code) in out.iter_mut().zip(group) {
            *byte = code.into() as u8;
        }
        return Some(GROUP);
    }
    let (mut words, mut lens, mut invalid) = ([0; GROUP], [0; GROUP], false);
    for at in 0..GROUP {
        let code: u32 = group[at].into();
        let tail = |shift: u32| 0x80 | code >> shift & 0x3F;
        (words[at], lens[at]) = match code {
            ..0x80 => (code, 1),
            0x80..0x800 => (0xC0 | code >> 6 | tail(0) << 8, 2),
            0x800..0x1_0000 => (0xE0 | code >> 12 | tail(6) << 8 | tail(0) << 16, 3),
            _ => (0xF0 | code >> 18 | tail(12) << 8 | tail(6) << 16 | tail(0) << 24, 4u32),
        };
        invalid |= (code & !0x7FF == 0xD800) | (code > 0x10_FFFF);
    }
    let mut len = 0;
    for (word, size) in words.iter().zip(lens) {
        out[len % 64..][..4].copy_from_slice(&word.to_le_bytes());
        len += size as usize;
    }
    (!invalid).then_some(len)
}
