apiVersion: keelson/v1
kind: Stack
name: etcdadm-providers
description: The two etcdadm providers of Cluster API, as clusterctl installs them

inputs:
  bundles: {description: The path or URL of a Bundles document}
  clusterName: {description: The name of this cluster}
  managementCluster: {default: "", description: "The name of the cluster that manages it, if another does"}
  variables: {type: map, default: {}, description: Values for the variables in the providers' manifests}

data:
  bundles: ${ inputs.bundles }
  bootstrapMetadata: ${ bundle.etcdadmBootstrap.metadata.uri }
  controllerMetadata: ${ bundle.etcdadmController.metadata.uri }

lookups:
  inventory: {apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Provider}

let:
  isSelfManaged: ${ inputs.managementCluster in ['', inputs.clusterName] }
  bundle: ${ data.bundles.spec.versionsBundles[0] }
  bootstrapRecords: ${ lookups.inventory.filter(it, it.metadata.name == 'bootstrap-etcdadm-bootstrap') }
  controllerRecords: ${ lookups.inventory.filter(it, it.metadata.name == 'bootstrap-etcdadm-controller') }
  coreVersions: ${ lookups.inventory.filter(it, it.?type.orValue('') == 'CoreProvider').map(it, it.version) }
  # The provider contracts that the installed release of Cluster API works with.
  contracts: >-
    ${ coreVersions.map(version,
      satisfies(version, '<0.4') ? ['v1alpha3'] :
      satisfies(version, '<1.0') ? ['v1alpha4'] :
      satisfies(version, '<1.11') ? ['v1beta1'] : ['v1beta1', 'v1beta2']).flatten() }

components:
  bootstrap:
    skip: "!isSelfManaged"
    unlessPresent: &bootstrapRecord bootstrapRecords.filter(it, it.metadata.namespace == 'etcdadm-bootstrap-provider-system')
    checks:
      - assert: "'cert-manager.io/v1' in cluster.apis"
        message: etcdadm-bootstrap needs cert-manager, and the cluster does not serve cert-manager.io/v1; install it first
      - assert: "'clusterctl.cluster.x-k8s.io/v1alpha3' in cluster.apis"
        message: etcdadm-bootstrap needs the Provider CRD, providers.clusterctl.cluster.x-k8s.io; run `clusterctl init` first
      - assert: bootstrapRecords.all(it, it.metadata.namespace == 'etcdadm-bootstrap-provider-system')
        message: >-
          etcdadm-bootstrap is already installed in ${ bootstrapRecords.map(it, it.metadata.namespace).join(', ') },
          and a cluster can have only one
      - assert: size(coreVersions) > 0
        message: etcdadm-bootstrap does nothing until the core provider of Cluster API is installed
        severity: warning
    sources:
      - path: ${ bundle.etcdadmBootstrap.components.uri }
        substitute: ${ inputs.variables }
        namespace: etcdadm-bootstrap-provider-system
    patches:
      - merge:
          metadata:
            labels: {clusterctl.cluster.x-k8s.io: "", cluster.x-k8s.io/provider: bootstrap-etcdadm-bootstrap}
      - forEach:
          - {name: etcdadm-bootstrap-provider, image: "${ bundle.etcdadmBootstrap.controller.uri }"}
          - {name: kube-rbac-proxy, image: "${ bundle.etcdadmBootstrap.?kubeProxy.?uri.orValue('') }"}
        when: item.image != ''
        target: {kind: Deployment}
        merge: &setImage
          spec:
            template:
              spec:
                containers: >-
                  ${ object.spec.template.spec.containers
                    .filter(it, it.image.matches('(^|/)' + item.name + '([:@][^/]*)?$'))
                    .map(it, {'name': it.name, 'image': item.image}) }
    features:
      contract:
        when: size(coreVersions) > 0
        checks:
          - assert: >-
              data.bootstrapMetadata.releaseSeries.exists(series, series.contract in contracts
                && satisfies(bundle.etcdadmBootstrap.version, '~' + string(series.major) + '.' + string(series.minor)))
            message: etcdadm-bootstrap ${ bundle.etcdadmBootstrap.version } has no contract that suits Cluster API ${ coreVersions[0] }

  # The record comes last, so that a half-finished install still counts as absent.
  bootstrap-record:
    dependsOn: [bootstrap]
    skip: "!isSelfManaged"
    unlessPresent: *bootstrapRecord
    resources:
      - apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
        kind: Provider
        metadata:
          name: bootstrap-etcdadm-bootstrap
          namespace: etcdadm-bootstrap-provider-system
          labels:
            clusterctl.cluster.x-k8s.io: ""
            clusterctl.cluster.x-k8s.io/core: inventory
            cluster.x-k8s.io/provider: bootstrap-etcdadm-bootstrap
        providerName: etcdadm-bootstrap
        type: BootstrapProvider
        version: ${ bundle.etcdadmBootstrap.version }

  controller:
    skip: "!isSelfManaged"
    unlessPresent: &controllerRecord controllerRecords.filter(it, it.metadata.namespace == 'etcdadm-controller-system')
    checks:
      - assert: "'cert-manager.io/v1' in cluster.apis"
        message: etcdadm-controller needs cert-manager, and the cluster does not serve cert-manager.io/v1; install it first
      - assert: "'clusterctl.cluster.x-k8s.io/v1alpha3' in cluster.apis"
        message: etcdadm-controller needs the Provider CRD, providers.clusterctl.cluster.x-k8s.io; run `clusterctl init` first
      - assert: controllerRecords.all(it, it.metadata.namespace == 'etcdadm-controller-system')
        message: >-
          etcdadm-controller is already installed in ${ controllerRecords.map(it, it.metadata.namespace).join(', ') },
          and a cluster can have only one
      - assert: size(coreVersions) > 0
        message: etcdadm-controller does nothing until the core provider of Cluster API is installed
        severity: warning
    sources:
      - path: ${ bundle.etcdadmController.components.uri }
        substitute: ${ inputs.variables }
        namespace: etcdadm-controller-system
    patches:
      - merge:
          metadata:
            labels: {clusterctl.cluster.x-k8s.io: "", cluster.x-k8s.io/provider: bootstrap-etcdadm-controller}
      - forEach:
          - {name: etcdadm-controller, image: "${ bundle.etcdadmController.controller.uri }"}
          - {name: kube-rbac-proxy, image: "${ bundle.etcdadmController.?kubeProxy.?uri.orValue('') }"}
        when: item.image != ''
        target: {kind: Deployment}
        merge: *setImage
    features:
      contract:
        when: size(coreVersions) > 0
        checks:
          - assert: >-
              data.controllerMetadata.releaseSeries.exists(series, series.contract in contracts
                && satisfies(bundle.etcdadmController.version, '~' + string(series.major) + '.' + string(series.minor)))
            message: etcdadm-controller ${ bundle.etcdadmController.version } has no contract that suits Cluster API ${ coreVersions[0] }

  controller-record:
    dependsOn: [controller]
    skip: "!isSelfManaged"
    unlessPresent: *controllerRecord
    resources:
      - apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
        kind: Provider
        metadata:
          name: bootstrap-etcdadm-controller
          namespace: etcdadm-controller-system
          labels:
            clusterctl.cluster.x-k8s.io: ""
            clusterctl.cluster.x-k8s.io/core: inventory
            cluster.x-k8s.io/provider: bootstrap-etcdadm-controller
        providerName: etcdadm-controller
        type: BootstrapProvider
        version: ${ bundle.etcdadmController.version }
