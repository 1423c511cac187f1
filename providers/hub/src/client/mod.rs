//! The store on a replica's side, which connects when it is first used and again after a loss.

mod connection;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use stash_engine::provider::{
    Batch, Changes, Content, Deltas, Listing, ListingChanges, Objects, Push, Pushed, RemoteError,
    RemoteResult, Revision, Store, Tail, async_trait,
};

use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep_until};

use self::connection::{Answer, Connection, Line, Loan, News};
use crate::protocol::{MAX_OBJECT, MAX_READ, Request, read_only};
use crate::wire::Wire;
use crate::{blocking, sha256};

/// After telling of one change, a listener rests this long for each client of the stash. A crowd then
/// fetches many changes at a time, and leaves the host's time to those who write.
const REST_FOR_EACH: Duration = Duration::from_millis(7);
const MAX_REST: Duration = Duration::from_secs(1);

/// A way to reach one hosted stash.
#[async_trait]
pub trait Dial: Send + Sync {
    /// Opens a connection on which a [`Host`](crate::Host) serves this replica.
    async fn dial(&self) -> RemoteResult<Wire>;
}

/// A stash at a [`Host`](crate::Host). Clones share a connection.
#[derive(Clone)]
pub struct LiveStore(Arc<Shared>);

struct Shared {
    dialer: Box<dyn Dial>,
    connection: Mutex<Option<Connection>>,
    dialling: tokio::sync::Mutex<()>,
}

impl LiveStore {
    /// It does not connect yet.
    pub fn new(dialer: impl Dial + 'static) -> Self {
        let (connection, dialling) = Default::default();
        Self(Arc::new(Shared { dialer: Box::new(dialer), connection, dialling }))
    }

    async fn connection(&self) -> RemoteResult<Connection> {
        let _turn = self.0.dialling.lock().await;
        if let Some(live) = self.0.connection.lock().clone().filter(Connection::is_live) {
            return Ok(live);
        }
        let new = Connection::open(self.0.dialer.dial().await?).await?;
        Ok(self.0.connection.lock().insert(new).clone())
    }

    async fn borrow(&self) -> RemoteResult<Loan> {
        // A connection may prove to have ended only now, before anything has been sent on it.
        for _ in 0..2 {
            if let Some(loan) = self.connection().await?.borrow().await {
                return Ok(loan);
            }
        }
        Err(RemoteError::network("Lost the hub: it closed the connection"))
    }

    async fn ask(&self, request: Request) -> RemoteResult<Answer> {
        let mut loan = self.borrow().await?;
        let answer = loan.line.ask(&request).await;
        loan.give_back();
        answer
    }
}

#[async_trait]
impl Store for LiveStore {
    async fn exists(&self) -> RemoteResult<bool> {
        Ok(self.ask(Request::Exists).await?.yes)
    }

    async fn create(&self) -> RemoteResult<()> {
        self.ask(Request::Create).await.map(drop)
    }

    async fn delete(&self) -> RemoteResult<()> {
        self.ask(Request::Delete).await.map(drop)
    }

    async fn head(&self, _last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        Ok(self.ask(Request::Head).await?.revision)
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        Ok(present(self.ask(Request::List { at: at.clone(), since: None }).await?.entries))
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        let mut rest = wanted.clone().into_iter().peekable();
        let mut objects = Objects::new();
        while objects.is_empty() && rest.peek().is_some() {
            let wanted = rest.by_ref().take(MAX_READ).collect();
            objects = self.ask(Request::Read { at: at.clone(), wanted }).await?.objects;
        }
        Ok(objects)
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        Ok(self.push(base, &batch.into()).await?.revision)
    }

    async fn push(&self, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
        let mut loan = self.borrow().await?;
        let pushed = send(&mut loan.line, base, push).await;
        loan.give_back();
        pushed
    }

    fn can_purge(&self) -> bool {
        true
    }

    async fn purge(&self) -> RemoteResult<()> {
        self.ask(Request::Purge).await.map(drop)
    }

    /// The stream ends with the connection.
    fn changes(&self) -> Option<Changes> {
        let store = self.clone();
        let connected = async move {
            let mut connection = store.connection().await.ok()?;
            // Whatever was announced before now is news to this listener.
            connection.news.mark_changed();
            Some(connection.news)
        };
        let announcements = |news| {
            stream::unfold(
                (news, Instant::now()),
                |(mut news, due): (Receiver<News>, _)| async move {
                    sleep_until(due).await;
                    news.changed().await.ok()?;
                    let rest = MAX_REST.min(REST_FOR_EACH * news.borrow().clients);
                    Some(((), (news, Instant::now() + rest)))
                },
            )
        };
        Some(Box::pin(stream::once(connected).flat_map(stream::iter).flat_map(announcements)))
    }

    fn is_still_at(&self, revision: &Revision) -> bool {
        self.0.connection.lock().as_ref().is_some_and(|it| it.is_at(revision))
    }

    /// A poll makes a request only while no connection is live.
    fn poll_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(3))
    }

    fn deltas(&self) -> Option<&dyn Deltas> {
        Some(self)
    }
}

#[async_trait]
impl Deltas for LiveStore {
    async fn list_since(
        &self,
        since: &Revision,
        at: &Revision,
    ) -> RemoteResult<Option<ListingChanges>> {
        let answer = self.ask(Request::List { at: at.clone(), since: Some(since.clone()) }).await?;
        Ok(answer.yes.then_some(answer.entries))
    }

    async fn read_tails(
        &self,
        at: &Revision,
        wanted: &BTreeMap<String, Tail>,
    ) -> RemoteResult<Objects> {
        let wanted = wanted.iter().take(MAX_READ).map(|(name, it)| (name.clone(), it.clone()));
        Ok(self.ask(Request::ReadTails { at: at.clone(), wanted: wanted.collect() }).await?.objects)
    }
}

async fn send(line: &mut Line, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
    if line.is_read_only {
        return Err(read_only());
    }
    if let Some((name, _)) = push.put.iter().find(|(_, content)| content.size() > MAX_OBJECT) {
        return Err(RemoteError::rejected(format!("{name} is over the 128 MiB that a hub takes")));
    }
    for (name, content) in &push.put {
        let (upload, after) = (upload(line, content).await?, push.append_to.get(name).cloned());
        line.tell(&Request::Put { name: name.clone(), upload, after }, &[]).await?;
    }
    for name in &push.remove {
        line.tell(&Request::Remove { name: name.clone() }, &[]).await?;
    }
    let answer = line.ask(&Request::Publish { base: base.cloned() }).await?;
    line.uploads.clear();
    let revision =
        answer.revision.ok_or_else(|| RemoteError::network("The hub named no revision"))?;
    Ok(Pushed::new(revision, present(answer.entries)))
}

/// Sends a content, unless the host has kept it from a push that lost its race. Returns its number.
async fn upload(line: &mut Line, content: &Content) -> RemoteResult<usize> {
    if let Some(number) = content.label().and_then(|label| line.uploads.get(label)) {
        return Ok(*number);
    }
    let content = content.clone();
    let (key, bytes) = blocking(move || {
        let bytes = content.read()?;
        Ok((content.label().map_or_else(|| sha256(&bytes), str::to_owned), bytes))
    })
    .await?;
    if let Some(number) = line.uploads.get(&key) {
        return Ok(*number);
    }
    line.tell(&Request::Upload { size: bytes.len() as u64 }, &bytes).await?;
    let number = line.uploads.len();
    line.uploads.insert(key, number);
    Ok(number)
}

fn present(entries: ListingChanges) -> Listing {
    entries.into_iter().filter_map(|(name, fingerprint)| Some((name, fingerprint?))).collect()
}

impl fmt::Debug for LiveStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveStore").finish_non_exhaustive()
    }
}
