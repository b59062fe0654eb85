//! Kerberos logins through the MIT library that is linked in. No `kinit` is run, and no ticket is written to disk.

mod environment;
mod gss;

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use environment::Variables;
use kafka_import_base::{Error, Result, files};

pub struct Kerberos {
    pub service_name: String,
    principal: Option<CString>,
    variables: Arc<Variables>,
    /// The tickets got with a keytab, which the library renews from it.
    own_cache: Option<CString>,
}

impl Kerberos {
    pub fn new(
        service_name: &str,
        principal: Option<&str>,
        keytab: Option<&str>,
        ticket_cache: Option<&str>,
        configuration: Option<&str>,
    ) -> Result<Self> {
        let mut variables = Variables::new();
        if let Some(location) = configuration {
            let path = files::locate(location);
            // The library would skip a missing file, and take a colon for the start of the next.
            files::read("SASL_KRB5CONF_LOCATION", &path)?;
            if path.as_os_str().as_bytes().contains(&b':') {
                return Err(Error::new("the path of SASL_KRB5CONF_LOCATION cannot hold a colon"));
            }
            variables.push((c"KRB5_CONFIG", c_string(path.as_os_str().as_bytes())?));
        }
        let mut own_cache = None;
        if let Some(location) = keytab {
            let path = files::locate(location.strip_prefix("file:").unwrap_or(location));
            if !files::read("the keytab", &path)?.starts_with(&[5]) {
                return Err(Error::new(format!("{} is not a keytab", files::shown(&path))));
            }
            let cache = c_string(format!("MEMORY:{}", uuid::Uuid::new_v4()).as_bytes())?;
            variables.extend([(c"KRB5_CLIENT_KTNAME", file_name(&path)?), (c"KRB5CCNAME", cache.clone())]);
            own_cache = Some(cache);
        } else if let Some(location) = ticket_cache {
            variables.push((c"KRB5CCNAME", file_name(&files::locate(location))?));
        }
        let principal = principal.map(|principal| c_string(principal.as_bytes())).transpose()?;
        Ok(Self { service_name: service_name.to_owned(), principal, variables: Arc::new(variables), own_cache })
    }

    /// Makes the library use this login on the calling thread, for as long as the thread lives.
    pub fn adopt_thread(&self) {
        environment::set_for_this_thread(self.variables.clone());
    }

    pub fn log_in(self: &Arc<Self>, timeout: Duration) -> Result<()> {
        let login = self.clone();
        let outcome = kafka_import_base::within(timeout, move || {
            login.adopt_thread();
            gss::acquire(login.principal.as_deref())
        });
        let unreachable =
            |fact: String| Error::outage(fact).hint("Check the realm's kdc in krb5.conf, and that the KDC is up.");
        match outcome {
            Some(Ok(())) => Ok(()),
            None => Err(unreachable(format!("the Kerberos KDC did not answer within {} ms", timeout.as_millis()))),
            Some(Err(failure)) if failure.is_outage => {
                Err(unreachable("the Kerberos KDC cannot be reached".into()).detail(failure.text))
            }
            Some(Err(failure)) => {
                Err(Error::new("the Kerberos login failed").detail(failure.text).hint(match self.own_cache {
                    Some(_) => {
                        "Check that the keytab has the principal's current key, and that krb5.conf names its realm."
                    }
                    None => "Name a keytab in the connection or the JAAS entry, or get a ticket with kinit first.",
                }))
            }
        }
    }
}

impl Drop for Kerberos {
    fn drop(&mut self) {
        if let Some(cache) = &self.own_cache {
            gss::destroy_cache(cache);
        }
    }
}

fn file_name(path: &Path) -> Result<CString> {
    c_string(&[b"FILE:", path.as_os_str().as_bytes()].concat())
}

fn c_string(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|_| Error::new("a Kerberos setting has a NUL character"))
}
