//! Owners for librdkafka's objects, and its strings and errors as Rust's.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::NonNull;
use std::time::Instant;

use kafka_import_base::{Error, Result};
use rdkafka::bindings as rd;
use rdkafka::types::RDKafkaRespErr as Code;

/// An object of librdkafka's, with the function that frees it.
pub(super) struct Owned<T> {
    pointer: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T),
}

// SAFETY: librdkafka's objects are tied to no thread, and an `Owned` is not shared between threads.
unsafe impl<T> Send for Owned<T> {}

impl<T> Owned<T> {
    /// # Safety
    /// `pointer` is null, or an object that nothing else owns and that `destroy` frees.
    pub(super) unsafe fn new(pointer: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Option<Self> {
        NonNull::new(pointer).map(|pointer| Self { pointer, destroy })
    }

    pub(super) fn get(&self) -> *mut T {
        self.pointer.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `new` took sole ownership.
        unsafe { (self.destroy)(self.get()) }
    }
}

pub(super) struct PartitionList(Owned<rd::rd_kafka_topic_partition_list_t>);

impl PartitionList {
    /// Each entry is a topic, a partition, an offset and perhaps a leader epoch.
    pub(super) fn new<'a>(entries: impl IntoIterator<Item = (&'a str, i32, i64, Option<i32>)>) -> Self {
        // SAFETY: the list is new and owns its entries; each is used before the next can move it.
        unsafe {
            let list = Owned::new(rd::rd_kafka_topic_partition_list_new(0), rd::rd_kafka_topic_partition_list_destroy);
            let list = list.expect("librdkafka aborts rather than return no list");
            for (topic, partition, offset, leader_epoch) in entries {
                let entry = rd::rd_kafka_topic_partition_list_add(list.get(), c_string(topic).as_ptr(), partition);
                (*entry).offset = offset;
                rd::rd_kafka_topic_partition_set_leader_epoch(entry, leader_epoch.unwrap_or(-1));
            }
            Self(list)
        }
    }

    pub(super) fn get(&self) -> *mut rd::rd_kafka_topic_partition_list_t {
        self.0.get()
    }

    pub(super) fn entries(&self) -> &[rd::rd_kafka_topic_partition_t] {
        // SAFETY: the list owns `cnt` entries at `elems`.
        unsafe { slice((*self.get()).elems, (*self.get()).cnt as usize) }
    }
}

/// # Safety
/// `start` is null, or points at `length` items that outlive the result.
pub(super) unsafe fn slice<'a, T>(start: *const T, length: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, length) } }
}

/// # Safety
/// `text` is null or ends in a NUL.
pub(super) unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text).expect("properties and topic names hold no NUL")
}

pub(super) fn describe(code: Code) -> String {
    // SAFETY: every code has a static description.
    unsafe { string(rd::rd_kafka_err2str(code)) }
}

pub(super) fn millis_until(deadline: Instant) -> c_int {
    const AN_HOUR: u128 = 3_600_000;
    deadline.saturating_duration_since(Instant::now()).as_millis().clamp(1, AN_HOUR) as c_int
}

/// The error of the call that this thread made last.
pub(super) fn last_error<T>(doing: &str) -> Result<T> {
    // SAFETY: it only reads a thread-local.
    let code = unsafe { rd::rd_kafka_last_error() };
    Err(Error::new(format!("the Kafka client could not {doing}")).detail(describe(code)))
}
