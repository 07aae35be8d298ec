# flyway claim: keeps racing writers from signing the same thing twice.
# It is safe to delete while nothing is sending.
schema: flyway-claim-v0
signal: >
  # flyway outbox signal — sent to a peer. Schema: flyway-signal-v0.

  # Do not hand-edit; this file is a signed envelope.

  schema: flyway-signal-v0

  id: 1788221013000-f450ab10

  from: did:web:github.com:test:a

  to: did:web:github.com:test:d

  sentAt: 2026-09-01T00:03:33.000Z

  kind: respond

  body:
    decision: accept
    reason: We talked it over.
    agreementSignature:
      verificationKeyId: did:web:github.com:test:a#key-1
      algorithm: EdDSA
      canonicalization: flyway-jcs-v1
      domain: flyway-v1:agreement
      signature: K0ogY2xh-M5bRbjecBL8YG0coee7uPS9cbKR4DuQVOUoqb_ulHVjdhry623GmwKw52_0aHi2zZSk5_oHbQHtBw
  refs:
    proposalId: 1788221003000-b478ff17
    inReplyTo: 1788221003000-b478ff17
    subjectDigest: rpXkZzqEzMw8rzZ_HimyaJIWjUvw_bRmRBIjdkRwClk
  signature:
    verificationKeyId: did:web:github.com:test:a#key-1
    algorithm: EdDSA
    canonicalization: flyway-jcs-v1
    domain: flyway-v1:respond
    signature: kfxtrykclE-4tlkgmv86lZSuvU3hvC1CRsf1bQz10RC8zSF92tP7Att7KTC_85HNGQZAmmZKnxhwRhKOvTU3CA
claimedAt: 2026-09-01T00:03:34.000Z
swaps: 1
