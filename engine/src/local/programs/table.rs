//! The pinned programs, and where each is published.

use std::fmt;

use super::KubernetesVersion;

/// A program that keelson can find or fetch, at a pinned version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Program {
    Etcd,
    ApiServer,
    ControllerManager,
    Kubectl,
    Helm,
    Kustomize,
    Sops,
    /// The last major version before [`Self::Helm`], which keelson supports too.
    Helm3,
}

pub(super) struct Pin {
    name: &'static str,
    /// `None` for a part of the control plane, whose version is chosen.
    version: Option<&'static str>,
    pub(super) conda_package: &'static str,
    /// Makes the program print its version. Without them, a copy on PATH is never used.
    pub(super) version_args: Option<&'static [&'static str]>,
    pub(super) release: Download,
}

/// A project's own download. `{name}`, `{version}`, `{os}` and `{arch}` are filled in.
pub(super) struct Download {
    /// The host and path of the folder that holds both files.
    pub(super) folder: &'static str,
    /// The program itself, or a `.tar.gz` with it.
    pub(super) file: &'static str,
    pub(super) checksums: &'static str,
    pub(super) systems: &'static [&'static str],
}

const LINUX: &[&str] = &["linux"];
const LINUX_AND_MAC: &[&str] = &["linux", "darwin"];

const fn kubernetes(name: &'static str) -> Pin {
    Pin {
        name,
        version: None,
        conda_package: "kubernetes-server",
        version_args: Some(&["--version"]),
        release: Download {
            folder: "dl.k8s.io/release/v{version}/bin/{os}/{arch}",
            file: "{name}",
            checksums: "{name}.sha256",
            systems: LINUX,
        },
    }
}

impl Program {
    pub const ALL: &[Self] = &[
        Self::Etcd,
        Self::ApiServer,
        Self::ControllerManager,
        Self::Kubectl,
        Self::Helm,
        Self::Helm3,
        Self::Kustomize,
        Self::Sops,
    ];

    /// The name of its file.
    pub fn name(self) -> &'static str {
        self.pin().name
    }

    /// With the default version of Kubernetes.
    pub fn version(self) -> &'static str {
        self.version_with(KubernetesVersion::DEFAULT)
    }

    /// Only the API server and the controller manager depend on `kubernetes`.
    pub fn version_with(self, kubernetes: KubernetesVersion) -> &'static str {
        self.pin().version.unwrap_or(kubernetes.as_str())
    }

    pub(super) fn pin(self) -> Pin {
        match self {
            Self::Etcd => Pin {
                name: "etcd",
                version: Some("3.4.16"),
                conda_package: "etcd",
                version_args: Some(&["--version"]),
                release: Download {
                    folder: "github.com/etcd-io/etcd/releases/download/v{version}",
                    file: "etcd-v{version}-{os}-{arch}.tar.gz",
                    checksums: "SHA256SUMS",
                    systems: LINUX,
                },
            },
            Self::ApiServer => kubernetes("kube-apiserver"),
            Self::ControllerManager => kubernetes("kube-controller-manager"),
            Self::Kubectl => {
                let pin = kubernetes("kubectl");
                Pin {
                    version: Some(KubernetesVersion::DEFAULT.as_str()),
                    conda_package: "kubernetes-client",
                    // On PATH it is often a wrapper, which calls the user's cluster to choose a version.
                    version_args: None,
                    release: Download { systems: LINUX_AND_MAC, ..pin.release },
                    ..pin
                }
            }
            Self::Helm => Pin {
                name: "helm",
                version: Some("4.2.0"),
                conda_package: "kubernetes-helm",
                version_args: Some(&["version", "--short"]),
                release: Download {
                    folder: "get.helm.sh",
                    file: "helm-v{version}-{os}-{arch}.tar.gz",
                    checksums: "helm-v{version}-{os}-{arch}.tar.gz.sha256sum",
                    systems: LINUX_AND_MAC,
                },
            },
            Self::Helm3 => Pin { version: Some("3.19.0"), ..Self::Helm.pin() },
            Self::Kustomize => Pin {
                name: "kustomize",
                version: Some("5.8.1"),
                conda_package: "kustomize",
                version_args: Some(&["version"]),
                release: Download {
                    folder: "github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv{version}",
                    file: "kustomize_v{version}_{os}_{arch}.tar.gz",
                    checksums: "checksums.txt",
                    systems: LINUX_AND_MAC,
                },
            },
            Self::Sops => Pin {
                name: "sops",
                version: Some("3.13.1"),
                conda_package: "go-sops",
                version_args: Some(&["--version", "--disable-version-check"]),
                release: Download {
                    folder: "github.com/getsops/sops/releases/download/v{version}",
                    file: "sops-v{version}.{os}.{arch}",
                    checksums: "sops-v{version}.checksums.txt",
                    systems: LINUX_AND_MAC,
                },
            },
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
