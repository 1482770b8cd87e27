use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, ExtendedKeyUsagePurpose as Usage, GeneralSubtree, IsCa,
    KeyUsagePurpose, NameConstraints, SanType, date_time_ymd,
};
use rustls::version::{TLS12, TLS13};

use super::pki::{AUTHORITY, Clients};
use super::*;

type Edit = fn(&mut CertificateParams);

const SOUND: Edit = |_| {};
const EXPIRED: Edit = |it| it.not_after = date_time_ymd(2001, 1, 1);
const FOR_CLIENTS: Edit = |it| it.extended_key_usages = vec![Usage::ClientAuth];
const ELSEWHERE: Edit = |it| it.subject_alt_names = vec![SanType::DnsName("other.test".try_into().unwrap())];

impl Site {
    /// From now on the front presents `server`, and the kubeconfig trusts `trusted`.
    fn present(&mut self, server: &Issued, trusted: &Issued) {
        (self.front, self.identity) = (self.proxy.front(server.tls()), trusted.clone());
        self.configure(&self.cluster(), &json!({"token": "t"}));
    }
}

/// Each way to trust a server whose certificate has this `edit`: what it presents, and what is trusted.
fn ways_to_trust(edit: Edit) -> [(&'static str, Issued, Issued); 4] {
    let root = Issued::authority(None, SOUND);
    let as_authority = |it: &mut CertificateParams| {
        it.is_ca = AUTHORITY;
        edit(it);
    };
    let (pinned, own) = (Issued::server(Some(&root), edit), Issued::server(None, as_authority));
    [
        ("issued", Issued::server(Some(&root), edit), root.clone()),
        ("pinned", pinned.clone(), pinned),
        ("its own authority", own.clone(), own),
        ("issued as an authority", Issued::server(Some(&root), as_authority), root),
    ]
}

#[test]
fn a_server_is_trusted_in_every_way_that_go_knows() {
    let mut site = Site::new();
    let root = Issued::authority(None, SOUND);
    let middle = Issued::authority(Some(&root), SOUND);
    let any_usage = Issued::server(Some(&middle), |it| it.extended_key_usages = vec![Usage::Any]);
    let more = [
        ("through an intermediate, for any usage", any_usage.followed_by(&middle), root.clone()),
        ("a renewed root", Issued::server(Some(&root), SOUND), root.reissued(EXPIRED).followed_by(&root)),
        ("P-521", Issued::fixture("p521"), Issued::fixture("p521-ca")),
    ];
    for (case, server, trusted) in ways_to_trust(SOUND).into_iter().chain(more) {
        site.present(&server, &trusted);
        site.assert_connects(case, &[], "t");
    }
}

#[test]
fn an_issuer_on_a_shorter_curve_may_sign_with_sha_512() {
    let mut site = Site::new();
    for curve in ["prime256v1", "secp384r1"] {
        let (mut server, root) = (Issued::fixture(&format!("{curve}-sha512")), Issued::fixture(&format!("{curve}-ca")));
        server.key = Issued::fixture("p521").key;
        site.present(&server, &root);
        site.assert_connects(curve, &[], "t");

        let mut forged = server.der().to_vec();
        *forged.last_mut().unwrap() ^= 1;
        let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, forged);
        server.certificate = format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n");
        site.present(&server, &root);
        site.assert_refused(&[], "its issuer is unknown");
    }
}

#[test]
fn a_faulty_certificate_is_refused_however_it_is_trusted() {
    let mut site = Site::new();
    let faults: [(Edit, &str); 4] = [
        (ELSEWHERE, "not valid for name \"127.0.0.1\""),
        (EXPIRED, "TLS: invalid peer certificate: it expired at 2001-01-01T00:00:00Z"),
        (|it| it.not_before = date_time_ymd(3000, 1, 1), "it is not valid before 3000-01-01"),
        (FOR_CLIENTS, "its extended key usage does not allow a server"),
    ];
    for (edit, reason) in faults {
        for (_, server, trusted) in ways_to_trust(edit) {
            site.present(&server, &trusted);
            site.assert_refused(&[], reason);
        }
    }
    for (_, server, trusted) in ways_to_trust(SOUND) {
        site.present(&server, &trusted.namesake());
        site.assert_refused(&[], "its issuer is unknown");
    }
    let mut without_its_key = Issued::server(None, SOUND);
    without_its_key.key = without_its_key.namesake().key;
    site.present(&without_its_key, &without_its_key);
    site.assert_refused(&[], "BadSignature");
}

#[test]
fn an_issuer_is_held_to_what_go_asks_of_it() {
    let mut site = Site::new();
    let other_names = |it: &mut CertificateParams| {
        let permitted_subtrees = vec![GeneralSubtree::DnsName("other.test".into())];
        it.name_constraints = Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
    };
    let critical = |it: &mut CertificateParams| {
        it.custom_extensions = vec![CustomExtension::from_oid_content(&[1, 2, 3], vec![5, 0])];
        it.custom_extensions[0].set_criticality(true);
    };
    let faults: [(Edit, &str); 6] = [
        (EXPIRED, "its issuer is refused: it expired"),
        (FOR_CLIENTS, "its issuer is refused: its extended key usage"),
        // A pinned leaf vouches for nobody else.
        (|it| it.is_ca = IsCa::ExplicitNoCa, "it may not sign"),
        (|it| it.key_usages = vec![KeyUsagePurpose::DigitalSignature], "it may not sign"),
        (critical, "its extension 1.2.3 is not understood"),
        (other_names, "invalid peer certificate"),
    ];
    for (edit, reason) in faults {
        let root = Issued::authority(None, edit);
        for is_ca in [IsCa::NoCa, AUTHORITY] {
            site.present(&Issued::server(Some(&root), |it| it.is_ca = is_ca), &root);
            site.assert_refused(&[], reason);
        }
    }
    let root = Issued::authority(None, |it| it.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)));
    let middle = Issued::authority(Some(&root), SOUND);
    site.present(&Issued::server(Some(&middle), SOUND).followed_by(&middle), &root);
    site.assert_refused(&[], "it allows fewer intermediate certificates");
}

#[test]
#[cfg(target_os = "linux")]
fn the_systems_authorities_count_only_where_the_kubeconfig_says_nothing() {
    let mut site = Site::new();
    let server = Issued::server(None, ELSEWHERE);
    site.present(&server, &Issued::authority(None, SOUND));
    site.sandbox.write("system.pem", &server.certificate);
    let store = |file| [("SSL_CERT_FILE", file), ("SSL_CERT_DIR", "nowhere")];
    let (user, name) = (json!({"token": "t"}), json!({"tls-server-name": "other.test"}));
    site.configure(&with(site.cluster(), name.clone()), &user);
    site.assert_refused(&store("system.pem"), "its issuer is unknown");

    site.configure(&with(json!({"server": site.cluster()["server"]}), name), &user);
    site.assert_connects("in the store", &store("system.pem"), "t");
    site.assert_refused(&store("nowhere"), "its issuer is unknown");

    site.present(&Issued::fixture("v1"), &server);
    site.configure(&json!({"server": site.cluster()["server"], "insecure-skip-tls-verify": true}), &user);
    site.assert_connects("unverified", &store("nowhere"), "t");
}

#[test]
fn a_client_certificate_may_be_of_version_1_or_on_p521() {
    let (mut site, clients) = (Site::new(), Arc::new(Clients::default()));
    let user =
        |it: &Issued| json!({"client-certificate-data": base64(&it.certificate), "client-key-data": base64(&it.key)});
    for (name, version) in [("v1", &TLS13), ("v1", &TLS12), ("p521", &TLS13)] {
        let client = Issued::fixture(name);
        site.front = site.proxy.front(site.identity.tls_for(clients.clone(), &[version]));
        site.configure(&site.cluster(), &user(&client));
        assert_eq!(site.both(name, &[], || clients.seen()), [client.der()]);
    }
    let mut mismatched = Issued::fixture("v1");
    mismatched.key = Issued::fixture("p521").key;
    site.configure(&site.cluster(), &user(&mismatched));
    site.assert_refused(&[], "the client key does not belong to the client certificate");
}
