package limits

// GitHubBranchTries bounds the requests that fail to find a branch just created.
// Each waits a second longer than the last, which makes 15 seconds.
const GitHubBranchTries = 6
