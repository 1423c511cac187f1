//! `ls`, `cat`, `write`, `mv`, `rm`, `glob` and `grep`.

use std::io::{self, Read};

use crate::world::World;

const PROJECT: &[(&str, &str)] = &[
    ("readme.md", "# Notes\n"),
    ("docs/guide.md", "one\ntwo\nThree\nfour\nfive\nsix\nthree\n"),
    ("docs/api/auth.md", "three tokens\n"),
];

#[test]
fn files_are_written_listed_moved_and_removed() {
    let world = World::new();
    let ada = world.alone(PROJECT);
    ada.run("ls");
    ada.run("ls notes:");
    ada.run("ls notes:docs/ --json");
    ada.pipe("More\n", "write notes:readme.md --append");
    ada.run("cat notes:readme.md");
    ada.run("mv notes:readme.md notes:docs/");
    ada.run("mv notes:docs notes:manual");
    ada.run("rm notes:manual/guide.md");
    ada.pipe("Because\n", "write 'notes:RE: why?.md'");
    ada.run("glob notes **");
    assert_transcript!(world);
}

#[test]
fn a_bad_address_is_refused_by_name() {
    let world = World::new();
    let ada = world.alone(PROJECT);
    for address in ["notes:nope.md", "nope:a.md", "readme.md", "notes:", "notes:../a", "a/b:c"] {
        ada.run(&format!("cat {address}"));
    }
    ada.run("ls notes:nope");
    ada.run("write notes:docs");
    ada.run("write notes:readme.md/a");
    ada.run("write notes:.git/config");
    ada.run("rm notes:docs");
    ada.run("rm notes:nope.md");
    ada.run("mv notes:readme.md other:readme.md");
    assert_transcript!(world);
}

#[test]
fn a_move_replaces_a_file_only_when_told_to() {
    let world = World::new();
    let ada = world.alone(&[("a b.md", "first\n"), ("c.md", "second\n")]);
    ada.run("mv 'notes:a b.md' notes:c.md");
    ada.run("cat notes:c.md");
    ada.run("mv --overwrite 'notes:a b.md' notes:c.md");
    ada.run("cat notes:c.md");
    assert_transcript!(world);
}

#[test]
fn cat_prints_the_exact_bytes() {
    let world = World::new();
    let ada = world.alone(&[]);
    for bytes in [&b""[..], b"\xef\xbb\xbfa\r\n\x1b[31mb", b"\x89PNG\0\xff"] {
        assert!(ada.output(bytes, "write notes:file").status.success());
        assert_eq!(ada.output(b"", "cat notes:file").stdout, bytes);
    }
}

#[test]
fn oversized_input_is_refused_before_it_ends() {
    let world = World::new();
    let ada = world.alone(&[("big", "kept")]);
    let mut child = ada.command("write notes:big").spawn().unwrap();
    let copied = io::copy(&mut io::repeat(b'x').take(64 << 20), &mut child.stdin.take().unwrap());
    assert_eq!(copied.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(
        String::from_utf8_lossy(&output.stderr),
        "error: big is too large: the input is over the limit of 25 MiB; nothing was written\n"
    );
    assert_eq!(ada.quietly("cat notes:big"), "kept");
}

#[test]
fn glob_finds_paths() {
    let world = World::new();
    let ada = world.alone(PROJECT);
    ada.run("glob notes **/*.md");
    ada.run("glob notes: docs/*.md --json");
    ada.run("glob notes *.rs");
    ada.run("glob notes [");
    assert_transcript!(world);
}

#[test]
fn grep_finds_lines_and_fails_without_one() {
    let world = World::new();
    let ada = world.alone(PROJECT);
    ada.run("grep notes three");
    ada.run("grep notes three --ignore-case --glob guide.md --context 1");
    ada.run("grep notes ^f -C 1");
    ada.run("grep notes two -C 1 --json");
    ada.run("grep notes seven");
    ada.run("grep notes (");
    assert_transcript!(world);
}

#[test]
fn a_directory_is_deleted_only_on_request_and_its_files_come_back() {
    let world = World::new();
    let ada = world.alone(&[("d/a.md", "a\n"), ("d/e/b.md", "b\n"), ("d.md", ""), ("dd/c.md", "")]);
    ada.run("cat notes:d");
    ada.run("rm notes:d");
    ada.run("rm -r notes:");
    ada.run("rm -r notes:d/");
    ada.run("rm -r notes:d");
    ada.run("glob notes **");
    ada.run("cat notes:d/e/b.md");
    ada.run("restore notes:d/e/b.md");
    ada.run("rm -r notes:d.md");
    ada.run("glob notes **");
    assert_transcript!(world);
}

#[test]
fn passages_are_found_and_links_follow_a_move() {
    let world = World::new();
    let ada = world.alone(&[
        ("Ada’s plan.md", "# Costs\n\nWe budgeted \u{1b}[31m 100.\n"),
        ("index.md", "[[Ada’s plan]]\n"),
    ]);
    ada.run("search notes what is the budget?");
    ada.run("search notes zebra");
    ada.run("mv \"notes:Ada's plan.md\" notes:plan.md --update-links");
    ada.run("cat notes:index.md");
    ada.run("mv notes:plan.md notes:old.md");
    assert_transcript!(world);
}
