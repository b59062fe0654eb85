//! The files beside a database that say how its imports are doing, since the database itself may be locked.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use kafka_import_base::{Error, Result};
use tempfile::NamedTempFile;

use super::model::{Status, VERSION};

const DRAFT_SUFFIX: &str = ".new";
const IF_DAMAGED: &str = "Delete it. The next import makes it again; only pauses and counts are lost.";
const MAX_BYTES: u64 = 64 << 20;
/// Others hold these locks for an instant, unless they are frozen, which must not hold an import up for ever.
const LOCK_WAIT: Duration = Duration::from_secs(5);

/// Changes whenever the file does.
pub(crate) type Stamp = (u64, SystemTime);

#[derive(Clone)]
pub(crate) struct StatusFile {
    database: PathBuf,
    path: PathBuf,
}

impl StatusFile {
    pub(crate) fn beside(database: &Path) -> Self {
        // A link to the database must lead to the same status.
        let database = fs::canonicalize(database).unwrap_or_else(|_| database.to_owned());
        Self { path: with_suffix(&database, ".status.json"), database }
    }

    pub(crate) fn database(&self) -> &Path {
        &self.database
    }

    pub(crate) fn read(&self) -> Result<Option<Status>> {
        match File::open(&self.path) {
            Ok(file) => self.parse(&file).map(Some),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.cannot("read", &error)),
        }
    }

    /// Writers take turns, and a reader sees the old file or the new one, whole.
    pub(crate) fn update(&self, change: impl FnOnce(&mut Status)) -> Result<Status> {
        self.try_update(|status| {
            change(status);
            Ok(())
        })
    }

    pub(crate) fn try_update(&self, change: impl FnOnce(&mut Status) -> Result<()>) -> Result<Status> {
        let locked = self.lock().map_err(|error| self.cannot("write", &error))?;
        let mut status = self.parse(&locked)?;
        change(&mut status)?;
        // A fixed name, so that writers that are killed leave one draft at most.
        let _ = fs::remove_file(with_suffix(&self.path, DRAFT_SUFFIX));
        let replace = || Ok(self.draft(&status, 0)?.persist(&self.path)?);
        replace().map_err(|error| self.cannot("write", &error))?;
        Ok(status)
    }

    pub(crate) fn stamp(&self) -> Option<Stamp> {
        fs::metadata(&self.path).and_then(|metadata| Ok((metadata.ino(), metadata.modified()?))).ok()
    }

    /// Renames a file that cannot be understood, and gives its new name. One of a later release stays.
    pub(crate) fn set_aside_if_damaged(&self) -> Option<PathBuf> {
        self.read().err().filter(|error| error.hint.as_deref() == Some(IF_DAMAGED))?;
        let aside = with_suffix(&self.path, ".damaged");
        fs::rename(&self.path, &aside).ok().map(|()| aside)
    }

    /// The claim lasts until the file is closed, however the process ends.
    pub(crate) fn claim_for_scheduler(&self) -> Result<File> {
        let path = self.scheduler_lock();
        let claim = File::options().append(true).create(true).open(&path).and_then(|file| {
            lock_within(&file, Duration::from_secs(1))?;
            Ok(file)
        });
        claim.map_err(|error| match error.kind() {
            ErrorKind::TimedOut => {
                Error::outage(format!("another scheduler is running for {}", self.database.display()))
                    .hint("Stop that `schedule` or `serve` first, or put all the database's jobs into one file.")
            }
            _ => Error::new(format!("cannot write {}: {error}", path.display())),
        })
    }

    pub(crate) fn has_scheduler(&self) -> bool {
        File::open(self.scheduler_lock())
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn scheduler_lock(&self) -> PathBuf {
        with_suffix(&self.database, ".schedule.lock")
    }

    fn lock(&self) -> io::Result<File> {
        loop {
            let file = match File::options().read(true).write(true).open(&self.path) {
                Err(error) if error.kind() == ErrorKind::NotFound && !self.path.is_symlink() => {
                    match self.draft(&Status::default(), 6)?.persist_noclobber(&self.path) {
                        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => return Err(failure.error),
                        _ => continue,
                    }
                }
                opened => opened?,
            };
            lock_within(&file, LOCK_WAIT)?;
            // The writer before this one has replaced the file that it had locked.
            if fs::metadata(&self.path)?.ino() == file.metadata()?.ino() {
                return Ok(file);
            }
        }
    }

    fn draft(&self, status: &Status, random_letters: usize) -> io::Result<NamedTempFile> {
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
        let name = with_suffix(self.path.file_name().unwrap_or_default().as_ref(), DRAFT_SUFFIX);
        let mut draft = tempfile::Builder::new().prefix(&name).rand_bytes(random_letters).tempfile_in(folder)?;
        // Errors can quote records, so it is for those who may read the database. That includes its owner, even
        // after `sudo kafka-import pause`.
        if let Ok(database) = fs::metadata(&self.database) {
            let _ = std::os::unix::fs::fchown(&draft, Some(database.uid()), None);
            let _ = std::os::unix::fs::fchown(&draft, None, Some(database.gid()));
            let _ = draft.as_file().set_permissions(Permissions::from_mode(database.mode() & 0o666 | 0o600));
        }
        draft.write_all(&serde_json::to_vec(status)?)?;
        draft.as_file().sync_data()?;
        Ok(draft)
    }

    fn parse(&self, file: &File) -> Result<Status> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            version: u64,
        }
        let path = self.path.display();
        let damaged =
            |detail: String| Error::new(format!("the status file {path} is damaged")).detail(detail).hint(IF_DAMAGED);
        let mut bytes = Vec::new();
        file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| self.cannot("read", &error))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(damaged(format!("It is larger than the limit of {} MiB.", MAX_BYTES >> 20)));
        }
        let Versioned { version } = serde_json::from_slice(&bytes).map_err(|error| damaged(error.to_string()))?;
        if version > VERSION {
            let fact = format!("the status file {path} has version {version}, and this release knows only {VERSION}");
            return Err(Error::new(fact).hint("Upgrade kafka-import."));
        }
        serde_json::from_slice(&bytes).map_err(|error| damaged(error.to_string()))
    }

    fn cannot(&self, verb: &str, error: &io::Error) -> Error {
        Error::new(format!("cannot {verb} the status file {}: {error}", self.path.display()))
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

fn lock_within(file: &File, limit: Duration) -> io::Result<()> {
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if started.elapsed() < limit => thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::WouldBlock) => return Err(io::Error::new(ErrorKind::TimedOut, "it stays locked")),
            outcome => return Ok(outcome?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::StatusFile;
    use crate::status::model::Job;

    #[test]
    fn writers_at_the_same_time_lose_no_change() {
        let folder = tempfile::tempdir().unwrap();
        let file = StatusFile::beside(&folder.path().join("shop.duckdb"));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..10 {
                        file.update(|status| status.jobs.push(Job::default())).unwrap();
                        file.read().unwrap().unwrap();
                    }
                });
            }
        });
        assert_eq!(file.read().unwrap().unwrap().jobs.len(), 40);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
