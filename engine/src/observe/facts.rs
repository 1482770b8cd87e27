//! Answering a stack's questions from the live cluster. Nothing is asked of it before a stack wants to know.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use serde_json::Value;
use tokio::runtime::Handle;

use super::{Observed, Wanted, locate_kind, observe};
use crate::{
    cluster::{Cluster, Discovery, Query, Served},
    manifest::ObjectId,
    stack::{
        Capabilities, CompileOptions, Definition, Facts, Foreseen, LookedUp, Neighbours, Question, Reader, Recorded,
        RecordedObject, Search,
    },
    state::{Store, copy_of},
};

/// Answers for a compiler that runs on a thread of its own, through the current runtime.
pub(crate) fn live_facts(cluster: &Cluster, store: &Store, stack: &str, options: &CompileOptions) -> Box<dyn Facts> {
    Box::new(LiveFacts {
        runtime: Handle::current(),
        cluster: cluster.clone(),
        store: store.clone(),
        stack: stack.into(),
        discovery: OnceLock::new(),
        capabilities: OnceLock::new(),
        recorded: OnceLock::new(),
        foreseen: options.foreseen.clone(),
        neighbours: options.neighbours.clone(),
        looked_up: Mutex::default(),
        answers: Mutex::default(),
        observed: Mutex::default(),
    })
}

struct LiveFacts {
    runtime: Handle,
    cluster: Cluster,
    store: Store,
    stack: String,
    discovery: OnceLock<Result<Discovery, String>>,
    capabilities: OnceLock<Result<Capabilities, String>>,
    recorded: OnceLock<Result<Recorded, String>>,
    foreseen: Foreseen,
    neighbours: Arc<Neighbours>,
    /// The first answer to each question, so that any later write to those objects is noticed.
    looked_up: Mutex<BTreeMap<Question, Vec<(ObjectId, String)>>>,
    /// No question is put twice, so a stack that is compiled again during its apply sees what its plan saw.
    answers: Mutex<BTreeMap<Question, Vec<Value>>>,
    observed: Mutex<BTreeMap<(ObjectId, String), Option<Value>>>,
}

/// The matching objects. An empty result proves that there are none.
pub(crate) async fn search(
    cluster: &Cluster,
    discovery: &Discovery,
    search: &Search<'_>,
) -> Result<Vec<Value>, String> {
    let resource = match discovery.find(search.api_version, search.kind) {
        Served::Yes(resource) | Served::Elsewhere([resource, ..]) => resource,
        Served::Unavailable => return Err(format!("the server of {} is unavailable", search.api_version)),
        Served::No | Served::Elsewhere([]) => return Ok(Vec::new()),
    };
    let found = match search.name {
        Some(name) => cluster.get(resource.named(search.namespace, name)).await.map(Vec::from_iter),
        None => {
            let query = Query::within(search.namespace).labels(search.selector);
            cluster.list(resource, &query).await.and_then(|listing| listing.parse())
        }
    };
    found.map_err(|failure| failure.to_string())
}

fn once<T>(cell: &OnceLock<Result<T, String>>, make: impl FnOnce() -> Result<T, String>) -> Result<&T, String> {
    cell.get_or_init(make).as_ref().map_err(Clone::clone)
}

impl LiveFacts {
    fn ask<T, E: ToString>(&self, request: impl Future<Output = Result<T, E>>) -> Result<T, String> {
        self.runtime.block_on(request).map_err(|error| error.to_string())
    }

    fn discovery(&self) -> Result<&Discovery, String> {
        once(&self.discovery, || self.ask(self.cluster.discover()))
    }

    fn search(&self, wanted: &Search) -> Result<Vec<Value>, String> {
        let (question, answers) =
            (Question::new(Reader::Stack, wanted), || self.answers.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(found) = answers().get(&question) {
            return Ok(found.clone());
        }
        let found = self.ask(search(&self.cluster, self.discovery()?, wanted))?;
        Ok(answers().entry(question).or_insert(found).clone())
    }

    fn or_copy(&self, wanted: &Search, found: Vec<Value>) -> Result<Vec<Value>, String> {
        let id = wanted.name.map(|name| ObjectId::new("", wanted.kind, wanted.namespace, name));
        match id.filter(|id| found.is_empty() && wanted.api_version == "v1" && id.is_secret()) {
            Some(secret) => Ok(Vec::from_iter(self.copy_of(&secret)?)),
            None => Ok(found),
        }
    }
}

impl Facts for LiveFacts {
    fn server(&self) -> &str {
        self.cluster.server()
    }

    fn namespace(&self) -> &str {
        self.cluster.namespace()
    }

    fn capabilities(&self) -> Result<&Capabilities, String> {
        once(&self.capabilities, || {
            let cluster = self.cluster.clone();
            let version = self.runtime.spawn(async move { cluster.version().await });
            let discovery = self.discovery()?;
            let coming = self.neighbours.definitions.iter().flat_map(Definition::resources);
            Ok(Capabilities {
                version: self.ask(version)?.map_err(|failure| failure.to_string())?,
                resources: discovery.resources().cloned().chain(coming).collect(),
                unavailable: discovery.unavailable().map(Into::into).collect(),
            })
        })
    }

    fn look_up(&self, wanted: &Search) -> Result<Vec<Value>, String> {
        self.or_copy(wanted, self.search(wanted)?)
    }

    fn look_up_for(&self, reader: Reader, search: &Search) -> Result<Vec<Value>, String> {
        let (question, found) = (Question::new(reader, search), self.search(search)?);
        let versions = question.versions(&found);
        self.looked_up.lock().unwrap_or_else(PoisonError::into_inner).entry(question.clone()).or_insert(versions);
        Ok(question.answer_after(self.or_copy(search, found)?, &self.foreseen))
    }

    fn copy_of(&self, secret: &ObjectId) -> Result<Option<Value>, String> {
        let namespace = Some(&*secret.namespace).filter(|it| !it.is_empty()).unwrap_or(self.namespace());
        let copy = copy_of(&ObjectId { namespace: namespace.into(), ..secret.clone() });
        if !self.recorded()?.objects.contains_key(&copy) {
            return Ok(None);
        }
        let wanted = Search { api_version: "v1", kind: &copy.kind, namespace, name: Some(&copy.name), selector: "" };
        let mut found = self.search(&wanted)?.pop();
        found.iter_mut().for_each(|copy| copy["metadata"]["name"] = secret.name.as_str().into());
        Ok(found)
    }

    fn looked_up(&self) -> Vec<LookedUp> {
        let looked_up = self.looked_up.lock().unwrap_or_else(PoisonError::into_inner).clone();
        looked_up.into_iter().map(|(question, found)| LookedUp { question, found }).collect()
    }

    fn observe(&self, wanted: &BTreeMap<ObjectId, &str>) -> Result<Vec<Option<Value>>, String> {
        let discovery = self.discovery()?;
        let locate =
            |(id, version): (_, &&str)| Wanted { id, location: locate_kind(discovery, id, version), unless: None };
        let known = &mut *self.observed.lock().unwrap_or_else(PoisonError::into_inner);
        let key = |(id, version): (&ObjectId, &&str)| (id.clone(), (*version).to_owned());
        let new: Vec<_> = wanted.iter().filter(|it| !known.contains_key(&key(*it))).collect();
        let located: Vec<_> = new.iter().copied().map(locate).collect();
        let content = |observed| match observed {
            Observed::Present(listed) => listed.parse().map(Some).map_err(|failure| failure.to_string()),
            _ => Ok(None),
        };
        for (asked, observed) in new.iter().zip(self.ask(observe(&self.cluster, &self.stack, &located))?) {
            known.insert(key(*asked), content(observed)?);
        }
        Ok(wanted.iter().map(|it| known.get(&key(it)).cloned().flatten()).collect())
    }

    fn open_api_schemas(&self, api_version: &str) -> Result<Value, String> {
        self.ask(self.cluster.open_api_schemas(api_version))
    }

    fn recorded(&self) -> Result<&Recorded, String> {
        once(&self.recorded, || {
            let Some(state) = self.ask(self.store.read())? else { return Ok(Recorded::default()) };
            let objects = state.entries.into_iter().map(|(id, entry)| {
                let (exists, sent) = (entry.uid().is_some(), entry.sent().map(Into::into));
                (id, RecordedObject { component: entry.component, exists, sent, generated: entry.generated.keys })
            });
            Ok(Recorded { releases: state.releases, objects: objects.collect(), left_values: state.left_values })
        })
    }
}
