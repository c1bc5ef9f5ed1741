//! Borrows the texts of a column: strings, large strings, string views, or a dictionary of those.
//!
//! The interface gives no sizes of buffers, so the producer is trusted to make them as long as the
//! array says. What lies in them, such as offsets and indices, is checked.

use std::ffi::CStr;

use bytemuck::{Pod, Zeroable, pod_read_unaligned};

use super::{Array, Schema, Stream};
use crate::base::pages;
use crate::base::text::Text;

#[derive(Debug, PartialEq)]
pub enum ColumnError {
    /// Arrow's format string of a type that is not text.
    NotText(String),
    /// The array breaks the rules of its type, at this row or before it.
    Damaged(usize),
    InvalidUtf8(usize),
    /// The producer's own message.
    Stream(String),
}

/// How a column stores its texts.
enum Layout {
    Nulls,
    Offsets32,
    Offsets64,
    Views,
    /// Arrow's letter for the type of the indices, and the layout of the values.
    Dictionary(u8, Box<Layout>),
}

impl Layout {
    fn of(schema: &Schema) -> Result<Self, ColumnError> {
        if schema.release.is_none() {
            return Err(ColumnError::Damaged(0));
        }
        // SAFETY: a live schema has a format, and a dictionary that is null or a schema.
        let (format, values) =
            unsafe { (CStr::from_ptr(schema.format), schema.dictionary.as_ref()) };
        Ok(match (format.to_bytes(), values) {
            (&[index], Some(values)) => Self::Dictionary(index, Box::new(Self::of(values)?)),
            (b"n", None) => Self::Nulls,
            (b"u", None) => Self::Offsets32,
            (b"U", None) => Self::Offsets64,
            (b"vu", None) => Self::Views,
            _ => return Err(ColumnError::NotText(format.to_string_lossy().into_owned())),
        })
    }
}

/// All chunks of a column, which stay alive as long as this does.
pub struct Column {
    layout: Layout,
    chunks: Vec<Array>,
}

/// A column's texts. A null is an empty text whose bit in `validity` is clear.
pub struct Rows<'a> {
    pub texts: Vec<Text<'a>>,
    pub validity: Option<Vec<u8>>,
}

impl Column {
    pub fn from_array(schema: &Schema, array: Array) -> Result<Self, ColumnError> {
        Ok(Self { layout: Layout::of(schema)?, chunks: vec![array] })
    }

    pub fn from_stream(mut stream: Stream) -> Result<Self, ColumnError> {
        let (Some(get_schema), Some(get_next), Some(_)) =
            (stream.get_schema, stream.get_next, stream.release)
        else {
            return Err(ColumnError::Damaged(0));
        };
        let mut schema = Schema::zeroed();
        // SAFETY: the stream is live, and fills the struct that it is given.
        if unsafe { get_schema(&mut stream, &mut schema) } != 0 {
            return Err(stream.last_error());
        }
        let mut column = Self { layout: Layout::of(&schema)?, chunks: Vec::new() };
        loop {
            let mut chunk = Array::zeroed();
            // SAFETY: as above.
            if unsafe { get_next(&mut stream, &mut chunk) } != 0 {
                return Err(stream.last_error());
            }
            if chunk.release.is_none() {
                return Ok(column);
            }
            column.chunks.push(chunk);
        }
    }

    pub fn rows(&self) -> Result<Rows<'_>, ColumnError> {
        let count = self.chunks.iter().map(Array::len).sum();
        let (mut texts, mut validity) = (Vec::new(), None);
        pages::reserve(&mut texts, count);
        for chunk in &self.chunks {
            chunk.release.ok_or(ColumnError::Damaged(texts.len()))?;
            for index in 0..chunk.len() {
                let row = texts.len();
                let text = chunk.text(&self.layout, index).ok_or(ColumnError::Damaged(row))?;
                if text.is_none() {
                    let bits = validity.get_or_insert_with(|| vec![u8::MAX; count.div_ceil(8)]);
                    bits[row / 8] &= !(1 << (row % 8));
                }
                texts.push(Text::Utf8(text.unwrap_or_default()));
            }
        }
        Ok(Rows { texts, validity })
    }
}

impl Rows<'_> {
    /// The first row that is not UTF-8.
    pub fn first_invalid(&self) -> Option<usize> {
        let is_invalid = |text: &Text| match text {
            Text::Utf8(bytes) => simdutf8::basic::from_utf8(bytes).is_err(),
            _ => false,
        };
        self.texts.iter().position(is_invalid)
    }
}

impl Stream {
    fn last_error(&mut self) -> ColumnError {
        // SAFETY: the stream is live, and returns null or a string that lasts until its next call.
        let message = self.get_last_error.and_then(|get| unsafe {
            let message = get(self);
            (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned())
        });
        ColumnError::Stream(message.unwrap_or_else(|| "it gave no reason".into()))
    }
}

/// A view holds a text of up to so many bytes itself.
const INLINE_BYTES: usize = 12;
const VIEW_BYTES: usize = 16;

/// Each method returns None where the array is damaged.
impl Array {
    fn len(&self) -> usize {
        self.length.try_into().unwrap_or(0)
    }

    /// The bytes of a row, or `Some(None)` for a null.
    #[inline(always)]
    fn text(&self, layout: &Layout, index: usize) -> Option<Option<&[u8]>> {
        if index >= self.len() {
            return None;
        }
        let at = usize::try_from(self.offset).ok()? + index;
        if matches!(layout, Layout::Nulls) || self.is_null(at) {
            return Some(None);
        }
        match layout {
            Layout::Nulls => Some(None),
            Layout::Offsets32 => self.between_offsets::<i32>(at).map(Some),
            Layout::Offsets64 => self.between_offsets::<i64>(at).map(Some),
            Layout::Views => self.viewed(at).map(Some),
            Layout::Dictionary(index_type, values) => {
                self.dictionary_text(values, self.dictionary_index(*index_type, at)?)
            }
        }
    }

    #[inline(never)]
    fn dictionary_text(&self, values: &Layout, index: usize) -> Option<Option<&[u8]>> {
        // SAFETY: a live array's dictionary is null, or an array that lives as long.
        unsafe { self.dictionary.as_ref() }?.text(values, index)
    }

    #[inline]
    fn is_null(&self, at: usize) -> bool {
        // An array without nulls may lack the bitmap.
        self.null_count != 0
            && self.bytes(0, at / 8, 1).is_some_and(|byte| byte[0] >> (at % 8) & 1 == 0)
    }

    #[inline]
    fn between_offsets<T: Pod + TryInto<usize>>(&self, at: usize) -> Option<&[u8]> {
        let (start, end) = (self.number::<T>(1, at)?, self.number::<T>(1, at + 1)?);
        let size = self.number::<T>(1, self.offset as usize + self.len())?;
        (end <= size).then(|| self.bytes(2, start, end.checked_sub(start)?))?
    }

    /// A view is four integers: the length, a prefix, the number of a data buffer, and the start.
    #[inline]
    fn viewed(&self, at: usize) -> Option<&[u8]> {
        let field = |number: usize| self.number::<i32>(1, 4 * at + number);
        let len = field(0)?;
        if len <= INLINE_BYTES {
            return self.bytes(1, VIEW_BYTES * at + size_of::<i32>(), len);
        }
        // The data buffers lie between the views and a last buffer that lists their sizes.
        let (data, start, sizes) = (field(2)?, field(3)?, self.n_buffers as usize - 1);
        let is_inside = 2 + data < sizes && start + len <= self.number::<i64>(sizes, data)?;
        is_inside.then(|| self.bytes(2 + data, start, len))?
    }

    fn dictionary_index(&self, index_type: u8, at: usize) -> Option<usize> {
        match index_type {
            b'c' => self.number::<i8>(1, at),
            b'C' => self.number::<u8>(1, at),
            b's' => self.number::<i16>(1, at),
            b'S' => self.number::<u16>(1, at),
            b'i' => self.number::<i32>(1, at),
            b'I' => self.number::<u32>(1, at),
            b'l' => self.number::<i64>(1, at),
            b'L' => self.number::<u64>(1, at),
            _ => None,
        }
    }

    /// An item of a buffer of integers, unless it is negative.
    #[inline]
    fn number<T: Pod + TryInto<usize>>(&self, buffer: usize, at: usize) -> Option<usize> {
        let bytes = self.bytes(buffer, at * size_of::<T>(), size_of::<T>())?;
        pod_read_unaligned::<T>(bytes).try_into().ok()
    }

    /// A part of a buffer. The callers keep within what the array's length says the buffer holds.
    #[inline]
    fn bytes(&self, buffer: usize, start: usize, len: usize) -> Option<&[u8]> {
        if len == 0 {
            return Some(&[]);
        }
        if buffer as i64 >= self.n_buffers {
            return None;
        }
        // SAFETY: a live array has `n_buffers` pointers. Each is null, or a buffer that is as long
        // as the array needs and that does not change before the array is released.
        unsafe {
            let data = *self.buffers.add(buffer);
            (!data.is_null()).then(|| std::slice::from_raw_parts(data.add(start), len))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::arrow::write::{SharedBytes, array};

    fn shared<T: Pod + Send + Sync>(items: &[T]) -> Option<SharedBytes> {
        Some(Arc::new(items.to_vec()))
    }

    fn read(layout: Layout, chunks: Vec<Array>) -> Result<Vec<Option<String>>, ColumnError> {
        let column = Column { layout, chunks };
        let Rows { texts, validity } = column.rows()?;
        let rows = texts.iter().enumerate().map(|(row, text)| {
            let Text::Utf8(bytes) = text else { unreachable!() };
            let is_valid = validity.as_ref().is_none_or(|bits| bits[row / 8] >> (row % 8) & 1 == 1);
            is_valid.then(|| String::from_utf8(bytes.to_vec()).unwrap())
        });
        Ok(rows.collect())
    }

    /// "a", null, "", "bcd", if the offsets are sound.
    fn strings(offsets: [i32; 5]) -> Array {
        array(4, vec![shared(&[0b1101u8]), shared(&offsets), shared(b"abcd")], None)
    }

    #[test]
    fn chunks_and_slices_keep_their_nulls() {
        let mut sliced = strings([0, 1, 1, 1, 4]);
        (sliced.offset, sliced.length) = (1, 3);
        let rows = read(Layout::Offsets32, vec![sliced, strings([0, 1, 1, 1, 4])]).unwrap();
        let expected = [None, Some(""), Some("bcd"), Some("a"), None, Some(""), Some("bcd")];
        assert_eq!(Vec::from_iter(rows.iter().map(Option::as_deref)), expected);
    }

    #[test]
    fn offsets_that_leave_the_data_are_refused() {
        for (offsets, row) in [([0, 9, 9, 9, 4], 0), ([-1, 1, 1, 1, 4], 0), ([0, 1, 3, 2, 4], 2)] {
            assert_eq!(
                read(Layout::Offsets32, vec![strings(offsets)]),
                Err(ColumnError::Damaged(row))
            );
        }
    }

    #[test]
    fn a_view_is_inline_or_inside_a_data_buffer() {
        let views = |[len, data, start]: [i32; 3]| {
            let views = [2, i32::from_ne_bytes(*b"hi\0\0"), 0, 0, len, 0, data, start];
            let buffers = vec![None, shared(&views), shared(b"-thirteen byte"), shared(&[14i64])];
            read(Layout::Views, vec![array(2, buffers, None)])
        };
        assert_eq!(views([13, 0, 1]), Ok(vec![Some("hi".into()), Some("thirteen byte".into())]));
        for damaged in [[14, 0, 1], [13, 1, 0], [13, 0, -1], [-1, 0, 0]] {
            assert_eq!(views(damaged), Err(ColumnError::Damaged(1)));
        }
    }

    #[test]
    fn a_dictionary_may_hold_nulls_and_its_indices_are_checked() {
        let mut values = strings([0, 1, 1, 1, 4]);
        let mut coded = |indices: [i8; 2]| {
            let mut coded = array(2, vec![None, shared(&indices)], None);
            coded.dictionary = &raw mut values;
            read(Layout::Dictionary(b'c', Box::new(Layout::Offsets32)), vec![coded])
        };
        assert_eq!(coded([3, 1]), Ok(vec![Some("bcd".into()), None]));
        assert_eq!(coded([0, 4]), Err(ColumnError::Damaged(1)));
        assert_eq!(coded([-1, 0]), Err(ColumnError::Damaged(0)));
    }
}
