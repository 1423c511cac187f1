//! Trees agree with git.

use std::io::Write;
use std::process::{Command, Stdio};

use stash_repository::Mode::{Executable, File, Submodule, Symlink};
use stash_repository::{ObjectId, Tree, layout};

use crate::tree_of;

#[test]
fn ids_are_the_ones_git_computes() {
    let folder = tempfile::tempdir().unwrap();
    let git = |arguments: &[&str], input: &str| {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(&folder).env_remove("GIT_DIR");
        command.env_remove("GIT_INDEX_FILE").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    git(&["init", "--quiet", "--object-format=sha1"], "");
    assert_eq!(git(&["hash-object", "--stdin"], "hi"), ObjectId::of_blob(b"hi").to_string());
    assert_eq!(git(&["write-tree"], ""), Tree::default().directory_ids()[""].to_string());

    // The names around `a/` sort differently by whole path and by component.
    let entries = [
        ("a-b", File, "100644"),
        ("a.b", Executable, "100755"),
        ("a/b/é", File, "100644"),
        ("a/link", Symlink, "120000"),
        ("a0", Submodule, "160000"),
    ];
    let tree = tree_of(&entries.map(|(path, mode, _)| (path, mode)));
    let line = |(path, _, mode)| format!("{mode} {}\t{path}\n", tree.get(path).unwrap().id);
    git(&["update-index", "--index-info"], &entries.map(line).concat());
    let ids = tree.directory_ids();
    assert_eq!(git(&["write-tree", "--missing-ok"], ""), ids[""].to_string());
    assert_eq!(git(&["write-tree", "--missing-ok", "--prefix=a/b/"], ""), ids["a/b"].to_string());
}

#[test]
fn a_listing_holds_only_objects() {
    let tree = tree_of(&[
        (".stash/format", File),
        (".stash/docs/A.automerge", File),
        (".stash/docs/B.automerge", Symlink),
        (layout::PLACEHOLDER, File),
        (".stash-notes/format", File),
    ]);
    assert_eq!(Vec::from_iter(layout::listing(&tree).keys()), ["docs/A.automerge", "format"]);
}
