# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: pact
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:04:12.000Z
participants:
  - did:web:github.com:test:a
  - did:web:github.com:test:b
  - did:web:github.com:test:e
driver:
  conditions: Reviews overrun.
  effect: Retrospectives get skipped.
purpose: With people.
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
    signedAt: 2026-09-01T00:04:12.000Z
    signature: kmY-etSTdDS4EFJsiqWV-b8pR2qnSIyLXJP1Dpi5h7rm1pzkD4ES6tvRjWJ0jBln7EY_h6WYY0lujLfpfjFLBg
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:b
    signedAt: 2026-09-01T00:04:28.000Z
    signature: P9xfPhJzRvR3VEOV2Aj3jEXb9TUcwjrQT4z0n8zeS5BGKfCdm9fVm0uq0L3VZ7HcLdSF3Ezllhrh63jNh0jcDA
    verificationKeyId: did:web:github.com:test:b#key-1
  - participant: did:web:github.com:test:e
    signedAt: 2026-09-01T00:04:53.000Z
    signature: J6XS1k2dYUhpKqIqJve9BoM84Q1jrpdjGE7KZxQQwQGObRqTjyO9jWmmJWG2noGa8acemYAc29d_waB_-Fb3Aw
    verificationKeyId: did:web:github.com:test:e#key-2
