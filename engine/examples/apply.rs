//! Plans and applies a folder of manifests through the library: `cargo run --example apply -- KUBECONFIG STACK FOLDER`.

use std::{env, error::Error, time::Duration};

use keelson_engine::{
    apply::{ApplyOptions, Event, apply},
    cluster::{Cluster, ConnectOptions},
    plan::{PlanOptions, plan},
    stack::{Desired, Manifests},
    state::{Outcome, Store},
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [kubeconfig, stack, folder] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: apply KUBECONFIG STACK FOLDER".into());
    };
    let desired = Desired::from_manifests(stack, &[Manifests::Path(folder.into())])?;
    let mut connecting = ConnectOptions::default();
    connecting.kubeconfig = Some(kubeconfig.into());
    let cluster = Cluster::connect(&connecting).await?;
    let store = Store::file(format!("{stack}.state.json"));

    let plan = plan(&cluster, desired, &store, &PlanOptions::default()).await?;
    for change in plan.changes() {
        println!("{:?} {}", change.action, change.id);
        change.blocked.iter().for_each(|blocker| println!("  blocked: {}", blocker.reason));
    }
    plan.errors().iter().for_each(|error| println!("{error}"));

    // `apply` refuses a plan that is blocked, or whose state has been written since.
    let lock = store.lock(Duration::from_secs(60), |holder| println!("waiting for {holder}")).await?;
    let on_event = |event| {
        if let Event::Failed(failed) = event {
            println!("{}: {}", failed.id, failed.reason);
        }
    };
    let report = apply(&cluster, &plan, &lock, &ApplyOptions::default(), &on_event).await;
    lock.release().await;
    match report?.outcome {
        Outcome::Succeeded => Ok(()),
        outcome => Err(format!("the apply ended as {outcome:?}").into()),
    }
}
