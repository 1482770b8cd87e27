//! A plan's changes as a reviewer reads them: the most dangerous first, and what many objects share once.

use std::collections::BTreeSet;

use keelson_engine::plan::{Action, Change};

use super::{
    Detail,
    change::{Manifests, Parts, check, is_destructive},
    sharing,
};
use crate::render::{
    Page, counted, grouped,
    style::{BOLD, DIM},
    weight::{Weight, is_crd},
};

/// So many objects have to share a change for it to be folded.
const MANY: usize = 4;
/// More objects of one kind than this are only counted, unless they share an image or what bears on security.
const MOST_NAMED: usize = 20;
/// Of the namespaces of objects that are counted.
const MOST_NAMESPACES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::render) enum Rank {
    Destructive,
    Ordinary,
    Definition,
}

impl Rank {
    pub(in crate::render) fn of(change: &Change) -> Self {
        match change {
            _ if is_destructive(change) => Self::Destructive,
            _ if is_crd(&change.id) => Self::Definition,
            _ => Self::Ordinary,
        }
    }
}

/// One object's change, or what several have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::render) struct Entry<'a> {
    pub(in crate::render) rank: Rank,
    /// `None` if it is about several.
    pub(in crate::render) component: Option<&'a str>,
    pub(in crate::render) page: Page,
    /// How many changes it stands for, that no other entry does.
    pub(in crate::render) changes: usize,
    /// Whether `--verbose` has more on it.
    pub(in crate::render) is_summed_up: bool,
}

/// Within a rank, each component's stay together, in the order of the apply.
pub(in crate::render) fn entries<'a>(
    changes: impl IntoIterator<Item = &'a Change>,
    manifests: Manifests,
    detail: Detail,
) -> Vec<Entry<'a>> {
    let mut all: Vec<_> = changes.into_iter().map(|change| Parts::of(change, manifests, detail)).collect();
    let shared = if detail != Detail::WholeObjects { take_shared(&mut all) } else { Vec::new() };
    let folded: BTreeSet<_> = shared.iter().flat_map(|(members, _)| members.iter().copied()).collect();
    // An update of which nothing is left to say is named only where its fields are.
    let is_bare = |it: &Parts| it.change.action == Action::Update && it.fields.is_empty() && it.rest.0.is_empty();
    let mut absorbed: BTreeSet<_> = folded.into_iter().filter(|at| is_bare(&all[*at])).collect();
    let own = all.iter().enumerate().filter(|(at, _)| !absorbed.contains(at)).map(|(_, parts)| Entry {
        rank: Rank::of(parts.change),
        component: Some(&parts.change.component),
        page: parts.page(),
        changes: 1,
        is_summed_up: parts.is_summed_up,
    });
    let mut entries: Vec<_> = own.collect();
    for (members, fields) in shared {
        let changes = members.iter().filter(|at| absorbed.remove(*at)).count();
        entries.push(shared_entry(&Vec::from_iter(members.iter().map(|at| all[*at].change)), &fields, changes, detail));
    }
    let mut groups = grouped(entries.into_iter().map(|entry| ((entry.rank, entry.component), entry)));
    groups.sort_by_key(|((rank, component), _)| (*rank, component.is_none()));
    groups.into_iter().flat_map(|(_, entries)| entries).collect()
}

/// Takes out the fields that many have, and gives them with the places of those that had them.
fn take_shared(all: &mut [Parts]) -> Vec<(Vec<usize>, Vec<Page>)> {
    let can_share = |it: &Change| matches!(it.action, Action::Update | Action::Adopt) && it.blocked.is_empty();
    let fields = all.iter().enumerate().filter(|(_, parts)| can_share(parts.change)).flat_map(|(at, parts)| {
        parts.fields.iter().map(move |field| ((field, parts.change.action, check(parts.change)), at))
    });
    let common = grouped(fields).into_iter().filter_map(|((field, ..), mut members)| {
        members.dedup();
        (members.len() >= MANY).then(|| (members, field.clone()))
    });
    let shared = grouped(common);
    for (members, fields) in &shared {
        let fields = BTreeSet::from_iter(fields);
        members.iter().for_each(|at| all[*at].fields.retain(|field| !fields.contains(field)));
    }
    shared
}

fn shared_entry<'a>(members: &[&'a Change], fields: &[Page], changes: usize, detail: Detail) -> Entry<'a> {
    let (first, mut page) = (members[0], Page::default());
    let weight = fields.iter().filter_map(Page::heaviest).fold(Weight::Object, Weight::max);
    page.title(first.action, format_args!("each of {}{}", counted(members.len(), "object"), check(first)));
    fields.iter().for_each(|field| page.append(field));
    let mut is_summed_up = false;
    for (kind, ids) in grouped(members.iter().map(|change| (&change.id.kind, &change.id))) {
        let by_namespace = grouped(ids.iter().map(|id| (&*id.namespace, id.name.clone())));
        let names = by_namespace
            .iter()
            .map(|(at, names)| sharing(&if at.is_empty() { String::new() } else { format!("{at}/") }, names));
        let names = Vec::from_iter(names).join(", ");
        page.weigh(weight);
        if ids.len() <= MOST_NAMED || weight >= Weight::Image {
            page.line(4, DIM, format!("in {kind} {names}"));
            continue;
        }
        let place = match &Vec::from_iter(by_namespace.iter().map(|(at, _)| *at))[..] {
            [""] => String::new(),
            all if all.len() > MOST_NAMESPACES => format!(", in {}", counted(all.len(), "namespace")),
            all => format!(", in {}", all.join(", ")),
        };
        page.line(4, DIM, format!("in {} of the kind {kind}{place}", counted(ids.len(), "object")));
        if detail == Detail::Changes {
            is_summed_up = true;
        } else {
            page.weigh(Weight::Background);
            page.line(6, DIM, names);
        }
    }
    let rank = members.iter().map(|change| Rank::of(change)).min().unwrap_or(Rank::Ordinary);
    let component = members.iter().all(|it| it.component == first.component).then_some(&*first.component);
    Entry { rank, component, page, changes, is_summed_up }
}

impl Page {
    pub(in crate::render) fn component(&mut self, component: Option<&str>) {
        self.heading(match component {
            None => "In several components:".into(),
            Some("") => "Outside any component:".into(),
            Some(name) => format!("Component {name}:"),
        });
    }

    pub(in crate::render) fn heading(&mut self, text: String) {
        self.weigh(Weight::Heading);
        self.line(0, BOLD, text);
        self.weigh(Weight::Object);
    }
}
