apiVersion: keelson/v1
kind: Stack
name: flux
description: The Flux controllers, as `flux install` sets them up
namespace: ${ inputs.namespace }

inputs:
  version: {default: v2.7.5, description: "A release tag, or `latest`"}
  namespace: {default: flux-system, description: Where the controllers run}
  components:
    type: list
    values: &controllers
      - source-controller
      - kustomize-controller
      - helm-controller
      - notification-controller
      - image-reflector-controller
      - image-automation-controller
      - source-watcher
    default: [source-controller, kustomize-controller, helm-controller, notification-controller]
    description: The controllers to install
  componentsExtra: {type: list, values: *controllers, default: [], description: Controllers to install besides those}
  registry: {default: ghcr.io/fluxcd, description: Where the images come from}
  imagePullSecret: {default: "", description: The Secret that the images are pulled with}
  registryCreds: {required: false, sensitive: true, description: "`user:password`, to create that Secret from"}
  watchAllNamespaces: {type: bool, default: true, description: Reconcile objects in every namespace}
  logLevel: {type: enum, values: [debug, info, error], default: info, description: How much the controllers log}
  networkPolicy: {type: bool, default: true, description: Deny traffic from other namespaces}
  clusterDomain: {default: cluster.local, description: The cluster's DNS domain}
  tolerationKeys: {type: list, default: [], description: Taints that the controllers tolerate}
  force: {type: bool, default: false, description: Go on although another tool has installed Flux}

lookups:
  sourceCrd:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    name: gitrepositories.source.toolkit.fluxcd.io

let:
  chosen: ${ (inputs.components + inputs.componentsExtra).distinct() }
  isLatest: ${ inputs.version == 'latest' }
  isTag: ${ inputs.version.matches('^v[0-9]+[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?$') }
  release: "${ isLatest ? 'latest/download' : 'download/' + inputs.version }"

  installed: "${ lookups.sourceCrd == null ? {} : lookups.sourceCrd.metadata.?labels.orValue({}) }"
  installedBy: ${ installed[?'app.kubernetes.io/managed-by'].orValue('') }
  installedVersion: ${ installed[?'app.kubernetes.io/version'].orValue('of an unknown version') }

  labels:
    app.kubernetes.io/instance: ${ stack.namespace }
    app.kubernetes.io/part-of: flux
    app.kubernetes.io/version: "${ isLatest ? null : inputs.version }"

  # The kubelet expands $(RUNTIME_NAMESPACE).
  eventsNamespace: "${ isTag && satisfies(inputs.version, '<2.7.2') ? stack.namespace : '$(RUNTIME_NAMESPACE)' }"
  eventsAddress: http://notification-controller.${ eventsNamespace }.svc.${ inputs.clusterDomain }./
  flags:
    --events-addr: "${ 'notification-controller' in chosen ? eventsAddress : '' }"
    --watch-all-namespaces: ${ string(inputs.watchAllNamespaces) }
    --log-level: ${ inputs.logLevel }

checks:
  - assert: isLatest || isTag
    message: version must be `latest` or a release tag such as v2.7.5, not `${ inputs.version }`
  - assert: size(chosen) > 0
    message: choose at least one controller in `components`
  - assert: "!('source-watcher' in chosen && isTag && satisfies(inputs.version, '<=2.8.0'))"
    message: the install.yaml of Flux ${ inputs.version } has no source-watcher; set version to v2.8.8 or later
  - assert: inputs.registryCreds == null || inputs.imagePullSecret != ''
    message: registryCreds needs imagePullSecret, to name the Secret that will hold them
  - assert: inputs.registryCreds == null || inputs.registryCreds.contains(':')
    message: registryCreds must be written as user:password
  - assert: "!('kustomize.toolkit.fluxcd.io/namespace' in installed)"
    message: this cluster was bootstrapped with Flux ${ installedVersion }, which manages itself; upgrade it with `flux bootstrap`
  - assert: installedBy in ['', 'flux']
    message: Flux ${ installedVersion } was installed here by ${ installedBy }
    overriddenBy: force

settings:
  labels: ${ labels }
  podLabels: "${ isTag && satisfies(inputs.version, '<2.7.0') ? {} : labels }"
  nodeSelector: {kubernetes.io/os: linux}
  images:
    ghcr.io/fluxcd: ${ inputs.registry }
  imagePullSecrets: ${ [inputs.imagePullSecret].filter(name, name != '') }
  tolerations: "${ inputs.tolerationKeys.map(key, {'key': key, 'operator': 'Exists'}) }"

components:
  flux:
    sources:
      - url: https://github.com/fluxcd/flux2/releases/${ release }/install.yaml
        namespace: ${ stack.namespace }
        exclude:
          - where: >-
              'app.kubernetes.io/component' in object.metadata.?labels.orValue({})
              && !(object.metadata.labels['app.kubernetes.io/component'] in chosen)
          - {kind: NetworkPolicy, where: "!inputs.networkPolicy"}
    patches:
      - target:
          where: object.kind in ['ClusterRole', 'ClusterRoleBinding', 'ResourceQuota']
        rename: ${ object.metadata.name }-${ stack.namespace }
      # By name, so that a controller that the release lacks is an error.
      - forEach: ${ chosen }
        target:
          kind: Deployment
          name: ${ item }
        json:
          - op: replace
            path: /spec/template/spec/containers/0/args
            value: >-
              ${ object.spec.template.spec.containers[0].args.map(arg,
                arg.split('=')[0] in flags ? arg.split('=')[0] + '=' + flags[arg.split('=')[0]] :
                arg.startsWith('--storage-adv-addr=') ?
                  '--storage-adv-addr=' + item + '.$(RUNTIME_NAMESPACE).svc.' + inputs.clusterDomain + '.' :
                arg) }
    features:
      external-artifacts:
        when: "'source-watcher' in chosen"
        patches:
          - target:
              kind: Deployment
              where: object.metadata.name in ['kustomize-controller', 'helm-controller']
            optional: true
            json:
              - {op: add, path: /spec/template/spec/containers/0/args/-, value: --feature-gates=ExternalArtifact=true}
      pull-secret:
        when: inputs.registryCreds != null
        resources:
          - apiVersion: v1
            kind: Secret
            type: kubernetes.io/dockerconfigjson
            metadata:
              name: ${ inputs.imagePullSecret }
              namespace: ${ stack.namespace }
            stringData:
              # Only the first colon separates, so the password may have more.
              .dockerconfigjson: >-
                ${ toJson({'auths': {inputs.registry: {
                  'username': inputs.registryCreds.split(':')[0],
                  'password': inputs.registryCreds.substring(inputs.registryCreds.indexOf(':') + 1),
                  'auth': base64.encode(bytes(inputs.registryCreds))}}}) }
