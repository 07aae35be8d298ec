# flyway claim: keeps racing writers from signing the same thing twice.
# It is safe to delete while nothing is sending.
schema: flyway-claim-v0
signal: >
  # flyway outbox signal — sent to a peer. Schema: flyway-signal-v0.

  # Do not hand-edit; this file is a signed envelope.

  schema: flyway-signal-v0

  id: 1788221052000-bbc65ae6

  from: did:web:github.com:test:a

  to: did:web:github.com:test:b

  sentAt: 2026-09-01T00:04:12.000Z

  kind: proposal

  body:
    type: agreement
    title: pact
    body: As discussed.
    stage: final
    customFields:
      budget: 7
    agreement:
      id: pact
      schemaVersion: 0.1.0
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
      state: proposed
      createdAt: 2026-09-01T00:04:12.000Z
    agreementSignature:
      verificationKeyId: did:web:github.com:test:a#key-1
      algorithm: EdDSA
      canonicalization: flyway-jcs-v1
      domain: flyway-v1:agreement
      signature: kmY-etSTdDS4EFJsiqWV-b8pR2qnSIyLXJP1Dpi5h7rm1pzkD4ES6tvRjWJ0jBln7EY_h6WYY0lujLfpfjFLBg
  signature:
    verificationKeyId: did:web:github.com:test:a#key-1
    algorithm: EdDSA
    canonicalization: flyway-jcs-v1
    domain: flyway-v1:proposal
    signature: Qj7mun0PHuLIUOjcgZdY8pT_kX9a7NC4i_--RmTtiMockW8CMsG1T9A6bswEzyXNMO7Ga98fyVBpzOkfD9u6Dg
claimedAt: 2026-09-01T00:04:13.000Z
swaps: 1
