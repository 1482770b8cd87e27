//! Running a project, on two clusters: `one` is the shared one, and `two` comes after it.

mod accepting;
mod files;
mod git;
mod guide;
mod handing_over;
mod history;
mod life;
mod policies;
mod requests;
mod stopping;

use std::{ops::Deref, process::Command};

use serde_json::{Value, json};

use crate::support::*;

const CLUSTERS: &str = "clusters: {one: {context: first}, two: {context: second}}";

/// A sandbox whose working folder holds the project. Its states are in the namespace `$NAME-states`.
struct Platform {
    one: Sandbox,
    two: Sandbox,
}

impl Deref for Platform {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.one
    }
}

impl Platform {
    fn new() -> Self {
        let (one, mut two) = (Sandbox::new(), Sandbox::on(&TestCluster::second()));
        two.name.clone_from(&one.name);
        let platform = Self { one, two };
        platform.route([None, None]);
        platform
    }

    /// Writes the kubeconfig, in which each context leads to its cluster or to a proxy. None is current.
    fn route(&self, proxies: [Option<&Proxy>; 2]) {
        let mut config = json!({"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []});
        for ((sandbox, name), proxy) in [(&self.one, "first"), (&self.two, "second")].into_iter().zip(proxies) {
            let own = sandbox.cluster().config();
            let (cluster, user) = match proxy {
                Some(proxy) => (json!({"server": proxy.url()}), json!({})),
                None => (own["clusters"][0]["cluster"].clone(), own["users"][0]["user"].clone()),
            };
            for (list, entry) in [
                ("clusters", json!({"name": name, "cluster": cluster})),
                ("users", json!({"name": name, "user": user})),
                ("contexts", json!({"name": name, "context": {"cluster": name, "user": name}})),
            ] {
                config[list].as_array_mut().unwrap().push(entry);
            }
        }
        self.write("kubeconfig", &config.to_string());
    }

    /// `rest` has at least `clusters` and `stacks`.
    fn project(&self, rest: &str) {
        let head = "apiVersion: keelson/v1\nkind: Project\nname: platform\nstate: cluster:$NAME-states";
        self.write("keelson.yaml", &format!("{head}\n{rest}\n"));
    }

    /// Writes a stack of one component to the folder `name`. `rest` has further keys.
    fn source(&self, name: &str, rest: &str, objects: &[&str]) {
        let resources: String =
            objects.iter().map(|it| format!("\n      - {}", it.replace('\n', "\n        "))).collect();
        let head = format!("apiVersion: keelson/v1\nkind: Stack\nname: {name}\nnamespace: $NAME");
        self.write(
            &format!("{name}/keelson.yaml"),
            &format!("{head}\n{rest}\ncomponents:\n  main:\n    resources:{resources}\n"),
        );
    }

    fn invocation(&self, line: &str) -> Command {
        let mut command = self.command(line);
        command.env("KUBECONFIG", self.path("kubeconfig"));
        command
    }

    fn keelson(&self, line: &str) -> Output {
        self.run(&mut self.invocation(line))
    }

    /// Nothing of the project is on that cluster, not even a lock.
    fn is_absent_from(cluster: &Sandbox) -> bool {
        cluster.kubectl("get namespace $NAME $NAME-states --ignore-not-found -o name").is_empty()
    }

    #[track_caller]
    fn assert_converged(&self) {
        self.keelson("plan --detailed-exitcode").success();
        self.keelson("drift").success();
    }
}

/// Each change as `CLUSTER/STACK ACTION KIND/NAME`.
fn changes(plan: &Value) -> Vec<String> {
    let items = |list: &Value| list.as_array().unwrap().clone();
    let mut lines = Vec::new();
    for cluster in items(&plan["clusters"]) {
        for stack in items(&cluster["stacks"]) {
            for change in items(&stack["changes"]) {
                let (action, id) = (&change["action"], &change["id"]);
                let line = format!("{}/{} {action} {}/{}", cluster["name"], stack["stack"], id["kind"], id["name"]);
                lines.push(line.replace('"', ""));
            }
        }
    }
    lines
}
