name: Verify flyway signals
description: Fails a pull request that does anything but add valid signals to the inbox, and comments the verdict.

inputs:
  pull-request:
    description: The number of the pull request.
    default: ${{ github.event.pull_request.number }}
  path:
    description: A checkout of the default branch. All trust comes from it, so it must never be a checkout of the pull request.
    default: .
  token:
    description: A token that can read contents and write pull requests.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        cache: false

    # The verifier is the commit of this action that the workflow names.
    - name: Build flyway
      shell: bash
      env:
        GOWORK: "off"
      run: go -C "$GITHUB_ACTION_PATH/../../.." build -buildvcs=false -o "$RUNNER_TEMP/flyway" ./examples/flyway

    - name: Verify the pull request
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        CHECKOUT: ${{ inputs.path }}
        NUMBER: ${{ inputs.pull-request }}
      run: bash "$GITHUB_ACTION_PATH/verify.sh"
