//! Policies with their expressions parsed, and what those need to know.

use super::{MessagePart, Policies, Policy};
use crate::{
    expression::{Interpreter, ParsedExpression, function_names, on_deep_stack},
    manifest::{
        Diagnostic, ObjectId,
        names::{nearest, suggestion},
    },
};

/// What an expression sees, each with its members if those are fixed.
const VARIABLES: [(&str, &[&str]); 7] = [
    ("object", &[]),
    ("oldObject", &[]),
    ("change", &["action", "id", "component", "fields"]),
    ("plan", &["changes", "unchanged", "destroy"]),
    ("stack", &["name", "namespace"]),
    ("inputs", &[]),
    ("cluster", &["name", "stage", "context", "server", "uid", "version"]),
];

const ACTIONS: [&str; 7] = ["create", "update", "replace", "adopt", "delete", "forget", "none"];

/// What is wrong with an expression of a policy, if anything.
pub(crate) fn proofread(source: &str) -> Result<(), Diagnostic> {
    let checking = || {
        let (interpreter, variables) = (Interpreter::new(), VARIABLES.map(|(name, _)| name));
        let program = interpreter.parse(source).map_err(Diagnostic::new)?;
        if let Some(name) = interpreter.unknown_name(&program, &variables) {
            return Err(Diagnostic::new(format!("there is nothing called `{name}`")).help(
                match source.contains(&format!("{name}(")) {
                    true => format!("besides CEL's own functions there are: {}", function_names().join(", ")),
                    false => suggestion(name, variables),
                },
            ));
        }
        let unknown = program.references.iter().find_map(|chain| unknown_member(chain));
        unknown.or_else(|| unknown_action(&program)).map_or(Ok(()), Err)
    };
    on_deep_stack(checking).map_err(Diagnostic::new)?
}

fn unknown_member(chain: &[String]) -> Option<Diagnostic> {
    let [variable, member, ..] = chain else { return None };
    let (_, members) = VARIABLES.iter().find(|(name, members)| name == variable && !members.is_empty())?;
    let unknown = Diagnostic::new(format!("there is no `{variable}.{member}`"));
    (!members.contains(&&**member)).then(|| unknown.help(suggestion(member, members.iter().copied())))
}

/// The texts that `reference` is compared with.
fn compared_with<'a>(program: &'a ParsedExpression, reference: &'a str) -> impl Iterator<Item = &'a str> {
    program.comparisons.iter().filter(move |(chain, _)| chain.join(".") == reference).map(|(_, text)| text.as_str())
}

/// `change.action != 'destroy'` would hold for ever.
fn unknown_action(program: &ParsedExpression) -> Option<Diagnostic> {
    let mut words = ["change.action", "plan.changes.*.action"].into_iter().flat_map(|it| compared_with(program, it));
    let word = words.find(|word| !ACTIONS.contains(word))?;
    Some(Diagnostic::new(format!("there is no action `{word}`")).help(suggestion(word, ACTIONS)))
}

/// One that a later release has stored may not parse. It then cannot be evaluated, like any other.
pub(super) type Program = Result<ParsedExpression, String>;

pub(super) struct Rule {
    pub(super) policy: Policy,
    pub(super) assert: Program,
    pub(super) r#where: Option<Program>,
    /// One for each expression in the message.
    pub(super) message: Vec<Program>,
}

impl Rule {
    fn new(policy: &Policy, interpreter: &Interpreter) -> Self {
        let expressions = policy.message.iter().filter_map(|part| match part {
            MessagePart::Expression(source) => Some(interpreter.parse(source)),
            MessagePart::Text(_) => None,
        });
        Self {
            assert: interpreter.parse(&policy.assert),
            r#where: policy.target.r#where.as_ref().map(|source| interpreter.parse(source)),
            message: expressions.collect(),
            policy: policy.clone(),
        }
    }

    fn deciding(&self) -> impl Iterator<Item = &Program> {
        self.r#where.iter().chain([&self.assert])
    }

    fn references(&self) -> impl Iterator<Item = &Vec<String>> {
        self.deciding().chain(&self.message).flatten().flat_map(|program| &program.references)
    }

    fn uses(&self, variables: &[&str]) -> bool {
        self.references().any(|chain| variables.contains(&&*chain[0]))
    }

    /// It would say the same of every object, so it is asked once.
    pub(super) fn is_about_the_plan(&self) -> bool {
        self.policy.target.is_everything() && !self.uses(&["object", "oldObject", "change"])
    }

    pub(super) fn is_about(&self, id: &ObjectId) -> bool {
        self.policy.target.covers(id) && !self.is_about_the_plan()
    }

    pub(super) fn reads_objects(&self) -> bool {
        self.policy.target.looks_inside() || self.uses(&["object", "oldObject"])
    }

    fn needs_a_cluster(&self) -> bool {
        let mut references = self.deciding().flatten().flat_map(|program| &program.references);
        references.any(|chain| matches!(&*chain[0], "oldObject" | "change" | "plan" | "cluster"))
    }
}

/// The policies of one run.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) policies: Policies,
    pub(super) all: Vec<Rule>,
}

/// Whether a list has all the kinds that there are. If not, a similar name may be that of another kind.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KindListing {
    Whole,
    Partial,
}

impl Rules {
    pub(crate) fn new(policies: Policies) -> Result<Self, Diagnostic> {
        if policies.is_empty() {
            return Ok(Self { policies, all: Vec::new() });
        }
        let parsing = || {
            let interpreter = Interpreter::new();
            policies.all.iter().map(|policy| Rule::new(policy, &interpreter)).collect()
        };
        Ok(Self { all: on_deep_stack(parsing).map_err(Diagnostic::new)?, policies })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(crate) fn are_about(&self, id: &ObjectId) -> bool {
        self.all.iter().any(|rule| rule.is_about(id))
    }

    /// Whether a verdict takes the content of the object.
    pub(crate) fn read(&self, id: &ObjectId) -> bool {
        self.all.iter().any(|rule| rule.is_about(id) && rule.reads_objects())
    }

    pub(crate) fn use_the_clusters_version(&self) -> bool {
        let mut references = self.all.iter().flat_map(Rule::references);
        references.any(|chain| chain[0] == "cluster" && chain.get(1).is_none_or(|member| member == "version"))
    }

    /// Takes out those that need a cluster, and returns their names.
    pub(crate) fn without_a_cluster(&mut self) -> Vec<String> {
        self.all.extract_if(.., |rule| rule.needs_a_cluster()).map(|rule| rule.policy.name).collect()
    }

    /// Where a target nearly names one of the `kinds`, which is all that keeps its policy from being asked.
    pub(crate) fn misspelt_kinds(&self, kinds: &[&str], listing: KindListing) -> Vec<Diagnostic> {
        let slip = |Rule { policy, .. }: &Rule| {
            let kind = policy.target.kind.as_deref().filter(|kind| !kinds.contains(kind))?;
            let is_malformed = !kind.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
            let help = Some(match nearest(kind, kinds.iter().copied()) {
                Some(near) if is_malformed || near.eq_ignore_ascii_case(kind) || listing == KindListing::Whole => {
                    format!("did you mean `{near}`?")
                }
                _ if is_malformed => "write a name such as `ConfigMap`, without spaces or a group".into(),
                _ => return None,
            });
            let message = format!("policy `{}` is for the kind `{kind}`, which is unknown here", policy.name);
            Some(Diagnostic { origin: policy.origin.clone(), message, help })
        };
        self.all.iter().filter_map(slip).collect()
    }

    /// Where a policy compares `cluster.MEMBER` with something that none of a project's clusters has there.
    pub(crate) fn misspelt_sites(&self, member: &str, known: &[&str]) -> Vec<Diagnostic> {
        let (reference, mut found) = (format!("cluster.{member}"), Vec::new());
        for rule in &self.all {
            let words = rule.deciding().flatten().flat_map(|program| compared_with(program, &reference));
            found.extend(words.filter(|word| !known.contains(word)).map(|word| Diagnostic {
                origin: rule.policy.origin.clone(),
                message: format!("policy `{}`: no cluster of the project has the {member} `{word}`", rule.policy.name),
                help: Some(suggestion(word, known.iter().copied())),
            }));
        }
        found
    }

    /// In a project, a waiver may be for the policy of another stack.
    pub(crate) fn idle_waivers(&self, waivers: &[String]) -> Vec<Diagnostic> {
        match self.policies.cluster() {
            Some(_) => Vec::new(),
            None => idle_waivers(waivers, &self.policies),
        }
    }
}

/// The warnings about waivers that name none of the `policies`.
pub(crate) fn idle_waivers(waivers: &[String], policies: &Policies) -> Vec<Diagnostic> {
    let idle = waivers.iter().filter(|name| policies.names().all(|it| it != *name));
    let warning = |name: &String| Diagnostic::new(format!("`{name}` is waived, but there is no such policy"));
    idle.map(|name| warning(name).help(suggestion(name, policies.names()))).collect()
}
