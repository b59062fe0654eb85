//! The few calls into MIT Kerberos that librdkafka does not make itself.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

#[repr(C)]
struct Buffer {
    length: usize,
    value: *const u8,
}

#[repr(C)]
struct OidSet {
    count: usize,
    elements: Handle,
}

unsafe extern "C" {
    static gss_mech_krb5: Handle;
    static GSS_KRB5_NT_PRINCIPAL_NAME: Handle;
    fn gss_import_name(minor: *mut u32, text: *const Buffer, kind: Handle, name: *mut Handle) -> u32;
    fn gss_release_name(minor: *mut u32, name: *mut Handle) -> u32;
    fn gss_acquire_cred(
        minor: *mut u32,
        name: Handle,
        seconds: u32,
        mechanisms: *const OidSet,
        usage: c_int,
        credential: *mut Handle,
        actual_mechanisms: *mut Handle,
        seconds_left: *mut u32,
    ) -> u32;
    fn gss_release_cred(minor: *mut u32, credential: *mut Handle) -> u32;
    fn gss_display_status(
        minor: *mut u32,
        status: u32,
        kind: c_int,
        mechanism: Handle,
        more: *mut u32,
        text: *mut Buffer,
    ) -> u32;
    fn gss_release_buffer(minor: *mut u32, buffer: *mut Buffer) -> u32;
    fn krb5_init_context(context: *mut Handle) -> i32;
    fn krb5_free_context(context: Handle);
    fn krb5_cc_resolve(context: Handle, name: *const c_char, cache: *mut Handle) -> i32;
    fn krb5_cc_destroy(context: Handle, cache: Handle) -> i32;
}

pub(super) struct Failure {
    pub text: String,
    pub is_outage: bool,
}

/// Makes sure that this thread's ticket cache has a ticket, asking the KDC with the keytab if there is one.
pub(super) fn acquire(principal: Option<&CStr>) -> Result<(), Failure> {
    const INITIATE: c_int = 1;
    const INDEFINITE: u32 = u32::MAX;
    const KDC_UNREACHABLE: i32 = -1_765_328_228;
    let (mut minor, mut ignored, mut major, mut seconds_left) = (0, 0, 0, 0);
    let (mut name, mut credential) = (null_mut(), null_mut());
    // SAFETY: every pointer is to a local that outlives its call, and both handles are released once, null or not.
    unsafe {
        if let Some(principal) = principal.map(CStr::to_bytes) {
            let text = Buffer { length: principal.len(), value: principal.as_ptr() };
            major = gss_import_name(&mut minor, &text, GSS_KRB5_NT_PRINCIPAL_NAME, &mut name);
        }
        if major == 0 {
            let kerberos = OidSet { count: 1, elements: gss_mech_krb5 };
            // Asking for the time left makes the library get the ticket now rather than at first use.
            major = gss_acquire_cred(
                &mut minor,
                name,
                INDEFINITE,
                &kerberos,
                INITIATE,
                &mut credential,
                null_mut(),
                &mut seconds_left,
            );
        }
        let outcome = match major {
            0 if seconds_left > 0 => Ok(()),
            0 => Err(Failure { text: "the ticket has expired".to_owned(), is_outage: false }),
            _ => Err(Failure { text: describe(major, minor), is_outage: minor.cast_signed() == KDC_UNREACHABLE }),
        };
        gss_release_cred(&mut ignored, &mut credential);
        gss_release_name(&mut ignored, &mut name);
        outcome
    }
}

fn describe(major: u32, minor: u32) -> String {
    const GENERAL: c_int = 1;
    const MECHANISM: c_int = 2;
    let (status, kind) = if minor == 0 { (major, GENERAL) } else { (minor, MECHANISM) };
    let (mut ignored, mut more, mut text) = (0, 0, Buffer { length: 0, value: null() });
    // SAFETY: the buffer is read only after success, and then released.
    unsafe {
        if gss_display_status(&mut ignored, status, kind, null_mut(), &mut more, &mut text) != 0 || text.value.is_null()
        {
            return format!("GSSAPI status {major}/{minor}");
        }
        let message = String::from_utf8_lossy(std::slice::from_raw_parts(text.value, text.length)).into_owned();
        gss_release_buffer(&mut ignored, &mut text);
        message
    }
}

pub(super) fn destroy_cache(name: &CStr) {
    let (mut context, mut cache) = (null_mut(), null_mut());
    // SAFETY: each handle is used only after it was made, and destroying the cache also closes it.
    unsafe {
        if krb5_init_context(&mut context) == 0 {
            if krb5_cc_resolve(context, name.as_ptr(), &mut cache) == 0 {
                krb5_cc_destroy(context, cache);
            }
            krb5_free_context(context);
        }
    }
}
