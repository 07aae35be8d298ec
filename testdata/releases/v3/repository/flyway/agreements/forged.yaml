# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: forged
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:03:23.000Z
participants:
  - did:web:github.com:test:a
  - did:web:github.com:test:d
driver:
  conditions: Reviews overrun.
  effect: Retrospectives get skipped.
purpose: A thief's.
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
    signedAt: 2026-09-01T00:03:33.000Z
    signature: K0ogY2xh-M5bRbjecBL8YG0coee7uPS9cbKR4DuQVOUoqb_ulHVjdhry623GmwKw52_0aHi2zZSk5_oHbQHtBw
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:d
    signedAt: 2026-09-01T00:03:23.000Z
    signature: 3MnBjlT99Qhp8j12wIZ_605DRlNrseWnlJm57YM3DV349XbnkAzWCDJxiIUQwCtmK1zp5Z-4mQpg_qy4yVJmDA
    verificationKeyId: did:web:github.com:test:d#key-1
