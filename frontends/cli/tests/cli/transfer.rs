//! `import` and `export`.

use std::fs::File;

use crate::world::World;

#[test]
fn import_says_what_it_ignored_and_how_to_take_it() {
    let world = World::new();
    let ada = world.alone(&[]);
    world.write("my code/.gitignore", "target/\n");
    world.write("my code/.env", "KEY=1\n");
    world.write("my code/src/main.rs", "fn main() {}\n");
    world.write("my code/target/out", "built\n");
    ada.run("import notes 'my code'");
    ada.run("import notes 'my code' --include-ignored");
    ada.run("glob notes **");
    ada.run("import notes nowhere");
    assert_transcript!(world);
}

#[test]
fn import_takes_the_rest_and_fails_when_a_file_cannot_be_taken() {
    let world = World::new();
    let ada = world.alone(&[]);
    world.write("folder/small.md", "small\n");
    File::create(world.path("folder/huge.bin")).unwrap().set_len(30 << 20).unwrap();
    ada.run("import notes folder");
    ada.run("ls notes");
    assert_transcript!(world);
}

#[test]
fn export_replaces_a_file_only_when_told_to() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "stash\n"), ("deep/b.md", "b\n")]);
    world.write("out/a.md", "mine\n");
    ada.run("export notes out");
    assert_eq!([world.read("out/a.md"), world.read("out/deep/b.md")], ["mine\n", "b\n"]);
    ada.run("export notes out --overwrite");
    assert_eq!(world.read("out/a.md"), "stash\n");
    assert_transcript!(world);
}
