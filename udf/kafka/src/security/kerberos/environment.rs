//! Gives each thread its own values of the variables that the Kerberos library reads.
//!
//! Under librdkafka, the environment is the only way to name a `krb5.conf` or a keytab. Setting it would race with
//! the host's threads and mix up two connections. So a program that links this crate passes the linker
//! `--wrap=secure_getenv`, and the library's calls arrive here.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_ulong};
use std::sync::Arc;

pub(super) type Variables = Vec<(&'static CStr, CString)>;

thread_local! {
    static VARIABLES: RefCell<Option<Arc<Variables>>> = const { RefCell::new(None) };
}

pub(super) fn set_for_this_thread(variables: Arc<Variables>) {
    VARIABLES.set(Some(variables));
}

unsafe extern "C" {
    fn getenv(name: *const c_char) -> *const c_char;
    safe fn getauxval(kind: c_ulong) -> c_ulong;
}

/// # Safety
/// `name` ends in a NUL. The result lives until the thread ends or is given other variables.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_secure_getenv(name: *const c_char) -> *const c_char {
    const AT_SECURE: c_ulong = 23;
    // SAFETY: the caller's promise.
    let wanted = unsafe { CStr::from_ptr(name) };
    let own = VARIABLES.try_with(|variables| {
        variables.borrow().as_ref()?.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.as_ptr())
    });
    match own {
        Ok(Some(value)) => value,
        // As the real function: a set-user-id program must not trust its environment.
        _ if getauxval(AT_SECURE) != 0 => std::ptr::null(),
        // SAFETY: the caller's promise.
        _ => unsafe { getenv(name) },
    }
}
