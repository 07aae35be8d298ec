# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: charter
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:01:37.000Z
participants:
  - did:web:github.com:test:a
  - did:web:github.com:test:b
  - did:web:github.com:test:d
driver:
  conditions: Reviews overrun.
  effect: Retrospectives get skipped.
purpose: Three.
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
    signedAt: 2026-09-01T00:01:37.000Z
    signature: 0OP49y8VVJWMkJ3QUBhrMVvpHc2B3n4BJyAFoK6HT_GJ67Wk92P_8s36BzJhcyYvIE6jrQRfowM6jl-Mdej_Bw
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:b
    signedAt: 2026-09-01T00:01:54.000Z
    signature: Et4rrpHlLt3ZQQNTtgPBMJpmxpEgHrycFxxZKPISV-iYpEKKtLixH_GdyRd0SC0Pj1o0Eeu5XNKL00YylgFSBA
    verificationKeyId: did:web:github.com:test:b#key-1
  - participant: did:web:github.com:test:d
    signedAt: 2026-09-01T00:02:05.000Z
    signature: L0rJ7xIaXa0ipP251nB3kqoEmFFpBdXkRZJ1o6vX_7A1yLPxyKdzVmfThyyqP2c57GnsQnWPSk2JEW62A2o2Cw
    verificationKeyId: did:web:github.com:test:d#key-1
