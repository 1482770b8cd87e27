apiVersion: keelson/v1
kind: Stack
name: datadog-cluster-agent
description: The Datadog cluster agent, without the operator
namespace: ${ inputs.namespace }
rollOnChange: true

inputs:
  name: {default: datadog, description: The prefix of the objects' names}
  namespace: {default: datadog, description: Where the agent runs}

  apiKey: {sensitive: true, required: false, description: "The API key; required unless apiSecretName is given"}
  apiSecretName: {required: false, description: An existing Secret that holds the API key}
  apiSecretKey: {default: api_key, description: The key within apiSecretName}
  appKey: {sensitive: true, required: false, description: The application key}
  appSecretName: {required: false, description: An existing Secret that holds the application key}
  appSecretKey: {default: app_key, description: The key within appSecretName}
  clusterAgentToken:
    sensitive: true
    generate: {length: 32, characters: ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz}
    description: What node agents present to the cluster agent
  clusterAgentTokenSecretName: {required: false, description: An existing Secret that holds the token}
  clusterAgentTokenSecretKey: {default: token, description: The key within clusterAgentTokenSecretName}

  site: {default: datadoghq.com, description: The Datadog site that receives the data}
  registry: {required: false, description: "The prefix of images; by default the one nearest to the site"}
  logLevel: {type: enum, values: [trace, debug, info, warn, error, critical, "off"], default: info, description: How much the agent logs}
  clusterName: {required: false, description: The cluster's name in Datadog}
  endpointUrl: {required: false, description: An intake to use instead of the site's}
  tags: {type: list, default: [], description: "Tags for all data, as key:value"}
  podLabelsAsTags: {type: map, default: {}, description: Tag names by pod label}
  podAnnotationsAsTags: {type: map, default: {}, description: Tag names by pod annotation}
  nodeLabelsAsTags: {type: map, default: {}, description: Tag names by node label}
  namespaceLabelsAsTags: {type: map, default: {}, description: Tag names by namespace label}
  namespaceAnnotationsAsTags: {type: map, default: {}, description: Tag names by namespace annotation}
  createRbac: {type: bool, default: true, description: Create the service account and its base roles}
  serviceAccountName: {required: false, description: "The agent's service account; by default NAME-cluster-agent"}

  admissionController: {type: bool, default: true, description: Inject Datadog's settings into pods}
  admissionControllerFailurePolicy: {type: enum, values: [Ignore, Fail], required: false, description: What happens to a pod when the webhook is down}
  clusterChecks: {type: bool, default: true, description: Dispatch checks of services and endpoints}
  eventCollection: {type: bool, default: true, description: Collect Kubernetes events}
  kubeStateMetricsCore: {type: bool, default: true, description: Report the state of objects as metrics}
  orchestratorExplorer: {type: bool, default: true, description: Send objects to the orchestrator explorer}
  orchestratorExplorerExtraTags: {type: list, default: [], description: Tags for the explorer's data}
  orchestratorExplorerDdUrl: {required: false, description: An intake for the explorer's data}
  externalMetricsServer: {type: bool, default: false, description: Serve Datadog's metrics to autoscalers}
  externalMetricsServerEndpointUrl: {required: false, description: Where those metrics are queried}

let:
  agent: ${ inputs.name }-cluster-agent
  # Cluster-scoped names carry the namespace, so that installations do not collide.
  qualified: ${ inputs.namespace }-${ inputs.name }
  account: "${ inputs.serviceAccountName != null ? inputs.serviceAccountName : agent }"
  subjects:
    - {kind: ServiceAccount, name: "${ account }", namespace: "${ inputs.namespace }"}
  selector:
    agent.datadoghq.com/name: ${ inputs.name }
    agent.datadoghq.com/component: cluster-agent
  siteRegistries:
    datadoghq.eu: eu.gcr.io/datadoghq
    ap1.datadoghq.com: asia.gcr.io/datadoghq
    ddog-gov.com: public.ecr.aws/datadog
  registry: "${ inputs.registry != null ? inputs.registry : siteRegistries[?inputs.site].orValue('gcr.io/datadoghq') }"
  ownsToken: ${ inputs.clusterAgentTokenSecretName == null }
  apiKeyRef: >-
    ${ inputs.apiSecretName != null
       ? {'name': inputs.apiSecretName, 'key': inputs.apiSecretKey}
       : {'name': inputs.name + '-secret', 'key': 'api_key'} }
  appKeyRef: >-
    ${ inputs.appSecretName != null
       ? {'name': inputs.appSecretName, 'key': inputs.appSecretKey}
       : {'name': inputs.name + '-secret', 'key': 'app_key'} }
  tokenRef: >-
    ${ ownsToken
       ? {'name': inputs.name + '-token', 'key': 'token'}
       : {'name': inputs.clusterAgentTokenSecretName, 'key': inputs.clusterAgentTokenSecretKey} }
  collectors: [
    pods, nodes, namespaces, services, endpoints, configmaps, secrets, limitranges, resourcequotas,
    replicationcontrollers, persistentvolumes, persistentvolumeclaims, deployments, replicasets, daemonsets,
    statefulsets, jobs, cronjobs, horizontalpodautoscalers, poddisruptionbudgets, ingresses, storageclasses,
    volumeattachments, apiservices, customresourcedefinitions,
    "${ 'autoscaling.k8s.io/v1/VerticalPodAutoscaler' in cluster.apis ? 'verticalpodautoscalers' : null }"]

checks:
  - assert: (inputs.apiKey == null) != (inputs.apiSecretName == null)
    message: give either apiKey or apiSecretName
  - assert: inputs.appKey == null || inputs.appSecretName == null
    message: give appKey or appSecretName, not both

settings:
  labels: &labels
    app.kubernetes.io/name: datadog-agent-deployment
    app.kubernetes.io/instance: ${ agent }
    app.kubernetes.io/component: cluster-agent
    app.kubernetes.io/version: ""
    app.kubernetes.io/managed-by: keelson
    app.kubernetes.io/part-of: ${ inputs.namespace.replace('-', '--') }-${ inputs.name.replace('-', '--') }
  podLabels: *labels

components:
  cluster-agent:
    resources:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${ inputs.name }-install-info"}
        data:
          install_info: |
            install_method:
              tool: keelson
              tool_version: keelson
              installer_version: datadog-cluster-agent
      - apiVersion: v1
        kind: Service
        metadata: {name: "${ agent }"}
        spec:
          type: ClusterIP
          selector: ${ selector }
          ports: [{port: 5005, targetPort: 5005, protocol: TCP}]
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: "${ agent }", labels: "${ selector }"}
        spec:
          replicas: 1
          selector: {matchLabels: "${ selector }"}
          template:
            metadata: {labels: "${ selector }"}
            spec:
              serviceAccountName: ${ account }
              affinity:
                podAntiAffinity:
                  preferredDuringSchedulingIgnoredDuringExecution:
                    - weight: 50
                      podAffinityTerm:
                        topologyKey: kubernetes.io/hostname
                        labelSelector: {matchLabels: {agent.datadoghq.com/component: cluster-agent}}
              containers:
                - name: cluster-agent
                  image: ${ registry }/cluster-agent:7.55.2
                  ports: [{name: agentport, containerPort: 5005, protocol: TCP}]
                  securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
                  livenessProbe: &probe
                    httpGet: {path: /live, port: 5555}
                    initialDelaySeconds: 15
                    periodSeconds: 15
                    timeoutSeconds: 5
                    successThreshold: 1
                    failureThreshold: 6
                  readinessProbe: {<<: *probe, httpGet: {path: /ready, port: 5555}}
                  startupProbe: {<<: *probe, httpGet: {path: /startup, port: 5555}}
                  env:
                    - {name: DD_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                    - {name: DD_CLUSTER_AGENT_KUBERNETES_SERVICE_NAME, value: "${ agent }"}
                    - {name: DD_LEADER_ELECTION, value: "true"}
                    - {name: DD_KUBE_RESOURCES_NAMESPACE, value: "${ inputs.namespace }"}
                    - {name: DD_HEALTH_PORT, value: "5555"}
                    - {name: DD_AUTH_TOKEN_FILE_PATH, value: /etc/datadog-agent/auth/token}
                    - {name: DD_CLUSTER_AGENT_SERVICE_ACCOUNT_NAME, value: "${ account }"}
                    - {name: DD_INSTRUMENTATION_INSTALL_TYPE, value: k8s_manual}
                    - {name: DD_SITE, value: "${ inputs.site }"}
                    - {name: DD_LOG_LEVEL, value: "${ inputs.logLevel }"}
                    - {name: DD_CLUSTER_AGENT_AUTH_TOKEN, valueFrom: {secretKeyRef: "${ tokenRef }"}}
                    - {name: DD_API_KEY, valueFrom: {secretKeyRef: "${ apiKeyRef }"}}
                  volumeMounts:
                    - {name: installinfo, mountPath: /etc/datadog-agent/install_info, subPath: install_info, readOnly: true}
                    - {name: confd, mountPath: /conf.d, readOnly: true}
                    - {name: logdatadog, mountPath: /var/log/datadog}
                    - {name: tmp, mountPath: /tmp}
                    - {name: certificates, mountPath: /etc/datadog-agent/certificates}
                    - {name: datadog-agent-auth, mountPath: /etc/datadog-agent/auth}
              volumes:
                - {name: installinfo, configMap: {name: "${ inputs.name }-install-info"}}
                - {name: confd, emptyDir: {}}
                - {name: logdatadog, emptyDir: {}}
                - {name: tmp, emptyDir: {}}
                - {name: certificates, emptyDir: {}}
                - {name: datadog-agent-auth, emptyDir: {}}

    patches:
      # Sets each variable that is not null or empty. The features use it again, with lists of their own.
      - &variables
        target: {kind: Deployment}
        when: "!(item.value in [null, '[]', '{}'])"
        merge: {spec: {template: {spec: {containers: [{name: cluster-agent, env: ["${ item }"]}]}}}}
        forEach:
          - {name: DD_CLUSTER_NAME, value: "${ inputs.clusterName }"}
          - {name: DD_DD_URL, value: "${ inputs.endpointUrl }"}
          - {name: DD_TAGS, value: "${ toJson(inputs.tags) }"}
          - {name: DD_KUBERNETES_POD_LABELS_AS_TAGS, value: "${ toJson(inputs.podLabelsAsTags) }"}
          - {name: DD_KUBERNETES_POD_ANNOTATIONS_AS_TAGS, value: "${ toJson(inputs.podAnnotationsAsTags) }"}
          - {name: DD_KUBERNETES_NODE_LABELS_AS_TAGS, value: "${ toJson(inputs.nodeLabelsAsTags) }"}
          - {name: DD_KUBERNETES_NAMESPACE_LABELS_AS_TAGS, value: "${ toJson(inputs.namespaceLabelsAsTags) }"}
          - {name: DD_KUBERNETES_NAMESPACE_ANNOTATIONS_AS_TAGS, value: "${ toJson(inputs.namespaceAnnotationsAsTags) }"}
      - target: {kind: Deployment}
        when: inputs.appKey != null || inputs.appSecretName != null
        merge:
          spec:
            template:
              spec:
                containers:
                  - name: cluster-agent
                    env: [{name: DD_APP_KEY, valueFrom: {secretKeyRef: "${ appKeyRef }"}}]

    features:
      keys:
        when: inputs.apiKey != null || inputs.appKey != null
        resources:
          - apiVersion: v1
            kind: Secret
            metadata: {name: "${ inputs.name }-secret"}
            stringData:
              api_key: ${ inputs.apiKey }
              app_key: ${ inputs.appKey }

      token:
        when: ownsToken
        resources:
          - apiVersion: v1
            kind: Secret
            metadata: {name: "${ inputs.name }-token"}
            stringData:
              token: ${ inputs.clusterAgentToken }

      rbac:
        when: inputs.createRbac
        resources:
          - {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${ account }"}}
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: Role
            metadata: {name: "${ agent }"}
            rules:
              - {apiGroups: [""], resources: [configmaps], resourceNames: [datadog-leader-election, "${ inputs.name }-leader-election"], verbs: [get, update]}
              - {apiGroups: [""], resources: [configmaps], verbs: [create]}
              - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: ["${ inputs.name }-leader-election"], verbs: [get, update]}
              - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
              - {apiGroups: [""], resources: [configmaps], resourceNames: [datadog-cluster-id], verbs: [get, update, create]}
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: RoleBinding
            metadata: {name: "${ agent }"}
            roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "${ agent }"}
            subjects: ${ subjects }
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRole
            metadata: {name: "${ agent }"}
            rules:
              - apiGroups: [""]
                resources: [services, events, endpoints, pods, nodes, componentstatuses, configmaps, namespaces]
                verbs: [get, list, watch]
              - {apiGroups: [quota.openshift.io], resources: [clusterresourcequotas], verbs: [get, list]}
              - {nonResourceURLs: [/version, /healthz], verbs: [get]}
              - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
              - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRoleBinding
            metadata: {name: "${ agent }"}
            roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "${ agent }"}
            subjects: ${ subjects }

      admission-controller:
        when: inputs.admissionController
        requires: [cluster-agent]
        resources:
          - apiVersion: v1
            kind: Service
            metadata: {name: datadog-admission-controller}
            spec:
              selector: ${ selector }
              ports: [{name: admissioncontrollerport, port: 443, targetPort: 8000, protocol: TCP}]
        patches:
          - <<: *variables
            forEach:
              - {name: DD_ADMISSION_CONTROLLER_ENABLED, value: "true"}
              - {name: DD_ADMISSION_CONTROLLER_MUTATE_UNLABELLED, value: "false"}
              - {name: DD_ADMISSION_CONTROLLER_SERVICE_NAME, value: datadog-admission-controller}
              - {name: DD_ADMISSION_CONTROLLER_WEBHOOK_NAME, value: datadog-webhook}
              - {name: DD_ADMISSION_CONTROLLER_CONTAINER_REGISTRY, value: "${ registry }"}
              - {name: DD_ADMISSION_CONTROLLER_INJECT_CONFIG_MODE, value: socket}
              - {name: DD_ADMISSION_CONTROLLER_INJECT_CONFIG_LOCAL_SERVICE_NAME, value: "${ inputs.name }-agent"}
              - {name: DD_ADMISSION_CONTROLLER_FAILURE_POLICY, value: "${ inputs.admissionControllerFailurePolicy }"}
          - target: {kind: ClusterRole, name: "${ agent }"}
            when: inputs.createRbac
            append:
              rules:
                - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [create]}
                - apiGroups: [admissionregistration.k8s.io]
                  resources: [mutatingwebhookconfigurations]
                  resourceNames: [datadog-webhook]
                  verbs: [get, list, watch, update]
                - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get]}
                - {apiGroups: [datadoghq.com], resources: [extendeddaemonsetreplicasets], verbs: [get]}
                - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch]}
          - target: {kind: Role, name: "${ agent }"}
            when: inputs.createRbac
            append:
              rules:
                - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update]}

      cluster-checks:
        when: inputs.clusterChecks
        requires: [cluster-agent]
        patches:
          - <<: *variables
            forEach:
              - {name: DD_CLUSTER_CHECKS_ENABLED, value: "true"}
              - {name: DD_EXTRA_CONFIG_PROVIDERS, value: kube_services kube_endpoints}
              - {name: DD_EXTRA_LISTENERS, value: kube_services kube_endpoints}

      event-collection:
        when: inputs.eventCollection
        requires: [cluster-agent]
        resources:
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRole
            metadata: {name: "${ qualified }-event-dca"}
            rules:
              - {apiGroups: [""], resources: [configmaps], verbs: [create]}
              - apiGroups: [""]
                resources: [configmaps]
                resourceNames: [datadog-leader-election, "${ inputs.name }-leader-election", datadogtoken, "${ inputs.name }-token"]
                verbs: [get, update]
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRoleBinding
            metadata: {name: "${ qualified }-event-dca"}
            roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "${ qualified }-event-dca"}
            subjects: ${ subjects }
        patches:
          - <<: *variables
            forEach:
              - {name: DD_COLLECT_KUBERNETES_EVENTS, value: "true"}
              - {name: DD_LEADER_LEASE_NAME, value: "${ inputs.name }-leader-election"}
              - {name: DD_CLUSTER_AGENT_TOKEN_NAME, value: "${ inputs.name }-token"}

      external-metrics:
        when: inputs.externalMetricsServer
        requires: [cluster-agent]
        checks:
          - assert: inputs.appKey != null || inputs.appSecretName != null
            severity: warning
            message: the external metrics server cannot query Datadog without appKey or appSecretName
        resources:
          - apiVersion: v1
            kind: Service
            metadata: {name: "${ agent }-metrics-server"}
            spec:
              selector: ${ selector }
              ports: [{name: metricsapi, port: 8443, protocol: TCP}]
          - apiVersion: apiregistration.k8s.io/v1
            kind: APIService
            metadata: {name: v1beta1.external.metrics.k8s.io}
            spec:
              group: external.metrics.k8s.io
              version: v1beta1
              service: {name: "${ agent }-metrics-server", namespace: "${ inputs.namespace }", port: 8443}
              insecureSkipTLSVerify: true
              groupPriorityMinimum: 100
              versionPriority: 100
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRoleBinding
            metadata: {name: "${ agent }-auth-delegator"}
            roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
            subjects: ${ subjects }
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRole
            metadata: {name: "${ agent }-metrics-reader"}
            rules:
              - {apiGroups: [external.metrics.k8s.io], resources: ["*"], verbs: [get, list, watch]}
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRoleBinding
            metadata: {name: "${ agent }-metrics-reader"}
            roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "${ agent }-metrics-reader"}
            subjects: [{kind: ServiceAccount, name: horizontal-pod-autoscaler, namespace: kube-system}]
        patches:
          - <<: *variables
            forEach:
              - {name: DD_EXTERNAL_METRICS_PROVIDER_ENABLED, value: "true"}
              - {name: DD_EXTERNAL_METRICS_PROVIDER_PORT, value: "8443"}
              - {name: DD_EXTERNAL_METRICS_PROVIDER_USE_DATADOGMETRIC_CRD, value: "true"}
              - {name: DD_EXTERNAL_METRICS_PROVIDER_WPA_CONTROLLER, value: "false"}
              - {name: DD_EXTERNAL_METRICS_PROVIDER_ENDPOINT, value: "${ inputs.externalMetricsServerEndpointUrl }"}
          - target: {kind: Deployment}
            merge:
              spec:
                template:
                  spec:
                    containers:
                      - name: cluster-agent
                        ports: [{name: metricsapi, containerPort: 8443, protocol: TCP}]
          - target: {kind: ClusterRole, name: "${ agent }"}
            when: inputs.createRbac
            append:
              rules:
                - {apiGroups: [""], resources: [configmaps], resourceNames: [datadog-custom-metrics], verbs: [get, update]}
                - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
                - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create, get]}
                - {apiGroups: [""], resources: [events], verbs: [create]}
                - {apiGroups: [datadoghq.com], resources: [datadogmetrics], verbs: [list, watch, create, delete]}
                - {apiGroups: [datadoghq.com], resources: [datadogmetrics/status], verbs: [update]}

      kube-state-metrics-core:
        when: inputs.kubeStateMetricsCore
        requires: [cluster-agent]
        resources:
          - apiVersion: v1
            kind: ConfigMap
            metadata: {name: "${ inputs.name }-kube-state-metrics-core-config"}
            data:
              kubernetes_state_core.yaml.default: >-
                ${ toYaml({'cluster_check': false, 'init_config': null,
                           'instances': [{'skip_leader_election': false, 'collectors': collectors}]}) }
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRole
            metadata: {name: "${ qualified }-ksm-core-dca"}
            rules:
              - apiGroups: [""]
                resources: [configmaps, endpoints, events, limitranges, namespaces, nodes, persistentvolumeclaims,
                  persistentvolumes, pods, replicationcontrollers, resourcequotas, secrets, services]
                verbs: [list, watch]
              - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
              - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
              - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
              - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
              - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
              - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [list, watch]}
              - {apiGroups: [storage.k8s.io], resources: [storageclasses, volumeattachments], verbs: [list, watch]}
              - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
              - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
              - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
              - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list, watch]}
              - apiGroups: [admissionregistration.k8s.io]
                resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
                verbs: [list, watch]
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRoleBinding
            metadata: {name: "${ qualified }-ksm-core-dca"}
            roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "${ qualified }-ksm-core-dca"}
            subjects: ${ subjects }
        patches:
          - <<: *variables
            forEach:
              - {name: DD_KUBE_STATE_METRICS_CORE_ENABLED, value: "true"}
              - {name: DD_KUBE_STATE_METRICS_CORE_CONFIGMAP_NAME, value: "${ inputs.name }-kube-state-metrics-core-config"}
          - target: {kind: Deployment}
            merge:
              spec:
                template:
                  spec:
                    containers:
                      - name: cluster-agent
                        volumeMounts:
                          - {name: ksm-core-config, mountPath: /etc/datadog-agent/conf.d/kubernetes_state_core.d, readOnly: true}
                    volumes:
                      - {name: ksm-core-config, configMap: {name: "${ inputs.name }-kube-state-metrics-core-config"}}

      orchestrator-explorer:
        when: inputs.orchestratorExplorer
        requires: [cluster-agent]
        resources:
          - apiVersion: v1
            kind: ConfigMap
            metadata: {name: "${ inputs.name }-orchestrator-explorer-config"}
            data:
              orchestrator.yaml: |
                cluster_check: false
                ad_identifiers: [_kube_orchestrator]
                init_config:
                instances:
                  - skip_leader_election: false
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRole
            metadata: {name: "${ qualified }-orch-exp-dca"}
            rules:
              - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
              - {apiGroups: [""], resources: [configmaps], resourceNames: [datadog-cluster-id], verbs: [get, create, update]}
              - apiGroups: [""]
                resources: [pods, services, nodes, persistentvolumes, persistentvolumeclaims, serviceaccounts, limitranges]
                verbs: [list, watch]
              - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
              - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
              - apiGroups: [rbac.authorization.k8s.io]
                resources: [roles, rolebindings, clusterroles, clusterrolebindings]
                verbs: [list, watch]
              - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
              - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
              - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
              - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
              - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRoleBinding
            metadata: {name: "${ qualified }-orch-exp-dca"}
            roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "${ qualified }-orch-exp-dca"}
            subjects: ${ subjects }
        patches:
          - <<: *variables
            forEach:
              - {name: DD_ORCHESTRATOR_EXPLORER_ENABLED, value: "true"}
              - {name: DD_ORCHESTRATOR_EXPLORER_CONTAINER_SCRUBBING_ENABLED, value: "true"}
              - {name: DD_ORCHESTRATOR_EXPLORER_EXTRA_TAGS, value: "${ toJson(inputs.orchestratorExplorerExtraTags) }"}
              - {name: DD_ORCHESTRATOR_EXPLORER_DD_URL, value: "${ inputs.orchestratorExplorerDdUrl }"}
          - target: {kind: Deployment}
            merge:
              spec:
                template:
                  spec:
                    containers:
                      - name: cluster-agent
                        volumeMounts:
                          - {name: orchestrator-explorer-config, mountPath: /etc/datadog-agent/conf.d/orchestrator.d, readOnly: true}
                    volumes:
                      - {name: orchestrator-explorer-config, configMap: {name: "${ inputs.name }-orchestrator-explorer-config"}}
