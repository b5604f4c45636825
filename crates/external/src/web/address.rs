//! Which addresses `fetch_url` may connect to.
//!
//! A name is judged inside the resolver that the connection uses, so it cannot resolve one way for
//! the check and another for the request. A literal address skips the resolver, and is judged in
//! the URL, at the start and at each redirect. A proxy resolves names itself, so with one a name is
//! resolved here too, and judged before the request is sent.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use super::WebConfig;

/// Why a URL is not fetched.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("only http and https URLs can be fetched, not {0}:")]
    Scheme(String),
    #[error(
        "{0} is a private or loopback address, which is refused unless the config lists it under \
         [web] private_hosts"
    )]
    Private(String),
    #[error(
        "{0} cannot be resolved here, so it may be private; it goes to the proxy only if the config \
         lists it under [web] private_hosts, or sets allow_private"
    )]
    Unresolved(String),
}

#[derive(Clone)]
pub(super) struct AddressRule(pub Arc<WebConfig>);

impl AddressRule {
    pub fn check_url(&self, url: &Url) -> Result<(), Refusal> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Refusal::Scheme(url.scheme().to_owned()));
        }
        let address: IpAddr = match url.host() {
            Some(Host::Ipv4(address)) => address.into(),
            Some(Host::Ipv6(address)) => address.into(),
            Some(Host::Domain(_)) | None => return Ok(()),
        };
        self.check(&address.to_string(), address)
    }

    /// Judges the name in a URL that a proxy will resolve.
    pub async fn check_name(&self, url: &Url) -> Result<(), Refusal> {
        let Some(host) = url.domain().filter(|host| !self.may_be_private(host)) else {
            return Ok(());
        };
        let found = tokio::net::lookup_host((host, 0)).await;
        let mut found = found.map_err(|_| Refusal::Unresolved(host.to_owned()))?;
        found.try_for_each(|address| self.check(host, address.ip()))
    }

    fn may_be_private(&self, host: &str) -> bool {
        let names_host = |name: &String| name.trim_matches(['[', ']']).eq_ignore_ascii_case(host);
        self.0.allow_private || self.0.private_hosts.iter().any(names_host)
    }

    fn check(&self, host: &str, address: IpAddr) -> Result<(), Refusal> {
        if is_public(address) || self.may_be_private(host) {
            return Ok(());
        }
        Err(Refusal::Private(host.to_owned()))
    }
}

impl Resolve for AddressRule {
    fn resolve(&self, name: Name) -> Resolving {
        let rule = self.clone();
        Box::pin(async move {
            let host = name.as_str();
            let found: Vec<SocketAddr> = tokio::net::lookup_host((host, 0)).await?.collect();
            found.iter().try_for_each(|address| rule.check(host, address.ip()))?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

/// Whether `address` belongs to the open internet, by IANA's registries of special addresses.
fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let special = matches!(
        address.octets(),
        [0, ..]                   // this network
        | [100, 64..=127, ..]     // carrier-grade NAT
        | [192, 0, 0, _]          // protocol assignments
        | [198, 18..=19, ..]      // benchmarking
        | [224..=255, ..] // multicast, reserved and broadcast
    );
    !(special
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address that they carry.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4((u32::from(high) << 16 | u32::from(low)).into())
        }
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => false,
        [first, ..] => matches!(first, 0x2000..=0x3fff),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges the URL's text. Nothing is resolved or contacted.
    fn allowed(host: &str) -> bool {
        let url = Url::parse(&format!("http://{host}/")).unwrap();
        AddressRule(Arc::default()).check_url(&url).is_ok()
    }

    #[test]
    fn special_addresses_are_refused_in_every_spelling() {
        let hosts = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 169.254.0.1 172.16.0.1 \
            172.31.255.255 192.0.0.8 192.0.2.1 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 \
            127.1 2130706433 0x7f.0.0.1 0177.0.0.1 [::] [::1] [::ffff:10.0.0.1] [::10.0.0.1] \
            [64:ff9b::10.0.0.1] [64:ff9b:1::1] [2002:7f00:1::] [2001::1] [2001:db8::1] [fd00::1] \
            [fe80::1] [ff02::1]";
        assert_eq!(hosts.split(' ').find(|host| allowed(host)), None);
    }

    #[test]
    fn their_public_neighbours_are_allowed() {
        let hosts = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
            192.169.0.0 198.20.0.0 223.255.255.255 [::ffff:11.0.0.1] [64:ff9b::11.0.0.1] \
            [2001:200::1] [2a00::1]";
        assert_eq!(hosts.split(' ').find(|host| !allowed(host)), None);
    }
}
