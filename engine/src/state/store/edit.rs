//! Changing a state by hand. Nothing here touches the stack's objects.

use super::{Lock, Store};
use crate::{
    Error,
    manifest::{ObjectId, ObjectSelector},
    state::{State, StateError},
};

impl Lock {
    /// Drops objects from the state and leaves them in the cluster. If one is not found, none is dropped.
    pub async fn forget(&self, stack: &str, objects: &[ObjectSelector]) -> Result<Vec<ObjectId>, Error> {
        let mut state = self.store().require(stack).await?;
        let ids: Vec<_> = objects.iter().map(|selector| state.find(selector).cloned()).collect::<Result<_, _>>()?;
        ids.iter().for_each(|id| state.leave_behind(id));
        state.entries.retain(|id, _| !ids.contains(id));
        state.advance();
        self.write(&state.encode()).await?;
        Ok(ids)
    }

    /// Moves the state and its history to where `destination` locks. If that is cut short, doing it again finishes it.
    pub async fn move_to(&self, stack: &str, destination: &Lock) -> Result<(), Error> {
        let state = self.store().require(stack).await?;
        match destination.store().read().await? {
            Some(there) if there == state => {}
            Some(there) if !there.entries.is_empty() || there.stack != stack => {
                return Err(StateError::Occupied { place: destination.store().to_string() }.into());
            }
            _ => {
                for name in state.history.packs() {
                    let unreadable = |cause| StateError::Unreadable { place: self.store().to_string(), cause };
                    if let Some(text) = self.store().read_pack(name).await.map_err(unreadable)? {
                        destination.write_pack(&text).await?;
                    }
                }
                destination.write(&state.encode()).await?;
            }
        }
        Ok(self.remove().await?)
    }
}

impl Store {
    /// The state of `stack`, which must exist.
    pub async fn require(&self, stack: &str) -> Result<State, StateError> {
        match self.read().await? {
            Some(state) if state.stack == stack => Ok(state),
            Some(state) => {
                Err(StateError::OtherStack { place: self.to_string(), found: state.stack, expected: stack.into() })
            }
            None => Err(StateError::Missing { place: self.to_string() }),
        }
    }
}
