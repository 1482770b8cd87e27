//! A chart's `crds/` is upgraded, never deleted, and may be shared.

use super::*;

const CRD: &str = "crd/widgets.$NAME.test";

fn with_crds() -> Release {
    let release = Release::new(&[SIZE]);
    release.write("chart/crds/widgets.yaml", WIDGET_CRD);
    release
}

/// Takes out of the state what keelson 0.1.0 did not record.
fn age_state(release: &Release) {
    let mut state: Value = serde_json::from_str(&release.read(release.state_file())).unwrap();
    state.as_object_mut().unwrap().remove("releases");
    state["objects"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|it| drop(it.as_object_mut().unwrap().remove("inCrds")));
    release.write(release.state_file(), &state.to_string());
}

#[test]
fn a_crd_stays_when_it_leaves_crds_and_on_destroy() {
    for is_old in [false, true] {
        for line in ["apply --yes", "destroy --yes"] {
            let release = with_crds();
            release.keelson("apply --yes").success();
            let uid = release.uid_of(CRD);
            if is_old {
                age_state(&release);
            }
            fs::remove_file(release.path("chart/crds/widgets.yaml")).unwrap();
            assert!(release.said(line, 0).contains("< forget  CustomResourceDefinition"));
            assert_eq!(release.uid_of(CRD), uid);

            release.write("chart/crds/widgets.yaml", WIDGET_CRD);
            release.converge("");
        }
    }
}

#[test]
fn a_crd_among_the_templates_is_deleted_as_under_helm() {
    let release = Release::new(&[SIZE, WIDGET_CRD]);
    release.keelson("apply --yes").success();
    release.keelson("destroy --yes").success();
    assert!(release.live(CRD).is_none());
}

#[test]
fn two_stacks_ship_one_crd_and_each_may_upgrade_it() {
    let first = with_crds();
    first.converge("");
    let second = Release::new(&[SIZE]);
    let ship = |release: &Release, category: &str| {
        let crd = WIDGET_CRD.replace("plural: widgets", &format!("plural: widgets, categories: [{category}]"));
        release.write("chart/crds/widgets.yaml", &first.expand(&crd));
        release.converge("")
    };
    let category = || first.field(CRD, "/spec/names/categories/0");
    ship(&first, "v2");
    assert!(ship(&second, "v1").stdout.contains("it differs from the chart's"));
    assert_eq!(category(), "v2");

    for (upgraded, other, version) in [(&second, &first, "v3"), (&first, &second, "v4")] {
        ship(upgraded, version);
        other.converge("");
        assert_eq!(category(), version);
    }
    first.keelson("destroy --yes").success();
    second.assert_converged("");
}

#[test]
fn crds_come_before_the_hooks() {
    let release = with_crds();
    release.template(1, &hooks::job("setup", "pre-install", ""));
    assert!(release.converge("").progress("created")[0].starts_with("CustomResourceDefinition"));
}

#[test]
fn a_second_stack_adopts_a_crd_that_the_first_had_from_helm() {
    let (first, second) = (Release::new(&[SIZE]), Release::new(&[SIZE]));
    for (release, category) in [(&first, "v1"), (&second, "v2")] {
        let crd = WIDGET_CRD.replace("plural: widgets", &format!("plural: widgets, categories: [{category}]"));
        release.write("chart/crds/widgets.yaml", &format!("# crd\n{}", first.expand(&crd)));
    }
    first.helm("install app ./chart");
    first.converge("--adopt");
    second.converge("--adopt");
    assert_eq!(first.field(CRD, "/spec/names/categories/0"), "v2");
}
