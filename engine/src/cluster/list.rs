//! Paged lists. Items stay text until someone needs them, since a parsed object takes many times the room.

use std::sync::Arc;

use http::Method;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Cluster, Failure, Resource, request::Request, transport::parse};
use crate::manifest::ObjectId;

const PAGE_SIZE: &str = "500";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const MOST_RESTARTS: u32 = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Detail {
    #[default]
    Full,
    Metadata,
}

/// Selects objects of one kind. An empty field selects everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct Query {
    pub(crate) namespace: String,
    pub(crate) labels: String,
    pub(crate) fields: String,
    pub(crate) detail: Detail,
}

impl Query {
    pub(crate) fn within(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }

    pub(crate) fn labels(self, selector: impl Into<String>) -> Self {
        Self { labels: selector.into(), ..self }
    }

    pub(crate) fn fields(self, selector: impl Into<String>) -> Self {
        Self { fields: selector.into(), ..self }
    }

    pub(crate) fn detail(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    pub(super) fn request(&self, resource: &Resource) -> Request {
        Request::new(Method::GET, resource.collection_path(&self.namespace))
            .param("labelSelector", &self.labels)
            .param("fieldSelector", &self.fields)
    }
}

/// A live object, kept as text.
#[derive(Clone)]
pub(crate) struct Listed {
    pub(crate) head: Head,
    resource: Arc<Resource>,
    text: Box<RawValue>,
}

/// The metadata that is worth parsing for every item.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Head {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) uid: String,
    pub(crate) resource_version: String,
    labels: Option<Labels>,
}

#[derive(Clone, Deserialize)]
struct Labels {
    #[serde(rename = "keelson/stack")]
    stack: Option<String>,
}

impl Head {
    /// The value of the stack label; empty without one.
    pub(crate) fn stack(&self) -> &str {
        self.labels.as_ref().and_then(|labels| labels.stack.as_deref()).unwrap_or_default()
    }
}

impl Listed {
    pub(crate) fn new(resource: &Arc<Resource>, object: &Value) -> Result<Self, Failure> {
        let text = serde_json::value::to_raw_value(object).map_err(|error| Failure::Malformed(error.to_string()))?;
        Self::from_text(resource, text)
    }

    pub(super) fn from_text(resource: &Arc<Resource>, text: Box<RawValue>) -> Result<Self, Failure> {
        let Item { metadata: head } = parse(text.get().as_bytes())?;
        Ok(Self { head, resource: resource.clone(), text })
    }

    pub(crate) fn resource(&self) -> &Arc<Resource> {
        &self.resource
    }

    pub(crate) fn id(&self) -> ObjectId {
        ObjectId::new(&self.resource.group, &self.resource.kind, &self.head.namespace, &self.head.name)
    }

    pub(crate) fn parse(&self) -> Result<Value, Failure> {
        let mut object: serde_json::Map<String, Value> = parse(self.text.get().as_bytes())?;
        // The items in a list of a built-in kind have no `apiVersion` and no `kind`.
        object.insert("apiVersion".into(), self.resource.api_version().into());
        object.insert("kind".into(), self.resource.kind.as_str().into());
        Ok(object.into())
    }
}

#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) items: Vec<Listed>,
    pub(super) resource_version: String,
    next_page: String,
}

impl Listing {
    pub(crate) fn is_complete(&self) -> bool {
        self.next_page.is_empty()
    }

    pub(crate) fn parse(&self) -> Result<Vec<Value>, Failure> {
        self.items.iter().map(Listed::parse).collect()
    }
}

#[derive(Deserialize)]
struct Page {
    metadata: PageMetadata,
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
pub(super) struct Item {
    pub(super) metadata: Head,
}

impl Cluster {
    pub(crate) async fn list(&self, resource: &Resource, query: &Query) -> Result<Listing, Failure> {
        let mut listing = Listing::default();
        let mut restarts = 0;
        loop {
            match self.add_page(resource, query, &mut listing).await {
                Ok(()) if listing.is_complete() => return Ok(listing),
                Ok(()) => {}
                // The snapshot that the pages came from has been compacted away.
                Err(failure) if failure.code() == Some(410) && restarts < MOST_RESTARTS => {
                    restarts += 1;
                    listing = Listing::default();
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    pub(crate) async fn first_page(&self, resource: &Resource, query: &Query) -> Result<Listing, Failure> {
        let mut listing = Listing::default();
        self.add_page(resource, query, &mut listing).await.map(|()| listing)
    }

    /// The resourceVersion from which a watch shows what happens from now on.
    pub(crate) async fn current_version(&self, resource: &Resource, namespace: &str) -> Result<String, Failure> {
        let request = Query::within(namespace).request(resource).param("limit", "1").accept(METADATA_LIST);
        let page: Page = self.transport.send(&request).await?.json()?;
        let version = Some(page.metadata.resource_version).filter(|version| !version.is_empty());
        version.ok_or_else(|| Failure::Malformed(format!("{} cannot be watched", resource.plural)))
    }

    async fn add_page(&self, resource: &Resource, query: &Query, listing: &mut Listing) -> Result<(), Failure> {
        let request = query.request(resource).param("limit", PAGE_SIZE).param("continue", &listing.next_page);
        let request = match query.detail {
            Detail::Full => request,
            Detail::Metadata => request.accept(METADATA_LIST),
        };
        let page: Page = self.transport.send(&request).await?.json()?;
        let resource = Arc::new(resource.clone());
        for text in page.items.unwrap_or_default() {
            listing.items.push(Listed::from_text(&resource, text)?);
        }
        listing.resource_version = page.metadata.resource_version;
        listing.next_page = page.metadata.r#continue;
        Ok(())
    }
}
