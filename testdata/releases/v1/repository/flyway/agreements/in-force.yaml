# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: in-force
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:00:22.000Z
participants:
  - did:web:github.com:test:b
  - did:web:github.com:test:a
driver:
  conditions: Reviews overrun.
  effect: Retrospectives get skipped.
purpose: Keep time for retrospectives.
expectations:
  - participant: did:web:github.com:test:b
    description: Ends reviews on time.
decisionRule: s3-consent
review:
  cadence: quarterly
exit:
  notice: 30 days
state: agreed
signatures:
  - participant: did:web:github.com:test:a
    signedAt: 2026-09-01T00:00:25.000Z
    signature: tJan8MfJj16LLpY3cz22QEscCI-1skz1oKSsSlQ5cbhe7orZbtvo9O0oYzxz9XHlB5d_DoYlbQkFhwOkW_kMCA
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:b
    signedAt: 2026-09-01T00:00:22.000Z
    signature: ZiVJvV-S5Rx64H7vpPGRrB9HlOlckzfsytwqiDCZNkYrLazyxHNjlteGJdjerSAA12fg4BUMEiJB_q4RDclFCg
    verificationKeyId: did:web:github.com:test:b#key-1
