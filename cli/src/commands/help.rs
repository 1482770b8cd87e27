//! The examples at the end of each command's help.

use clap::Command;

const EXAMPLES: &[(&str, &[&str])] = &[
    ("", &["apply builtin:shop --local", "plan -f manifests/ --stack monitoring", "drift --state cluster"]),
    (
        "plan",
        &["plan", "plan -f manifests/ --stack monitoring", "plan builtin:flux --set logLevel=debug --out plan.json"],
    ),
    ("show", &["show shop.plan", "show shop.plan -o markdown", "show shop.plan --verbose"]),
    (
        "apply",
        &[
            "apply builtin:shop --local",
            "apply plan.json --yes",
            "apply -f install.yaml --stack argo -n argocd --adopt",
        ],
    ),
    (
        "drift",
        &[
            "drift",
            "drift --stack monitoring --state cluster --skip Secret -o json",
            "drift --fail-on-unapplied --unmanaged",
            "drift --all --watch --listen 127.0.0.1:9464",
        ],
    ),
    (
        "destroy",
        &["destroy builtin:shop --local", "destroy --stack monitoring --allow-delete PersistentVolumeClaim/data"],
    ),
    ("status", &["status", "status builtin:flux -o json"]),
    ("history", &["history", "history --stack shop --revision 7", "history --stack shop -o json"]),
    ("rollback", &["rollback --stack shop", "rollback --to 5 --message INC-1234 --yes"]),
    ("output", &["output", "output --name address", "output --stack shop --show-secrets -o json"]),
    ("export", &["export builtin:shop --set metrics=true", "export --values production.yaml --show-secrets"]),
    ("validate", &["validate", "validate -f manifests/ --policy policies.yaml"]),
    ("graph", &["graph builtin:shop", "graph -f manifests/ -o dot", "graph --why Deployment/web"]),
    ("rehearse", &["rehearse", "rehearse new/ --from old/"]),
    (
        "import",
        &[
            "import objects -n shop --out shop/",
            "import objects -n argocd -l app.kubernetes.io/part-of=argocd --cluster-scoped --out argocd/",
            "import helm cache -n shop --chart ./charts/cache --out cache/",
        ],
    ),
    ("stacks", &["stacks", "stacks flux", "stacks --schema"]),
    (
        "state",
        &[
            "state list",
            "state forget ConfigMap/old",
            "state move --to cluster",
            "state recover --stack monitoring",
            "state show Deployment/web",
            "state unlock --state cluster",
        ],
    ),
    ("bootstrap", &["bootstrap local", "bootstrap prod/admin production --install builtin:flux", "bootstrap --clouds"]),
    (
        "env",
        &[
            "env list",
            "env use production",
            "env remove staging",
            "env pin production",
            "env kubeconfig --read-only --duration 24h",
        ],
    ),
    ("local", &["local up", "local status", "local kubeconfig --path", "local down"]),
    ("completions", &["completions bash", "completions zsh"]),
];

pub(crate) fn with_examples(command: Command) -> Command {
    with_examples_of(command, "").mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        with_examples_of(command, &name).mut_subcommands(|action| {
            let path = format!("{name} {}", action.get_name());
            with_examples_of(action, &path)
        })
    })
}

/// Those of an action, such as `state list`, are among its command's.
fn with_examples_of(command: Command, path: &str) -> Command {
    let name = path.split(' ').next().unwrap_or_default();
    let lines = EXAMPLES.iter().filter(|(it, _)| *it == name).flat_map(|(_, lines)| *lines);
    let lines: Vec<_> = lines.filter(|line| line.starts_with(path)).map(|line| format!("\n  keelson {line}")).collect();
    if lines.is_empty() { command } else { command.after_help(format!("Examples:{}", lines.concat())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_and_every_example_parses() {
        let command = crate::commands::command();
        let commands = command.get_subcommands().flat_map(|it| it.get_subcommands().chain([it]));
        for command in commands.filter(|it| !it.is_hide_set()) {
            assert!(command.get_after_help().is_some(), "{}", command.get_name());
        }
        for line in EXAMPLES.iter().flat_map(|(_, lines)| *lines) {
            let parsed = command.clone().try_get_matches_from(["keelson"].into_iter().chain(line.split(' ')));
            assert!(parsed.is_ok(), "{line}: {}", parsed.unwrap_err());
        }
    }
}
