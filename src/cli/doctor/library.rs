//! Finds a shared library and reads its file. Loading CANN's compiler would run its initialisers.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{env, fs};

use object::{Object, ObjectSymbol};

use skprof_formats::data::{FileError, IoContext};

/// Where the loader looks after its cache.
const SYSTEM_FOLDERS: [&str; 4] = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"];

/// A shared library that is not loaded.
pub struct LibraryFile {
    pub path: PathBuf,
    content: Vec<u8>,
    imports: HashSet<String>,
    exports: HashSet<String>,
}

impl LibraryFile {
    /// Looks where the loader would, and then in `$ASCEND_HOME_PATH/lib64`.
    pub fn find(name: &str) -> Option<Result<Self, FileError>> {
        let search = env::var_os("LD_LIBRARY_PATH").filter(|search| !search.is_empty());
        let home = env::var_os("ASCEND_HOME_PATH").filter(|home| !home.is_empty());
        let mut folders: Vec<_> = search.iter().flat_map(env::split_paths).collect();
        folders.extend(cached_folder(name));
        folders.extend(SYSTEM_FOLDERS.map(PathBuf::from));
        folders.extend(home.map(|home| PathBuf::from(home).join("lib64")));
        folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()).map(Self::read)
    }

    fn read(path: PathBuf) -> Result<Self, FileError> {
        let content = fs::read(&path).cannot("read", &path)?;
        let file = object::File::parse(&content[..]).map_err(|error| {
            FileError::new(&path, format!("it is no shared library: {error}"), "reinstall CANN")
        })?;
        let mut imports = HashSet::new();
        let mut exports = HashSet::new();
        for symbol in file.dynamic_symbols() {
            let names = if symbol.is_undefined() { &mut imports } else { &mut exports };
            names.extend(symbol.name().ok().map(String::from));
        }
        Ok(Self { path, content, imports, exports })
    }

    /// Whether the loader binds its calls of `function`, so that a preload gets them.
    pub fn imports(&self, function: &str) -> bool {
        self.imports.contains(function)
    }

    /// Whether it defines `function` for others.
    pub fn exports(&self, function: &str) -> bool {
        self.exports.contains(function)
    }

    /// Whether `text` is anywhere in the file.
    pub fn holds(&self, text: &str) -> bool {
        memchr::memmem::find(&self.content, text.as_bytes()).is_some()
    }
}

/// The folder that `ldconfig` found `name` in. Every format of its cache has paths as C strings.
fn cached_folder(name: &str) -> Option<PathBuf> {
    let cache = fs::read("/etc/ld.so.cache").ok()?;
    let ending = format!("/{name}");
    let folder =
        cache.split(|&byte| byte == 0).find_map(|text| text.strip_suffix(ending.as_bytes()))?;
    Some(OsStr::from_bytes(folder).into())
}
