//! Several stacks on several clusters, as one.
//!
//! ```text
//! file → layout → link → session → planning ⇄ join → guards → review → schedule → run
//! ```

mod compiled;
mod file;
mod fleet;
mod guards;
mod join;
mod layout;
mod link;
mod order;
mod outputs;
mod plan;
mod planning;
mod promotion;
mod rehearsal;
mod report;
mod review;
mod rollback;
mod roster;
mod run;
mod saved;
mod schedule;
mod session;
mod view;

pub use compiled::CompiledProject;
use file::Dependency;
pub use file::{Builtins, InstanceId, Member, Narrowing, OpenOptions, Project, ProjectCluster, Selection};
pub use fleet::{Fleet, FleetOptions};
pub use plan::ProjectPlan;
pub use report::{ClusterReport, Report};
pub use review::{ProjectReview, ProjectRun, Standing};
pub use saved::SavedProjectPlan;
pub use view::ProjectView;
