//! Reaching the clusters of a run, and making sure that each is the one that the project means.

use futures::future::{join_all, try_join};

use super::{
    FleetOptions, Project,
    layout::{Layout, Site},
    roster::Rosters,
};
use crate::{
    Error,
    cluster::{Cluster, ConnectError, Failure},
    instance::{Backend, Notification},
    manifest::{Diagnostic, Diagnostics},
};

/// A cluster that has answered.
pub(super) struct Link {
    pub(super) cluster: Cluster,
    /// For whatever only reads. See [`Cluster::snapshot`].
    pub(super) snapshot: Cluster,
    /// `None` if the user may not read them.
    pub(super) rosters: Option<Rosters>,
    uid: Option<String>,
}

/// Why a cluster cannot be used. It is told once for the cluster, and again for whatever needs an output from there.
#[derive(Clone, Debug)]
pub(super) enum Outage {
    Failed(Failure),
    /// The kubeconfig does not lead to the cluster that the project means.
    Refused(Diagnostic),
}

impl From<&Outage> for Error {
    fn from(outage: &Outage) -> Self {
        match outage.clone() {
            Outage::Failed(failure) => failure.into(),
            Outage::Refused(diagnostic) => Diagnostics::from(diagnostic).into(),
        }
    }
}

/// One for each site. It fails if a chosen one has no context or is another cluster, since waiting would not mend that.
pub(super) async fn connect(
    layout: &Layout,
    project: Option<&Project>,
    options: &FleetOptions,
) -> Result<Vec<Result<Link, Outage>>, Error> {
    let refusal = |site: &Site, problem: Diagnostic| Diagnostic {
        origin: project.and_then(|it| it.clusters().iter().find(|it| it.name == site.name)).map(|it| it.origin.clone()),
        message: format!("cluster {}: {}", site.name, problem.message),
        help: problem.help,
    };
    let attempts: Vec<_> = layout.sites.iter().map(|site| reach(layout, site, options)).collect();
    let (mut links, mut refusals) = (Vec::new(), Diagnostics::default());
    for (site, link) in layout.sites.iter().zip(join_all(attempts).await) {
        let link = link?;
        match &link {
            Err(Outage::Refused(problem)) if site.is_chosen => refusals.error(refusal(site, problem.clone())),
            Ok(link) => {
                let (context, server) = (link.cluster.context().into(), link.cluster.server().into());
                options.instance.notifier.send(Notification::Connected { cluster: site.name.clone(), context, server });
                let mut earlier = layout.sites.iter().zip(&links);
                let is_twin = |(other, known): &(&Site, &Result<Link, Outage>)| {
                    known.as_ref().is_ok_and(|known| known.is(link)) && share_a_state(layout, site, other)
                };
                if let Some((twin, _)) = earlier.find(is_twin) {
                    let problem = format!("it is the same cluster as {}, and the two would share states", twin.name);
                    refusals.error(refusal(site, Diagnostic::new(problem).help("check their contexts")));
                }
            }
            Err(_) => {}
        }
        links.push(link);
    }
    if refusals.errors.is_empty() { Ok(links) } else { Err(refusals.into()) }
}

impl Link {
    fn is(&self, other: &Self) -> bool {
        self.uid
            .as_ref()
            .zip(other.uid.as_ref())
            .map_or(self.cluster.server() == other.cluster.server(), |it| it.0 == it.1)
    }
}

fn share_a_state(layout: &Layout, one: &Site, other: &Site) -> bool {
    layout.parts_on(one).map(|at| &layout.parts[at]).any(|part| {
        let mut others = layout.parts_on(other).map(|at| &layout.parts[at]);
        matches!(part.state, Backend::Cluster(_))
            && others.any(|it| it.id.stack == part.id.stack && it.state == part.state)
    })
}

/// The outer error is a roster that cannot be understood.
async fn reach(layout: &Layout, site: &Site, options: &FleetOptions) -> Result<Result<Link, Outage>, Error> {
    let cluster = match open(site, options).await {
        Ok(cluster) => cluster,
        Err(outage) => return Ok(Err(outage)),
    };
    let stacks = layout.chosen_on(site).map(|at| layout.parts[at].id.stack.clone()).collect();
    let snapshot = async { Ok::<_, Error>(cluster.snapshot().await?.sharing_lists(stacks)) };
    let (snapshot, rosters) = match try_join(snapshot, Rosters::read(&cluster, &layout.project, site)).await {
        Err(Error::Cluster(failure)) => return Ok(Err(Outage::Failed(failure))),
        read => read?,
    };
    let uid = snapshot.uid().await?;
    let (context, server) = (&site.context, cluster.server());
    let problem = match (site.uid.as_ref().filter(|_| options.stand_ins.is_empty()), &uid) {
        (Some(wanted), Some(found)) if wanted != found => Diagnostic::new(format!(
            "it should have the uid {wanted}, but the context {context} leads to {server}, which has {found}"
        ))
        .help("check the kubeconfig; if the cluster was made anew, change `uid`"),
        (Some(_), None) => Diagnostic::new(format!("its uid cannot be checked at {server}"))
            .help("let this user get the Namespace kube-system, or remove `uid`"),
        _ => return Ok(Ok(Link { cluster, snapshot, rosters, uid })),
    };
    Ok(Err(Outage::Refused(problem)))
}

async fn open(site: &Site, options: &FleetOptions) -> Result<Cluster, Outage> {
    if !options.stand_ins.is_empty() {
        let missing = || Outage::Refused(Diagnostic::new("nothing stands in for it"));
        return options.stand_ins.get(&site.name).cloned().ok_or_else(missing);
    }
    let mut connecting = options.connect.clone();
    connecting.context = Some(site.context.clone());
    Cluster::connect(&connecting).await.map_err(|error| match error {
        ConnectError::Unusable(cause) => Outage::Failed(Failure::Credentials(cause)),
        other => Outage::Refused(
            Diagnostic::new(other.to_string()).help("use a kubeconfig that has its context, or choose other clusters"),
        ),
    })
}
