# Verifies merge requests that deliver flyway signals. Add it to .gitlab-ci.yml, and
# set the CI/CD variables FLYWAY_URL (your copy of flyway-go) and FLYWAY_COMMIT (the
# full hash of a commit of it that you trust).
verify-signal:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_BRANCH_NAME =~ /^flyway\/inbox\//
  variables:
    GIT_DEPTH: "0"
  script:
    - tools=$(mktemp -d)
    - git clone --quiet --no-checkout "$FLYWAY_URL" "$tools/source"
    - git -C "$tools/source" checkout --quiet --detach "$FLYWAY_COMMIT"
    - go -C "$tools/source" build -o "$tools/flyway" ./examples/flyway
    - test "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" = "$CI_DEFAULT_BRANCH"
    - git fetch --quiet origin "refs/heads/$CI_DEFAULT_BRANCH"
    # In a pipeline for merged results, CI_COMMIT_SHA is GitLab's trial merge.
    - $tools/flyway verify-change FETCH_HEAD "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
