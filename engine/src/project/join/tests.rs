use serde_json::json;

use super::*;
use crate::{instance::Backend, manifest::Origin, plan::Declaration, project::InstanceId};

fn settings(namespace: &str) -> ObjectId {
    ObjectId::new("", "ConfigMap", namespace, "settings")
}

fn widget() -> ObjectId {
    ObjectId::new("t.test", "Widget", "default", "w")
}

fn widgets(is_new: bool) -> Definition {
    let spec = json!({"group": "t.test", "names": {"kind": "Widget", "plural": "widgets"}, "scope": "Namespaced"});
    Definition::of(&json!({"spec": spec}), is_new)
}

fn namespace(name: &str) -> ObjectId {
    ObjectId::of_namespace(name)
}

fn declaring(ids: &[ObjectId]) -> Footprint {
    let declaration = || Declaration { origin: Origin::new("a.yaml", 1), is_shared: false, is_recorded: false };
    Footprint { declared: ids.iter().map(|id| (id.clone(), declaration())).collect(), ..Footprint::default() }
}

fn shipping_widgets() -> Footprint {
    let mut footprint = Footprint { definitions: vec![widgets(true)], ..declaring(&[widgets(true).id()]) };
    footprint.declared.values_mut().for_each(|it| it.is_shared = true);
    footprint
}

struct Outcome {
    neighbours: BTreeMap<usize, Neighbours>,
    edges: Vec<(usize, usize)>,
    errors: Vec<String>,
}

/// The stacks are named `a`, `b` and so on. `depends` has each with one that it depends on.
fn joined(stacks: &[(Role, Footprint)], depends: &[(usize, usize)]) -> Outcome {
    let part = |((role, _), name): (&(Role, _), char)| Part {
        id: InstanceId::new("eu", name),
        role: *role,
        state: Backend::Cluster("states".into()),
    };
    let parts: Vec<_> = stacks.iter().zip('a'..).map(part).collect();
    let parties = parts.iter().zip(stacks).enumerate();
    let parties: Vec<_> = parties
        .map(|(at, (part, (_, footprint)))| Party { at, part, footprint, was_refused: footprint.has_errors })
        .collect();
    let mut declared = Order::free(stacks.len());
    depends.iter().for_each(|(later, first)| assert!(declared.put_after(*later, *first)));
    let mut order = declared.clone();
    let Joined { neighbours, errors } = join(&parties, &declared, &mut order);
    Outcome { neighbours, edges: order.edges().collect(), errors: errors.into_iter().map(|it| it.message).collect() }
}

fn chosen<const N: usize>(footprints: [Footprint; N]) -> [(Role, Footprint); N] {
    footprints.map(|footprint| (Role::Chosen, footprint))
}

#[test]
fn stacks_that_have_nothing_to_do_with_each_other_are_told_nothing() {
    let found = joined(&chosen([declaring(&[settings("one")]), declaring(&[settings("two")])]), &[(1, 0)]);
    assert!(found.neighbours.values().all(Neighbours::is_empty) && found.errors.is_empty());
}

#[test]
fn two_stacks_cannot_declare_one_object_but_may_ship_one_crd() {
    let twice = joined(&[(Role::Bystander, declaring(&[widget()])), (Role::Chosen, declaring(&[widget()]))], &[]);
    assert_eq!(twice.errors, ["the stacks a and b both declare Widget default/w on eu; a has it at a.yaml:1"]);

    let own = Footprint { definitions: vec![widgets(true)], ..declaring(&[widgets(true).id()]) };
    let shipped = joined(&chosen([shipping_widgets(), own, shipping_widgets()]), &[]);
    assert_eq!((shipped.errors, shipped.edges), (vec![], vec![(0, 1), (2, 1)]));
}

#[test]
fn a_stack_waits_for_whichever_brings_its_kind_or_its_namespace() {
    let crds = Footprint { definitions: vec![widgets(true)], ..declaring(&[widgets(true).id()]) };
    let base = Footprint { new_namespaces: ["shop".into()].into(), ..declaring(&[namespace("shop")]) };
    let user = Footprint { new_namespaces: ["shop".into()].into(), ..declaring(&[widget(), settings("shop")]) };
    let found = joined(&chosen([user, crds, base]), &[]);
    assert_eq!(found.edges, [(0, 1), (0, 2)]);
    assert!(found.neighbours[&0].make_room_for(&widget()) && found.neighbours[&0].make_room_for(&settings("shop")));
}

#[test]
fn a_namespace_that_nobody_declares_is_made_by_the_earliest() {
    let user = |name| Footprint {
        new_namespaces: ["shop".into()].into(),
        ..declaring(&[ObjectId::new("", "ConfigMap", "shop", name)])
    };
    let found = joined(&chosen([user("one"), user("two")]), &[(0, 1)]);
    assert_eq!((found.errors.len(), found.neighbours[&0].namespaces.len()), (0, 1));
    assert!(found.neighbours[&1].is_empty());
}

#[test]
fn a_cycle_is_an_error_only_where_something_does_not_exist_yet() {
    for (is_new, errors) in [(true, 1), (false, 0)] {
        let crds = Footprint { definitions: vec![widgets(is_new)], ..declaring(&[widgets(true).id()]) };
        let found = joined(&chosen([declaring(&[widget()]), crds]), &[(1, 0)]);
        assert_eq!((found.errors.len(), found.edges), (errors, vec![(1, 0)]));
    }
}

#[test]
fn an_object_is_handed_over_whichever_side_runs() {
    let giver = || Footprint { released: [widget()].into(), ..Footprint::default() };
    let alone = joined(&[(Role::Chosen, giver()), (Role::Bystander, declaring(&[widget()]))], &[]);
    assert_eq!(Vec::from_iter(alone.neighbours[&0].outgoing.stacks_of(&widget())), ["b"]);
    for giver in [giver(), Footprint { left_behind: [widget()].into(), ..Footprint::default() }] {
        let found = joined(&[(Role::Bystander, giver), (Role::Chosen, declaring(&[widget()]))], &[]);
        assert_eq!(Vec::from_iter(found.neighbours[&1].incoming.stacks_of(&widget())), ["a"]);
    }
}

#[test]
fn a_namespace_goes_only_after_the_other_stacks_have_left_it() {
    let base = || Footprint { released: [namespace("shop")].into(), ..Footprint::default() };
    let leaves =
        || Footprint { vacates: [namespace("shop")].into(), deleted: ["u1".into()].into(), ..Footprint::default() };
    let stays = Footprint { occupies: [namespace("shop")].into(), ..Footprint::default() };
    let is_held = |found: &Outcome| found.neighbours[&0].occupied.stacks_of(&namespace("shop")).eq(["b"]);

    let together = joined(&[(Role::Chosen, base()), (Role::Leaving, leaves())], &[]);
    assert!(!is_held(&together) && together.neighbours[&0].deleted.contains("u1"));
    assert_eq!(together.edges, [(0, 1)]);
    assert!(is_held(&joined(&chosen([base(), leaves()]), &[(1, 0)])));
    assert!(is_held(&joined(&[(Role::Chosen, base()), (Role::Bystander, stays)], &[])));
}

#[test]
fn a_stack_that_leaves_is_removed_last() {
    let found = joined(&[(Role::Leaving, Footprint::default()), (Role::Chosen, Footprint::default())], &[]);
    assert_eq!(found.edges, [(0, 1)]);
}

#[test]
fn only_a_declared_dependency_that_writes_excuses_a_refusal() {
    for (depends, writes, expected) in
        [(&[(1, 0)][..], true, Some(ObjectId::of_stack("a"))), (&[(1, 0)], false, None), (&[], true, None)]
    {
        let (first, refused) =
            (Footprint { writes, ..Footprint::default() }, Footprint { has_errors: true, ..Footprint::default() });
        assert_eq!(joined(&chosen([first, refused]), depends).neighbours[&1].awaited, expected);
    }
}

#[test]
fn a_chart_is_told_of_the_kinds_that_come_before_it() {
    let charts = || Footprint { has_charts: true, ..Footprint::default() };
    let found = joined(&chosen([shipping_widgets(), charts(), charts()]), &[(1, 0)]);
    assert_eq!([1, 2].map(|at| found.neighbours[&at].definitions.len()), [1, 0]);
}
