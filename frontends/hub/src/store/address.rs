//! Reading a PostgreSQL URL, and deciding how its connections are secured.

use std::path::PathBuf;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use url::form_urlencoded;

use crate::error::{Error, Result, with_causes};
use crate::options::is_loopback;

pub(super) struct Address {
    pub(super) config: Config,
    /// The authorities to trust in place of the system's.
    roots: Option<PathBuf>,
}

fn invalid(reason: impl ToString) -> Error {
    Error::invalid("database URL", reason)
}

impl Address {
    /// A server on another machine gets TLS unless the URL says `sslmode=disable`, and TLS always
    /// checks the certificate and its name.
    pub(super) fn parse(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(invalid("it must look like postgres://USER:PASSWORD@HOST/DATABASE"));
        }
        // Otherwise the rest of the password would be taken for a host or an option, and be shown.
        if url.matches('@').count() > 1 {
            return Err(invalid("write each @ but the one before the host as %40"));
        }
        let host = url.find('@').unwrap_or(0);
        let (base, query) = url.split_at(url[host..].find('?').map_or(url.len(), |at| host + at));

        // The driver knows neither `sslrootcert` nor most values of `sslmode`.
        let (mut mode, mut roots, mut others) = (None, None, Vec::new());
        for pair in query.trim_start_matches('?').split('&') {
            match form_urlencoded::parse(pair.as_bytes()).next() {
                Some((name, value)) if name == "sslmode" => mode = Some(value),
                Some((name, value)) if name == "sslrootcert" => roots = Some(value),
                Some(_) => others.push(pair),
                None => {}
            }
        }
        let config = format!("{base}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| invalid(with_causes(&error)))?;
        let is_secured = match mode.as_deref() {
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            None | Some("allow" | "prefer") => roots.is_some() || !is_local(&config),
            Some(_) => return Err(invalid("sslmode must be disable, require or verify-full")),
        };
        config.ssl_mode(if is_secured { SslMode::Require } else { SslMode::Disable });
        let roots = roots.filter(|roots| roots != "system").map(|path| PathBuf::from(&*path));
        Ok(Self { config, roots })
    }

    /// Reads certificates from the disk.
    pub(super) fn tls(&self) -> Result<ClientConfig> {
        let failed = |error: rustls::Error| Error::Database(format!("cannot set up TLS: {error}"));
        let builder = ClientConfig::builder_with_provider(crate::tls::cryptography());
        let builder = builder.with_safe_default_protocol_versions().map_err(failed)?;
        let mut trusted = RootCertStore::empty();
        if let Some(path) = &self.roots {
            let pem = std::fs::read(path).map_err(Error::at(path))?;
            trusted.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
            if trusted.is_empty() {
                return Err(invalid(format_args!("{} holds no certificate", path.display())));
            }
        } else if self.config.get_ssl_mode() != SslMode::Disable {
            return Ok(builder.with_platform_verifier().map_err(failed)?.with_no_client_auth());
        }
        Ok(builder.with_root_certificates(trusted).with_no_client_auth())
    }
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => is_loopback(name),
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(|ip| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distant_server_gets_tls_unless_that_is_refused_by_name() {
        let mode = |rest: &str| {
            Address::parse(&format!("postgres://ada:a?b@{rest}")).unwrap().config.get_ssl_mode()
        };
        assert_eq!(mode("db.example/hub"), SslMode::Require);
        assert_eq!(mode("db.example/hub?sslmode=prefer&connect_timeout=3"), SslMode::Require);
        assert_eq!(mode("localhost/hub?hostaddr=192.0.2.1"), SslMode::Require);
        assert_eq!(mode("localhost/hub?sslmode=verify-full"), SslMode::Require);
        assert_eq!(mode("db.example/hub?sslmode=disable"), SslMode::Disable);
        assert_eq!(mode("127.0.0.1:5432"), SslMode::Disable);
    }

    #[test]
    fn a_bad_url_is_explained_without_its_password() {
        for (url, why) in [
            ("mysql://ada:sesame@db", "must look like"),
            ("postgres://ada:x@y?sesame=1@db", "%40"),
            ("postgres://ada:sesame@db:port", "port"),
            ("postgres://ada:sesame@db?sslmode=on", "sslmode"),
        ] {
            let message = Address::parse(url).err().unwrap().to_string();
            assert!(message.contains(why) && !message.contains("sesame"), "{message}");
        }
    }
}
