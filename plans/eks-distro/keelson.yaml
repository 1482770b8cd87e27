apiVersion: keelson/v1
kind: Stack
name: eks-distro
description: The EKS Distro releases that an EKS Anywhere bundle names, with their CRD
namespace: eksa-system

inputs:
  bundles: {description: The path or URL of a Bundles document}

data:
  bundles: ${ inputs.bundles }

let:
  entries: ${ data.bundles.?spec.?versionsBundles.orValue([]) }

checks:
  - assert: size(entries) > 0
    message: "`bundles` must be a Bundles document with entries in spec.versionsBundles"
  - assert: entries.all(entry, entry.?eksD.?components.orValue('') != '' && entry.?eksD.?manifestUrl.orValue('') != '')
    message: each entry of spec.versionsBundles needs eksD.components and eksD.manifestUrl

components:
  crds:
    sources:
      - forEach: ${ entries }
        path: ${ item.eksD.components }

  releases:
    dependsOn: [crds]
    sources:
      - forEach: ${ entries }
        path: ${ item.eksD.manifestUrl }
