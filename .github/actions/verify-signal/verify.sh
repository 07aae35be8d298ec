#!/usr/bin/env bash
set -euo pipefail

if [[ ! $NUMBER =~ ^[1-9][0-9]*$ ]]; then
  echo "::error::Set the pull-request input to the number of a pull request."
  exit 2
fi

# The output quotes the sender, so the runner must not read commands in it. Both
# streams share a pipe, which keeps them between the two marks.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume"
status=0
"$RUNNER_TEMP/flyway" -C "$CHECKOUT" verify-pr "$NUMBER" --repo "$GITHUB_REPOSITORY" --comment 2>&1 || status=$?
printf '\n::%s::\n' "$resume"
exit "$status"
