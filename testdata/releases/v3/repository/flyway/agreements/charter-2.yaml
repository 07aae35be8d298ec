# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: charter-2
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:02:24.000Z
participants:
  - did:web:github.com:test:a
  - did:web:github.com:test:b
  - did:web:github.com:test:d
driver:
  conditions: Reviews overrun.
  effect: Retrospectives get skipped.
purpose: Amended.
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
    signedAt: 2026-09-01T00:02:40.000Z
    signature: Kxu4vZGXu_t2LkBzf2yh5XyFfj33KjwXAK5csyJ98RwusK5CB-8qOHeRDXtTvHqdQUhL5usuSbteI7o2-NrdBQ
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:b
    signedAt: 2026-09-01T00:02:24.000Z
    signature: MA3bwq4wixmbJdRkf9-z7CqozrrGJhB56s5v6HT9VS6vHYGzA7vGkx2pRX-iNnGE8VuBJmd1nthWZNCAG21gCA
    verificationKeyId: did:web:github.com:test:b#key-1
  - participant: did:web:github.com:test:d
    signedAt: 2026-09-01T00:02:51.000Z
    signature: XcidyV_arR75H6Qb-EUByeKo3QUCK5b3cGVfxq-6zuQnuPkQsEpIRRyobM5T2Hn9LQze1lNrQBQFd2K_PxBwCQ
    verificationKeyId: did:web:github.com:test:d#key-1
amends:
  id: charter
  digest: 0c-kPvE2VLk4DpdGXPAayp4irVogUweqv3ZjrKkip70
