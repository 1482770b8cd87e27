//! Which proxy leads to a server, by Go's rules for `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use url::Url;

use crate::host::{is_loopback, redacted};

/// `host:port` stands for an HTTP proxy.
pub(super) fn parse_proxy(text: &str) -> Option<Uri> {
    let mut url = Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") }).ok()?;
    match url.scheme() {
        "http" | "https" => {}
        "socks5" | "socks5h" => url.set_port(url.port().or(Some(1080))).ok()?,
        _ => return None,
    }
    url.as_str().parse().ok()
}

/// Without its user and password.
pub(super) fn shown_proxy(proxy: &Uri) -> String {
    redacted(&proxy.to_string()).trim_end_matches('/').into()
}

/// `variable` reads the environment.
pub(super) fn proxy_for(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Uri>, String> {
    let read = |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|it| !it.is_empty());
    let (name, default_port) =
        if server.scheme_str() == Some("https") { ("HTTPS_PROXY", 443) } else { ("HTTP_PROXY", 80) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(default_port);
    let exceptions = read("NO_PROXY").unwrap_or_default().to_lowercase();
    if is_loopback(server.host()) || exceptions.split(',').any(|entry| exempts(entry.trim(), &host, port)) {
        return Ok(None);
    }
    // Going around a proxy that cannot be read might break the network's rules.
    read(name).map(|url| parse_proxy(&url).ok_or(format!("{name} is not an http, https or socks5 URL"))).transpose()
}

/// Whether one entry of `NO_PROXY` covers a server. One that makes no sense covers none.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    let address = |text: &str| text.parse().ok().map(|address: IpAddr| address.to_canonical());
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':').filter(|_| address(entry).is_none()) {
        Some((name, only)) if only.is_empty() || only == port.to_string() => name.trim_matches(['[', ']']),
        Some(_) => return false,
        None => entry,
    };
    match (address(name), address(host)) {
        _ if entry == "*" => true,
        (None, None) => match name.strip_prefix("*.").or(name.strip_prefix('.')) {
            Some(domain) => host.ends_with(&format!(".{domain}")),
            None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
        },
        (named, actual) => named == actual,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        Ok(proxy_for(&server.parse().unwrap(), variable)?.map(|proxy| proxy.to_string()))
    }

    #[test]
    fn no_proxy_exempts_what_it_does_in_go() {
        let cases: [(&str, &[&str], &[&str]); 4] = [
            (
                "https://API.example.test",
                &["*", "a, *", "example.test", ".example.test", "*.example.test", "x,, Api.Example.Test ,", "test:443"],
                &[
                    "",
                    ",",
                    "ample.test",
                    ".api.example.test",
                    "example.test:6443",
                    "*example.test",
                    "10.0.0.0/8",
                    ":443",
                ],
            ),
            ("https://example.test:6443", &["example.test", "example.test:6443"], &[".example.test", "*.example.test"]),
            (
                "https://192.0.2.7:6443",
                &["192.0.2.7", "192.0.2.7:6443", "192.0.2.1/24", "a/b,192.0.0.0/8", "::ffff:192.0.2.7"],
                &["192.0.2.70", "192.0.2.7:443", "192.0.3.0/24", "192.0.2.*", "2.7", "::/0"],
            ),
            ("https://[2001:db8::1]", &["2001:db8:0::1", "[2001:db8::1]:443", "2001:db8::/32"], &["[2001:db8::1]:1"]),
        ];
        for (server, direct, proxied) in cases {
            for list in direct.iter().chain(proxied) {
                let proxy = chosen(server, &[("HTTPS_PROXY", "proxy.test"), ("no_proxy", list)]).unwrap();
                assert_eq!(proxy.is_none(), direct.contains(list), "{server} with {list:?}");
            }
        }
    }

    #[test]
    fn the_proxy_goes_by_the_scheme_and_never_serves_this_machine() {
        let variables =
            [("HTTPS_PROXY", ""), ("https_proxy", "me:p%40ss@a.test:3128"), ("HTTP_PROXY", "socks5://b.test")];
        let proxy = |server| chosen(server, &variables).unwrap();
        assert_eq!(proxy("https://api.test").unwrap(), "http://me:p%40ss@a.test:3128/");
        assert_eq!(proxy("http://api.test").unwrap(), "socks5://b.test:1080/");
        assert_eq!(["https://localhost", "https://127.0.0.2:1", "http://[::1]"].map(proxy), [None, None, None]);
        assert_eq!(chosen("https://api.test", &[("HTTP_PROXY", "b.test")]), Ok(None));
        let refused = chosen("https://api.test", &[("HTTPS_PROXY", "ftp://me:hunter2@b.test")]);
        assert_eq!(refused.unwrap_err(), "HTTPS_PROXY is not an http, https or socks5 URL");
    }
}
