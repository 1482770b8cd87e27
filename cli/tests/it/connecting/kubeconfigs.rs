use super::*;

#[test]
fn what_is_empty_null_or_unused_is_passed_over() {
    let site = Site::new();
    let blank =
        |base, fields: &str, blank: &Value| with(base, fields.split(' ').map(|it| (it, blank.clone())).collect());
    for nothing in [json!(""), Value::Null] {
        let cluster = blank(site.cluster(), "certificate-authority proxy-url tls-server-name", &nothing);
        let fields = "tokenFile username password as as-uid client-certificate client-certificate-data client-key client-key-data";
        let user =
            blank(json!({"token": "t", "exec": null, "auth-provider": null, "as-groups": null}), fields, &nothing);
        let mut config = with(kubeconfig(&cluster, &user), json!({"preferences": null, "extensions": null}));
        let unused = [
            ("users", json!({"name": "old", "user": {"auth-provider": {"name": "gcp", "config": null}}})),
            (
                "users",
                json!({"name": "odd", "user": {"exec": {"env": null, "interactiveMode": ""}, "client-key": "gone"}}),
            ),
            ("users", json!({"user": null})),
            ("contexts", json!({"name": "half", "context": {"user": "old"}})),
            ("clusters", json!({"name": "none", "cluster": {"server": "", "extensions": [{"name": "x"}]}})),
        ];
        for (list, entry) in unused {
            config[list].as_array_mut().unwrap().insert(0, entry);
        }
        site.sandbox.write("kube/config", &config.to_string());
        site.assert_connects("blank", &[], "t");
    }
    let mut options = keelson_engine::cluster::ConnectOptions::default();
    options.kubeconfig = Some(site.sandbox.path("kube/config"));
    assert_eq!(options.catalog().unwrap().contexts.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["here"]);
}

#[test]
fn the_first_file_to_say_something_decides_and_paths_start_at_their_own_file() {
    let site = Site::new();
    let server = site.cluster()["server"].clone();
    let files = [
        ("empty", String::new()),
        (
            "a/config",
            "\u{feff}current-context: \"\"\r\nclusters:\r\nusers:\r\n- name: me\r\n  user:\r\n    tokenFile: token\r\n"
                .into(),
        ),
        ("a/token", "of-a\n".into()),
        (
            "b/config",
            kubeconfig(&json!({"server": server, "certificate-authority": "../ca.pem"}), &json!({"token": "of-b"}))
                .to_string(),
        ),
        ("ca.pem", format!("A comment\n{}", site.identity.certificate).replace('\n', "\r\n")),
        ("c", "current-context: other".into()),
    ];
    for (name, text) in files {
        site.sandbox.write(&format!("kube/{name}"), &text);
    }
    site.assert_connects("merged", &[("KUBECONFIG", "kube/empty:kube/a/config::missing:kube/b/config:kube/c")], "of-a");
}

#[test]
fn a_token_file_wins_over_a_token_for_as_long_as_it_can_be_read() {
    let site = Site::new();
    site.sandbox.write("kube/token", "fresh\n");
    site.configure(&site.cluster(), &json!({"token": "stale", "tokenFile": "token"}));
    site.assert_connects("both", &[], "fresh");
    site.configure(&site.cluster(), &json!({"token": "stale", "tokenFile": "gone"}));
    site.assert_connects("no file", &[], "stale");
}

#[test]
fn base64_may_have_line_breaks() {
    let site = Site::new();
    let wrapped = |text| {
        base64(text).as_bytes().chunks(76).map(|line| String::from_utf8_lossy(line) + "\r\n").collect::<String>()
    };
    let Issued { certificate, key, .. } = &site.identity;
    let user = json!({"client-certificate-data": wrapped(certificate), "client-key-data": wrapped(key)});
    site.configure(&with(site.cluster(), json!({"certificate-authority-data": wrapped(certificate)})), &user);
    site.assert_connects("wrapped", &[], "");
}

#[test]
fn a_server_without_a_scheme_is_plain_http_and_gets_no_credentials() {
    let site = Site::new();
    site.configure(&json!({"server": site.proxy.url().trim_start_matches("http://")}), &json!({"token": "t"}));
    site.assert_connects("bare", &[], "");
}

#[test]
fn a_fault_in_what_is_used_is_named_and_never_quoted() {
    let site = Site::new();
    let cases = [
        (json!({}), json!({"token": ["canary"]}), "`token` of the user `me` in "),
        (json!({}), json!({"token": "canary\nmore"}), "the token has a line break"),
        (json!({}), json!({"client-certificate-data": "canary!"}), "`client-certificate-data` is not base64"),
        (json!({"certificate-authority-data": base64("canary")}), json!({"token": "t"}), "holds no certificate"),
        (
            json!({"proxy-url": "ftp://me:canary@127.0.0.1:1"}),
            json!({"token": "t"}),
            "is not an http, https or socks5 URL",
        ),
    ];
    for (cluster, user, reason) in cases {
        site.configure(&with(site.cluster(), cluster), &user);
        site.assert_refused(&[], reason);
    }
    site.sandbox.write("kube/config", "users:\n- user: {token: *canary}\n");
    site.assert_refused(&[], "cannot read the kubeconfig kube/config: it is not valid YAML at line 2");
}

#[test]
fn a_password_in_the_servers_url_is_neither_shown_nor_stored() {
    let site = Site::new();
    let server = format!("https://bob:canary@{}", site.front.address);
    site.configure(&with(site.cluster(), json!({"server": server})), &json!({"token": "t"}));
    site.both("a login in the URL", &[], || ());
    let mut planning = site.sandbox.command("plan -f app.yaml --stack $NAME --out saved.plan -o markdown -vv");
    let shown = site.run(&mut planning, &[]).success().to_string() + &site.sandbox.read("saved.plan");
    assert!(shown.contains(&format!("https://{}", site.front.address)) && !shown.contains("canary"), "{shown}");
}
