name: Install keelson
description: Puts one release of keelson on PATH, once its archive has passed its checksum.

inputs:
  version:
    description: The exact version, such as 0.1.1.
    required: true
  sha256:
    description: The digest that this platform's archive must have. By default, the one that is published beside it.
    required: false
  from:
    description: A URL or folder with the release's files. By default, the release in this action's repository.
    required: false
  token:
    description: A token that may read this action's repository, if that is private.
    required: false

runs:
  using: composite
  steps:
    - shell: bash
      env:
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        FROM: ${{ inputs.from }}
        GH_TOKEN: ${{ inputs.token }}
        # In a composite action, this has its value only under `env`.
        REPOSITORY: ${{ github.action_repository }}
      run: '"$GITHUB_ACTION_PATH/.github/action.sh"'
