schema: flyway-idempotency-v0
to: did:web:github.com:test:d
