//! Keeping how each shipment goes with its session, where no lost answer can take it away.

use std::sync::Arc;

use stash_relay::RefusalKind::Failed;
use stash_relay::{Outcome, Session, Shipment};
use tokio::sync::watch;

use crate::held::Held;
use crate::locks::Locks;
use crate::ship::{self, Order};
use crate::{Answer, now};

pub(super) struct Shipments {
    held: Arc<Held>,
    /// By project.
    locks: Locks,
}

impl Shipments {
    pub(super) fn new(held: Arc<Held>) -> Self {
        Self { held, locks: Locks::default() }
    }

    /// A push that failed has been dealt with once its commit is no longer waiting for one.
    pub(super) async fn review(&self, session: &Session) -> Answer {
        let last = self.held.get(&session.id).shipment;
        let review = ship::review(&session.project).await?;
        if let Some(Shipment { commit: Some(commit), error: Some(_), .. }) = &last
            && review.unpushed.as_ref().is_some_and(|all| all.iter().all(|it| it.id != *commit))
        {
            self.held
                .change(&session.id, |it| {
                    drop(it.shipment.take_if(|it| Some(&*it) == last.as_ref()));
                })
                .await
                .ok();
        }
        Ok(Outcome::Diff(review))
    }

    /// A review that has been committed gets the same answer again.
    pub(super) async fn ship(&self, session: &Session, order: Order) -> Answer {
        let _one_at_a_time = self.locks.lock(&session.project).await;
        let is_repeat = |last: &Shipment| {
            last.digest == order.digest && last.committed && order.message.is_some()
        };
        if let Some(last) = self.held.get(&session.id).shipment.filter(is_repeat)
            && let Some(commit) = &last.commit
            && ship::has_commit(&session.project, commit).await
        {
            return outcome(last);
        }
        let first =
            Shipment { digest: order.digest.clone(), started: now(), ..Shipment::default() };
        let (progress, mut steps) = watch::channel(first);
        let record = async |shipment: Shipment| {
            if let Err(refusal) =
                self.held.change(&session.id, |it| it.shipment = Some(shipment)).await
            {
                tracing::warn!(problem = refusal.message, "cannot record a shipment");
            }
        };
        let work = async move {
            let result = ship::ship(&session.project, &order, &progress).await;
            let error = result.as_ref().err().map(|refusal| refusal.message.clone());
            progress.send_modify(|it| (it.step, it.error) = (None, error));
            result
        };
        let follow = async {
            while steps.changed().await.is_ok() {
                let shipment = steps.borrow_and_update().clone();
                record(shipment).await;
            }
        };
        let (result, ()) = tokio::join!(work, follow);
        let last = steps.borrow().clone();
        match result {
            Err(refusal) if last.commit.is_none() => Err(refusal),
            _ => outcome(last),
        }
    }

    pub(super) async fn dismiss(&self, session: &str) -> Answer<()> {
        self.held.change(session, |it| drop(it.shipment.take_if(|it| it.step.is_none()))).await
    }
}

fn outcome(Shipment { commit, pushed, error, .. }: Shipment) -> Answer {
    let commit = commit.ok_or_else(|| Failed.because("No commit was made"))?;
    Ok(Outcome::Shipped { commit, pushed, push_error: error })
}
