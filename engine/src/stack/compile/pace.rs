//! Starting the compilations of many stacks a few at a time. Each has a thread, and threads that run side by side cannot
//! reuse each other's memory.

use std::{pin::pin, sync::LazyLock, thread, time::Duration};

use tokio::{sync::Semaphore, time::timeout};

/// One that takes longer is waiting for the cluster or a program, and holds no other back.
const LONGEST_TURN: Duration = Duration::from_millis(20);

static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(thread::available_parallelism().map_or(1, usize::from)));

pub(super) async fn in_turn<T>(compiling: impl Future<Output = T>) -> T {
    let (mut compiling, turn) = (pin!(compiling), CORES.acquire().await);
    let early = timeout(LONGEST_TURN, &mut compiling).await;
    drop(turn);
    match early {
        Ok(result) => result,
        Err(_) => compiling.await,
    }
}
