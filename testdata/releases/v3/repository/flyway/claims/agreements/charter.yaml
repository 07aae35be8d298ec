# flyway claim: keeps racing writers from signing the same thing twice.
# It is safe to delete while nothing is sending.
schema: flyway-claim-v0
signal: >
  # flyway outbox signal — sent to a peer. Schema: flyway-signal-v0.

  # Do not hand-edit; this file is a signed envelope.

  schema: flyway-signal-v0

  id: 1788220896000-0cd2cc02

  from: did:web:github.com:test:a

  to: did:web:github.com:test:b

  sentAt: 2026-09-01T00:01:36.000Z

  kind: proposal

  body:
    type: agreement
    title: charter
    body: As discussed.
    stage: final
    agreement:
      id: charter
      schemaVersion: 0.1.0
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
      state: proposed
      createdAt: 2026-09-01T00:01:36.000Z
    agreementSignature:
      verificationKeyId: did:web:github.com:test:a#key-1
      algorithm: EdDSA
      canonicalization: flyway-jcs-v1
      domain: flyway-v1:agreement
      signature: LhQBA7jWYF3JC7rWxsvVf6SNl3nwxDMVVfbzGEfTnqUEPayLc_ZQStj8WEUJ9joEADzPk_XFTyCKpbIvp6wFCA
  signature:
    verificationKeyId: did:web:github.com:test:a#key-1
    algorithm: EdDSA
    canonicalization: flyway-jcs-v1
    domain: flyway-v1:proposal
    signature: Tm9w3wRMUVPVb95d5HF9GOhv5-Qw_SzpSS0uqttozxSfpUOq3WWDOCB6sp_WSU5xDg7lMXkmbfZV8XRU7hHfDA
claimedAt: 2026-09-01T00:01:37.000Z
swaps: 1
