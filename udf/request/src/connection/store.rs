//! Where connections are kept: environment variables, and one file that only its owner can read.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use kafka_import_base::{Error, Result, excerpt, files, text};
use serde::{Deserialize, Serialize};

pub(crate) const FILE_VARIABLE: &str = "KAFKA_IMPORT_CONNECTIONS";
/// An environment variable whose name begins so defines a connection.
pub const VARIABLE_PREFIX: &str = "KAFKA_IMPORT_CONNECTION_";
const FORMAT_VERSION: u64 = 1;
const MAX_DEFINITION_BYTES: usize = 1 << 20;

/// Kept as it was typed: only an import says how its text is to be cut.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    pub to: String,
    pub user: String,
    pub identified_by: String,
}

impl fmt::Debug for Definition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Definition").finish_non_exhaustive()
    }
}

/// By upper-case name.
pub(crate) type Connections = BTreeMap<String, Definition>;

/// What `CREATE`, `ALTER` or `DROP CONNECTION` asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConnectionChange {
    Create { definition: Definition, or_replace: bool },
    Alter(Definition),
    Drop { if_exists: bool },
}

#[derive(Serialize, Deserialize)]
struct Contents<T> {
    format_version: u64,
    #[serde(default)]
    connections: T,
}

/// The user's own file. `None` where there is no home folder, as in some containers.
pub(crate) fn default_connections_file() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let config_folder = || variable("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")));
    variable(FILE_VARIABLE).or_else(|| Some(config_folder()?.join("kafka-import/connections.json")))
}

/// The connections that environment variables define.
pub fn connections_in_environment() -> Connections {
    let definitions = env::vars_os().filter_map(|(name, value)| {
        let name = name.to_str()?.strip_prefix(VARIABLE_PREFIX)?.to_uppercase();
        Some((name, Definition { identified_by: value.to_string_lossy().into_owned(), ..Definition::default() }))
    });
    definitions.filter(|(_, definition)| !definition.identified_by.is_empty()).collect()
}

/// Those in `file`, by default the user's own.
pub fn connections_in_file(file: Option<&Path>) -> Result<Connections> {
    file.map(Path::to_owned)
        .or_else(default_connections_file)
        .map_or_else(|| Ok(Connections::new()), |path| load(&path))
}

/// The connection and its own name. The environment wins over the file.
pub(crate) fn find(name: &str, file: Option<&Path>) -> Result<(String, Definition)> {
    let name = name.to_uppercase();
    let mut connections = connections_in_environment();
    if !connections.contains_key(&name) {
        connections.extend(connections_in_file(file)?);
    }
    connections.remove_entry(&name).ok_or_else(|| missing(&name, &connections))
}

fn missing(name: &str, known: &Connections) -> Error {
    // Someone may have put the connection's text where its name belongs.
    let is_name = name.chars().all(|c| c.is_alphanumeric() || "_-. ".contains(c));
    let name = if is_name { excerpt(name) } else { "of that name".to_owned() };
    let nearest = kafka_import_base::nearest(&name, known.keys().map(String::as_str));
    let nearest = nearest.map(|nearest| format!(" The nearest is {nearest}.")).unwrap_or_default();
    Error::new(format!("there is no connection {name}"))
        .hint(format!("Define it with CREATE CONNECTION, or in the variable {VARIABLE_PREFIX}<NAME>.{nearest}"))
}

/// In `file`, by default the user's own.
pub fn change_connection(name: &str, change: &ConnectionChange, file: Option<&Path>) -> Result<()> {
    let path = file.map(Path::to_owned).or_else(default_connections_file).ok_or_else(|| {
        Error::new("there is no home folder to keep connections in")
            .hint(format!("Set {FILE_VARIABLE} to a file's path."))
    })?;
    // A link is followed, so that renaming replaces the file and not the link.
    let path = fs::canonicalize(&path).unwrap_or(path);
    let cannot_write = |error: io::Error| Error::new(format!("cannot write {}: {error}", path.display()));
    let _lock = lock(&path).map_err(cannot_write)?;
    let mut connections = load(&path)?;
    edit(&mut connections, name.to_uppercase(), change)?;
    save_connections(&path, &connections).map_err(cannot_write)
}

fn edit(connections: &mut Connections, name: String, change: &ConnectionChange) -> Result<()> {
    match (change, connections.contains_key(&name)) {
        (ConnectionChange::Create { or_replace: false, .. }, true) => {
            Err(Error::new(format!("connection {name} already exists")).hint("Write CREATE OR REPLACE CONNECTION."))
        }
        (ConnectionChange::Alter(_) | ConnectionChange::Drop { if_exists: false }, false) => {
            Err(missing(&name, connections))
        }
        (ConnectionChange::Create { definition, .. } | ConnectionChange::Alter(definition), _) => {
            if definition.to.len() + definition.user.len() + definition.identified_by.len() > MAX_DEFINITION_BYTES {
                return Err(Error::new(format!("connection {name} is longer than 1 MiB")));
            }
            connections.insert(name, definition.clone());
            Ok(())
        }
        (ConnectionChange::Drop { .. }, _) => {
            connections.remove(&name);
            Ok(())
        }
    }
}

fn load(path: &Path) -> Result<Connections> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Connections::new()),
        metadata => metadata,
    };
    let text = text::decode(&files::read("the connections file", path)?)?;
    if text.trim().is_empty() {
        return Ok(Connections::new());
    }
    // Whoever can write it can point a connection's secrets at a server of their own.
    if metadata.is_ok_and(|metadata| metadata.permissions().mode() & 0o002 != 0) {
        return Err(Error::new(format!("the connections file {} can be written by anyone", path.display()))
            .hint("Give it mode 600."));
    }
    // The parser's own message can quote a value.
    let damaged = |error: serde_json::Error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        Error::new(format!("the connections file {} is damaged at {place}", path.display()))
            .hint("Repair it, or remove it and create the connections again.")
    };
    let version = serde_json::from_str::<Contents<serde::de::IgnoredAny>>(&text).map_err(damaged)?.format_version;
    if version != FORMAT_VERSION {
        return Err(Error::new(format!("the connections file {} has format version {version}", path.display()))
            .hint(format!("This kafka-import reads version {FORMAT_VERSION}. Use the release that wrote the file.")));
    }
    let connections = serde_json::from_str::<Contents<Connections>>(&text).map_err(damaged)?.connections;
    Ok(connections.into_iter().map(|(name, definition)| (name.to_uppercase(), definition)).collect())
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// Two scripts that each add a connection must not lose one. The file itself is replaced, so it cannot be the lock.
fn lock(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder(path))?;
    let mut lock_path = path.as_os_str().to_owned();
    lock_path.push(".lock");
    let file = OpenOptions::new().create(true).append(true).mode(0o600).open(lock_path)?;
    file.lock()?;
    Ok(file)
}

/// Replaces the file in one step, with mode 0600.
pub fn save_connections(path: &Path, connections: &Connections) -> io::Result<()> {
    let text = serde_json::to_string_pretty(&Contents { format_version: FORMAT_VERSION, connections })?;
    if text.len() >= files::MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it would be larger than {} MiB", files::MAX_FILE_BYTES >> 20)));
    }
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o600)).tempfile_in(folder(path))?;
    writeln!(file, "{text}")?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder(path))?.sync_all()
}
