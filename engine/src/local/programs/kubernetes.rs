//! The versions of Kubernetes that the local cluster can have.

use std::fmt;
use std::str::FromStr;

/// A pinned version of Kubernetes. It is parsed from `1.29`, `1.29.4` or `v1.29.4`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KubernetesVersion(&'static str);

impl KubernetesVersion {
    /// One for each minor version, oldest first.
    pub const ALL: &[Self] =
        &[Self("1.29.4"), Self("1.30.3"), Self("1.31.4"), Self("1.32.3"), Self("1.33.4"), Self::DEFAULT];

    pub(super) const DEFAULT: Self = Self("1.34.3");

    /// Such as `1.29.4`.
    pub fn as_str(self) -> &'static str {
        self.0
    }

    /// The pinned one of the same minor version as `version`.
    pub(in crate::local) fn like(version: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|pinned| minor(pinned.0) == minor(version))
    }
}

/// The first two numbers of a version, which decide the form of a cluster's data.
pub(in crate::local) fn minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

impl Default for KubernetesVersion {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the known versions of Kubernetes are {}", KubernetesVersion::ALL.iter().map(|it| it.0).collect::<Vec<_>>().join(", "))]
#[non_exhaustive]
pub struct UnknownKubernetesVersion;

impl FromStr for KubernetesVersion {
    type Err = UnknownKubernetesVersion;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.strip_prefix('v').unwrap_or(text);
        let is_meant = |it: &Self| it.0 == numbers || it.0.rsplit_once('.').is_some_and(|(minor, _)| minor == numbers);
        Self::ALL.iter().copied().find(is_meant).ok_or(UnknownKubernetesVersion)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_named_whole_or_by_its_minor_version() {
        for text in ["1.29", "v1.29", "1.29.4", "v1.29.4"] {
            assert_eq!(text.parse().ok(), Some(KubernetesVersion("1.29.4")), "{text}");
        }
        for text in ["", "1", "1.3", "1.29.", "1.29.5", "1.28", "latest"] {
            assert!(text.parse::<KubernetesVersion>().is_err(), "{text}");
        }
    }
}
