//! Lists the files of a folder, and says why each of the others is left out.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;

use unicode_normalization::UnicodeNormalization;

use super::checkout::Checkout;
use super::ignore_file::parse_rules;
use super::place::Folder;
use super::rules::{Exclusion, Rules};
use super::system::{Node, NodeKind};
use super::{credentials, ignore_file};
use crate::disk::TEMPORARY;
use crate::model::{At, Error, FilePath, Result, Skipped, check_size};

/// A regular file within the limits.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub(crate) name: String,
    pub(crate) node: Node,
}

/// All that a folder holds.
#[derive(Debug, Default)]
pub(crate) struct FolderListing {
    pub(crate) files: BTreeMap<FilePath, Found>,
    /// The name of each directory, by its path.
    pub(crate) directories: HashMap<String, String>,
    pub(crate) skipped: Vec<Skipped>,
    /// Stash's own temporary files in the root.
    pub(crate) temporary: Vec<String>,
    /// `None` if no rule applies.
    pub(crate) rules: Option<Rules>,
    skipped_paths: HashSet<String>,
    /// The paths of directories with rules that could not be read.
    unruled: HashSet<String>,
    is_privacy_unusual: bool,
}

/// Says whether an ignore file, which has these bytes or is absent, was made so on this machine.
pub(crate) type IsSavedHere<'a> = &'a dyn Fn(&str, Option<&[u8]>) -> bool;

struct Walk<'a> {
    folder: Folder<'a>,
    is_saved_here: IsSavedHere<'a>,
    listing: FolderListing,
}

impl Folder<'_> {
    /// Looks at everything in the folder. It reads no file but those that hold rules.
    pub(crate) fn list(
        self,
        rules: Option<Rules>,
        saves: IsSavedHere<'_>,
    ) -> Result<FolderListing> {
        let listing = FolderListing { rules, ..FolderListing::default() };
        let mut walk = Walk { folder: self, is_saved_here: saves, listing };
        walk.enter("", "")?;
        let modes = walk.listing.files.values().filter_map(|found| found.node.mode);
        walk.listing.is_privacy_unusual = credentials::is_privacy_unusual(modes);
        Ok(walk.listing)
    }
}

impl Walk<'_> {
    fn enter(&mut self, directory: &str, path: &str) -> Result<()> {
        let location = self.folder.location(directory);
        let mut names = self.folder.system.list(&location).at(&location)?;
        names.sort_unstable();
        self.read_rules(directory, path, &names);
        for raw in &names {
            let part = raw.to_string_lossy();
            let name = join(directory, &part);
            if part.starts_with(TEMPORARY) {
                self.listing.temporary.extend(directory.is_empty().then_some(name));
            } else if let Some(absent) = stands_for(&part) {
                let absent = Some(absent).filter(|it| !has(&names, it));
                if let Some(absent) = absent.map(|it| join(directory, it)) {
                    self.skip(&absent, "a cloud drive has only a placeholder for it here");
                }
            } else if raw.to_str().is_none() {
                self.skip(&name, "its name is not valid Unicode");
            } else if part != ".git"
                && name != ".stash"
                && let Err(error) = self.visit(&name)
            {
                self.listing.skip(Skipped::new(&name, error));
            }
        }
        Ok(())
    }

    fn read_rules(&mut self, directory: &str, path: &str, names: &[OsString]) {
        let (Some(rules), folder) = (&mut self.listing.rules, self.folder) else { return };
        let mut unreadable = Vec::new();
        if (path.is_empty() || has(names, ".git"))
            && let Some(checkout) = Checkout::around(&folder.location(directory), folder.git_user)
        {
            let files = checkout.unreadable.iter();
            unreadable.extend(files.map(|(file, why)| (file.display().to_string(), why.clone())));
            rules.add_checkout(path, checkout);
        }
        for file in ignore_file::NAMES {
            let (name, file_path) = (join(directory, file), join(path, file));
            let is_there = has(names, file) || has(names, &format!(".{file}.icloud"));
            let read = || folder.system.read(&folder.location(&name), ignore_file::MAX_SIZE + 1);
            let parsed =
                is_there.then(read).transpose().map_err(|it| it.to_string()).and_then(|bytes| {
                    Ok((parse_rules(bytes.as_deref().unwrap_or_default())?, bytes))
                });
            match parsed {
                Ok((lines, bytes)) => rules.observe(&file_path, lines, || {
                    (self.is_saved_here)(&file_path, bytes.as_deref())
                }),
                Err(why) => unreadable.push((name, why)),
            }
        }
        for (name, why) in unreadable {
            let reason = format!("Its rules cannot be read, so no new file is taken in: {why}");
            self.listing.skip(Skipped::new(&name, reason));
            self.listing.unruled.insert(path.to_owned());
        }
    }

    fn visit(&mut self, name: &str) -> Result<()> {
        let Some(node) = self.folder.stat(name)? else { return Ok(()) };
        let (path, listing) = (name.parse::<FilePath>(), &mut self.listing);
        let spelled = path.as_ref().map_or(name, FilePath::as_str);
        if listing.skipped_paths.contains(spelled) {
            return Ok(());
        }
        let is_directory = node.kind == NodeKind::Directory;
        let rules = listing.rules.as_ref();
        if let Some(exclusion) = rules.and_then(|it| it.exclusion_in_walk(spelled, is_directory)) {
            listing.skip(Skipped::excluded(name, exclusion));
            return Ok(());
        }
        let path = path?;
        let refuse = |reason| Err(Error::invalid("path", name, reason));
        if listing.files.contains_key(&path) || listing.directories.contains_key(path.as_str()) {
            return refuse("the folder has that name in two Unicode forms; rename one");
        }
        match node.kind {
            NodeKind::Directory => {
                listing.directories.insert(path.to_string(), name.to_owned());
                self.enter(name, path.as_str())
            }
            NodeKind::File => {
                check_size(&path, node.len)?;
                listing.files.insert(path, Found { name: name.to_owned(), node });
                Ok(())
            }
            NodeKind::Link => refuse("it is a symbolic link, which Stash does not follow"),
            NodeKind::Other => refuse("it is not a regular file"),
        }
    }

    /// Leaves out a file that cannot be taken, which is no problem if a rule leaves it out anyway.
    fn skip(&mut self, name: &str, reason: &str) {
        let ignored = self.listing.exclusion(name).is_some();
        self.listing.skip(Skipped { ignored, ..Skipped::new(name, reason) });
    }
}

impl FolderListing {
    pub(crate) fn skip(&mut self, skipped: Skipped) {
        self.skipped_paths.insert(skipped.path.nfc().collect());
        self.skipped.push(skipped);
    }

    /// Whether the path or a directory above it was skipped, so that what is there is not known.
    pub(crate) fn is_skipped(&self, path: &FilePath) -> bool {
        path.ancestors().chain([path.as_str()]).any(|path| self.skipped_paths.contains(path))
    }

    /// Why the rules leave out a file at this path, be there one or not.
    pub(crate) fn exclusion(&self, path: &str) -> Option<Exclusion> {
        match path.split('/').any(|part| part.starts_with(TEMPORARY) || stands_for(part).is_some())
        {
            true => Some(Exclusion::Ignored),
            false => self.rules.as_ref()?.exclusion(path, false),
        }
    }

    /// Why a file that is new to the stash must not be taken in, if it must not.
    pub(crate) fn screen(&self, path: &FilePath, content: &[u8]) -> Option<Skipped> {
        let Found { name, node } = self.files.get(path)?;
        if path.ancestors().chain([""]).any(|directory| self.unruled.contains(directory)) {
            let skipped = Skipped::new(name, "an ignore file that cannot be read may name it");
            return Some(Skipped { ignored: true, ..skipped });
        }
        let is_private =
            self.is_privacy_unusual && node.mode.is_some_and(credentials::is_owner_only);
        let reason = credentials::suspicion(path, content, is_private)?;
        let is_asked_for = self.rules.as_ref().is_some_and(|rules| rules.is_asked_for(path));
        (!is_asked_for).then(|| Skipped { held: true, ..Skipped::new(name, reason) })
    }
}

impl Skipped {
    pub(crate) fn excluded(name: &str, exclusion: Exclusion) -> Self {
        match exclusion {
            Exclusion::Ignored => {
                Self { ignored: true, ..Self::new(name, "an ignore rule matches it") }
            }
            Exclusion::Held => Self {
                held: true,
                ..Self::new(name, "its ignore rule was lifted elsewhere, and stays in force here")
            },
        }
    }
}

/// The name of the file that iCloud has taken off the disk, if this is its placeholder's.
fn stands_for(name: &str) -> Option<&str> {
    name.strip_prefix('.')?.strip_suffix(".icloud").filter(|it| !it.is_empty())
}

fn has(sorted: &[OsString], name: &str) -> bool {
    sorted.binary_search_by(|it| it.as_os_str().cmp(name.as_ref())).is_ok()
}

fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}
