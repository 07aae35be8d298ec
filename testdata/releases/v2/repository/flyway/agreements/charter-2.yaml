# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: charter-2
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:02:28.000Z
participants:
  - did:web:github.com:test:a
  - did:web:github.com:test:b
  - did:web:github.com:test:d
driver:
  conditions: Reviews overrun.
  effect: Retrospectives get skipped.
purpose: Amended.
expectations:
  - participant: did:web:github.com:test:a
    description: Ends reviews on time.
decisionRule: s3-consent
review:
  cadence: quarterly
exit:
  notice: 30 days
state: agreed
signatures:
  - participant: did:web:github.com:test:a
    signedAt: 2026-09-01T00:02:45.000Z
    signature: --fZiSIT37YhRtyKy1QzqFzFtBTAFIKuv1_aASwyDoK3JUgZc1AA423DcDwPQqczPe-7dIsrJUlmXCcn8-r7Aw
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:b
    signedAt: 2026-09-01T00:02:28.000Z
    signature: agDtMWUe6U4EnRg7Hcm-lkxF1ihTw9ytuHLpnTtdfZRtjB7d-yzDuKp_PW82W8zwGAlN2cLn2htQIwgLRgJtAg
    verificationKeyId: did:web:github.com:test:b#key-1
  - participant: did:web:github.com:test:d
    signedAt: 2026-09-01T00:02:56.000Z
    signature: GgcsQ-vHrgF-EIhei67Sj5jTXVU-uJJy1eG7tZ0bJGxsTYV6VyiOJMcFuZ9Fsy_kJsll-591zK3hVuKAXjsSBA
    verificationKeyId: did:web:github.com:test:d#key-1
amends:
  id: charter
  digest: gVHcr_GwZjqsH8SY5KCsM7e82-pn0xGDVI9-awwNO8k
