//! `--encrypt`, and passphrases as people give them.

use crate::world::World;

#[test]
fn a_stash_is_created_with_a_random_passphrase_and_joined_with_it() {
    let world = World::new();
    let [ada, bob, cat] = ["ada", "bob", "cat"].map(|user| world.machine(user));
    ada.run("create notes --encrypt");
    ada.pipe("text", "create notes --remote dir:notes --with-passphrase");
    ada.pipe("\n", "create notes --remote dir:notes --encrypt --with-passphrase");
    let said = ada.quietly("create notes --remote dir:notes --encrypt");
    let passphrase = said.split_once("Passphrase: ").unwrap().1.trim();
    ada.fill(&[("diary.md", "classified\n")]);
    ada.quietly("sync");
    assert!(["classified", "diary"].iter().all(|it| world.holding("notes", it).is_empty()));
    assert!(world.holding("", passphrase).is_empty());

    bob.run("join dir:notes");
    bob.run("create other --remote dir:notes --encrypt");
    bob.pipe("a guess", "join dir:notes --with-passphrase");
    bob.pipe(&format!("{passphrase}\r\n"), "join dir:notes --with-passphrase");
    bob.run("status");
    bob.run("passphrase notes");
    bob.pipe("correct horse battery staple", "passphrase notes --with-passphrase");
    cat.pipe(passphrase, "join dir:notes --with-passphrase");
    cat.pipe("correct horse battery staple\n", "join dir:notes --with-passphrase");
    ada.run("sync");
    assert_transcript!(world);
}

#[test]
fn a_plain_stash_is_encrypted_by_moving_it_and_the_others_follow() {
    let world = World::new();
    let (ada, bob) = world.pair(&[("a.md", "classified\n")]);
    ada.run("passphrase notes");
    ada.run("connect notes dir:shared/notes --encrypt");
    ada.pipe("hunter2", "connect notes dir:sealed --encrypt --with-passphrase");
    ada.run("connect notes dir:shared/notes");
    bob.fill(&[("b.md", "classified too\n")]);
    bob.run("connect notes dir:sealed");
    bob.run("connect notes dir:sealed --encrypt");
    bob.pipe("hunter2", "connect notes dir:sealed --with-passphrase");
    ada.run("sync");
    assert!(world.holding("sealed", "classified").is_empty());

    for object in std::fs::read_dir(world.path("sealed/objects")).unwrap() {
        let path = object.unwrap().path();
        let mut bytes = std::fs::read(&path).unwrap();
        if !bytes.is_ascii() {
            bytes[30] ^= 1;
            std::fs::write(path, bytes).unwrap();
        }
    }
    let cat = world.machine("cat");
    cat.pipe("hunter2", "join dir:sealed --with-passphrase");
    ada.run("sync --verify");
    cat.pipe("hunter2", "join dir:sealed --with-passphrase");
    assert_transcript!(world);
}
