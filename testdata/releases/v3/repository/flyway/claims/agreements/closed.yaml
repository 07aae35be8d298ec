# flyway claim: keeps racing writers from signing the same thing twice.
# It is safe to delete while nothing is sending.
schema: flyway-claim-v0
signal: >
  # flyway outbox signal — sent to a peer. Schema: flyway-signal-v0.

  # Do not hand-edit; this file is a signed envelope.

  schema: flyway-signal-v0

  id: 1788220850000-bfda630f

  from: did:web:github.com:test:a

  to: did:web:github.com:test:c

  sentAt: 2026-09-01T00:00:50.000Z

  kind: proposal

  body:
    type: agreement
    title: closed
    body: As discussed.
    stage: final
    agreement:
      id: closed
      schemaVersion: 0.1.0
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
      state: proposed
      createdAt: 2026-09-01T00:00:50.000Z
    agreementSignature:
      verificationKeyId: did:web:github.com:test:a#key-1
      algorithm: EdDSA
      canonicalization: flyway-jcs-v1
      domain: flyway-v1:agreement
      signature: eLLg0Q155yF8JAMzWcIQ5I_4q64j1HrisqV4RA82g3zzZkOODomvwZjF3wI4UKBn0ARFTwiQzVql_ZULE9WaBg
  signature:
    verificationKeyId: did:web:github.com:test:a#key-1
    algorithm: EdDSA
    canonicalization: flyway-jcs-v1
    domain: flyway-v1:proposal
    signature: jKj3YK5RzVw9spo1pkyoyffZL_JKyMX4v2fhHoBtnVKwug7MM4noA__vZPJq_RBLi0Tqd5AgQj9R3YQ0MiSjCQ
claimedAt: 2026-09-01T00:00:51.000Z
swaps: 1
