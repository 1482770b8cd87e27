//! Whether to try again, and when.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use crate::{backoff::Backoff, cluster::Failure, test_mode::TestMode};

/// Long enough for an API server to restart.
const PATIENCE: Duration = Duration::from_secs(60);
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(2);
/// A server that has been away this long may have restarted.
const OUTAGE: Duration = Duration::from_secs(1);
/// After a restart, a server takes requests for up to this long before it has loaded its accounts and roles.
const WARM_UP: Duration = Duration::from_secs(5);
pub(in crate::cluster) const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(50), longest: Duration::from_millis(3200) };
const MOST_ATTEMPTS: u32 = 40;
const MOST_BRIEF_ATTEMPTS: u32 = 3;
const MOST_TIMEOUTS: u32 = 3;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);

/// Whether the server has answered anything in this run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Contact {
    Never,
    Established,
    /// The server was silent through all of one request's retries. Other requests then fail without retrying.
    Lost,
}

/// When the server has answered and when it has not, over all requests of a connection.
#[derive(Default)]
pub(super) struct History(Mutex<Responses>);

#[derive(Default)]
struct Responses {
    answers: u64,
    last_answer: Option<Instant>,
    is_lost: bool,
    away_since: Option<Instant>,
    back_since: Option<Instant>,
}

impl History {
    fn responses(&self) -> MutexGuard<'_, Responses> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn answers(&self) -> u64 {
        self.responses().answers
    }

    pub(super) fn last_answer(&self) -> Option<Instant> {
        self.responses().last_answer
    }

    pub(super) fn answered(&self) {
        let mut responses = self.responses();
        responses.last_answer = Some(Instant::now());
        (responses.answers, responses.is_lost) = (responses.answers + 1, false);
        if responses.away_since.take().is_some_and(|since| since.elapsed() >= OUTAGE) {
            responses.back_since = Some(Instant::now());
        }
    }

    pub(super) fn unanswered(&self) {
        self.responses().away_since.get_or_insert_with(Instant::now);
    }

    pub(super) fn gave_up(&self, answers_before: u64) {
        let mut responses = self.responses();
        responses.is_lost |= responses.answers == answers_before;
    }

    pub(super) fn is_warming_up(&self) -> bool {
        self.responses().back_since.is_some_and(|since| since.elapsed() < WARM_UP)
    }

    pub(super) fn contact(&self) -> Contact {
        match *self.responses() {
            Responses { answers: 0, .. } => Contact::Never,
            Responses { is_lost: true, .. } => Contact::Lost,
            _ => Contact::Established,
        }
    }
}

/// How one attempt failed.
pub(super) enum FailedAttempt {
    Permanent(Failure),
    /// With the server's `Retry-After`.
    Transient(Failure, Option<Duration>),
    TimedOut(Failure),
}

impl FailedAttempt {
    /// How long to wait before the next attempt, or `None` to give up.
    pub(super) fn pause(&self, attempts: u32, spent: Duration, contact: Contact) -> Option<Duration> {
        let patience = match contact {
            Contact::Never => TestMode::ShortFirstContact.scale(FIRST_CONTACT_PATIENCE),
            Contact::Established => TestMode::ShortOutage.scale(PATIENCE),
            Contact::Lost => Duration::ZERO,
        };
        let in_time = spent < patience && attempts < MOST_ATTEMPTS;
        match self {
            Self::Permanent(_) => None,
            Self::Transient(_, asked) => {
                in_time.then(|| asked.unwrap_or_default().min(LONGEST_RETRY_AFTER) + BACKOFF.after(attempts))
            }
            Self::TimedOut(_) => (in_time || (contact == Contact::Established && attempts < MOST_TIMEOUTS))
                .then(|| BACKOFF.after(attempts)),
        }
    }

    pub(super) fn ends_brief_request(&self, attempts: u32) -> bool {
        match self {
            // A server that sheds load is not down.
            Self::Transient(failure, _) => failure.code() != Some(429) && attempts >= MOST_BRIEF_ATTEMPTS,
            Self::Permanent(_) | Self::TimedOut(_) => true,
        }
    }

    pub(super) fn may_be_expired_credentials(&self) -> bool {
        matches!(self, Self::Permanent(failure) if failure.code() == Some(401))
    }

    pub(super) fn into_failure(self) -> Failure {
        let (Self::Permanent(failure) | Self::Transient(failure, _) | Self::TimedOut(failure)) = self;
        failure
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure() -> Failure {
        Failure::Malformed(String::new())
    }

    #[test]
    fn retries_end_sooner_for_a_server_that_never_answered() {
        let failed = FailedAttempt::Transient(failure(), None);
        assert!(failed.pause(3, Duration::from_secs(5), Contact::Established).is_some());
        assert!(failed.pause(3, Duration::from_secs(5), Contact::Never).is_none());
        assert!(failed.pause(3, Duration::from_secs(61), Contact::Established).is_none());
        assert!(FailedAttempt::Permanent(failure()).pause(1, Duration::ZERO, Contact::Established).is_none());
    }

    #[test]
    fn a_server_that_was_silent_through_one_request_gets_no_retries_until_it_answers() {
        let history = History::default();
        history.answered();
        let before = history.answers();
        history.answered();
        history.gave_up(before);
        assert_eq!(history.contact(), Contact::Established);
        history.gave_up(history.answers());
        assert!(FailedAttempt::Transient(failure(), None).pause(1, Duration::ZERO, history.contact()).is_none());
        history.answered();
        assert_eq!(history.contact(), Contact::Established);
    }

    #[test]
    fn the_pause_is_at_least_what_the_server_asked_for() {
        let asked = Duration::from_secs(4);
        let pause = FailedAttempt::Transient(failure(), Some(asked)).pause(1, Duration::ZERO, Contact::Established);
        assert!(pause.is_some_and(|pause| pause > asked));
    }
}
