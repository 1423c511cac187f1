//! Phones' push subscriptions, and the wording of what they are sent.

use stash_relay::{Ask, Status};
use tokio::sync::mpsc::error::TrySendError;
use tokio::time::Instant;

use super::Board;
use crate::markdown::one_line;
use crate::push::{Kind, Notice, Parcel, Signal, Subscription, Topic};
use crate::store::SessionRecord;

impl Board {
    pub(crate) fn subscribe(&mut self, phone: &str, subscription: Subscription) {
        self.unsubscribe(&subscription.endpoint);
        if let Some(member) = self.devices.get_mut(phone) {
            member.subscription = Some(subscription);
        }
    }

    pub(crate) fn unsubscribe(&mut self, endpoint: &str) {
        for member in self.devices.values_mut() {
            member.subscription.take_if(|subscription| subscription.endpoint == endpoint);
        }
    }

    pub(crate) fn subscription(&self, phone: &str) -> Option<Subscription> {
        self.devices.get(phone)?.subscription.clone()
    }

    /// Tells the rules what has happened, and sends what they decide.
    pub(crate) fn signal(&mut self, signal: Signal<'_>) {
        for (phone, topic) in self.rules.step(signal, self.feed.position(), Instant::now()) {
            // The preview is otherwise a moment behind the streamed text.
            if let Topic::Progress(session) = &topic {
                self.publish_preview(session);
            }
            if self.subscription(&phone).is_some()
                && let Some(notice) = self.notice(&topic)
                && let Err(TrySendError::Full(_)) = self.parcels.try_send(Parcel { phone, notice })
            {
                tracing::warn!("left out a notification, since too many are waiting");
            }
        }
    }

    /// `None` if it is no longer so, as can happen to one that was held back.
    fn notice(&self, topic: &Topic) -> Option<Notice> {
        match topic {
            Topic::Request { session, request } => {
                let session = self.sessions.get(session)?;
                let ask = &self.requests(session).into_iter().find(|it| it.id == *request)?.ask;
                let (lead, body) = match ask {
                    Ask::Permission { action, detail, .. } => {
                        ("Approval needed", format!("{}: {}", one_line(action), one_line(detail)))
                    }
                    Ask::Question { questions } => (
                        "Question",
                        questions.first().map(|it| one_line(&it.text)).unwrap_or_default(),
                    ),
                };
                let tag = format!("{}/{request}", session.id);
                Some(Notice { tag, ..about(session, Kind::Request, lead, body) })
            }
            Topic::Finished(session) => {
                let session = self.sessions.get(session)?;
                let lead = match session.state.status {
                    Status::Busy => return None,
                    Status::Idle => "Finished",
                    Status::Stopped => "Stopped",
                    Status::Failed => "Failed",
                };
                let body = one_line(session.state.error.as_ref().unwrap_or(&session.preview));
                Some(about(session, Kind::Finished, lead, body))
            }
            Topic::Progress(session) => {
                let session = self.sessions.get(session)?;
                Some(about(session, Kind::Progress, "Still working", session.preview.clone()))
            }
            Topic::Offline(machine) => {
                let member = self.devices.get(machine).filter(|member| member.line.is_none())?;
                Some(Notice {
                    kind: Kind::Offline,
                    title: format!("{} is offline", member.record.name),
                    body: "You can still read its sessions.".to_owned(),
                    tag: machine.clone(),
                    url: "/".to_owned(),
                })
            }
        }
    }
}

fn about(session: &SessionRecord, kind: Kind, lead: &str, body: String) -> Notice {
    let title = match session.state.title.as_str() {
        "" => lead.to_owned(),
        title => format!("{lead}: {title}"),
    };
    Notice {
        kind,
        title,
        body,
        tag: session.id.clone(),
        url: format!("/#/sessions/{}", session.id),
    }
}
