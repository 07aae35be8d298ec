# Starts verify-signal-fallback.yml. Copy both to .github/workflows/.
# A sender can edit this file in its pull request, so its result proves nothing.
name: Signal arrived

on:
  pull_request:
    types: [opened, reopened, synchronize, edited]

permissions: {}

jobs:
  announce:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - run: echo "This is not a verdict. The verdict comes as a comment."
