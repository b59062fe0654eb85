//! Why one record could not become a row.

use crate::Error;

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

pub type Decoded<T = ()> = Result<T, Fault>;

impl Fault {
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

    #[cold]
    pub fn in_field(self, name: &str) -> Self {
        self.under(&format!(".{}", excerpt(name)))
    }

    #[cold]
    pub fn in_item(self, index: usize) -> Self {
        self.under(&format!("[{index}]"))
    }

    #[cold]
    pub fn under(mut self, prefix: &str) -> Self {
        self.0.field.insert_str(0, prefix);
        self
    }

    pub fn is_bad_record(&self) -> bool {
        self.0.is_bad_record
    }

    pub fn field(&self) -> String {
        const LONGEST: usize = 200;
        shortened(&self.0.field, LONGEST)
    }

    pub fn error(&self) -> &Error {
        &self.0.error
    }
}

/// As much of a record's text as an error should repeat.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    shortened(text, LONGEST).replace(char::is_control, "\u{fffd}")
}

fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
