//! Plans that need not run Helm.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

pub(super) fn files(release: &Release) -> Vec<String> {
    let files = fs::read_dir(release.home().join(".cache/keelson/renderings")).into_iter().flatten();
    files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

/// The plan's exit code, and whether it ran Helm.
fn plan(release: &Release, flags: &str) -> (i32, bool) {
    release.write("helm.log", "");
    (release.keelson(&format!("plan --detailed-exitcode {flags}")).code, !release.read("helm.log").is_empty())
}

#[test]
fn only_a_plan_without_changes_does_without_helm() {
    let file = config_map("file", r#"{text: '{{ .Files.Get "note.txt" }}'}"#);
    let release = Release::new(&[SIZE, &file]);
    release.write("chart/note.txt", "one");
    release.keelson("apply --yes").success();
    assert_eq!([plan(&release, ""), plan(&release, "--full")], [(0, false), (0, true)]);
    // Twice, to find what is random.
    assert_eq!(release.read("helm.log"), "install\ninstall\n");
    assert_eq!(plan(&release, "--set size=large"), (2, true));
    release.write("chart/note.txt", "two");
    assert_eq!(plan(&release, ""), (2, true));
    release.keelson("apply --yes").success();
    assert_eq!(plan(&release, ""), (0, false));
    release.put_helm("helm3", "# another program");
    assert_eq!(plan(&release, ""), (0, true));
    release.kubectl("delete cm/size -n $NAME");
    assert_eq!(plan(&release, ""), (2, false));
}

#[test]
fn secrets_are_holes_in_the_cache_that_an_edit_cannot_fill() {
    let fixed = object("Secret", "fixed", "stringData: {token: fixed-canary}");
    let copy = config_map("copy", r#"{a: '{{ (lookup "v1" "ConfigMap" .Release.Namespace "theirs").data.a }}'}"#);
    let release = Release::new(&[KEPT_PASSWORD, RESTARTING, &fixed, &RANDOM_PASSWORD.replace("login", "token"), &copy]);
    release.kubectl_on("create", &[&config_map("theirs", "{a: one}")]);
    release.keelson("apply --yes").success();
    assert_eq!([plan(&release, ""), plan(&release, "")], [(0, true), (0, false)]);
    let cached = files(&release).concat();
    for encoded in [release.password(), release.data("secret/fixed", "token"), release.data("secret/token", "password")]
    {
        let plain = String::from_utf8(BASE64_STANDARD.decode(&encoded).unwrap()).unwrap();
        assert!(cached.contains("login") && !cached.contains(&encoded) && !cached.contains(&plain));
    }

    let shows =
        |text: &str| assert!(release.said("plan --allow-replace --force-conflicts", 0).contains(text), "{text}");
    release.kubectl(r#"patch cm/theirs -n $NAME -p '{"data": {"a": "two"}}'"#);
    shows(r#"data.a: "one" -> "two""#);
    release.keelson("apply --yes --allow-replace").success();
    assert_eq!([plan(&release, "").0, plan(&release, "").0], [0, 0]);
    release.kubectl(r#"patch secret/fixed -n $NAME -p '{"stringData": {"token": "edited"}}'"#);
    shows("data.token");
}

#[test]
fn a_cached_rendering_repeats_its_warnings() {
    let release = Release::new(&[&object("ConfigMap", "typo", "date: {a: b}")]);
    release.keelson("apply --yes").success();
    assert_eq!(plan(&release, ""), (0, false));
    let [cached, full] = ["plan", "plan --full"].map(|line| release.keelson(line).success().stderr);
    assert!(cached.contains("knows no field `date`") && cached == full, "{cached}\n{full}");
}
