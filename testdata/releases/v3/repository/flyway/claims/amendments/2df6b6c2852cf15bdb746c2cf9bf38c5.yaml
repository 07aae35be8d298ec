# flyway claim: keeps racing writers from signing the same thing twice.
# It is safe to delete while nothing is sending.
schema: flyway-claim-v0
signal: >
  # flyway outbox signal — sent to a peer. Schema: flyway-signal-v0.

  # Do not hand-edit; this file is a signed envelope.

  schema: flyway-signal-v0

  id: 1788221180000-f1cca5f2

  from: did:web:github.com:test:a

  to: did:web:github.com:test:b

  sentAt: 2026-09-01T00:06:20.000Z

  kind: proposal

  body:
    type: agreement
    title: rest
    body: As discussed.
    stage: final
    agreement:
      id: pact-2-f977
      schemaVersion: 0.1.0
      participants:
        - did:web:github.com:test:a
        - did:web:github.com:test:b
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
      amends:
        id: pact
        digest: I6uEMms_Nyyhe6CQLaoKwG6yP-AWEP2dBFncvd8dVgc
        without:
          - did:web:github.com:test:e
      createdAt: 2026-09-01T00:06:20.000Z
    agreementSignature:
      verificationKeyId: did:web:github.com:test:a#key-1
      algorithm: EdDSA
      canonicalization: flyway-jcs-v1
      domain: flyway-v1:agreement
      signature: PYPRh7YECRTYT7NGzkgX0wrm53_Vm0ylTAzU5ZMtOrF4SWsW7DoGD0rtYD_yEpBu3Ma8Xyus1rjMoa8X-80QBw
  signature:
    verificationKeyId: did:web:github.com:test:a#key-1
    algorithm: EdDSA
    canonicalization: flyway-jcs-v1
    domain: flyway-v1:proposal
    signature: cGdMVWF6KoBB7Wt_HsvdoC4RbpLea6fBFlLkGklLwg0zg5D98Dob2qHubgUpnV9kBaiNRS4U0tl__FdgPut0Bg
claimedAt: 2026-09-01T00:06:21.000Z
swaps: 1
