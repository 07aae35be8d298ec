# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: forged
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:03:29.000Z
participants:
  - did:web:github.com:test:a
  - did:web:github.com:test:d
driver:
  conditions: Reviews overrun.
  effect: Retrospectives get skipped.
purpose: A thief's.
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
    signedAt: 2026-09-01T00:03:39.000Z
    signature: KKLLc_Fac7yrZL50uRziBKBbg6gHtHlNi-FVlxZxMpOGF8OzpXuIwCWPr8LuUW4lYUvawRkcFDEdLbW7euPeCA
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:d
    signedAt: 2026-09-01T00:03:29.000Z
    signature: Prcyd0BJ1riO-N27uudEpBPzcSecl9n-_twVwzo5nhhc99VLA3D21qBHW3_1iXkxxTi7oWmYOu_rAYF-Q2vnAw
    verificationKeyId: did:web:github.com:test:d#key-1
