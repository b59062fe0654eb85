//! Why one record could not become a row.

use kafka_import_base::text::shortened;
use kafka_import_base::{Error, excerpt};

/// Boxed, so that the result of decoding a value fits in a register.
#[derive(Debug, Clone)]
pub struct Fault(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    /// Where in the record, such as `value.items[2].price`; it grows at the front as the fault travels up.
    field: String,
    error: Error,
    is_bad_record: bool,
}

/// The result of decoding one record.
pub type Decoded<T = ()> = Result<T, Fault>;

impl Fault {
    /// A bad record.
    #[cold]
    pub fn new(cause: impl Into<String>) -> Self {
        Self(Box::new(Details { field: String::new(), error: Error::new(cause), is_bad_record: true }))
    }

    /// A failure that is not the record's fault, such as an outage. It never rejects the record.
    #[cold]
    pub fn fatal(error: Error) -> Self {
        Self(Box::new(Details { field: String::new(), error, is_bad_record: false }))
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.error.hint = Some(hint.into());
        self
    }

    /// Adds a field's name to the front of its path.
    #[cold]
    pub fn in_field(self, name: &str) -> Self {
        self.under(&format!(".{}", excerpt(name)))
    }

    /// Adds a list's index to the front of its path.
    #[cold]
    pub fn in_item(self, index: usize) -> Self {
        self.under(&format!("[{index}]"))
    }

    #[cold]
    pub fn under(mut self, prefix: &str) -> Self {
        self.0.field.insert_str(0, prefix);
        self
    }

    /// Whether the record is to blame, so that it may be set aside.
    pub fn is_bad_record(&self) -> bool {
        self.0.is_bad_record
    }

    /// The path of the field where it arose.
    pub fn field(&self) -> String {
        const LONGEST: usize = 200;
        shortened(&self.0.field, LONGEST)
    }

    pub fn error(&self) -> &Error {
        &self.0.error
    }
}
