# flyway draft: a call that waits for approvals. Do not edit it; ask again instead.
schema: flyway-draft-v0
statement:
  act: cosign
  verificationKeyId: did:web:github.com:test:a#key-3
  digest: BSl91rlv_zJCmtS8b7M7yDdLVRZrwfq-eYx6IspGe3E
call:
  verb: propose
  to:
    - did:web:github.com:test:b
  proposal:
    type: agreement
    title: drafted
    body: As discussed.
    agreement:
      id: drafted
      schemaVersion: 0.1.0
      participants:
        - did:web:github.com:test:a
        - did:web:github.com:test:b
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
      createdAt: 2026-09-01T00:07:14.000Z
