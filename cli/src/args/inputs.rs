use std::path::{Path, PathBuf};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use keelson_engine::{
    host::may_hold_credentials,
    stack::{Assignment, CompileOptions, FetchOptions, KustomizeOptions, LoadRestrictor, Stack},
};
use serde::{Deserialize, Serialize};

use crate::error::CommandError;

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[command(next_help_heading = "Inputs")]
pub(crate) struct InputArgs {
    /// A file with `inputs` and `overrides`; later files win
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,

    /// An input's value, or with NAME.KEY one key of a map; a list is comma-separated
    #[arg(long, value_name = "NAME=VALUE", allow_hyphen_values = true)]
    set: Vec<String>,

    /// An input's value, read from a file
    #[arg(long, value_name = "NAME=FILE")]
    set_file: Vec<String>,

    #[command(flatten)]
    #[serde(flatten)]
    pub(crate) fetch: FetchArgs,

    #[command(flatten)]
    #[serde(flatten)]
    pub(crate) kustomize: KustomizeArgs,
}

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[command(next_help_heading = "Kustomize")]
pub(crate) struct KustomizeArgs {
    /// Let a kustomization's helmCharts run helm
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    enable_helm: bool,

    /// Whether a kustomization may read files outside its folder
    #[arg(long, value_name = "RULE", value_parser = load_restrictors())]
    #[serde(skip_serializing_if = "Option::is_none")]
    load_restrictor: Option<LoadRestrictor>,
}

fn load_restrictors() -> impl TypedValueParser<Value = LoadRestrictor> {
    PossibleValuesParser::new(["LoadRestrictionsRootOnly", "LoadRestrictionsNone"])
        .try_map(|name| serde_json::from_value(name.into()))
}

impl KustomizeArgs {
    pub(crate) fn options(&self) -> KustomizeOptions {
        let mut options = KustomizeOptions::default();
        (options.enable_helm, options.load_restrictor) = (self.enable_helm, self.load_restrictor);
        options
    }
}

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[command(next_help_heading = "Downloads")]
pub(crate) struct FetchArgs {
    /// Fetch what is under a URL from a folder or another URL instead
    #[arg(long = "mirror", value_name = "URL_PREFIX=DIR_OR_URL")]
    mirrors: Vec<String>,

    /// Download nothing, and use the cache
    #[arg(long)]
    offline: bool,

    /// Accept a changed URL, chart or git ref, and record it in keelson.lock
    #[arg(long)]
    #[serde(skip)]
    update_lock: bool,

    /// How often a download is tried [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    download_attempts: Option<u32>,
}

/// The value may be a secret, so an error does not quote it.
fn pair<'a>(flag: &str, text: &'a str) -> Result<(&'a str, &'a str), CommandError> {
    text.split_once('=')
        .ok_or_else(|| CommandError::new(format!("{flag} takes a name and a value with `=` between them")))
}

impl FetchArgs {
    pub(crate) fn fetch_options(&self) -> Result<FetchOptions, CommandError> {
        let mut options = FetchOptions::default();
        let parse = |text: &String| text.parse().map_err(|error| CommandError::new(format!("--mirror: {error}")));
        options.mirrors = self.mirrors.iter().map(parse).collect::<Result<_, _>>()?;
        (options.offline, options.update_lock, options.attempts) =
            (self.offline, self.update_lock, self.download_attempts);
        Ok(options)
    }

    pub(crate) fn compile_options(&self) -> Result<CompileOptions, CommandError> {
        let mut options = CompileOptions::default();
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        options.environment = variables.collect();
        options.fetch = self.fetch_options()?;
        Ok(options)
    }
}

impl InputArgs {
    pub(crate) fn sets_inputs(&self) -> bool {
        !(self.values.is_empty() && self.set.is_empty() && self.set_file.is_empty())
    }

    pub(crate) fn compile_options(&self) -> Result<CompileOptions, CommandError> {
        let mut options = self.fetch.compile_options()?;
        options.values.clone_from(&self.values);
        options.kustomize = self.kustomize.options();
        for text in &self.set_file {
            let (name, path) = pair("--set-file", text)?;
            options.assignments.push(Assignment::File { name: name.into(), path: path.into() });
        }
        for text in &self.set {
            let (name, text) = pair("--set", text)?;
            options.assignments.push(Assignment::Text { name: name.into(), text: text.into() });
        }
        Ok(options)
    }

    /// Without what a plan file must not hold.
    pub(super) fn recordable(mut self, stacks: &[&Stack]) -> Self {
        let is_plain = |name: &str| {
            let mut inputs = stacks.iter().filter_map(|stack| stack.input_set_by(name)).peekable();
            inputs.peek().is_some() && inputs.all(|(_, input)| !input.sensitive)
        };
        self.set.retain(|text| {
            text.split_once('=').is_some_and(|(name, value)| is_plain(name) && !may_hold_credentials(value))
        });
        self.fetch.mirrors.retain(|mirror| !may_hold_credentials(mirror));
        self
    }

    /// Drops each `--set` whose value is sensitive although its input is not. Returns their names.
    pub(crate) fn withhold(&mut self, is_sensitive: impl Fn(&str) -> bool) -> Vec<String> {
        let withheld = self.set.extract_if(.., |text| text.split_once('=').is_some_and(|(_, it)| is_sensitive(it)));
        withheld.filter_map(|text| Some(text.split_once('=')?.0.into())).collect()
    }

    /// Puts what a plan file recorded beneath what was given. Its relative paths start at `base`.
    pub(super) fn inherit(&mut self, recorded: Self, base: &Path) {
        let rebase = |text: String| match text.split_once('=') {
            Some((name, path)) if !path.contains("://") => format!("{name}={}", base.join(path).display()),
            _ => text,
        };
        let name = |text: &String| text.split('=').next().unwrap_or_default().to_owned();
        let given: Vec<_> = self.set.iter().chain(&self.set_file).chain(&self.fetch.mirrors).map(name).collect();
        let is_open = |text: &String| !given.contains(&name(text));
        if self.values.is_empty() {
            self.values = recorded.values.into_iter().map(|path| base.join(path)).collect();
        }
        self.set.splice(..0, recorded.set.into_iter().filter(is_open));
        self.set_file.splice(..0, recorded.set_file.into_iter().filter(is_open).map(rebase));
        self.fetch.mirrors.extend(recorded.fetch.mirrors.into_iter().filter(is_open).map(rebase));
        self.fetch.offline |= recorded.fetch.offline;
        self.kustomize.enable_helm |= recorded.kustomize.enable_helm;
        self.kustomize.load_restrictor = self.kustomize.load_restrictor.or(recorded.kustomize.load_restrictor);
    }
}
