//! Web Push: when to notify a phone, and how a notification gets there.

mod courier;
mod encryption;
mod rules;
mod services;
mod vapid;

use serde::{Deserialize, Serialize};

pub(crate) use self::courier::{Courier, Parcel};
pub(crate) use self::encryption::Keys;
pub(crate) use self::rules::{Rules, Signal, Topic};
pub(crate) use self::services::Services;
pub(crate) use self::vapid::Vapid;

pub(crate) const NO_CONTACT: &str = "Notifications need the hub to be run with an https:// \
    --public-url, or with the hub.push_contact setting";

/// A browser's `PushSubscription`. Its endpoint is as good as a credential.
#[derive(Clone, Deserialize)]
pub(crate) struct Subscription {
    pub(crate) endpoint: String,
    pub(crate) keys: Keys,
}

/// What the app's service worker shows.
#[derive(Debug, Serialize)]
pub(crate) struct Notice {
    pub(crate) kind: Kind,
    pub(crate) title: String,
    pub(crate) body: String,
    /// A notification replaces an earlier one that has the same.
    pub(crate) tag: String,
    pub(crate) url: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Request,
    Finished,
    Progress,
    Offline,
}
