//! What a URL gives away.

use std::net::IpAddr;

use http::Uri;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

/// Whether the host of a URL is this machine.
pub(crate) fn is_loopback(host: Option<&str>) -> bool {
    let host = host.unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Whether `text` may have a URL with credentials anywhere in it, valid or not. In doubt, it has.
pub fn may_hold_credentials(text: &str) -> bool {
    text.contains("://") && text.contains(['@', '?'])
}

/// The user and the password before the host.
pub(crate) fn login_in(url: &Uri) -> Option<(String, String)> {
    let (login, _) = url.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(user), decode(password)))
}

/// `text` as it may be shown: in its normal form, without user, password, query or fragment.
pub(crate) fn redacted(text: &str) -> String {
    match Url::parse(text) {
        Ok(url) if url.has_host() => format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]),
        // An error has to name what is no URL, and that may hold a password too.
        _ => {
            let harmless = text.rfind('@').map_or(0, |at| at + 1)..text.find(['?', '#']).unwrap_or(text.len());
            text.get(harmless).unwrap_or("an invalid URL").into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shown_url_has_no_password_or_query() {
        assert_eq!(redacted("https://me:hunter2@example.test/a@b/c?token=x#y"), "https://example.test/a@b/c");
        assert_eq!(redacted("me:hunter2@example.test"), "example.test");
        assert_eq!(redacted("oci://me:hunter2@example.test:5000/chart"), "oci://example.test:5000/chart");
    }

    #[test]
    fn a_password_that_makes_its_url_invalid_is_not_shown_either() {
        assert_eq!(redacted("https://me:hun/ter2@example.test/a"), "example.test/a");
        assert_eq!(redacted("https://me:hun#ter2@example.test/a"), "an invalid URL");
    }
}
