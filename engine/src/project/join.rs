//! The stacks of one cluster, held against each other: what each has to know of the others, and who waits for whom.
//! All of it is pure.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    layout::{Part, Role},
    order::Order,
};
use crate::{
    manifest::{Diagnostic, ObjectId},
    plan::Footprint,
    stack::{Definition, Neighbours},
};

pub(super) struct Party<'a> {
    /// Its position in the order.
    pub(super) at: usize,
    pub(super) part: &'a Part,
    pub(super) footprint: &'a Footprint,
    /// Its plan has errors, or had them before it was told of a stack that may explain them.
    pub(super) was_refused: bool,
}

impl Party<'_> {
    fn name(&self) -> &str {
        &self.part.id.stack
    }

    fn is_run(&self) -> bool {
        self.part.role != Role::Bystander
    }
}

pub(super) struct Joined {
    /// By position, for each party that is run.
    pub(super) neighbours: BTreeMap<usize, Neighbours>,
    pub(super) errors: Vec<Diagnostic>,
}

/// Adds to `order` what follows from the objects. `declared` has only what the project file says.
pub(super) fn join(parties: &[Party], declared: &Order, order: &mut Order) -> Joined {
    let neighbours = parties.iter().filter(|it| it.is_run()).map(|it| (it.at, Neighbours::default())).collect();
    let mut join = Join { parties, order, joined: Joined { neighbours, errors: Vec::new() } };
    join.refuse_duplicates();
    join.hand_over();
    join.await_definitions();
    join.await_namespaces();
    join.await_vacating();
    join.remove_last();
    join.tell_of_predecessors(declared);
    join.joined
}

struct Join<'a> {
    parties: &'a [Party<'a>],
    order: &'a mut Order,
    joined: Joined,
}

impl<'a> Join<'a> {
    fn others(&self, party: &Party) -> impl Iterator<Item = &'a Party<'a>> + use<'a> {
        let at = party.at;
        self.parties.iter().filter(move |other| other.at != at)
    }

    fn running(&self) -> impl Iterator<Item = &'a Party<'a>> + use<'a> {
        self.parties.iter().filter(|party| party.is_run())
    }

    fn tell(&mut self, party: &Party, news: impl FnOnce(&mut Neighbours)) {
        if let Some(neighbours) = self.joined.neighbours.get_mut(&party.at) {
            news(neighbours);
        }
    }

    fn refuse_duplicates(&mut self) {
        let mut seen = HashMap::new();
        for party in self.parties {
            for (id, declaration) in party.footprint.declared.iter().filter(|(_, it)| !it.is_shared) {
                let (first, origin) = *seen.entry(id).or_insert((party, &declaration.origin));
                if first.at != party.at && (first.is_run() || party.is_run()) {
                    let (one, other, cluster) = (first.name(), party.name(), &party.part.id.cluster);
                    let message = format!(
                        "the stacks {one} and {other} both declare {id} on {cluster}; {one} has it at {origin}"
                    );
                    let error = Diagnostic::at(&declaration.origin, message);
                    self.joined.errors.push(error.help("keep it in one of them, or give each its own name"));
                }
            }
        }
    }

    /// Either side may run first, and alone: the giver only forgets the object, and its state says that it did.
    fn hand_over(&mut self) {
        for giver in self.parties {
            let Footprint { released, sensitive, implicit, left_behind, .. } = giver.footprint;
            for heir in self.others(giver) {
                let declared = &heir.footprint.declared;
                for id in released.iter().chain(implicit).filter(|id| declared.contains_key(id)) {
                    self.tell(giver, |it| it.outgoing.insert(heir.name(), id));
                    self.tell(heir, |it| {
                        it.incoming.insert(giver.name(), id);
                        it.sensitive.extend(sensitive.get(id).map(|paths| (id.clone(), paths.clone())));
                    });
                }
                let is_unclaimed = |id: &&ObjectId| {
                    declared.get(id).is_some_and(|it| !it.is_recorded) && !giver.footprint.declared.contains_key(id)
                };
                for id in left_behind.iter().filter(is_unclaimed) {
                    self.tell(heir, |it| it.incoming.insert(giver.name(), id));
                }
            }
        }
    }

    /// Of several stacks that would make `id`, the one that does: whichever has it as its own, or else the earliest.
    fn maker(&self, id: &ObjectId, candidates: &[&'a Party<'a>]) -> Option<&'a Party<'a>> {
        let rank = |party: &&Party| {
            let is_borrowed = party.footprint.declared.get(id).is_none_or(|it| it.is_shared);
            (is_borrowed, candidates.iter().any(|other| self.order.comes_after(party.at, other.at)))
        };
        candidates.iter().copied().min_by_key(rank)
    }

    fn await_definitions(&mut self) {
        let mut writers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for party in self.running() {
            party.footprint.definitions.iter().for_each(|it| writers.entry(it.id()).or_default().push(party));
        }
        for (crd, candidates) in &writers {
            let Some(maker) = self.maker(crd, candidates) else { continue };
            let Some(definition) = maker.footprint.definitions.iter().find(|it| it.id() == *crd) else { continue };
            for user in self.others(maker).filter(|user| user.is_run() && needs(user.footprint, definition)) {
                // The kind is served as it is, so a change to it need not come first.
                if self.order.put_after(user.at, maker.at) {
                    self.tell(user, |it| it.definitions.push(definition.clone()));
                } else if definition.is_new {
                    self.refuse_cycle(user, maker, crd);
                    self.tell(user, |it| it.definitions.push(definition.clone()));
                }
            }
        }
    }

    fn await_namespaces(&mut self) {
        let mut makers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for party in self.running() {
            party.footprint.new_namespaces.iter().for_each(|name| makers.entry(name).or_default().push(party));
        }
        for (name, candidates) in makers {
            let id = ObjectId::of_namespace(name);
            let Some(maker) = self.maker(&id, &candidates) else { continue };
            let is_user = |Party { footprint: Footprint { declared, .. }, .. }: &&Party| {
                !declared.contains_key(&id) && declared.keys().any(|it| it.namespace == *name)
            };
            for user in self.others(maker).filter(|it| it.is_run()).filter(is_user) {
                if !self.order.put_after(user.at, maker.at) {
                    self.refuse_cycle(user, maker, &id);
                }
                self.tell(user, |it| it.namespaces.extend([name.clone()]));
            }
        }
    }

    fn refuse_cycle(&mut self, user: &Party, maker: &Party, needed: &ObjectId) {
        let (cluster, user_name, maker_name) = (&user.part.id.cluster, user.name(), maker.name());
        let message = format!(
            "there is a cycle on {cluster}: the stack {user_name} needs {needed} from {maker_name}, which waits for {user_name}"
        );
        let origin = maker.footprint.declared.get(needed).map(|it| it.origin.clone());
        let error = Diagnostic { origin, ..Diagnostic::new(message) };
        self.joined.errors.push(error.help("move it to a stack that comes before both"));
    }

    /// A Namespace or a CRD is deleted only after the other stacks' objects in it.
    fn await_vacating(&mut self) {
        for party in self.running() {
            for id in party.footprint.released.iter().filter(|id| id.is_namespace() || id.is_crd()) {
                let mut others = self.others(party);
                let stays = self.others(party).find(|it| it.footprint.occupies.contains(id)).or_else(|| {
                    others.find(|it| it.footprint.vacates.contains(id) && !self.order.put_after(party.at, it.at))
                });
                if let Some(occupant) = stays {
                    self.tell(party, |it| it.occupied.insert(occupant.name(), id));
                }
            }
        }
    }

    /// As with a prune, nothing is removed until whatever may replace it is ready.
    fn remove_last(&mut self) {
        for leaving in self.running().filter(|it| it.part.role == Role::Leaving) {
            for staying in self.running().filter(|it| it.part.role == Role::Chosen) {
                self.order.put_after(leaving.at, staying.at);
            }
        }
    }

    fn tell_of_predecessors(&mut self, declared: &Order) {
        for party in self.running() {
            let footprint = party.footprint;
            let among = |order: &Order| {
                let positions = order.predecessors(party.at);
                Vec::from_iter(self.parties.iter().filter(|it| positions.contains(&it.at)))
            };
            let (earlier, depended_on) = (among(self.order), among(declared));
            let deleted =
                earlier.iter().filter(|_| !footprint.released.is_empty()).flat_map(|it| &it.footprint.deleted);
            let deleted: BTreeSet<_> = deleted.cloned().collect();
            let awaited = depended_on.iter().rfind(|it| party.was_refused && it.footprint.writes);
            let coming = earlier.iter().filter(|_| footprint.has_charts).flat_map(|it| &it.footprint.definitions);
            self.tell(party, |it| {
                (it.deleted, it.awaited) = (deleted, awaited.map(|it| ObjectId::of_stack(it.name())));
                for definition in coming.filter(|it| it.is_new) {
                    if !it.definitions.iter().any(|known| known.id() == definition.id()) {
                        it.definitions.push(definition.clone());
                    }
                }
                it.definitions.sort_by_key(Definition::id);
            });
        }
    }
}

/// Whether a stack has objects of the kind, or would create the CRD too.
fn needs(footprint: &Footprint, definition: &Definition) -> bool {
    match footprint.declared.get(&definition.id()) {
        Some(own) => own.is_shared && definition.is_new,
        None => footprint.declared.keys().any(|id| id.group_kind() == (&*definition.group, &*definition.kind)),
    }
}
