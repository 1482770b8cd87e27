//! Work that should have a core of its own.

use futures::future::BoxFuture;
use tokio::task::JoinSet;

use crate::Error;

/// Does `work` on a task of its own. Dropping the future ends it.
pub(crate) async fn in_parallel<T: Send + 'static>(work: BoxFuture<'static, Result<T, Error>>) -> Result<T, Error> {
    let mut task = JoinSet::new();
    task.spawn(work);
    task.join_all().await.pop().unwrap_or(Err(Error::Interrupted))
}
