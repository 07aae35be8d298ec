# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: closed
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:00:28.000Z
participants:
  - did:web:github.com:test:a
  - did:web:github.com:test:c
driver:
  conditions: Reviews overrun.
  effect: Retrospectives get skipped.
purpose: Keep time for retrospectives.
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
    signedAt: 2026-09-01T00:00:28.000Z
    signature: hCMNGcGaU3aJzU9S5kcwn5-nUPG88hq2snFQpjYfX0nqQ2g1Z0aVGKtGZ33_w2l5bQfxCcRmPCoU0mDheWcPDg
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:c
    signedAt: 2026-09-01T00:00:31.000Z
    signature: Xa3Y5A8TlLSfQpKOKBnFoQGOYAlr-WmNg9kC6v5ZP75mdXqhrd4BhQDuPihBxAPG4UVjqCeWpupKvHorTEDXCQ
    verificationKeyId: did:web:github.com:test:c#key-1
