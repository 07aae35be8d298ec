# flyway claim: keeps racing writers from signing the same thing twice.
# It is safe to delete while nothing is sending.
schema: flyway-claim-v0
signal: >
  # flyway outbox signal — sent to a peer. Schema: flyway-signal-v0.

  # Do not hand-edit; this file is a signed envelope.

  schema: flyway-signal-v0

  id: 1788220995000-e30ff41f

  from: did:web:github.com:test:a

  to: did:web:github.com:test:d

  sentAt: 2026-09-01T00:03:15.000Z

  kind: tension

  body:
    conditions: Reviews overrun.
    effect: Retrospectives get skipped.
  signature:
    verificationKeyId: did:web:github.com:test:a#key-1
    algorithm: EdDSA
    canonicalization: flyway-jcs-v1
    domain: flyway-v1:tension
    signature: MCy9lN-Xgm4f-RLg1bIzFa9WkQpa1N755QcfkpYl5uA4kUdvRlf2KyIQeKDmwWNwgblIheZ8NE6wNnlAIVdBCA
claimedAt: 2026-09-01T00:03:16.000Z
swaps: 1
