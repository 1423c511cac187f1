//! What syncs cost at real size, counted at the fake, each from a freshly opened home.

#![expect(clippy::print_stdout, reason = "`--show-output` gives the figures in the docs")]

use std::collections::VecDeque;
use std::time::Duration;

use stash_engine::{Clock, Edit, MAX_FILE_SIZE, Session, SessionOptions};
use stash_testkit::github::Exchange;
use tokio::sync::mpsc;

use crate::machine::Machine;
use crate::rig::{REPOSITORY, Rig, many_files};

/// The requests and the writes since the last look.
fn cost(rig: &Rig, what: &str) -> (usize, usize) {
    let cost = (rig.github.requests(), rig.github.writes());
    println!("{what}: {} requests, {} of them writes", cost.0, cost.1);
    rig.github.take_log();
    cost
}

/// Pushes `count` files from a new stash, and kills the process part of the way through.
async fn first_push(rig: &Rig, count: usize) -> Machine {
    let a = rig.machine("a");
    a.create(REPOSITORY).await.unwrap();
    a.import(&many_files(count));

    let (repository, (kill, mut killed)) = (rig.repository(), mpsc::unbounded_channel());
    let commits = repository.messages().len();
    rig.github.before_each_request(move |_| _ = kill.send(()));
    let writes = rig.github.writes();
    let kill = async {
        while rig.github.writes() < writes + 10 {
            killed.recv().await;
        }
    };
    tokio::select! {
        result = a.sync() => panic!("the push ended with {result:?}"),
        () = kill => {}
    }
    a.sync().await.unwrap();

    // The branch moved once, so others saw all of the push or none.
    assert_eq!(repository.messages().len(), commits + 1);
    assert_eq!(repository.rendered().len(), count);
    assert_eq!(repository.branches(), ["main"]);
    a
}

/// Checks the cost of the everyday syncs between two replicas of a large stash.
async fn check_everyday_costs(rig: &Rig, a: &Machine, b: &Machine) {
    for machine in [a, b] {
        machine.sync().await.unwrap();
        let log = rig.github.take_log();
        assert!(matches!(&log[..], [only] if only.conditional && only.status == 304), "{log:?}");
    }
    // An edit changes one document, and a new file the structure too.
    for (writer, reader, path) in [(b, a, "d007/f00700.md"), (a, b, "new.md")] {
        writer.write(path, "Edited\n");
        writer.sync().await.unwrap();
        assert_eq!(cost(rig, "Push"), (2, 1));

        reader.sync().await.unwrap();
        let log = rig.github.take_log();
        println!("Pull: {} requests", log.len());
        assert!(log.len() <= 4 && log.iter().all(|it| !it.path.contains("trees")), "{log:?}");
        assert_eq!(reader.stash().read(&path.parse().unwrap()).unwrap().content, b"Edited\n");
    }
}

#[tokio::test]
async fn five_thousand_files_sync_within_their_budgets() {
    let rig = Rig::start().await;
    let a = first_push(&rig, 5000).await;
    let log = rig.github.take_log();
    let writes = log.iter().filter(|exchange| exchange.write).count();
    println!("First push: {} requests, {writes} of them writes", log.len());
    assert!(writes <= 120);
    assert!(log.iter().any(|exchange| exchange.limited), "the push should have met the limit");

    let b = rig.machine("b");
    b.join(REPOSITORY, false).await.unwrap();
    assert!(matches!(cost(&rig, "Join"), (..=10, 0)));
    assert!(b.texts().into_iter().eq(many_files(5000)));
    check_everyday_costs(&rig, &a, &b).await;
}

async fn check_a_truncated_tree(rig: &Rig, count: usize) {
    let a = first_push(rig, count).await;
    cost(rig, "First push");
    let b = rig.machine("b");
    b.join(REPOSITORY, false).await.unwrap();
    let log = rig.github.take_log();
    println!("Join: {} requests", log.len());
    assert!(log.iter().filter(|exchange| exchange.path.contains("trees")).count() > 1);
    assert!(b.texts().into_iter().eq(many_files(count)));
    check_everyday_costs(rig, &a, &b).await;
}

#[tokio::test]
async fn a_stash_past_a_truncated_tree_syncs_whole() {
    let rig = Rig::start().await;
    rig.github.truncate_trees_at(1000);
    check_a_truncated_tree(&rig, 1100).await;
}

#[tokio::test]
#[ignore = "needs a few minutes"]
async fn twenty_thousand_files_sync_whole() {
    check_a_truncated_tree(&Rig::start().await, 20_000).await;
}

#[tokio::test]
async fn a_file_of_the_largest_size_arrives() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[]).await;
    // Noise, so that the document is as large as the file.
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    let noise = std::iter::successors(Some(1), next).take(MAX_FILE_SIZE as usize / 8);
    let content = noise.map(u64::to_le_bytes).collect::<Vec<_>>().into_flattened();
    a.write("large.bin", content.clone());
    a.sync().await.unwrap();
    b.sync().await.unwrap();
    assert!(b.stash().read(&"large.bin".parse().unwrap()).unwrap().content == content);
    assert!(rig.repository().rendered()["large.bin"] == content);
}

/// Has an agent write a new number every second, among `count` other files.
async fn write_constantly(minutes: usize, count: usize) {
    let rig = Rig::start().await;
    let a = rig.machine("a");
    a.create(REPOSITORY).await.unwrap();
    a.import(&many_files(count));
    a.sync().await.unwrap();
    rig.clock.advance(Duration::from_secs(3600));
    rig.clock.hold();
    rig.github.take_log();

    let session = Session::new(a.home(), SessionOptions::default());
    let (mut waiting, mut longest) = (VecDeque::new(), Duration::ZERO);
    for second in 0..minutes * 60 {
        let edit = Edit::Content(format!("{second}").into());
        session.write(&"notes:now.md".parse().unwrap(), edit, None).await.unwrap();
        waiting.push_back((second, rig.clock.now()));
        let pushed = rig.repository().text("now.md").map(|text| text.parse().unwrap());
        longest = longest.max(rig.clock.since(waiting[0].1));
        waiting.retain(|(number, _)| Some(*number) > pushed);
        rig.clock.advance(Duration::from_secs(1));
    }
    let log = rig.github.take_log();
    let count = |test: fn(&Exchange) -> bool| log.iter().filter(|it| test(it)).count();
    let (counted, writes) = (count(|it| it.status != 304), count(|it| it.write));
    println!("{counted} requests that count, {writes} writes, waits of up to {longest:?}");
    assert_eq!(count(|it| it.limited), 0);
    // After the burst, the pace leaves half of the 500 writes an hour to another machine.
    assert!(writes <= 6 + minutes * 4 && longest <= Duration::from_secs(30));
}

#[tokio::test]
async fn constant_writing_is_paced() {
    write_constantly(4, 10).await;
}

#[tokio::test]
#[ignore = "needs a few minutes"]
async fn an_hour_of_constant_writing_stays_inside_the_limits_among_five_thousand_files() {
    write_constantly(60, 5000).await;
}
