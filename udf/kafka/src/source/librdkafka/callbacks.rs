//! What librdkafka calls on its own threads. Each gets the client's [`Health`] as its opaque pointer.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::UNIX_EPOCH;

use openssl::x509::X509VerifyResult;
use rdkafka::bindings as rd;
use rdkafka::types::RDKafkaRespErr as Code;

use super::ffi;
use super::health::Health;
use crate::security::Login;
use crate::source::probe::Address;

const NAME: &CStr = c"kafka-import";
const DONE: Code = Code::RD_KAFKA_RESP_ERR_NO_ERROR;

/// # Safety
/// `config` is alive, and `health` outlives the client that is made from it.
pub(super) unsafe fn install(config: *mut rd::rd_kafka_conf_t, health: &Arc<Health>) {
    let opaque = Arc::as_ptr(health).cast_mut().cast();
    let security = &health.settings.security;
    let has_no_root = |certificate: &openssl::x509::X509| certificate.issued(certificate) != X509VerifyResult::OK;
    // SAFETY: the caller's promise.
    unsafe {
        rd::rd_kafka_conf_set_opaque(config, opaque);
        rd::rd_kafka_conf_set_log_cb(config, Some(log));
        rd::rd_kafka_conf_interceptor_add_on_new(config, NAME.as_ptr(), Some(add_interceptors), opaque);
        if security.tls.as_ref().is_some_and(|tls| tls.trusted.iter().any(has_no_root)) {
            rd::rd_kafka_conf_set_ssl_cert_verify_cb(config, Some(verify_certificate));
        }
        if let Some(Login::Token { .. }) = security.login {
            rd::rd_kafka_conf_set_oauthbearer_token_refresh_cb(config, Some(refresh_token));
            rd::rd_kafka_conf_enable_sasl_queue(config, 1);
        }
    }
}

/// Has tokens renewed on a thread of the client's: the import's own may be busy or blocked for longer than one lasts.
///
/// # Safety
/// `client` is alive, and was made with [`install`].
pub(super) unsafe fn start(client: *mut rd::rd_kafka_t, health: &Health) {
    if let Some(Login::Token { .. }) = health.settings.security.login {
        // SAFETY: the caller's promise; an error is ours to free.
        unsafe { rd::rd_kafka_error_destroy(rd::rd_kafka_sasl_background_callbacks_enable(client)) };
    }
}

/// A panic must not unwind into C.
///
/// # Safety
/// `opaque` is the pointer that [`install`] gave out.
unsafe fn with_health<T: Default>(opaque: *mut c_void, call: impl FnOnce(&Health) -> T) -> T {
    // SAFETY: the caller's promise.
    let health = unsafe { &*opaque.cast::<Health>() };
    catch_unwind(AssertUnwindSafe(|| call(health))).unwrap_or_default()
}

/// Keeps the log off the host's stderr unless `debug` was asked for.
unsafe extern "C" fn log(client: *const rd::rd_kafka_t, level: c_int, facility: *const c_char, line: *const c_char) {
    const DEBUG: c_int = 7;
    if client.is_null() {
        return;
    }
    // SAFETY: both strings end in a NUL, and the client's opaque is ours.
    unsafe {
        let (facility, line) = (ffi::string(facility), ffi::string(line));
        with_health(rd::rd_kafka_opaque(client), |health| {
            let line =
                line.strip_prefix("[thrd:").and_then(|rest| rest.split_once("]: ")).map_or(&*line, |(_, rest)| rest);
            let line = health.settings.security.redactor.clean(line);
            if health.settings.client_settings.iter().any(|(name, _)| *name == "debug") {
                // SCRAM's proofs would let a reader guess the password offline.
                let shown = if facility.starts_with("SCRAM") { "(not shown)" } else { &line };
                let _ = writeln!(std::io::stderr(), "librdkafka {facility}: {shown}");
            }
            match &*facility {
                "FAIL" if level < DEBUG => health.note_failure(line),
                "AUTOCREATE" => health.creates_topics.store(true, Ordering::Relaxed),
                _ => {}
            }
        });
    }
}

/// Keeps the first record that a broker has not taken.
pub(super) unsafe extern "C" fn note_delivery(
    _: *mut rd::rd_kafka_t,
    record: *const rd::rd_kafka_message_t,
    opaque: *mut c_void,
) {
    // SAFETY: the record is alive during the call, and the opaque is ours.
    unsafe {
        let (code, row) = ((*record).err, (*record)._private.addr() as u64);
        // Those that were given up come after the one that is to blame, or instead of the transaction's own error.
        if !matches!(code, DONE | Code::RD_KAFKA_RESP_ERR__PURGE_QUEUE | Code::RD_KAFKA_RESP_ERR__PURGE_INFLIGHT) {
            with_health(opaque, |health| health.undelivered.set((code, row)).is_ok());
        }
    }
}

unsafe extern "C" fn add_interceptors(
    client: *mut rd::rd_kafka_t,
    _: *const rd::rd_kafka_conf_t,
    opaque: *mut c_void,
    _: *mut c_char,
    _: usize,
) -> Code {
    // SAFETY: the client is being made, which is when interceptors may be added.
    unsafe {
        rd::rd_kafka_interceptor_add_on_thread_start(client, NAME.as_ptr(), Some(start_thread), opaque);
        rd::rd_kafka_interceptor_add_on_broker_state_change(client, NAME.as_ptr(), Some(change_state), opaque)
    }
}

unsafe extern "C" fn start_thread(
    _: *mut rd::rd_kafka_t,
    _: rd::rd_kafka_thread_type_t,
    _: *const c_char,
    opaque: *mut c_void,
) -> Code {
    let adopt = |health: &Health| {
        if let Some(Login::Kerberos(kerberos)) = &health.settings.security.login {
            kerberos.adopt_thread();
        }
    };
    // SAFETY: the opaque is ours.
    unsafe { with_health(opaque, adopt) };
    DONE
}

unsafe extern "C" fn change_state(
    _: *mut rd::rd_kafka_t,
    broker: i32,
    _: *const c_char,
    host: *const c_char,
    port: c_int,
    state: *const c_char,
    opaque: *mut c_void,
) -> Code {
    // SAFETY: both strings end in a NUL, and the opaque is ours.
    unsafe {
        let address = Address::new(&ffi::string(host), port as u16);
        let state = ffi::string(state);
        with_health(opaque, |health| health.note_state(broker, address, &state));
    }
    DONE
}

unsafe extern "C" fn verify_certificate(
    _: *mut rd::rd_kafka_t,
    _: *const c_char,
    _: i32,
    error: *mut c_int,
    _: c_int,
    der: *const c_char,
    length: usize,
    _: *mut c_char,
    _: usize,
    opaque: *mut c_void,
) -> c_int {
    // SAFETY: `error` and `length` bytes at `der` are alive during the call, and the opaque is ours.
    unsafe {
        let der = ffi::slice(der.cast::<u8>(), length);
        if with_health(opaque, |health| {
            health.settings.security.tls.as_ref().is_some_and(|tls| tls.excuses(*error, der))
        }) {
            *error = 0;
        }
        c_int::from(*error == 0)
    }
}

unsafe extern "C" fn refresh_token(client: *mut rd::rd_kafka_t, _: *const c_char, opaque: *mut c_void) {
    let refresh = |health: &Health| {
        let Some(Login::Token { tokens, extensions }) = &health.settings.security.login else { return false };
        let Ok(token) = tokens.current().map_err(|error| health.note_login_failure(error)) else { return false };
        let expires = token.expires.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let extensions: Vec<_> =
            extensions.iter().flat_map(|(name, value)| [name, value]).map(|text| ffi::c_string(text)).collect();
        let mut pointers: Vec<_> = extensions.iter().map(|text| text.as_ptr()).collect();
        let (value, mut why) = (ffi::c_string(&token.value), [0; 256]);
        // SAFETY: a live client, which copies the strings.
        let code = unsafe {
            rd::rd_kafka_oauthbearer_set_token(
                client,
                value.as_ptr(),
                expires,
                NAME.as_ptr(),
                pointers.as_mut_ptr(),
                pointers.len(),
                why.as_mut_ptr(),
                why.len(),
            )
        };
        code == DONE
    };
    // SAFETY: a live client, and the opaque is ours.
    unsafe {
        if !with_health(opaque, refresh) {
            // Only this makes the client ask again.
            rd::rd_kafka_oauthbearer_set_token_failure(client, c"no token was issued".as_ptr());
        }
    }
}
