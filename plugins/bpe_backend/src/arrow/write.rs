//! Lends ids, counts and texts to an Arrow consumer, without a copy.
//!
//! The consumer may release them on any thread and at any time, so nothing here needs Python.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::{Array, Schema};

/// Memory that Python and Arrow's consumers hold together.
pub type SharedBytes = Arc<dyn AsBytes>;

pub trait AsBytes: Send + Sync {
    fn as_bytes(&self) -> &[u8];
}

impl<T: Pod + Send + Sync> AsBytes for Vec<T> {
    fn as_bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

const NULLABLE: i64 = 2;

/// A column of `large_list<uint32>`, or None if the buffers do not fit each other.
pub fn id_lists(
    ids: SharedBytes,
    bounds: SharedBytes,
    validity: Option<SharedBytes>,
) -> Option<(Schema, Array)> {
    let ends: &[i64] = bytemuck::try_cast_slice(bounds.as_bytes()).ok()?;
    let (rows, count) = (ends.len().checked_sub(1)?, ids.as_bytes().len() / size_of::<u32>());
    if ends[0] < 0 || ends[rows] > count as i64 || !ends.is_sorted() || !covers(&validity, rows) {
        return None;
    }
    let items = array(count, vec![None, Some(ids)], None);
    Some((
        schema(c"+L", c"", Some(schema(c"I", c"item", None))),
        array(rows, vec![validity, Some(bounds)], Some(items)),
    ))
}

/// A column of `int64`, or None if the buffers do not fit each other.
pub fn counts(counts: SharedBytes, validity: Option<SharedBytes>) -> Option<(Schema, Array)> {
    let rows = counts.as_bytes().len() / size_of::<i64>();
    covers(&validity, rows)
        .then(|| (schema(c"l", c"", None), array(rows, vec![validity, Some(counts)], None)))
}

/// A column of `large_string`, of the parts of a `Texts`.
pub fn texts(bytes: Arc<Vec<u8>>, bounds: Arc<Vec<i64>>) -> (Schema, Array) {
    (schema(c"U", c"", None), array(bounds.len() - 1, vec![None, Some(bounds), Some(bytes)], None))
}

fn covers(validity: &Option<SharedBytes>, rows: usize) -> bool {
    validity.as_ref().is_none_or(|bits| bits.as_bytes().len() >= rows.div_ceil(8))
}

/// What an exported struct points to, and owns through its `private_data`.
struct Owned<T> {
    child: Option<Box<T>>,
    addresses: Vec<*const u8>,
    _buffers: Vec<Option<SharedBytes>>,
}

impl<T> Owned<T> {
    fn leak(buffers: Vec<Option<SharedBytes>>, child: Option<T>) -> *mut Self {
        let address = |buffer: &Option<SharedBytes>| {
            buffer.as_ref().map_or(ptr::null(), |buffer| buffer.as_bytes().as_ptr())
        };
        let addresses = buffers.iter().map(address).collect();
        Box::into_raw(Box::new(Self { child: child.map(Box::new), addresses, _buffers: buffers }))
    }
}

fn schema(format: &'static CStr, name: &'static CStr, child: Option<Schema>) -> Schema {
    unsafe extern "C" fn release(schema: *mut Schema) {
        // SAFETY: the consumer calls this once, on a schema whose `private_data` is set below.
        unsafe {
            drop(Box::from_raw((*schema).private_data.cast::<Owned<Schema>>()));
            (*schema).release = None;
        }
    }
    let mut schema = Schema::zeroed();
    (schema.format, schema.name, schema.flags) = (format.as_ptr(), name.as_ptr(), NULLABLE);
    schema.n_children = child.is_some().into();
    let owned = Owned::leak(Vec::new(), child);
    // SAFETY: `owned` is live. An `Option<Box<_>>` is laid out as a pointer.
    schema.children = unsafe { (&raw mut (*owned).child).cast() };
    schema.release = Some(release);
    schema.private_data = owned.cast();
    schema
}

/// The first buffer is the bitmap of the rows that are not null.
pub(super) fn array(rows: usize, buffers: Vec<Option<SharedBytes>>, child: Option<Array>) -> Array {
    unsafe extern "C" fn release(array: *mut Array) {
        // SAFETY: the consumer calls this once, on an array whose `private_data` is set below.
        unsafe {
            drop(Box::from_raw((*array).private_data.cast::<Owned<Array>>()));
            (*array).release = None;
        }
    }
    let mut array = Array::zeroed();
    if let Some(bits) = buffers[0].as_ref().map(|validity| validity.as_bytes()) {
        array.null_count =
            (0..rows).filter(|row| bits[row / 8] >> (row % 8) & 1 == 0).count() as i64;
    }
    (array.length, array.n_buffers) = (rows as i64, buffers.len() as i64);
    array.n_children = child.is_some().into();
    let owned = Owned::leak(buffers, child);
    // SAFETY: `owned` is live. An `Option<Box<_>>` is laid out as a pointer.
    unsafe {
        array.buffers = (*owned).addresses.as_ptr();
        array.children = (&raw mut (*owned).child).cast();
    }
    array.release = Some(release);
    array.private_data = owned.cast();
    array
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ids_are_lent_until_the_last_holder_releases_them() {
        let ids = Arc::new(vec![5u32, 6, 7]);
        let validity: SharedBytes = Arc::new(vec![0b1111_1101u8]);
        let (_, lists) =
            id_lists(ids.clone(), Arc::new(vec![0i64, 1, 1, 3]), Some(validity)).unwrap();
        assert_eq!((lists.length, lists.null_count), (3, 1));
        // SAFETY: a consumer may move a child out, and leave a released one in its place.
        let items = unsafe { ptr::replace(*lists.children, Array::zeroed()) };
        drop(lists);
        // SAFETY: the child is live, and has two buffers.
        assert_eq!(unsafe { *items.buffers.add(1) }, ids.as_ptr().cast());
        assert_eq!(Arc::strong_count(&ids), 2);
        drop(items);
        assert_eq!(Arc::strong_count(&ids), 1);
    }

    #[test]
    fn bounds_that_leave_the_ids_are_refused() {
        for bounds in [vec![], vec![0i64, 4], vec![-1, 3], vec![0, 9, 3]] {
            assert!(id_lists(Arc::new(vec![5u32, 6, 7]), Arc::new(bounds), None).is_none());
        }
    }
}
