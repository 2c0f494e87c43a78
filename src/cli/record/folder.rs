//! Where the command's processes record: the value of `SKPROF_DIR`, and the folders that fit it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use skprof_formats::data::{FileError, IoContext};
use skprof_formats::{layout, meta};
use walkdir::WalkDir;

use crate::cli::terminal::shell_word;

const PLACEHOLDERS: [&[u8]; 3] = [b"%pid", b"%host", b"%rank"];

/// An absolute value for `SKPROF_DIR` that has a placeholder.
pub struct Pattern(PathBuf);

/// One name in a pattern's path, as the literal text around its placeholders.
///
/// `run` is `["run"]`, `r%rank` is `["r", ""]`, and `%pid` is `["", ""]`.
struct Part(Vec<Vec<u8>>);

impl Part {
    fn parse(name: &OsStr) -> Self {
        let mut rest = name.as_bytes();
        let mut literals = Vec::new();
        let mut literal = Vec::new();
        while let Some(&byte) = rest.first() {
            if let Some(after) = PLACEHOLDERS.iter().find_map(|it| rest.strip_prefix(*it)) {
                literals.push(std::mem::take(&mut literal));
                rest = after;
            } else {
                literal.push(byte);
                rest = rest.strip_prefix(b"%%").unwrap_or(&rest[1..]);
            }
        }
        literals.push(literal);
        Self(literals)
    }

    /// The name, if it has no placeholder.
    fn fixed(&self) -> Option<&OsStr> {
        match &self.0[..] {
            [name] => Some(OsStr::from_bytes(name)),
            _ => None,
        }
    }

    fn fits_any_name(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    fn fits(&self, name: &OsStr) -> bool {
        match &self.0[..] {
            [first, .., last] => {
                name.as_bytes().starts_with(first) && name.as_bytes().ends_with(last)
            }
            _ => self.fixed() == Some(name),
        }
    }

    fn glob(&self) -> String {
        let quote = |literal: &Vec<u8>| match &literal[..] {
            b"" | b"/" => String::new(),
            text => shell_word(OsStr::from_bytes(text)),
        };
        self.0.iter().map(quote).collect::<Vec<_>>().join("*")
    }
}

fn has_placeholder(text: &OsStr) -> bool {
    Part::parse(text).fixed().is_none()
}

fn escape(path: &Path) -> PathBuf {
    let pieces: Vec<_> = path.as_os_str().as_bytes().split(|&byte| byte == b'%').collect();
    OsString::from_vec(pieces.join(&b"%%"[..])).into()
}

impl Pattern {
    /// From `-o`, which is a plain path unless it has a placeholder.
    pub fn from_flag(output: &Path) -> Result<Self, FileError> {
        if has_placeholder(output.as_os_str()) {
            Self::from_variable(output.as_os_str())
        } else {
            Self::from_variable(escape(output).as_os_str())
        }
    }

    /// From `SKPROF_DIR`, in which `%%` is always `%`.
    pub fn from_variable(text: &OsStr) -> Result<Self, FileError> {
        let mut path = PathBuf::from(text);
        if path.is_relative() {
            // Workers may start in another folder.
            let working = std::env::current_dir().cannot("find the folder above", &path)?;
            path = escape(&working).join(path);
        }
        if !has_placeholder(text) {
            path.push("%pid");
        }
        Ok(Self(path.components().collect()))
    }

    /// The value of `SKPROF_DIR`.
    pub fn text(&self) -> &OsStr {
        self.0.as_os_str()
    }

    fn parts(&self) -> Vec<Part> {
        self.0.iter().map(Part::parse).collect()
    }

    /// Every `sk_meta.json` that a process with this pattern can have written.
    pub fn metadata_files(&self) -> Vec<PathBuf> {
        let parts = self.parts();
        let root: PathBuf = parts.iter().map_while(Part::fixed).collect();
        let below: Vec<_> = parts.iter().skip_while(|part| part.fixed().is_some()).collect();
        // A process that finds its folder taken makes one inside it, and the file is in that.
        let depths = WalkDir::new(root).min_depth(1).max_depth(below.len() + 2);
        let fitting = depths.follow_links(true).into_iter().filter_entry(|entry| {
            !layout::is_snapshot(entry.file_name())
                && below.get(entry.depth() - 1).is_none_or(|part| part.fits(entry.file_name()))
        });
        fitting
            .flatten()
            .filter(|entry| entry.file_name() == meta::FILE_NAME && entry.file_type().is_file())
            .map(walkdir::DirEntry::into_path)
            .collect()
    }

    /// A word that a shell turns into the folder, or the folders, that hold the recordings.
    pub fn shell_glob(&self) -> String {
        let mut parts = self.parts();
        while parts.last().is_some_and(Part::fits_any_name) {
            parts.pop();
        }
        match parts.iter().map(Part::fixed).collect::<Option<PathBuf>>() {
            Some(folder) => shell_word(folder),
            None => parts.iter().map(Part::glob).collect::<Vec<_>>().join("/"),
        }
    }
}

/// The path itself if it exists, else the closest folder above it that does.
pub fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(path)
}

/// Checks that a process could record into the absolute path `folder`, and creates nothing.
pub fn check_writable(folder: &Path) -> Result<(), FileError> {
    let nearest = nearest_existing(folder);
    tempfile::tempfile_in(nearest).map(drop).map_err(|error| {
        FileError::new(
            nearest,
            format!("recordings cannot be written there: {}", error.kind()),
            "choose another folder with -o or SKPROF_DIR",
        )
    })
}
