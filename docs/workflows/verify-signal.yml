# Verifies pull requests that deliver flyway signals. Copy it to .github/workflows/.
# A public repository must allow pull_request_target in its Actions policy.
name: Verify signal

# No paths filter: a later push could step outside it and keep an old verdict.
on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: verify-signal-${{ github.event.pull_request.number }}

jobs:
  verify:
    if: >-
      github.event.pull_request.head.repo.full_name != github.repository ||
      startsWith(github.event.pull_request.head.ref, 'flyway/inbox/')
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      # Never check out the pull request here. Pin this tag to a commit.
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false

      # Name your copy of flyway-go, and the full SHA of a commit that you trust.
      - uses: YOUR_ACCOUNT/flyway-go/.github/actions/verify-signal@YOUR_COMMIT
