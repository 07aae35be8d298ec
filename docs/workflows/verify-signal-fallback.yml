# Verifies pull requests that deliver flyway signals, where pull_request_target
# is not allowed. Copy it and signal-arrived.yml to .github/workflows/.
name: Verify signal (fallback)

on:
  workflow_run:
    workflows: [Signal arrived]
    types: [completed]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: verify-signal-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  verify:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      (github.event.workflow_run.head_repository.full_name != github.repository ||
      startsWith(github.event.workflow_run.head_branch, 'flyway/inbox/'))
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      # The event lists no pull request for a fork, and that run's artifacts are the sender's.
      - name: Find the pull request
        id: find
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          OWNER: ${{ github.event.workflow_run.head_repository.owner.login }}
          BRANCH: ${{ github.event.workflow_run.head_branch }}
          BASE: ${{ github.event.repository.default_branch }}
        run: |
          number=$(gh api --method GET "repos/$GITHUB_REPOSITORY/pulls" \
            -f state=open -f "head=$OWNER:$BRANCH" -f "base=$BASE" \
            --jq 'map(select(.head.ref == env.BRANCH and .head.user.login == env.OWNER)) | .[0].number // empty')
          echo "number=$number" >> "$GITHUB_OUTPUT"

      # Never check out the pull request here. Pin this tag to a commit.
      - if: steps.find.outputs.number != ''
        uses: actions/checkout@v7
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false

      # Name your copy of flyway-go, and the full SHA of a commit that you trust.
      - if: steps.find.outputs.number != ''
        uses: YOUR_ACCOUNT/flyway-go/.github/actions/verify-signal@YOUR_COMMIT
        with:
          pull-request: ${{ steps.find.outputs.number }}
