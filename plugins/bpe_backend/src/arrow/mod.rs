//! Arrow's C data interface: columns of text come in, and columns of ids or counts go out.
//!
//! The three structs are laid out as Arrow's specification says. Each owns what it points to, until
//! `release` is called or taken away, so dropping one releases it.

pub mod read;
pub mod write;

use std::ffi::{c_char, c_int, c_void};

use bytemuck::Zeroable;

#[repr(C)]
pub struct Schema {
    format: *const c_char,
    name: *const c_char,
    metadata: *const c_char,
    flags: i64,
    n_children: i64,
    children: *mut *mut Schema,
    dictionary: *mut Schema,
    release: Option<unsafe extern "C" fn(*mut Schema)>,
    private_data: *mut c_void,
}

#[repr(C)]
pub struct Array {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *const *const u8,
    children: *mut *mut Array,
    dictionary: *mut Array,
    release: Option<unsafe extern "C" fn(*mut Array)>,
    private_data: *mut c_void,
}

#[repr(C)]
pub struct Stream {
    get_schema: Option<unsafe extern "C" fn(*mut Stream, *mut Schema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Stream, *mut Array) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Stream) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Stream)>,
    private_data: *mut c_void,
}

macro_rules! owns_its_data {
    ($($name:ident),*) => {$(
        // SAFETY: all zeros are null pointers and no `release`, which is a released struct.
        unsafe impl Zeroable for $name {}
        // SAFETY: the specification lets any thread use and release a struct that it has moved.
        unsafe impl Send for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                if let Some(release) = self.release {
                    // SAFETY: the struct has not been released, and its producer gave this function.
                    unsafe { release(self) };
                }
            }
        }
    )*};
}

owns_its_data!(Schema, Array, Stream);
