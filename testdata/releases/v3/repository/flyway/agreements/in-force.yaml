# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: in-force
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:00:32.000Z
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
    signedAt: 2026-09-01T00:00:42.000Z
    signature: OH7ycQ4HhWc9RPpXdzLdRMdpjmAQPgW0pC5czo3wBRyiPgW5UxfNPI82mb8ca1bjmGP_nBoneXWhVWLwsRC1CA
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:b
    signedAt: 2026-09-01T00:00:32.000Z
    signature: V0nb9FGGcTI_ERyon0hypTTOgzpIWxUS1PhoD1fol14gtBeC-UEmVeeisA4nWzSxs4LjD_Wxh6La9c9GhYChCg
    verificationKeyId: did:web:github.com:test:b#key-1
