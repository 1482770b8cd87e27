//! A project's instances, opened on their clusters, for one run.

use std::path::Path;

use futures::future::join_all;
use tokio::sync::{OnceCell, Semaphore};

use super::{
    ClusterReport, FleetOptions, InstanceId, Member, Project, Report,
    layout::{Goal, Layout, Part, Role, Site},
    link::{self, Link, Outage},
    outputs::Recorded,
    promotion,
    roster::Roster,
};
use crate::{
    Error,
    history::RollbackOptions,
    instance::{Backend, ClusterLifetime, Configuration, Instance, InstanceOptions, StateChoice},
    manifest::Diagnostic,
    policy::Policies,
    stack::{Desired, ReadAhead},
    state::Store,
};

/// Each instance that is being read has a thread, and its objects in memory.
const MOST_AT_ONCE: usize = 128;

pub(super) struct Session<'a> {
    pub(super) layout: Layout,
    /// `None` for a saved plan whose files are not at hand.
    pub(super) project: Option<&'a Project>,
    pub(super) options: &'a FleetOptions,
    /// One for each site.
    links: Vec<Result<Link, Outage>>,
    /// One for each part, unless its cluster cannot be used.
    slots: Vec<Option<Slot>>,
    /// One for each part, unless it has left the file.
    members: Vec<Option<&'a Member>>,
    /// For the work on one instance.
    pub(super) turns: Semaphore,
    /// The chosen instances go back to earlier revisions, whatever their files say.
    pub(super) rollback: Option<RollbackOptions>,
    /// For the first plan of each instance.
    pub(super) read_ahead: ReadAhead,
}

pub(super) struct Slot {
    /// The inputs that other stacks give it are unknown.
    pub(super) instance: Instance,
    pub(super) outputs: OnceCell<Recorded>,
}

impl<'a> Session<'a> {
    pub(super) async fn open(project: &'a Project, options: &'a FleetOptions, goal: Goal) -> Result<Self, Error> {
        let mut selection = project.select(&options.narrowing)?;
        selection.upstream.extend(promotion::to_read(project, &selection, &options.after)?);
        let mut layout = Layout::of(project, &selection, goal);
        if options.instance.cluster == ClusterLifetime::Rehearsal {
            // A file would outlast the cluster, and may be the state of a real one.
            layout.parts.iter_mut().for_each(|part| part.state = Backend::Cluster(Store::DEFAULT_NAMESPACE.into()));
        }
        let links = link::connect(&layout, Some(project), options).await?;
        let mut left = Vec::new();
        for (site, link) in layout.sites.iter().zip(&links).filter(|(site, _)| site.is_chosen) {
            let rosters = link.iter().flat_map(|link| &link.rosters).flat_map(|rosters| rosters.all());
            for (stack, state) in rosters.filter(|it| is_own(it, project, site)).flat_map(|it| &it.stacks) {
                let (id, chosen) = (InstanceId::new(&site.name, stack), &options.narrowing.stacks);
                let role = if chosen.is_empty() || chosen.contains(stack) { Role::Leaving } else { Role::Bystander };
                if project.member(&id).is_none() && !left.iter().any(|it: &Part| it.id == id) {
                    left.push(Part { id, role, state: state.clone() });
                }
            }
        }
        let is_known = |name: &&String| links.iter().any(Result::is_err) || left.iter().any(|it| it.id.stack == **name);
        if let Some(unknown) = selection.unknown_stacks.iter().find(|name| !is_known(name)) {
            return Err(project.no_such_stack(unknown).into());
        }
        layout.parts.append(&mut left);
        Self::with_links(layout, Some(project), project.folder(), options, links)
    }

    /// For a layout that is settled. Its relative paths start at `folder`.
    pub(super) async fn reopen(
        layout: Layout,
        project: Option<&'a Project>,
        folder: &Path,
        options: &'a FleetOptions,
    ) -> Result<Self, Error> {
        let links = link::connect(&layout, project, options).await?;
        Self::with_links(layout, project, folder, options, links)
    }

    fn with_links(
        layout: Layout,
        project: Option<&'a Project>,
        folder: &Path,
        options: &'a FleetOptions,
        links: Vec<Result<Link, Outage>>,
    ) -> Result<Self, Error> {
        let member = |part: &Part| project?.member(&part.id).filter(|_| part.role != Role::Leaving);
        let (members, turns) = (layout.parts.iter().map(member).collect(), Semaphore::new(MOST_AT_ONCE));
        let mut session = Self {
            layout,
            project,
            options,
            links,
            slots: Vec::new(),
            members,
            turns,
            rollback: None,
            read_ahead: ReadAhead::default(),
        };
        let slots = (0..session.layout.parts.len()).map(|at| session.open_slot(at, folder));
        session.slots = slots.collect::<Result<_, _>>()?;
        Ok(session)
    }

    fn open_slot(&self, at: usize, folder: &Path) -> Result<Option<Slot>, Error> {
        let Part { id, role, state } = &self.layout.parts[at];
        let Ok(link) = self.link(&id.cluster) else { return Ok(None) };
        // Planning says what is wrong with its inputs.
        let configuration = match self.member(at).and_then(|member| member.configuration(&Default::default()).ok()) {
            Some(configuration) => configuration,
            None => Configuration::of_manifests(Desired {
                has_left_project: *role == Role::Leaving,
                ..Desired::named(&id.stack)?
            }),
        };
        let notifier =
            if *role == Role::Bystander { Default::default() } else { self.options.instance.notifier.about(id) };
        let state = StateChoice::Exactly(state.clone().starting_at(folder));
        let options = InstanceOptions { state, notifier, ..self.options.instance.clone() };
        Ok(Some(Slot { instance: Instance::open(&link.cluster, configuration, options)?, outputs: OnceCell::new() }))
    }

    pub(super) fn link(&self, cluster: &str) -> Result<&Link, Error> {
        match self.layout.sites.iter().position(|site| site.name == cluster) {
            Some(at) => self.links[at].as_ref().map_err(Into::into),
            None => Err(Error::Input(Diagnostic::new(format!("the cluster {cluster} is not part of this run")).into())),
        }
    }

    pub(super) fn slot(&self, at: usize) -> Option<&Slot> {
        self.slots[at].as_ref()
    }

    /// `None` for a stack that has left the file.
    pub(super) fn member(&self, at: usize) -> Option<&'a Member> {
        self.members[at]
    }

    /// Those of the project file, if that is at hand.
    pub(super) fn policies(&self, at: usize) -> Policies {
        self.project.map(|project| project.policies_on(&self.layout.parts[at].id.cluster)).unwrap_or_default()
    }

    /// The instances that the run is for, on the clusters that have answered.
    pub(super) fn chosen(&self) -> Vec<usize> {
        let is_chosen = |at: &usize| self.layout.parts[*at].role != Role::Bystander && self.slots[*at].is_some();
        (0..self.slots.len()).filter(is_chosen).collect()
    }

    /// `instance`, for work that only reads.
    pub(super) fn reading(&self, at: usize, instance: &Instance) -> Result<Instance, Error> {
        Ok(instance.clone().through(&self.link(&self.layout.parts[at].id.cluster)?.snapshot))
    }

    /// The roster of another project, or of another of this one's clusters, that has the instance.
    pub(super) fn rival(&self, at: usize) -> Option<&Roster> {
        let (part, project) = (&self.layout.parts[at], self.project?);
        let site = self.layout.sites.iter().find(|site| site.name == part.id.cluster)?;
        let rosters = self.link(&site.name).ok()?.rosters.as_ref()?;
        // A stand-in may stand in for each of the project's clusters in turn.
        let is_excused = |roster: &Roster| roster.project == project.name() && !self.options.stand_ins.is_empty();
        rosters.all().find(|it| !is_own(it, project, site) && !is_excused(it) && it.claims(project.name(), part))
    }

    /// Whether the instance may have objects. One whose state cannot be read may.
    pub(super) async fn may_be_applied(&self, at: usize) -> bool {
        let Some(slot) = self.slot(at) else { return true };
        let state = slot.instance.state().store().read().await;
        !state.is_ok_and(|state| state.is_none_or(|state| state.entries.is_empty()))
    }

    /// Does `work` on each chosen instance, also on those that have left the file and still have objects.
    pub(super) async fn each<T, F>(&self, work: impl Fn(Instance) -> F) -> Report<T>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let work = &work;
        let one = |at: usize| async move {
            let _turn = self.turns.acquire().await;
            if self.layout.parts[at].role == Role::Leaving && !self.may_be_applied(at).await {
                return None;
            }
            Some(async { Box::pin(work(self.reading(at, &self.as_recorded(at).await?)?)).await }.await)
        };
        let (chosen, mut results) = (self.chosen(), Vec::from_iter(self.slots.iter().map(|_| None)));
        for (at, result) in chosen.iter().zip(join_all(chosen.iter().copied().map(one)).await) {
            results[*at] = result;
        }
        self.report(results)
    }

    /// `results` has one for each part. Those without one are left out.
    pub(super) fn report<T>(&self, mut results: Vec<Option<Result<T, Error>>>) -> Report<T> {
        let of_site = |site: &Site| ClusterReport {
            name: site.name.clone(),
            stage: site.stage.clone(),
            error: self.link(&site.name).err(),
            stacks: (self.layout.chosen_on(site))
                .filter_map(|at| Some((self.layout.parts[at].id.stack.clone(), results[at].take()?)))
                .collect(),
        };
        Report { project: self.layout.project.clone(), clusters: self.layout.chosen_sites().map(of_site).collect() }
    }
}

/// A roster under a cluster's name that the project no longer has is from before the cluster was renamed.
fn is_own(roster: &Roster, project: &Project, site: &Site) -> bool {
    let is_anothers = roster.cluster != site.name && project.clusters().iter().any(|it| it.name == roster.cluster);
    roster.project == project.name() && !is_anothers
}
