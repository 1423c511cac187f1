//! Posting notifications to push services.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use reqwest::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE};
use reqwest::{Client, StatusCode, redirect};
use tokio::sync::{OnceCell, mpsc};

use super::{Kind, NO_CONTACT, Notice, Subscription, Vapid};
use crate::error::with_causes;
use crate::site::Site;
use crate::{blocking, store, tls};

const MAX_WAITING: usize = 1024;
const AT_ONCE: usize = 32;
const PATIENCE: Duration = Duration::from_secs(15);

/// The wait before each attempt.
const ATTEMPTS: [Duration; 3] = [Duration::ZERO, Duration::from_secs(2), Duration::from_secs(20)];

pub(crate) struct Parcel {
    pub(crate) phone: String,
    pub(crate) notice: Notice,
}

pub(crate) struct Courier {
    parcels: mpsc::Receiver<Parcel>,
    poster: Poster,
}

struct Poster {
    vapid: Vapid,
    /// Made when first needed, so that a hub starts on a system that has no certificates.
    secure: OnceCell<Client>,
    loopback: OnceCell<Client>,
}

impl Courier {
    pub(crate) fn new(vapid: Vapid) -> (Self, mpsc::Sender<Parcel>) {
        let (sender, parcels) = mpsc::channel(MAX_WAITING);
        let poster = Poster { vapid, secure: OnceCell::new(), loopback: OnceCell::new() };
        (Self { parcels, poster }, sender)
    }

    pub(crate) async fn deliver(self, site: &Site) {
        let Self { mut parcels, poster } = self;
        let parcels = stream::poll_fn(|context| parcels.poll_recv(context));
        parcels.for_each_concurrent(AT_ONCE, |parcel| poster.deliver(site, parcel)).await;
    }
}

impl Poster {
    async fn deliver(&self, site: &Site, Parcel { phone, notice }: Parcel) {
        let mut problem = String::new();
        for wait in ATTEMPTS {
            tokio::time::sleep(wait).await;
            // Looked up each time, since the phone may have been revoked meanwhile.
            let Some(subscription) = site.board().subscription(&phone) else { return };
            match self.post(site, &subscription, &notice).await {
                Ok(status) if status.is_success() => return,
                Ok(StatusCode::NOT_FOUND | StatusCode::GONE) => {
                    tracing::info!(phone, "dropped a push subscription that has ended");
                    site.board().unsubscribe(&subscription.endpoint);
                    // If this fails, the service says the same again after a restart.
                    let _ = site.records.unsubscribe(&subscription.endpoint).await;
                    return;
                }
                Ok(status) => {
                    problem = format!("the push service answered {status}");
                    if !status.is_server_error() && status != StatusCode::TOO_MANY_REQUESTS {
                        break;
                    }
                }
                Err(failure) => problem = failure,
            }
        }
        tracing::warn!(phone, problem, "cannot notify a phone");
    }

    async fn post(
        &self,
        site: &Site,
        subscription: &Subscription,
        notice: &Notice,
    ) -> Result<StatusCode, String> {
        // The settings may have changed since it was registered.
        let url = site.push_services.check(&subscription.endpoint)?;
        let body = serde_json::to_vec(notice).ok().and_then(|it| subscription.keys.encrypt(&it));
        let authorization = self.vapid.authorization(&url, store::now() / 1000);
        let authorization = authorization.ok_or(NO_CONTACT)?;
        let body = body.ok_or("cannot encrypt it")?;
        let (urgency, life_secs) = match notice.kind {
            Kind::Request | Kind::Finished => ("high", 24 * 3600),
            Kind::Offline => ("normal", 3600),
            Kind::Progress => ("low", 300),
        };
        let post = async {
            let client = self.client(url.scheme() == "https").await?;
            let request = client.post(url).header(AUTHORIZATION, authorization);
            let request = request.header(CONTENT_TYPE, "application/octet-stream");
            let request = request.header(CONTENT_ENCODING, "aes128gcm");
            request.header("TTL", life_secs).header("Urgency", urgency).body(body).send().await
        };
        post.await
            .map(|response| response.status())
            .map_err(|error| with_causes(&error.without_url()))
    }

    async fn client(&self, is_secure: bool) -> reqwest::Result<&Client> {
        let build = move || {
            tls::cryptography();
            // A redirect could lead anywhere.
            let builder = Client::builder().redirect(redirect::Policy::none()).timeout(PATIENCE);
            if is_secure { builder } else { builder.no_proxy().tls_certs_only([]) }.build()
        };
        let cell = if is_secure { &self.secure } else { &self.loopback };
        cell.get_or_try_init(|| blocking::run(build)).await
    }
}
