//! What an agent sends unasked: updates to its sessions, and requests for permission.

use agent_client_protocol::UntypedMessage;
use agent_client_protocol::v1::schema::RequestPermissionRequest;
use serde_json::{Value, json};

use super::Acp;
use super::log::Change;
use super::permission::{Asker, Permission};
use super::sessions::Conversation;
use super::settings::{self, MODE};
use crate::agent::present::one_line;
use crate::agent::{Event, PartId};
use crate::random_text;

/// The most requests that a session may have open, and the most bytes of them. All the machine's
/// must fit in one frame.
const MAX_OPEN: usize = 32;
const MAX_BYTES: usize = 1 << 20;

impl Acp {
    pub(super) fn hear(&self, UntypedMessage { method, params }: &UntypedMessage) {
        match &**method {
            "auth/status_update" => self.note_sign_in(params["state"] != "unauthenticated"),
            "session/update" => {
                let Some(id) = params["sessionId"].as_str().and_then(|it| self.sessions.id_of(it))
                else {
                    return;
                };
                let event = match self.sessions.alter(&id, |it| update(it, &params["update"])) {
                    Ok(Some(Change::Grew { message, part, at, text })) => {
                        Event::Grew(PartId { session: id, message, part }, at, text)
                    }
                    Ok(Some(Change::Earlier)) => Event::Filled(id),
                    Ok(Some(Change::Other)) => Event::Changed(id),
                    Ok(None) | Err(_) => return,
                };
                self.sessions.tell(event);
            }
            _ => {}
        }
    }

    /// A request that cannot be shown is dropped, and so is answered as cancelled.
    pub(super) fn be_asked(&self, request: &RequestPermissionRequest, asker: Asker) -> Option<()> {
        let (session, id) = (self.sessions.id_of(&request.session_id.0)?, random_text().ok()?);
        let add = |it: &mut Conversation| {
            if it.turn.as_ref().is_some_and(|turn| turn.stop.is_cancelled()) {
                return None;
            }
            let call = it.log.as_mut()?.call(&json!(request.tool_call))?;
            it.permissions.retain(|it| !it.is_withdrawn());
            it.permissions.push(Permission::new(id, session.clone(), call, asker, &self.spec));
            let bytes: usize =
                it.permissions.iter().map(|it| json!(it.request).to_string().len()).sum();
            if it.permissions.len() > MAX_OPEN || bytes > MAX_BYTES {
                it.permissions.pop();
            }
            Some(())
        };
        self.sessions.change(&session, add).ok()?
    }
}

fn update(conversation: &mut Conversation, update: &Value) -> Option<Change> {
    if let Some(mode) = settings::new_mode(update) {
        conversation.set(MODE, mode);
        return Some(Change::Other);
    }
    match (update["sessionUpdate"].as_str()?, &mut conversation.replay) {
        ("config_option_update", _) => conversation.offer(update),
        ("session_info_update", _) => {
            conversation.head.session.title = one_line(update["title"].as_str()?);
        }
        (_, Some(replay)) => {
            replay.replay(update);
            return None;
        }
        (_, None) => {
            let change = conversation.log.as_mut()?.update(update)?;
            conversation.head.has_history = true;
            return Some(change);
        }
    }
    Some(Change::Other)
}
