//! The list of conflicts that a linked folder gets.

use crate::desk::{carry, tree};
use crate::world::World;

const REPORT: &str = "STASH-CONFLICTS.md";

#[test]
fn conflicts_are_listed_in_each_folder_until_settled_and_the_list_is_never_synced() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[("p.md", "price 100\n")]);
    world.write("a/p.md", "price 150\n");
    world.write("b/p.md", "price ```200\n");
    carry(&ada, &bob);
    carry(&bob, &ada);

    let report = world.read(&format!("a/{REPORT}"));
    let id = ada.json("conflicts")["conflicts"][0]["id"].as_str().unwrap().to_owned();
    let command = format!("stash resolve notes:p.md --id {id} --keep SIDE");
    for part in ["## `p.md`, line 1", "by `bob`", "````text\nprice ```200\n````", &command] {
        assert!(report.contains(part), "{part} is not in {report}");
    }
    assert_eq!(world.read(&format!("b/{REPORT}")), report);
    ada.quietly("import notes a");
    assert_eq!(ada.stashed(), tree(&[("p.md", "price 150\nprice ```200\n")]));

    ada.quietly(&format!("resolve notes:p.md --id {id} --keep 1"));
    carry(&ada, &bob);
    assert_eq!(world.read("b/p.md"), "price 150\n");
    assert!(["a", "b"].iter().all(|it| !world.path(&format!("{it}/{REPORT}")).exists()));
}

#[test]
fn a_person_s_file_of_that_name_is_an_ordinary_one() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[("p.md", "price 100\n"), (REPORT, "mine\n")]);
    world.write("a/p.md", "price 150\n");
    world.write("b/p.md", "price 200\n");
    carry(&ada, &bob);
    assert_eq!(world.read(&format!("b/{REPORT}")), "mine\n");
    assert_eq!(bob.stashed()[REPORT], ada.stashed()[REPORT]);
}
