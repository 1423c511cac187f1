//! The engine's modules form layers, and none reaches upward or sideways.

#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

use std::fs;
use std::path::Path;

/// From the bottom up. The modules of one layer know nothing of each other.
const LAYERS: &[&[&str]] = &[
    &["model"],
    &["env"],
    &["crdt", "disk", "provider"],
    &["encryption", "folder", "settings"],
    &["replica"],
    &["files"],
    &["plain"],
    &["mirror", "sync"],
    &["stash"],
    &["home"],
    &["session"],
];

fn rank(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// The lines that name what `module` may not use, in a file that is `depth` modules below the root.
/// A name from the root counts, since it could come from any layer.
fn faults<'a>(module: &str, depth: usize, source: &'a str) -> Vec<&'a str> {
    let (mut faults, mut root) = (Vec::new(), "super::".repeat(depth));
    for line in source.lines().filter(|line| !line.trim_start().starts_with("//")) {
        if line == "mod tests {" {
            root += "super::";
        }
        let paths = line.split("crate::").skip(1).flat_map(|path| match path.strip_prefix('{') {
            Some(group) => group.split(", ").collect(),
            None => vec![path],
        });
        let mut targets = paths
            .map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap());
        let is_below = |target| rank(target).is_some_and(|it| Some(it) < rank(module));
        if line.contains(&root) || targets.any(|it| it != module && !is_below(it)) {
            faults.push(line);
        }
    }
    faults
}

fn check(module: &str, folder: &Path, depth: usize) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            check(module, &path, depth + 1);
        } else {
            let depth = depth + usize::from(!path.ends_with("mod.rs"));
            let source = fs::read_to_string(&path).unwrap();
            assert_eq!(faults(module, depth, &source), [""; 0], "in {}", path.display());
        }
    }
}

#[test]
fn every_import_points_down() {
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        if name != "lib.rs" {
            assert!(rank(name).is_some(), "{name} is in no layer");
            check(name, &path, 1);
        }
    }
}

#[test]
fn each_way_to_point_up_or_sideways_is_found() {
    for line in [
        "use crate::stash::Stash;",
        "use crate::mirror::Link;",
        "use crate::Stash;",
        "use crate::{model, stash};",
        "use super::super::stash::Stash;",
        "let _ = crate::model::digest(crate::home::NAME);",
    ] {
        assert_eq!(faults("sync", 2, line), [line]);
    }
    assert_eq!(faults("sync", 2, "use crate::files::File;\nuse super::Pass;"), [""; 0]);
}
