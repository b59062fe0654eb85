//! The C functions, as `duckdb_v2.h` declares them, and the calling conventions that they share.

use std::ffi::{c_char, c_void};
use std::path::Path;
use std::sync::OnceLock;
use std::{ptr, slice};

use libloading::Library;

use super::error::{Error, ErrorKind, Result};

pub(super) type Handle = *mut c_void;
pub(super) type Code = u32;
type Out = *mut Handle;
type ErrorOut = *mut Handle;

/// A borrowed string.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Str {
    pointer: *const u8,
    length: u64,
}

impl Str {
    pub(super) const EMPTY: Self = Self { pointer: ptr::null(), length: 0 };

    pub(super) fn new(text: &str) -> Self {
        Self { pointer: text.as_ptr(), length: text.len() as u64 }
    }

    /// # Safety
    /// The string's owner must be alive.
    pub(super) unsafe fn to_owned(self) -> String {
        if self.length == 0 {
            return String::new();
        }
        // SAFETY: the owner keeps `length` bytes at `pointer`.
        String::from_utf8_lossy(unsafe { slice::from_raw_parts(self.pointer, self.length as usize) }).into_owned()
    }
}

#[repr(C)]
pub(super) struct VectorView {
    pub data: *const c_void,
    /// A bit for each element, or null if none is NULL.
    pub validity: *const u64,
    /// Each row's element, or null if they are in order.
    pub selection: *const u32,
    pub count: u64,
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        pub(super) struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Code,)*
            _library: Library,
        }

        impl Api {
            /// # Safety
            /// `path` must be the DuckDB library that these declarations were written for.
            unsafe fn open(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: by the caller's promise; the pointers are stored beside the library that they point into.
                unsafe {
                    let library = Library::new(path)?;
                    Ok(Self { $($name: *library.get(concat!("duckdb_v2_", stringify!($name)))?,)* _library: library })
                }
            }
        }
    };
}

functions! {
    connection_create(Handle, Out, ErrorOut);
    connection_destroy(Out);
    connection_get_factory(Handle, Out, ErrorOut);
    connection_interrupt(Handle, ErrorOut);
    connection_progress_get(Handle, *mut f64, *mut u64, *mut u64, ErrorOut);
    data_chunk_create(Handle, *const Handle, u64, Out, ErrorOut);
    data_chunk_destroy(Out);
    data_chunk_get_size(Handle, *mut u64, ErrorOut);
    data_chunk_get_vector(Handle, u64, Out, ErrorOut);
    environment_create(Out, ErrorOut);
    environment_destroy(Out);
    error_info_destroy(Out);
    error_info_get_raw_text(Handle, *mut Str);
    error_info_get_text(Handle, *mut Str);
    factory_create_type_from_text(Handle, *const Str, Out, ErrorOut);
    instance_attach(Handle, *const Str, *const Str, Handle, bool, ErrorOut);
    instance_create_with_options(Handle, *const Str, *const Str, u64, Out, ErrorOut);
    instance_destroy(Out);
    instance_detach(Handle, *const Str, ErrorOut);
    logical_type_destroy(Out);
    logical_type_get_id(Handle, *mut u32, ErrorOut);
    logical_type_get_name(Handle, *mut Str, ErrorOut);
    logical_type_get_param(Handle, u64, *mut Str, Out, ErrorOut);
    logical_type_to_text(Handle, *mut u8, u64, *mut u64, ErrorOut);
    parse_sql(Handle, *const c_char, Out, ErrorOut);
    result_destroy(Out);
    result_fetch_chunk(Handle, Out, ErrorOut);
    result_get_result_type(Handle, *mut u32, ErrorOut);
    result_get_schema(Handle, Out, ErrorOut);
    schema_destroy(Out);
    schema_get_count(Handle, *mut u64, ErrorOut);
    schema_get_field(Handle, u64, *mut Str, Out, ErrorOut);
    sql_statement_destroy(Out);
    statement_bind(Handle, Handle, Out, Out, ErrorOut);
    statement_execute(Handle, Handle, *const Str, *const Handle, u64, Out, ErrorOut);
    statement_iterator_destroy(Out);
    statement_iterator_next(Handle, Out, ErrorOut);
    token_iterator_destroy(Out);
    token_iterator_next(Handle, *mut u32, *mut u64, *mut u64, ErrorOut);
    tokenize_sql(Handle, *const Str, Out, ErrorOut);
    value_cast(Handle, Handle, Handle, Out, ErrorOut);
    value_create_null(Handle, Handle, Out, ErrorOut);
    value_create_varchar(Handle, *const Str, Out, ErrorOut);
    value_destroy(Out);
    value_get_child(Handle, u64, Out, ErrorOut);
    value_get_child_count(Handle, *mut u64, ErrorOut);
    value_get_logical_type(Handle, Out, ErrorOut);
    value_get_varchar(Handle, *mut Str, ErrorOut);
    value_is_null(Handle, *mut bool, ErrorOut);
    vector_cast(Handle, Handle, Handle, u32, *mut bool, ErrorOut, ErrorOut);
    vector_flatten(Handle, ErrorOut);
    vector_get_value(Handle, u64, Out, ErrorOut);
    vector_get_view(Handle, *mut VectorView, ErrorOut);
}

static API: OnceLock<Api> = OnceLock::new();

/// Opens the library once. It stays open until the process ends.
pub(super) fn load(path: &Path) -> Result<()> {
    if API.get().is_none() {
        // SAFETY: the library is the pinned one that ships beside the program.
        let api = unsafe { Api::open(path) }.map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            let needed = env!("DUCKDB_VERSION");
            Error::other(format!("cannot load {}, which must be DuckDB {needed}: {cause}", path.display()))
        })?;
        API.get_or_init(|| api);
    }
    Ok(())
}

pub(super) fn api() -> &'static Api {
    API.get().expect("every handle comes from an Instance, which loads the library")
}

/// A handle that is destroyed when dropped.
pub(super) struct Owned {
    pub handle: Handle,
    destroy: unsafe extern "C" fn(Out) -> Code,
}

impl Owned {
    /// # Safety
    /// `handle` must be null, or the caller's own and of the kind that `destroy` takes.
    pub(super) unsafe fn new(handle: Handle, destroy: unsafe extern "C" fn(Out) -> Code) -> Self {
        Self { handle, destroy }
    }

    pub(super) fn non_null(self) -> Option<Self> {
        (!self.handle.is_null()).then_some(self)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: promised to `new`; every destroy function accepts null.
        unsafe { (self.destroy)(&mut self.handle) };
    }
}

/// # Safety
/// `info` must be what the call that returned `code` left in its error slot.
pub(super) unsafe fn check(code: Code, info: Handle) -> Result<()> {
    // SAFETY: the texts are copied while `info` is alive, and stay empty if it is null.
    unsafe {
        let info = Owned::new(info, api().error_info_destroy);
        if code == 0 {
            return Ok(());
        }
        let (mut message, mut bare_message) = (Str::EMPTY, Str::EMPTY);
        (api().error_info_get_text)(info.handle, &mut message);
        (api().error_info_get_raw_text)(info.handle, &mut bare_message);
        Err(Error { kind: ErrorKind::of(code), message: message.to_owned(), bare_message: bare_message.to_owned() })
    }
}

/// Calls a function, adding its last argument: the error slot.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let mut info = std::ptr::null_mut();
        let code = ($crate::duckdb::api::api().$name)($($argument,)* &mut info);
        $crate::duckdb::api::check(code, info)
    }};
}

/// Like `call!`, and also adds the out-parameter before the error slot and returns it.
macro_rules! get {
    ($name:ident($($argument:expr),*)) => {{
        let mut out = std::mem::MaybeUninit::zeroed();
        $crate::duckdb::api::call!($name($($argument,)* out.as_mut_ptr())).map(|()| out.assume_init())
    }};
}

/// Like `get!`, for a handle that the caller must destroy.
macro_rules! own {
    ($name:ident($($argument:expr),*), $destroy:ident) => {
        $crate::duckdb::api::get!($name($($argument),*))
            .map(|handle| $crate::duckdb::api::Owned::new(handle, $crate::duckdb::api::api().$destroy))
    };
}

pub(super) use {call, get, own};
