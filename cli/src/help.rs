//! The examples at the end of each command's help.

use clap::Command;

const EXAMPLES: &[(&str, &[&str])] = &[
    ("", &["apply builtin:shop --local", "plan -f manifests/ --stack monitoring", "drift --state cluster"]),
    (
        "plan",
        &["plan", "plan -f manifests/ --stack monitoring", "plan builtin:flux --set logLevel=debug --out plan.json"],
    ),
    (
        "apply",
        &[
            "apply builtin:shop --local",
            "apply plan.json --yes",
            "apply -f install.yaml --stack argo -n argocd --adopt",
        ],
    ),
    ("drift", &["drift", "drift --stack monitoring --state cluster --skip Secret -o json"]),
    (
        "destroy",
        &["destroy builtin:shop --local", "destroy --stack monitoring --allow-delete PersistentVolumeClaim/data"],
    ),
    ("status", &["status", "status builtin:flux -o json"]),
    ("export", &["export builtin:shop --set metrics=true", "export --values production.yaml --show-secrets"]),
    ("validate", &["validate", "validate -f manifests/"]),
    ("graph", &["graph builtin:shop", "graph -f manifests/ -o dot", "graph --why Deployment/web"]),
    ("rehearse", &["rehearse", "rehearse new/ --from old/"]),
    ("stacks", &["stacks", "stacks flux", "stacks --schema"]),
    (
        "state",
        &["state list", "state forget ConfigMap/old", "state move --to cluster", "state recover --stack monitoring"],
    ),
    ("bootstrap", &["bootstrap local", "bootstrap prod/admin production --install builtin:flux", "bootstrap --clouds"]),
    ("env", &["env list", "env use production", "env kubeconfig --read-only --duration 24h"]),
    ("local", &["local up", "local kubeconfig --path", "local down"]),
    ("completions", &["completions bash", "completions zsh"]),
];

pub(crate) fn with_examples(command: Command) -> Command {
    let text = |name: &str| {
        let lines = EXAMPLES.iter().filter(|(it, _)| *it == name).flat_map(|(_, lines)| *lines);
        lines.fold("Examples:".to_owned(), |text, line| format!("{text}\n  keelson {line}"))
    };
    command.after_help(text("")).mut_subcommands(|command| {
        let examples = text(command.get_name());
        command.after_help(examples)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_and_every_example_parses() {
        let command = crate::command();
        for name in command.get_subcommands().map(Command::get_name) {
            assert!(EXAMPLES.iter().any(|(it, _)| *it == name), "{name}");
        }
        for line in EXAMPLES.iter().flat_map(|(_, lines)| *lines) {
            let parsed = command.clone().try_get_matches_from(["keelson"].into_iter().chain(line.split(' ')));
            assert!(parsed.is_ok(), "{line}: {}", parsed.unwrap_err());
        }
    }
}
