# Verifies merge requests that change flyway's records, and passes all others. Add it to
# .gitlab-ci.yml, and fill in the two variables here: GitLab hides protected variables from
# a merge request's pipeline, and a fork has none of yours.
#
# A fork's pipeline runs in the fork, whose owner can make it pass. Only your own
# `flyway sync --git` proves anything about what a fork offers.
verify-signal:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    FLYWAY_URL: "" # your copy of flyway-go
    FLYWAY_COMMIT: "" # the full hash of a commit of it that you trust
    GIT_DEPTH: "0"
  script:
    # In a fork, origin is the fork, and its peers.yaml is the sender's. So ask the target project.
    - login='!f() { echo username=gitlab-ci-token; echo "password=$CI_JOB_TOKEN"; }; f'
    - git -c credential.helper="$login" fetch --quiet "$CI_MERGE_REQUEST_PROJECT_URL.git" "refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - base=$(git rev-parse --verify FETCH_HEAD)
    # In a pipeline for merged results, CI_COMMIT_SHA is GitLab's trial merge.
    - head=${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}
    - starts=$(git merge-base --all "$base" "$head")
    - ordinary=true
    - for start in $starts; do git diff --quiet "$start" "$head" -- ':(icase)flyway' ':(icase).well-known' || ordinary=false; done
    - case $CI_MERGE_REQUEST_SOURCE_BRANCH_NAME in flyway/*) ordinary=false ;; esac
    - if $ordinary; then echo "This merge request changes none of flyway's records."; exit 0; fi
    - test "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" = "$CI_DEFAULT_BRANCH" || { echo "Records belong on the default branch."; exit 1; }
    - tools=$(mktemp -d)
    - git clone --quiet --no-checkout "${FLYWAY_URL:?fill it in}" "$tools/source"
    - git -C "$tools/source" checkout --quiet --detach "${FLYWAY_COMMIT:?fill it in}"
    - go -C "$tools/source" build -o "$tools/flyway" ./examples/flyway
    - $tools/flyway verify-change "$base" "$head"
