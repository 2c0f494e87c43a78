//! Reads an SQLite file that is not ours, and leaves no trace beside it.
//!
//! The profiler's databases are in WAL mode, where even a reader makes `-wal` and `-shm` files. So
//! a database is opened as immutable, which takes no lock and makes no file. That would overlook a
//! log with changes in it, so a database that has one is copied with it, and the copy is opened.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use skprof_formats::data::{FileError, IoContext};
use tempfile::TempDir;

use crate::input::content::{GZIP_ALLOWANCE, Reading, refusal};
use crate::input::decimal;
use crate::input::place::Place;

/// What SQLite adds to a database's name for its write-ahead log, and for its rollback journal.
const LOG_SUFFIXES: [&str; 2] = ["-wal", "-journal"];
const MAX_VALUE_BYTES: i32 = 1 << 20;
/// A stored row takes more bytes than this, so only pages that link to each other yield more rows.
const MIN_ROW_BYTES: u64 = 4;
/// Reading takes about one of SQLite's instructions for each byte. Far more means such links too.
const MAX_INSTRUCTIONS_PER_BYTE: u64 = 100;
const INSTRUCTIONS_PER_CHECK: i32 = 10_000;

/// What became of a database's write-ahead log.
#[derive(Clone, Copy, PartialEq)]
pub enum Log {
    /// There is none, or it is empty.
    Absent,
    /// Its changes are part of what is read.
    Applied,
    /// It holds no finished change, or it is damaged.
    Unusable,
}

/// An open database.
pub struct Database {
    connection: Connection,
    bytes: u64,
    pub log: Log,
    /// Where the copy is, if one was made. It goes after the connection.
    _folder: Option<TempDir>,
}

impl Database {
    pub fn open(place: &Place) -> Result<Self, FileError> {
        let path = &place.path;
        let original = fs::canonicalize(place.on_disk()).cannot("read", path)?;
        let logs = LOG_SUFFIXES.map(|suffix| Some((suffix, log_beside(&original, suffix)?)));
        let is_gzipped = place.content(GZIP_ALLOWANCE)?.is_gzipped();
        if !is_gzipped && logs.iter().all(Option::is_none) {
            let bytes = fs::metadata(&original).cannot("read", path)?.len();
            return Self::connect(&original, bytes, None).reading(path);
        }

        let temporary = std::env::temp_dir();
        let folder = tempfile::tempdir().cannot("write into", &temporary)?;
        let copy = |from: &Place, suffix: &str| {
            let name = folder.path().join(format!("copy{suffix}"));
            let mut file = File::create(name).cannot("write into", &temporary)?;
            from.unpack_into(&mut file, GZIP_ALLOWANCE)?;
            Ok::<_, FileError>(file.metadata().cannot("write into", &temporary)?.len())
        };
        let mut bytes = copy(place, "")?;
        for (suffix, log) in logs.iter().flatten() {
            bytes += copy(&Place::file(log.clone()), suffix)?;
        }
        let mut database =
            Self::connect(&folder.path().join("copy"), bytes, Some(folder)).reading(path)?;
        if let [Some(_), _] = logs {
            database.log = database.merge_log().reading(path)?;
        }
        Ok(database)
    }

    /// Only a copy, which has a `folder`, may be written to.
    fn connect(path: &Path, bytes: u64, folder: Option<TempDir>) -> io::Result<Self> {
        let file_bytes = fs::metadata(path)?.len();
        let threading = OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let opened = if folder.is_some() {
            Connection::open_with_flags(path, threading | OpenFlags::SQLITE_OPEN_READ_WRITE)
        } else {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
            Connection::open_with_flags(immutable_uri(path), threading | flags)
        };
        let mut connection = opened.map_err(failure)?;
        restrain(&mut connection, bytes).map_err(failure)?;
        // SQLite notices missing pages, but fills a cut one with zeros.
        let page_bytes: u32 =
            connection.pragma_query_value(None, "page_size", |row| row.get(0)).map_err(failure)?;
        if !file_bytes.is_multiple_of(page_bytes.into()) {
            return Err(damaged("it ends in the middle of a page"));
        }
        Ok(Self { connection, bytes, log: Log::Absent, _folder: folder })
    }

    fn merge_log(&self) -> io::Result<Log> {
        let pages_in_log = |row: &rusqlite::Row<'_>| row.get::<_, i64>(1);
        let pages = self.connection.pragma_query_value(None, "wal_checkpoint", pages_in_log);
        Ok(if pages.map_err(failure)? > 0 { Log::Applied } else { Log::Unusable })
    }

    /// The columns of a table; none if there is no such table. Views and virtual tables, whose
    /// reading could do anything, do not count.
    pub fn columns(&self, table: &str) -> io::Result<Vec<String>> {
        let query = "SELECT info.name FROM sqlite_schema AS entry, pragma_table_info(?1) AS info \
            WHERE entry.name = ?1 COLLATE NOCASE AND entry.type = 'table' AND entry.rootpage > 0";
        let names =
            || self.connection.prepare(query)?.query_map([table], |it| it.get(0))?.collect();
        let names: rusqlite::Result<_> = names();
        names.map_err(failure)
    }

    /// Visits some columns of every row of a table, if it is there. A missing column is null.
    pub fn scan<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        visit: impl FnMut([Cell<'_>; N]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.scan_where(table, columns, "TRUE", visit)
    }

    /// The same for the rows that meet a condition.
    pub fn scan_where<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        condition: &str,
        mut visit: impl FnMut([Cell<'_>; N]) -> io::Result<()>,
    ) -> io::Result<()> {
        let present = self.columns(table)?;
        if present.is_empty() {
            return Ok(());
        }
        let has = |column: &str| present.iter().any(|it| it.eq_ignore_ascii_case(column));
        let list = columns.map(|column| if has(column) { column } else { "NULL" }).join(", ");
        let query = format!("SELECT {list} FROM {table} NOT INDEXED WHERE {condition}");
        let mut statement = self.connection.prepare(&query).map_err(failure)?;
        let mut rows = statement.query([]).map_err(failure)?;
        for _ in 0..self.bytes / MIN_ROW_BYTES {
            let Some(row) = rows.next().map_err(failure)? else { return Ok(()) };
            visit(std::array::from_fn(|at| Cell(row.get_ref(at).unwrap_or(ValueRef::Null))))?;
        }
        Err(damaged("it has more rows than it has room for"))
    }
}

/// One value. SQLite lets any column hold any type.
#[derive(Clone, Copy)]
pub struct Cell<'a>(ValueRef<'a>);

impl<'a> Cell<'a> {
    /// A whole number that `T` can hold. Some tables keep theirs as text.
    pub fn integer<T: TryFrom<i64>>(self) -> Option<T> {
        match self.0 {
            ValueRef::Integer(number) => number.try_into().ok(),
            ValueRef::Text(text) => decimal::integer::<i64>(text)?.try_into().ok(),
            _ => None,
        }
    }

    pub fn real(self) -> Option<f64> {
        match self.0 {
            ValueRef::Integer(number) => Some(number as f64),
            ValueRef::Real(number) => Some(number),
            _ => None,
        }
    }

    pub fn text(self) -> Option<&'a [u8]> {
        self.0.as_bytes().ok()
    }
}

/// A log that is not empty. Either file may have been gzipped.
fn log_beside(database: &Path, suffix: &str) -> Option<PathBuf> {
    let is_gzipped = database.extension().is_some_and(|it| it == "gz");
    let plain = if is_gzipped { database.with_extension("") } else { database.to_owned() };
    let named = |ending: &str| {
        let mut name = plain.clone().into_os_string();
        name.extend([suffix, ending].map(std::ffi::OsStr::new));
        PathBuf::from(name)
    };
    let has_content = |path: &PathBuf| match Place::file(path.clone()).content(GZIP_ALLOWANCE) {
        Ok(mut content) => !matches!(io::Read::read(&mut content, &mut [0]), Ok(0)),
        // Copying it will say what is wrong.
        Err(_) => true,
    };
    ["", ".gz"].map(named).into_iter().filter(|path| path.is_file()).find(has_content)
}

fn immutable_uri(absolute: &Path) -> String {
    let escape = |&byte: &u8| if byte == b'/' { "/".into() } else { format!("%{byte:02X}") };
    let escaped: String = absolute.as_os_str().as_bytes().iter().map(escape).collect();
    format!("file://{escaped}?immutable=1")
}

/// Bounds what a file of so many bytes can make SQLite do.
fn restrain(connection: &mut Connection, bytes: u64) -> rusqlite::Result<()> {
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    let mut checks_left =
        bytes.saturating_mul(MAX_INSTRUCTIONS_PER_BYTE) / INSTRUCTIONS_PER_CHECK as u64;
    let is_spent = move || {
        checks_left = checks_left.saturating_sub(1);
        checks_left == 0
    };
    connection.progress_handler(INSTRUCTIONS_PER_CHECK, Some(is_spent))?;
    connection.pragma_update(None, "cell_size_check", true)
}

fn damaged(how: &str) -> io::Error {
    refusal(
        format!("the database is damaged or cut short ({how})"),
        "copy it again, or parse the profiler's folder again",
    )
}

fn failure(error: rusqlite::Error) -> io::Error {
    use ErrorCode::{CannotOpen, DiskFull, OutOfMemory, PermissionDenied, SystemIoFailure};
    match error.sqlite_error_code() {
        Some(CannotOpen | DiskFull | OutOfMemory | PermissionDenied | SystemIoFailure) => {
            io::Error::other(error)
        }
        _ => damaged(&error.to_string()),
    }
}
