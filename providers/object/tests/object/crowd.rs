//! Many replicas that write at once, through the real engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use stash_engine::provider::Registry;
use stash_engine::{Edit, Home, HomeOptions, JoinOptions, Progress, Stash, SyncOptions};
use tokio::sync::Barrier;
use tokio::task::{JoinSet, spawn_blocking};

const ROUNDS: usize = 5;

/// Has each client append to a shared file and add a file of its own, round after round. A client
/// is starved if a sync of its own runs out of attempts.
pub(crate) async fn writes_at_once(clients: usize, key: &str, variables: BTreeMap<String, String>) {
    let scratch = tempfile::tempdir().unwrap();
    let (name, key) = ("notes".parse().unwrap(), key.parse().unwrap());
    let mut options = HomeOptions::default();
    (options.registry, options.variables) = (Registry::linked().unwrap(), variables);
    let home = |folder: &str| Home::open(scratch.path().join(folder), options.clone()).unwrap();
    let join = async |folder: &str| home(folder).join(&name, &key, &JoinOptions::default()).await;

    let founder = home("founder").create_with_remote(&name, &key, &Progress::default()).await;
    let founder = founder.unwrap();
    append(&founder, "log.md", "");
    founder.sync(&SyncOptions::default()).await.unwrap();

    let (start, mut writers) = (Arc::new(Barrier::new(clients)), JoinSet::new());
    for client in 0..clients {
        let (stash, start) = (join(&client.to_string()).await.unwrap(), start.clone());
        writers.spawn(async move {
            start.wait().await;
            for round in 0..ROUNDS {
                let (writer, tag) = (stash.clone(), tag(client, round));
                let write = move || {
                    append(&writer, "log.md", &format!("{tag}\n"));
                    append(&writer, &tag, &tag);
                };
                spawn_blocking(write).await.unwrap();
                let synced = stash.sync(&SyncOptions::default()).await;
                synced.unwrap_or_else(|error| panic!("client {client}, round {round}: {error}"));
            }
            stash
        });
    }
    let mut replicas = writers.join_all().await;
    replicas.push(join("latecomer").await.unwrap());

    let mut due: Vec<_> = (0..clients * ROUNDS).map(|n| tag(n / ROUNDS, n % ROUNDS)).collect();
    due.sort();
    for stash in replicas {
        assert_eq!(stash.sync(&SyncOptions::default()).await.unwrap().sent, 0);
        let text =
            |path: &str| stash.read(&path.parse().unwrap()).unwrap().text().unwrap().to_owned();
        let mut lines: Vec<_> = text("log.md").lines().map(str::to_owned).collect();
        lines.sort();
        assert_eq!(lines, due);
        assert_eq!(due.iter().map(|tag| text(tag)).collect::<Vec<_>>(), due);
    }
}

fn tag(client: usize, round: usize) -> String {
    format!("client-{client}-round-{round}")
}

fn append(stash: &Stash, path: &str, text: &str) {
    stash.write(&path.parse().unwrap(), &Edit::Append(text.into())).unwrap();
}
